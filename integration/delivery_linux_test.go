package integration

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// The server's output is a small pipe that nobody reads, as when an IDE hangs.
func TestAnAnswerThatNeverLeftItsServerReachesAnotherWindow(t *testing.T) {
	t.Parallel()
	for _, store := range []string{"SQLite", "PostgreSQL"} {
		for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
			t.Run(fmt.Sprint(store, " ", signal), func(t *testing.T) {
				w := newWorld(t)
				if store == "PostgreSQL" {
					w.usePostgres()
				}
				window := w.stdio()
				finishing := w.hold(say("the result " + strings.Repeat("x", 9000)))
				window.start("a", w.script(finishing))
				finishing.Release()
				window.watch("a", done)

				unread, out, err := os.Pipe()
				must(t, err)
				defer unread.Close()
				_, err = unix.FcntlInt(out.Fd(), unix.F_SETPIPE_SZ, 4096)
				must(t, err)
				hung := w.command()
				hung.Stdout = out
				in, err := hung.StdinPipe()
				must(t, err)
				must(t, hung.Start())
				defer hung.Wait()         //nolint:errcheck // a signal ends it
				defer hung.Process.Kill() //nolint:errcheck // it may have ended
				must(t, out.Close())
				_, err = fmt.Fprintln(in, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"AgentWait","arguments":{}}}`)
				must(t, err)
				_, err = unread.Read(make([]byte, 1)) // the answer has begun, and cannot end
				must(t, err)

				waiting := window.begin("AgentWait", args{"wait_seconds": longWait})
				must(t, hung.Process.Signal(signal))
				contains(t, window.entry(waiting(), "a").Response, "the result")
				equal(t, "agents in the next wait", len(window.call("AgentWait", args{}).Agents), 0)
			})
		}
	}
}
