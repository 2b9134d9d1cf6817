package integration

import (
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

type (
	script  = scripted.Script
	request = scripted.Request
	reply   = scripted.Reply
	step    = scripted.Step
)

func say(text string) reply { return scripted.Say(text) }

func call(tool string, arguments args) reply { return scripted.Call(tool, arguments) }

func bash(command string) reply { return call("Bash", args{"command": command}) }

// look is a step that keeps a worker going and changes nothing. Steps with different n are different calls.
func look(n int) reply { return call("Glob", args{"pattern": label("nothing", n)}) }

// echo answers with the last thing that the worker was told.
func echo() step { return scripted.Func(func(r *request) reply { return say(r.Last().Text) }) }

func (w *world) script(steps ...step) *script { return w.model.Script(steps...) }

// request waits for a script's request n, counted from 0.
func (w *world) request(s *script, n int) *request {
	w.t.Helper()
	r, err := s.Await(w.patiently(), n)
	must(w.t, err)
	return r
}

// last returns a script's latest request, which holds the whole conversation.
func (w *world) last(s *script) *request {
	w.t.Helper()
	return w.request(s, max(0, s.Count()-1))
}

// A hold is a model call that stays in flight until the test releases it.
type hold struct {
	*scripted.Held
	t *testing.T
}

func (w *world) hold(s step) hold { return hold{scripted.Hold(s), w.t} }

func (h hold) reached() {
	h.t.Helper()
	receive(h.t, h.Reached(), "the model is asked for the held step")
}

// busy starts a worker and returns once its first model call is in flight. The hold releases that call.
func (c *ide) busy(name string, first step, rest ...step) (*script, hold) {
	c.t.Helper()
	h := c.w.hold(first)
	s := c.w.script(append([]step{h}, rest...)...)
	c.start(name, s)
	h.reached()
	return s, h
}

// A lingerer is a command that runs until it is killed. A child of its shell holds a named pipe open, which tells the
// test when it has started and when the last of its processes has died.
type lingerer struct {
	t            *testing.T
	pipe         string
	command      string
	began, ended chan struct{}
}

func (w *world) lingerer() lingerer {
	w.t.Helper()
	l := w.heldLingerer()
	l.release()
	return l
}

// heldLingerer is a lingerer whose command does not start until release is called. A run that is killed before then goes unseen.
func (w *world) heldLingerer() lingerer {
	w.t.Helper()
	pipe := w.t.TempDir() + "/pipe"
	must(w.t, exec.Command("mkfifo", pipe).Run())
	return lingerer{w.t, pipe, "sleep 600 > '" + pipe + "' & wait", make(chan struct{}), make(chan struct{})}
}

func (l lingerer) release() {
	go func() {
		if file, err := os.Open(l.pipe); err == nil {
			defer file.Close()
			close(l.began)
			_, _ = io.Copy(io.Discard, file) // only the end matters
			close(l.ended)
		}
	}()
}

func (l lingerer) started() {
	l.t.Helper()
	receive(l.t, l.began, "the command starts")
}

func (l lingerer) died() {
	l.t.Helper()
	receive(l.t, l.ended, "the command's processes die")
}
