package integration

import (
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

func TestRunShowsAReplyOnceAsItIsWritten(t *testing.T) {
	for name, redirect := range map[string]string{"on one screen": "", "with the result in a file": " > answer"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			broken, whole := w.hold(scripted.BreakOff), w.hold(scripted.GoOn)
			job := w.script(scripted.Tries(say("\x1b[2Jvoid never said").Midway(broken), say("first, and last").Midway(whole)))
			term := w.onTerminal(`"$0" run '%s'`+redirect, job)
			term.shows("void")
			broken.Release()
			term.shows("first,")
			whole.Release()
			screen := term.ends(0)
			harmless(t, screen)
			onceInOrder(t, screen, "void", "attempt was dropped", "first,", "last")
			if redirect != "" {
				equal(t, "standard output", w.read("answer"), "first, and last\n")
			}
		})
	}
}
