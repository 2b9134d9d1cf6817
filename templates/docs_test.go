package templates_test

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/templates"
)

// reference returns the two pages on templates, joined.
func reference(t *testing.T) (pages string) {
	t.Helper()
	for _, path := range []string{"../docs/templates.md", "../docs/other-tools.md"} {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages += strings.ReplaceAll(string(data), "\r\n", "\n")
	}
	return pages
}

func TestTheReferencesExamplesLoad(t *testing.T) {
	page := reference(t)
	examples := regexp.MustCompile("(?s)```\\w+ title=\"(.+?)\"\n(.*?)```").FindAllStringSubmatch(page, -1)
	if all := regexp.MustCompile("```(markdown|yaml|json|toml)").FindAllString(page, -1); len(all) == 0 || len(all) != len(examples) {
		t.Fatalf("%d of %d examples have a title with their path", len(examples), len(all))
	}
	for _, example := range examples {
		if got, warnings := parse(t, example[1], example[2]); warnings != nil || got.Description == "" {
			t.Errorf("%s: description %q, warnings %q", example[1], got.Description, warnings)
		}
	}
}

func TestTheReferenceNamesEveryField(t *testing.T) {
	page := reference(t)
	for _, value := range []any{
		templates.Template{}, templates.ContextConfig{}, templates.ReactConfig{}, templates.PermissionContext{},
		templates.Pattern{}, templates.TasksContext{}, templates.Task{}, templates.MCPServer{},
	} {
		for field := range reflect.TypeOf(value).Fields() {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); !strings.Contains(page, "`"+key+"`") {
				t.Errorf("%T: %s is not described", value, key)
			}
		}
	}
}

func TestTheReferencesToolNames(t *testing.T) {
	_, section, _ := strings.Cut(reference(t), "## Tool names")
	section, _, _ = strings.Cut(section, "\n#")
	rows := regexp.MustCompile("(?m)^\\| `(.+)` \\| `(.+)` \\|$").FindAllStringSubmatch(section, -1)
	if len(rows) == 0 {
		t.Fatal("the table is missing")
	}
	for _, row := range rows {
		for theirs := range strings.SplitSeq(row[2], "`, `") {
			if got, _ := parse(t, "a.agent.md", markdown("tools: "+theirs)); !slices.Equal(got.Tools, strings.Split(row[1], "`, `")) {
				t.Errorf("%s gives %q", theirs, got.Tools)
			}
		}
	}
}

func ExampleParse() {
	template, _, err := templates.Parse(".gemini/agents/scout.md", []byte(`---
description: Finds code.
tools: [read_file, run_shell_command(git log)]
---
Quote what you find.`))
	fmt.Println(template.Type, template.Tools, err)
	// Output: scout [Read Bash(git log:*)] <nil>
}
