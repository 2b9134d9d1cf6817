//go:build unix

package proc

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/proc/supervisor"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	// killTimeout is how long a supervisor may take to kill a job before it is killed itself.
	killTimeout = 5 * time.Second
	killedCode  = 128 + int(syscall.SIGKILL)
)

// supervised is the server's side of a supervisor.
type supervised struct {
	recipe  recipe      // what made its sandbox, if it has one
	mounts  *mountTable // nil without a sandbox
	cmd     *exec.Cmd
	control *net.UnixConn
	errors  *Output // what it printed, to be read once it has ended
	ended   chan struct{}
	jobs    atomic.Int32 // those that are not gone
}

// startSupervisor starts cmd, which is or becomes a supervisor, with its socket before the other ExtraFiles.
func startSupervisor(cmd *exec.Cmd) (*supervised, error) {
	control, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer func() { _ = theirs.Close() }()
	sup := &supervised{cmd: cmd, control: control, errors: NewOutput(1000), ended: make(chan struct{})}
	cmd.Dir = "/"
	cmd.Env = []string{"GOMAXPROCS=1"}
	cmd.Stderr = sup.errors
	cmd.ExtraFiles = slices.Insert(cmd.ExtraFiles, 0, theirs)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		_ = control.Close()
		return nil, err
	}
	go func() {
		defer close(sup.ended)
		_ = cmd.Wait() // whoever needed it reports its end
	}()
	return sup, nil
}

// socketPair returns two connected sockets, of which the second is for another process.
func socketPair() (*net.UnixConn, *os.File, error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket")
	defer func() { _ = ours.Close() }()
	conn, err := net.FileConn(ours)
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return unixConn, theirs, nil
}

// receive returns the count descriptors that the supervisor sends next, or else why it has failed.
func (s *supervised) receive(ctx context.Context, count int) (files []*os.File, err error) {
	defer context.AfterFunc(ctx, s.kill)()
	rights := make([]byte, syscall.CmsgSpace(count*4))
	if _, size, _, _, err := s.control.ReadMsgUnix(make([]byte, 1), rights); err == nil {
		messages, _ := syscall.ParseSocketControlMessage(rights[:size]) // the kernel has written them
		for _, message := range messages {
			fds, _ := syscall.ParseUnixRights(&message)
			for _, fd := range fds {
				files = append(files, os.NewFile(uintptr(fd), "sandbox"))
			}
		}
	}
	if len(files) != count {
		return nil, s.failure(ctx)
	}
	return files, nil
}

// failure ends a supervisor that has stopped answering, and returns the cause.
func (s *supervised) failure(ctx context.Context) error {
	s.kill()
	<-s.ended
	return cmp.Or(ctx.Err(), fmt.Errorf("%v: %s", s.cmd.ProcessState, text.Line(s.errors.Text(1000), 300)))
}

// kill ends the supervisor, and so every process of its sandbox.
func (s *supervised) kill() {
	if !isClosed(s.ended) {
		_ = syscall.Kill(-s.cmd.Process.Pid, syscall.SIGKILL)
	}
}

func (s *supervised) usable() bool {
	return !isClosed(s.ended) && (s.mounts == nil || s.mounts.unchanged())
}

// close lets a supervisor that has no job exit. It does not wait.
func (s *supervised) close() {
	_ = s.control.Close()
	if s.mounts != nil {
		_ = s.mounts.file.Close()
	}
}

// listen returns a new listener on the supervisor's loopback.
func (s *supervised) listen(ctx context.Context) (net.Listener, error) {
	_, _ = s.control.Write([]byte{0}) // if it fails, there is no answer
	files, err := s.receive(ctx, 1)
	if err != nil {
		return nil, fmt.Errorf("listen in the sandbox: %w", err)
	}
	defer func() { _ = files[0].Close() }()
	return net.FileListener(files[0])
}

// bounds are the Memory and the Files of a supervisor.Request.
type bounds struct{ memory, files int64 }

// start has the supervisor start c, whose Env is complete and whose program has an absolute path.
func (s *supervised) start(ctx context.Context, c Command, limit bounds, visible view) (*Job, error) {
	if c.Connect != nil && c.Sandbox != nil {
		more, err := c.Connect(func() (net.Listener, error) { return s.listen(ctx) })
		if err != nil {
			return nil, err
		}
		c.Env = append(c.Env, more...)
	}
	env := (&exec.Cmd{Env: c.Env}).Environ() // the last of two values wins
	request := supervisor.Request{Dir: c.Dir, Argv: c.Argv, Env: env, Memory: limit.memory, Files: limit.files}
	if slices.ContainsFunc(c.Argv, func(argument string) bool { return strings.ContainsRune(argument, 0) }) {
		return nil, errors.New("the command holds a NUL byte")
	}
	link, err := s.connect(c.Stdout)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = link.conn.SetDeadline(time.Now().Add(killTimeout)) })()
	_, _ = link.conn.Write(request.Encode()) // if it fails, there is no event
	event, number := link.next()
	if event != supervisor.Started {
		link.close()
		if event == supervisor.Failed {
			return nil, fmt.Errorf("start %s in %s: %w", c.Argv[0], c.Dir, syscall.Errno(number))
		}
		return nil, fmt.Errorf("start %s: its supervisor has ended: %w", c.Argv[0], s.failure(ctx))
	}
	job := newJob()
	job.view = visible
	job.kill = sync.OnceFunc(func() {
		_ = link.conn.CloseWrite() // the job may be gone
		_ = link.conn.SetReadDeadline(time.Now().Add(killTimeout))
	})
	s.jobs.Add(1)
	go link.output.copy()
	go s.follow(job, link, number, limit)
	return job, nil
}

