package config

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
)

const manual = "../../../docs/settings.md"

var update = flag.Bool("update", false, "rewrite the table of variables in docs/settings.md")

func readManual(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile(manual)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(page), "\r\n", "\n")
}

func TestTheManualsTableIsTheCodes(t *testing.T) {
	const begin, end = "<!-- variables -->\n", "<!-- /variables -->"
	var table strings.Builder
	table.WriteString("| Variable | Default | Meaning |\n| --- | --- | --- |\n")
	for _, v := range Variables() {
		fmt.Fprintf(&table, "| `%s` | %s | %s |\n", v.Name, v.Default, v.Help)
	}
	before, rest, _ := strings.Cut(readManual(t), begin)
	current, after, _ := strings.Cut(rest, end)
	if *update {
		if err := os.WriteFile(manual, []byte(before+begin+table.String()+end+after), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if current != table.String() {
		t.Error("the table is out of date: run go test ./internal/workspace/config -update")
	}
}

func TestTheManualNamesEveryKeyAndItsExampleLoads(t *testing.T) {
	page := readManual(t)
	for field := range reflect.TypeFor[fileKeys]().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		holds(t, page, "| `"+key+"` |")
	}
	_, example, _ := strings.Cut(page, "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	w := newWorld(t)
	w.write(userFile, example)
	c := w.load()
	equal(t, c.BudgetUSD, 5)
	equal(t, c.MCPServers["tickets"].Headers["Authorization"], "Bearer ${TICKETS_TOKEN}")
	all, err := catalog.New(catalog.Options{
		Sources: []catalog.Found{{Entries: c.Templates.UserAgents}}, Toolbox: catalog.Toolbox{Servers: slices.Collect(maps.Keys(c.MCPServers))},
		CheckModel: func(string) error { return nil },
	})
	w.must(err)
	triager, err := all.Find("triager")
	if err != nil || len(triager.Warnings) > 0 {
		t.Errorf("triager: %v %v", err, triager.Warnings)
	}
}
