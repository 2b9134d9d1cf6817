package integration

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// A tty is a command on a terminal of its own.
type tty struct {
	w      *world
	keys   *os.File
	screen syncBuffer
	seen   int
	exited chan int
}

// onTerminal runs a shell line, in which $0 is the binary.
func (w *world) onTerminal(line string, arguments ...any) *tty {
	w.t.Helper()
	keys, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		w.t.Skipf("there are no terminals here: %v", err)
	}
	must(w.t, unix.IoctlSetPointerInt(int(keys.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keys.Fd()), unix.TIOCGPTN)
	must(w.t, err)
	device, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	must(w.t, err)
	defer device.Close()
	cmd := w.command("-c", fmt.Sprintf(line, arguments...), *binary)
	cmd.Path, cmd.Stdin, cmd.Stdout, cmd.Stderr = "/bin/sh", device, device, device
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	must(w.t, cmd.Start())
	term := &tty{w: w, keys: keys, exited: make(chan int, 1)}
	go func() {
		_, _ = io.Copy(&term.screen, keys) // fails once the command has gone
		_ = cmd.Wait()
		term.exited <- cmd.ProcessState.ExitCode()
	}()
	w.t.Cleanup(func() {
		_ = cmd.Process.Kill() // fails if it has ended
		keys.Close()
	})
	return term
}

// shows waits for text after what it last waited for.
func (term *tty) shows(text string) {
	term.w.t.Helper()
	eventually(term.w.t, "the terminal shows "+text, func() bool {
		at := strings.Index(term.screen.String()[term.seen:], text)
		if at >= 0 {
			term.seen += at + len(text)
		}
		return at >= 0
	})
}

func (term *tty) answer(question, typed string) {
	term.w.t.Helper()
	term.shows(question)
	_, err := term.keys.WriteString(typed)
	must(term.w.t, err)
}

// ends waits for the exit code, and returns all that was shown.
func (term *tty) ends(code int) string {
	term.w.t.Helper()
	got := receive(term.w.t, term.exited, "the command ends")
	equal(term.w.t, "the exit code after "+term.screen.String(), got, code)
	return term.screen.String()
}

func TestRunShowsProgressAndAsksOnATerminal(t *testing.T) {
	w := newWorld(t)
	held := w.hold(bash("touch one"))
	job := w.script(call("Glob", args{"pattern": hostile}), held, bash("touch two"), bash("touch three"),
		call("TeamSay", args{"to": "leader", "content": "Tabs?", "wait_seconds": 600}), echo())
	term := w.onTerminal(`echo '%s' | "$0" run - > answer`, job)
	term.shows("evil")
	term.shows("1 step")
	held.Release()
	term.answer("Allow it?", "a better way is make\n")
	term.answer("Allow it?", "y\n")
	term.answer("Allow it?", "No, use make\n")
	term.shows("Allow it?")
	w.cli("approve", w.reportOf(w.cli("agents", "--json")).Approvals[0].ID)
	term.shows("no longer waits")
	term.answer("Your answer", "spaces\n")
	harmless(t, term.ends(0))
	equal(t, "standard output", w.read("answer"), `<team-message from="leader">spaces</team-message>`+"\n")
	contains(t, w.request(job, 3).Last().Text, "denied: use make")
	for file, made := range map[string]bool{"one": true, "two": false, "three": true} {
		_, err := os.Stat(w.path(file))
		equal(t, file+" was made", err == nil, made)
	}
}

func TestRunsQuestionEndsWithCtrlCOrCtrlD(t *testing.T) {
	w := newWorld(t)
	for key, code := range map[string]int{"\x03": 130, "\x04": 3} {
		term := w.onTerminal(`exec "$0" run '%s'`, w.script(bash("touch x"), bash("touch y"), say("ok")))
		term.answer("Allow it?", key)
		term.ends(code)
	}
	omits(t, w.onTerminal(`"$0" run '%s' < /dev/null`, w.script(bash("touch x"), say("ok"))).ends(3), "Allow it?")
}

func TestATerminalGetsTextAndColourUnlessNoColor(t *testing.T) {
	w := newWorld(t)
	w.initRepository()
	const commands = `"$0" run --type coder --name a '%s' && "$0" agents && "$0" logs a && "$0" diff a && ! "$0" doctor --mode x`
	job := func() *script {
		return w.script(call("Write", args{"file_path": "f", "content": hostile}), say(hostile))
	}
	coloured := w.onTerminal(commands, job()).ends(0)
	contains(t, coloured, "\x1b[32m+evil", "\x1b[32mdone")
	harmless(t, coloured)
	omits(t, w.onTerminal("export NO_COLOR=1; "+commands, job()).ends(0), "\x1b")
}

func TestSayAndApproveStartAWorkerOnlyWhenNoneWouldRunTheAgent(t *testing.T) {
	w := detachingWorld(t)
	ide, held := w.stdio(), w.hold(bash("touch made"))
	job := w.script(say("first"), held, say("third"))
	a := ide.run("a", job)
	ide.tell("a", "again")
	held.reached()
	omits(t, w.cli("say", "a", "and again"), "background")
	equal(t, "processes beside a live server", len(w.processes()), 1)

	// The dead server still holds the agent, and one for another workspace will not take it.
	ide.kill()
	elsewhere := w.stdio("WORKSPACE=" + w.t.TempDir())
	elsewhere.list()
	_, errs, _ := w.exec("say", "--detach=false", "a", "anyone?")
	contains(t, errs, "mcp-subagents worker")
	elsewhere.kill()
	held.Release()
	contains(t, w.cli("say", "--workspace", w.t.TempDir(), a.ID, "wake up"), "background")
	contains(t, w.cli("approve", w.leftAs("a", asking).Approvals[0].ID), "background")
	w.leftAs("a", done)
	_, err := os.Stat(w.path("made"))
	must(t, err)
}

func TestRunHandsOverTheOtherAgentsThatItTookOn(t *testing.T) {
	w := detachingWorld(t)
	ide := w.stdio()
	_, held := ide.busy("left", say("finished"))
	ide.kill()
	w.cli("run", w.script(say("quick")).String())
	held.Release()
	w.leftAs("left", done)
}
