package workspace

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

func TestEveryChangeShowsWithinTwoSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		opened, err := w.open(Options{})
		w.must(err)
		var calls atomic.Int32
		go opened.Watch(t.Context(), func() { calls.Add(1) })
		synctest.Wait()
		after := func(what string, wantCalls int32) *Workspace {
			t.Helper()
			time.Sleep(2 * time.Second)
			if got := calls.Swap(0); got != wantCalls {
				t.Errorf("%s: %d calls of changed", what, got)
			}
			ws := w.current(opened)
			w.must(ws.Err)
			return ws
		}
		if first := w.current(opened); after("nothing", 0) != first {
			t.Error("the workspace changed by itself")
		}

		time.Sleep(pollInterval - 2*time.Second%pollInterval) // to the next tick
		synctest.Wait()
		w.write("work/.claude/agents/brief.md", "---\ndescription: Brief.\n---\n")
		time.Sleep(freshFor)
		w.current(opened)
		w.must(os.RemoveAll(filepath.Join(w.root, "work/.claude/agents")))
		after("a template that came and went between two ticks", 1)

		w.write("work/.claude/agents/deep/new.md", "---\ndescription: New.\ncheck: make\n---\n")
		ws := after("a new folder", 1)
		w.holds(ws.Notes(catalog.Toolset{}), "new.md: check", "mcp-subagents trust")
		w.trust()
		w.holds(after("trust", 1).Catalog.Entries()[0].Template.Check, "make")

		w.must(ws.Config.SaveKey("groq", "a-key"))
		w.holds(after("login", 1).Config.Model, "groq")
		w.write("work/.cursorignore", "ledger.csv")
		w.holds(after("a rule", 0).Config.Permissions.Deny, "ledger.csv")
		w.write("work/.claude/skills/knots/SKILL.md", "Tie.")
		w.holds(after("a skill", 0).Catalog.Skills(templates.Template{})[0].Name, "knots")
		w.must(os.RemoveAll(filepath.Join(w.root, "work/.claude/agents")))
		w.holds(after("a removed folder", 1).Catalog.Entries()[0].Template.Type, "explorer")
	})
}

func TestABrokenEditIsAnErrorUntilItIsMended(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		opened, err := w.open(Options{})
		w.must(err)
		good := w.current(opened)
		w.write(userFile, "forbid: ['Bash(rm']")
		time.Sleep(freshFor)
		ws := w.current(opened)
		if w.holds(ws.Err, "config.yaml:1", "Bash(rm"); ws.Config != good.Config {
			t.Error("the last good reading is gone")
		}
		w.write(userFile, "forbid: ['Bash(rm:*)']")
		time.Sleep(freshFor)
		ws = w.current(opened)
		w.must(ws.Err)
		w.holds(ws.Config.Forbid, "Bash(rm:*)")
	})
}

func TestAKeyThatIsMovedToAnotherProviderIsUsedThere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.must(w.config().SaveKey("openai", "a-key"))
		opened := w.read()
		w.must(opened.Config.RemoveKey("openai"))
		w.must(opened.Config.SaveKey("groq", "a-key"))
		time.Sleep(freshFor)
		models := w.current(opened).Models
		w.must(models.Check("groq"))
		w.holds(models.Check("openai"), "OPENAI_API_KEY")
	})
}

func TestMistakesAreWarningsUnlessStrict(t *testing.T) {
	for fields, word := range map[string]string{"{}": "description", "{description: D., tools: [Raed]}": "Raed", "{description: D., tools: [mcp__gone]}": "mcp__gone"} {
		w := newWorld(t)
		w.write(userFile, "agents: {t: "+fields+"}")
		w.write("work/.claude/agents/bad.md", "---\nmemory: forever\n---\n")
		var log bytes.Buffer
		opened, err := w.open(Options{Log: slog.New(slog.NewTextHandler(&log, nil))})
		w.must(err)
		ws := w.current(opened)
		w.holds(log.String(), word, "bad.md:2")
		w.holds(ws.Notes(catalog.Toolset{}), "bad.md:2")
		w.write(userFile, "strict_agent_validation: true\nagents: {t: "+fields+"}")
		_, err = w.open(Options{})
		w.holds(err, "STRICT", word)
	}
}

func TestGoCodeComesFirstAndStrictKnowsItsToolsAndModels(t *testing.T) {
	w := newWorld(t)
	w.write(userFile, "strict: true\nagents: {t: {}, u: {description: D., model: sonnet, colour: red}, v: {description: D., model: ours}, "+
		"x: {description: D., model: haiku}}\nmodel_aliases: {ours: mine/a, haiku: anthropic/a}")
	w.write("work/.claude/agents/own.md", "---\ndescription: D.\ntools: [mcp__docs]\nmcp_servers: {docs: {command: x}}\n---\n")
	opened, err := w.open(Options{
		Templates: []templates.Template{{Type: "t", Description: "From Go.", Tools: []string{"Lookup"}, Model: "mine/a"}},
		GoTools:   []string{"Lookup"}, Models: map[string]llms.Model{"mine": struct{ llms.Model }{}},
	})
	w.must(err)
	ws := w.current(opened)
	entries := ws.Catalog.Entries()
	w.holds(fmt.Sprint(entries[0].Template.Description, entries[0].Warnings), "From Go.[]")
	w.holds(entries[1].Warnings, "colour", `creator's model instead of "sonnet"`)
	w.holds(fmt.Sprint(entries[2].Template.Type, entries[2].Warnings), "v[]")
	w.holds(entries[3].Warnings, `instead of "haiku"`, "set ANTHROPIC_API_KEY")
	_, err = w.open(Options{Templates: []templates.Template{{Type: "t", Memory: "forever"}}})
	w.holds(err, `"t"`, "memory")
}

func withTemplates(b *testing.B, files int) world {
	w := newWorld(b)
	hourAgo := time.Now().Add(-time.Hour)
	for n := range files {
		name := fmt.Sprintf("work/.claude/agents/%d/%d.md", n%10, n)
		w.write(name, fmt.Sprintf("---\nname: specialist-%d\ndescription: %s\ntools: Read, Grep, Bash\nmodel: sonnet\n---\n%s",
			n, strings.Repeat("Knows things well. ", 15), strings.Repeat("A line of the prompt, of a usual length.\n", 150)))
		w.must(os.Chtimes(filepath.Join(w.root, name), hourAgo, hourAgo))
	}
	return w
}

// BenchmarkFirstLoad is all that the first tools/list needs of the settings and templates.
func BenchmarkFirstLoad(b *testing.B) {
	for _, files := range []int{0, 1000} {
		b.Run(fmt.Sprint(files, "files"), func(b *testing.B) {
			w := withTemplates(b, files)
			for b.Loop() {
				opened, err := w.open(Options{})
				w.must(err)
				opened.Catalog.Menu()
			}
		})
	}
}

func BenchmarkWatch1000Files(b *testing.B) {
	opened, err := withTemplates(b, 1000).open(Options{})
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		opened.registry.refresh(opened.registry.entries[opened.Dir])
	}
	b.ReportMetric(100*b.Elapsed().Seconds()/float64(b.N)/pollInterval.Seconds(), "%core")
}
