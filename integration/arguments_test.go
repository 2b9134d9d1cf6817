package integration

import (
	"strings"
	"testing"
)

// The transport must leave the arguments to the tool, whatever its schema says.
func TestLenientArgumentsAreTakenAndWrongOnesAreToolErrors(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	lenient := args{"description": nil, "subagent_type": "", "wait_seconds": "300", "output_schema": args{"type": "object"}}
	equal(t, "output", string(is(t, ide.run("a", w.script(say(`{"n": 3}`)), lenient), done).Output), `{"n":3}`)
	contains(t, ide.refused("AgentCreate", args{"name": "b", "prompt": w.script(), "persona": nil}), "persona", "template")
	contains(t, ide.refused("ListTools", args{"agent": "ghost"}), "ghost", "members are a")
}

func TestAPromptOfTheLargestSizeArrivesWhole(t *testing.T) {
	w := newWorld(t)
	job := w.script(say("ok"))
	prompt := job.String() + strings.Repeat("x", 1<<20-len(job.String()))
	is(t, w.stdio().run("a", job, args{"prompt": prompt}), done)
	contains(t, w.last(job).Heard(), prompt)
}
