package proc

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// drainTime is how long output is still read from a process that left the group and holds the pipe.
	drainTime = 200 * time.Millisecond
	// pipeCapacity is the most that an exited program can have left in a pipe.
	pipeCapacity = 1 << 20
)

// pipes carries a child's output. If package exec did that, Wait would block until every process that holds
// a pipe had closed it, yet those processes are killed only once Wait has reported the program's exit.
type pipes struct {
	childEnds []*os.File // to be closed once the child has started
	outputs   []*os.File
	copies    errgroup.Group
}

// connect gives cmd the three streams of c.
func (p *pipes) connect(cmd *exec.Cmd, c Command) (err error) {
	if cmd.Stdout, err = p.connectOutput(c.Stdout); err != nil {
		return err
	}
	if c.Stderr == c.Stdout {
		cmd.Stderr = cmd.Stdout
	} else if cmd.Stderr, err = p.connectOutput(c.Stderr); err != nil {
		return err
	}
	if _, isFile := c.Stdin.(*os.File); isFile || c.Stdin == nil {
		cmd.Stdin = c.Stdin
		return nil
	}
	input, err := cmd.StdinPipe() // closed by a Start that fails, or by Wait
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(input, c.Stdin) // a program need not read its input
		_ = input.Close()
	}()
	return nil
}

func (p *pipes) connectOutput(to io.Writer) (io.Writer, error) {
	if _, isFile := to.(*os.File); isFile || to == nil {
		return to, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.childEnds = append(p.childEnds, w)
	p.outputs = append(p.outputs, r)
	p.copies.Go(func() error {
		defer func() { _ = r.Close() }()
		_, err := io.Copy(to, r)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		// finish has set the deadline. Read the rest before writing any of it, so that a slow writer cannot use up drainTime.
		_ = r.SetReadDeadline(time.Now().Add(drainTime))
		var rest bytes.Buffer
		if _, err := rest.ReadFrom(io.LimitReader(r, pipeCapacity)); err != nil {
			drainPipe(r, &rest) // on a busy machine, the time can pass before the first read
		}
		_, err = rest.WriteTo(to)
		return err
	})
	return w, nil
}

// finish delivers the output that is left, once the group is dead.
func (p *pipes) finish() error {
	for _, output := range p.outputs {
		_ = output.SetReadDeadline(time.Now()) // Windows has no deadlines, but there no process can leave the job
	}
	return p.copies.Wait()
}
