package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// A job is one worker's part.
type job struct {
	name, question, prompt string
	dependsOn              []string

	// What the scripted model does with it: a call to a tool, then an answer worked out from what it was told.
	call   scripted.Step
	answer func(heard string) string
}

func jobs() []job {
	return []job{
		{
			name: "surveyor", question: "How is the Go code laid out?",
			call:   scripted.Call("Grep", map[string]any{"pattern": "^package ", "glob": "*.go", "output_mode": "files_with_matches", "head_limit": 5000}),
			answer: layout,
		},
		{
			name: "librarian", question: "Which libraries does go.mod ask for?",
			call: scripted.Call("Read", map[string]any{"file_path": "go.mod"}), answer: libraries,
		},
		{
			name: "inspector", question: "How many tests are there, and where?",
			call:   scripted.Call("Grep", map[string]any{"pattern": `^func Test\w+\(t `, "glob": "*_test.go", "output_mode": "count", "head_limit": 1000}),
			answer: tests,
		},
		{
			name: "editor", question: "When those three are done, sum up what they found.",
			dependsOn: []string{"surveyor", "librarian", "inspector"}, answer: summary,
		},
	}
}

// A team is the jobs and the model that does them.
type team struct {
	jobs    []job
	environ []string

	model   *scripted.Model // nil for a real model
	scripts []*scripted.Script
	held    []*scripted.Held // the calls that the kill is to interrupt
}

func liveTeam() team {
	t := team{jobs: jobs(), environ: os.Environ()}
	for i, job := range t.jobs {
		t.jobs[i].prompt = job.question + " Make at most three tool calls, and answer in at most three short sentences of plain text."
	}
	return t
}

// scriptedTeam keeps the user's own settings out of the way, with a home of its own.
func scriptedTeam(home string) team {
	const pace = 400 * time.Millisecond // slow enough to watch
	t := team{jobs: jobs(), model: scripted.Start()}
	t.environ = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "MCP_SUBAGENTS_") || strings.HasPrefix(v, "XDG_") })
	t.environ = slices.Concat(t.environ, t.model.Environ(), []string{"MCP_SUBAGENTS_MODEL=openai/scripted", "HOME=" + home, "USERPROFILE=" + home, "APPDATA=" + home})
	for i, job := range t.jobs {
		steps := []scripted.Step{scripted.Slow{Delay: pace, Step: scripted.Func(func(r *scripted.Request) scripted.Reply {
			return scripted.Say(job.answer(r.Heard()))
		})}}
		if job.call != nil {
			held := scripted.Hold(steps[0])
			t.held, steps = append(t.held, held), []scripted.Step{scripted.Slow{Delay: pace, Step: job.call}, held}
		}
		t.scripts = append(t.scripts, t.model.Script(steps...))
		t.jobs[i].prompt = job.question + " " + t.scripts[i].String()
	}
	return t
}

// inFlight reports whether every held call has reached the model.
func (t team) inFlight() bool {
	for _, held := range t.held {
		select {
		case <-held.Reached():
		default:
			return false
		}
	}
	return true
}

func (t team) release() {
	for _, held := range t.held {
		held.Release()
	}
}

func (t team) modelCalls() (n int) {
	for _, script := range t.scripts {
		n += script.Count()
	}
	return n
}

// found starts the sentence of each answer that the editor repeats.
const found = "I found "

// layout reads Grep's list of files. Glob's would end at 1,000.
func layout(heard string) string {
	packages := tally{}
	for line := range strings.SplitSeq(heard, "\n") {
		if strings.HasSuffix(line, ".go") {
			packages[path.Dir(line)]++
		}
	}
	return fmt.Sprintf(found+"%d Go files in %d packages. The largest are %s.", packages.total(), len(packages), packages.top())
}

// libraries reads go.mod as Read shows it: a number, then the line.
func libraries(heard string) string {
	hosts := tally{}
	for line := range strings.Lines(heard) {
		if fields := strings.Fields(line); len(fields) == 3 && strings.HasPrefix(fields[2], "v") {
			host, _, _ := strings.Cut(fields[1], "/")
			hosts[host]++
		}
	}
	return fmt.Sprintf(found+"%d direct dependencies. Most come from %s.", hosts.total(), hosts.top())
}

// tests reads Grep's count for each file.
func tests(heard string) string {
	packages := tally{}
	for line := range strings.SplitSeq(heard, "\n") {
		if file, count, ok := strings.Cut(line, "_test.go:"); ok {
			n, _ := strconv.Atoi(count)
			packages[path.Dir(file)] += n
		}
	}
	return fmt.Sprintf(found+"%d tests. Most are in %s.", packages.total(), packages.top())
}

// summary reads the other workers' answers, which the server put in the editor's first message.
func summary(heard string) string {
	var findings []string
	for _, answer := range strings.Split(heard, found)[1:] {
		finding, _, _ := strings.Cut(answer, ".")
		findings = append(findings, finding)
	}
	return "This repository has " + list(findings) + "."
}

type tally map[string]int

func (t tally) total() (sum int) {
	for _, n := range t {
		sum += n
	}
	return sum
}

// top lists the three largest.
func (t tally) top() string {
	names := slices.SortedFunc(maps.Keys(t), func(a, b string) int { return cmp.Or(t[b]-t[a], cmp.Compare(a, b)) })
	names = names[:min(3, len(names))]
	for i, name := range names {
		names[i] = fmt.Sprintf("%s (%d)", name, t[name])
	}
	return list(names)
}

func list(items []string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}