// follow brings a job up to date with its events, until it is gone. group is the id of its process group.
func (s *supervised) follow(job *Job, link *jobLink, group int, limit bounds) {
	code := killedCode
	exit := sync.OnceFunc(func() {
		link.output.drain()
		var reported strings.Builder
		drainPipe(link.report, &reported)
		job.update(func(e *Exit) {
			e.Code = code
			e.Dir = strings.TrimSuffix(reported.String(), "\n")
		})
		close(job.exited)
	})
	for event, number := link.next(); event != supervisor.Gone; event, number = link.next() {
		if event == "" { // the supervisor has died or is stuck
			if s.mounts == nil {
				_ = syscall.Kill(-group, syscall.SIGKILL)
			}
			s.kill()
			<-s.ended
			break
		}
		switch event {
		case supervisor.Lingers:
			job.update(func(e *Exit) { e.Lingers = true })
		case supervisor.OverMemory:
			job.update(func(e *Exit) { e.OverMemory = limit.memory })
		case supervisor.OverFiles:
			job.update(func(e *Exit) { e.OverFiles = limit.files })
		case supervisor.OverProcess:
			job.update(func(e *Exit) { e.OverProcesses = supervisor.MaxProcesses })
		case supervisor.Exited:
			code = number
			exit()
		}
	}
	exit()
	link.output.drain()
	link.close()
	s.jobs.Add(-1)
	close(job.gone)
}

// jobLink is the server's ends of the three descriptors of a job.
type jobLink struct {
	conn   *net.UnixConn
	events *bufio.Reader
	output *stream
	report *os.File
}

// connect sends the supervisor the descriptors for a new job.
func (s *supervised) connect(output io.Writer) (*jobLink, error) {
	conn, theirConn, connErr := socketPair()
	outputEnd, theirOutput, outputErr := os.Pipe()
	report, theirReport, reportErr := os.Pipe()
	defer closeAll(theirConn, theirOutput, theirReport) // they may be nil
	link := &jobLink{conn: conn, events: bufio.NewReader(conn), output: &stream{file: outputEnd, to: output}, report: report}
	if err := cmp.Or(connErr, outputErr, reportErr); err != nil {
		link.close()
		return nil, err
	}
	rights := syscall.UnixRights(int(theirConn.Fd()), int(theirOutput.Fd()), int(theirReport.Fd()))
	_, _, _ = s.control.WriteMsgUnix([]byte{0}, rights, nil) // if it fails, there is no event
	return link, nil
}

// next returns the job's next event, or "" if none will come.
func (l *jobLink) next() (event string, number int) {
	if _, err := fmt.Fscanln(l.events, &event, &number); err != nil {
		return "", 0
	}
	return event, number
}

func (l *jobLink) close() {
	if l.conn != nil {
		_ = l.conn.Close()
	}
	_ = l.output.file.Close() // it waits for a write that is under way
	_ = l.report.Close()
}

// drainPipe copies what a pipe holds now, whatever its deadline.
func drainPipe(pipe *os.File, to io.Writer) { (&stream{file: pipe, to: to}).drain() }

// stream copies a pipe that lingering processes may keep open. Unlike with io.Copy, one can wait for what is in it now.
type stream struct {
	file *os.File
	to   io.Writer

	mu     sync.Mutex // keeps the order of what is read
	buffer []byte
}

// copy returns at the pipe's end, or once the file is closed.
func (s *stream) copy() {
	raw, err := s.file.SyscallConn()
	for n := 1; err == nil && n > 0; {
		err = raw.Read(func(fd uintptr) bool {
			n = s.copyOnce(fd)
			return n >= 0
		})
	}
}

// drain copies what the pipe holds.
func (s *stream) drain() {
	if raw, err := s.file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			for n, total := 1, 0; n > 0 && total < pipeCapacity; total += n {
				n = s.copyOnce(fd)
			}
		})
	}
}

// copyOnce returns the number of bytes that it copied, which is 0 at the end, and negative if the pipe is empty.
func (s *stream) copyOnce(fd uintptr) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.buffer == nil {
		s.buffer = make([]byte, 32<<10)
	}
	n, _ := syscall.Read(int(fd), s.buffer) // the pipe does not block, so no signal interrupts this
	if n > 0 {
		_, _ = s.to.Write(s.buffer[:n]) // a job goes on whatever becomes of its output
	}
	return n
}
