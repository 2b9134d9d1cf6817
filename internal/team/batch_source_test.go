package team

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

func TestItemSources(t *testing.T) {
	request := func(from string) CreateRequest {
		return CreateRequest{Name: "all", Prompt: "Do {item}.", ItemsFrom: from}
	}
	stored := func(f *fixture, id string) (items []string) {
		f.transact(func(tx *db.Tx) error {
			rows, err := tx.Items(id, 2000)
			for _, row := range rows {
				items = append(items, row.JSON)
			}
			return err
		})
		return items
	}
	itemsOf := func(f *fixture, from string) string {
		return strings.Join(stored(f, f.create(f.leader, request(from))), " ")
	}
	refusal := func(f *fixture, c Caller, from string) error { return errOf(f.Create(f.Context(), c, request(from))) }
	atStart := func(f *fixture, id string) (itemSet, error) {
		ws, err := f.Workspaces.Get(f.leader.Workspace)
		f.must(err)
		return f.readItemsAtStart(f.Context(), ws, f.get(id), f.specOf(id))
	}
	finder := func(f *fixture) string {
		return f.create(f.leader, CreateRequest{Name: "find", OutputSchema: `{"type":"object"}`})
	}
	checkRules(t, []rule{
		{"files are sorted, without what git ignores or a rule hides", func(f *fixture) {
			f.configure("permissions: {deny: ['Read(hidden.go)']}")
			for _, name := range []string{"a/z.go", "a.go", "gen.go", "hidden.go", "new\nline.go"} {
				f.writeFile("work/"+name, "")
			}
			f.writeFile("work/.gitignore", "gen.go\n")
			f.equal("items", itemsOf(f, " Files: **/*.go"), `"a.go" "a/z.go" "new\nline.go"`)
		}},
		{"there may be more files than Glob lists", func(f *fixture) {
			for i := range 1001 {
				f.writeFile(fmt.Sprintf("work/%d.txt", i), "")
			}
			f.equal("items", len(stored(f, f.create(f.leader, request("files:*.txt")))), 1001)
		}},
		{"rows are without the server's secrets", func(f *fixture) {
			f.writeFile("work/a.csv", "a,b\n1,"+apiKey+"\n")
			items := itemsOf(f, "rows:a.csv")
			f.contains(items, `{"a":"1","b":`)
			f.omits(items, apiKey)
		}},
		{"a file that may not be read is not quoted", func(f *fixture) {
			f.configure("permissions: {deny: ['Read(denied.csv)'], ask: ['Read(asked.csv)']}")
			for _, name := range []string{"outside.csv", "work/.env", "work/denied.csv", "work/asked.csv"} {
				f.writeFile(name, "private,private\n1,2\n")
			}
			f.must(os.Symlink("../outside.csv", filepath.Join(f.root, "work/out.csv")))
			f.must(os.Symlink(".env", filepath.Join(f.root, "work/env.csv")))
			for _, path := range []string{"../outside.csv", "../absent.csv", ".env", "denied.csv", "asked.csv", "out.csv", "env.csv"} {
				err := refusal(f, f.leader, "rows:"+path)
				f.contains(err, path, "may not be read")
				f.omits(err, "private,", `"private"`)
			}
			f.contains(refusal(f, f.leader, "files:../*.csv"), "may not be read")
		}},
		{"a hook that would block the call blocks the batch", func(f *fixture) {
			f.configure(`hooks: {PreToolUse: [{matcher: "Read|Glob", command: "if grep -q private; then echo not yours >&2; exit 2; fi"}]}`)
			f.writeFile("work/private.csv", "a\nb\n")
			f.contains(refusal(f, f.leader, "rows:private.csv"), "not yours")
			f.contains(refusal(f, f.leader, "files:private*"), "not yours")
			f.equal("items", itemsOf(f, "files:*.csv"), `"private.csv"`)
		}},
		{"a wrong source names its cause", func(f *fixture) {
			f.writeFile("work/empty.csv", "a,b\n")
			f.start("plain")
			for from, cause := range map[string]string{
				"tickets": "rows:PATH", "agent:": "agent:NAME", "files:*.none": "No files match", "rows:a.xlsx": "workbook",
				"rows:empty.csv": "no rows", "agent:plain": "output_schema",
			} {
				f.contains(refusal(f, f.leader, from), "items_from", cause)
			}
		}},
		{"a worker needs the tool that would read them", func(f *fixture) {
			worker := f.as(f.start("a"))
			worker.Worker.Spec.Tools.Names = []string{"Glob"}
			f.contains(refusal(f, worker, "rows:a.csv"), "the tool Read")
		}},
		{"files that a dependency may write are read at the start", func(f *fixture) {
			f.start("writer")
			r := request("rows:a.jsonl")
			r.DependsOn = []string{"writer"}
			id := f.create(f.leader, r)
			f.writeFile("work/a.jsonl", "1\n2\n")
			set, err := atStart(f, id)
			f.must(err)
			f.equal("the set", fmt.Sprint(set.items, set.endsWebOnly), "[1 2] true")
		}},
		{"an agent's output is read once it is done", func(f *fixture) {
			source := finder(f)
			id := f.create(f.leader, request("agent:find"))
			f.end(source, journal.Completed, journal.Work{Output: json.RawMessage(`{"n": 2, "found": ["a", {"b": 1}]}`)})
			set, err := atStart(f, id)
			f.must(err)
			f.equal("items", fmt.Sprint(set.items), `[a {"b":1}]`)
		}},
		{"an output that is there and has no array starts nothing", func(f *fixture) {
			f.end(finder(f), journal.Completed, journal.Work{Output: json.RawMessage(`{"n": 2}`)})
			f.contains(refusal(f, f.leader, "agent:find"), "must be an array")
		}},
	})
}
