//go:build unix

package proc

import (
	"fmt"
	"os/exec"
	"syscall"
	"testing"
)

// The server's death ends the program's input too, so the program can exit before the watching subshell has had its turn.
func TestAGroupDiesIfItsProgramEndsFirstAtTheServersDeath(t *testing.T) {
	output := newOutputPipe(t)
	cmd := exec.Command("sh", "-c", "sleep 600 & echo $$; read -r _")
	cmd.Stdout = output.w
	input, err := cmd.StdinPipe()
	check(t, err)
	g, err := startGroup(cmd)
	check(t, err)
	defer g.kill()
	check(t, output.w.Close())
	var program int
	_, err = fmt.Fscanln(output.r, &program)
	check(t, err)

	check(t, syscall.Kill(-g.id, syscall.SIGSTOP))
	check(t, g.lifeline.Close())
	check(t, input.Close())
	check(t, syscall.Kill(g.id, syscall.SIGCONT))
	check(t, syscall.Kill(program, syscall.SIGCONT))
	_ = cmd.Wait() // the supervisor dies with its group
	output.awaitEOF(t)
}
