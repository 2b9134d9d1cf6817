package integration

import (
	"io"
	"strings"
	"testing"
)

func TestRunTakesPipedInput(t *testing.T) {
	w := newWorld(t)
	first := w.hold(say("before the rest"))
	job := w.script(first, say("after the rest"))
	cmd := w.command("run", job.String())
	var out strings.Builder
	cmd.Stdout = &out
	stdin, err := cmd.StdinPipe()
	must(t, err)
	_, err = io.WriteString(stdin, "the early part\n")
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })

	first.reached()
	contains(t, w.request(job, 0).Heard(), "the early part")
	_, err = io.WriteString(stdin, "the late part\n")
	must(t, err)
	eventually(t, "the message is stored", func() bool {
		var sent bool
		must(t, w.store().QueryRow(`SELECT EXISTS (SELECT 1 FROM messages WHERE content LIKE '%the late part%')`).Scan(&sent))
		return sent
	})
	first.Release()
	must(t, cmd.Wait())
	contains(t, w.last(job).Heard(), "the late part")
	contains(t, out.String(), "before the rest", "after the rest")
	contains(t, w.log.String(), "silent", "`-`", "still open")
}
