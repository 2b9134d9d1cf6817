//go:build unix

package supervisor

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	// minInterval and maxInterval bound the time between two looks at the running commands.
	minInterval = 5 * time.Millisecond
	maxInterval = 250 * time.Millisecond
)

// Go runs init on the main thread alone, so what restricts that thread holds for every command.
func init() { //nolint:gochecknoinits // see the package comment
	if len(os.Args) < 3 || os.Args[1] != Name {
		return
	}
	if err := run(os.Args[2], os.Args[3:]); err != nil {
		_, _ = os.Stderr.WriteString(Name + ": " + err.Error() + "\n")
		os.Exit(1)
	}
	os.Exit(0)
}

func run(mode string, arguments []string) error {
	syscall.CloseOnExec(ControlFD)
	s := &supervisor{sandboxed: mode == Sandboxed}
	switch mode {
	case Handover:
		return handOver()
	case Sandboxed:
		if err := enterSandbox(arguments); err != nil {
			return err
		}
	}
	s.serve()
	return nil
}

// A job is one command with all that it has started.
type job struct {
	Request
	conn           *os.File
	output, report int // closed once it has started

	pid       int
	code      int // -1 while its program runs
	announced bool
	killed    bool
	sessions  []int // in a sandbox: those of its processes, which they may have left its own for
	filesSeen int64 // in a sandbox: the bytes of the session's temporary files at the last look
}

func (j *job) tell(event string, number int) {
	_, _ = j.conn.WriteString(event + " " + strconv.Itoa(number) + "\n") // a server that has gone also closes ControlFD
}

type supervisor struct {
	sandboxed bool
	jobs      []*job // the oldest first
}

// serve starts and follows commands until the server closes ControlFD, as the system does when the server dies.
func (s *supervisor) serve() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGCHLD)
	// A command's "kill 1" or "pkill" must not end the others. Unlike an ignored signal, a caught one is not inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGABRT)
	starts, kills := make(chan *job), make(chan *job)
	go receive(starts, kills)
	timer := time.NewTimer(minInterval)
	for {
		select {
		case j, open := <-starts:
			if !open {
				for _, j := range s.jobs {
					_ = syscall.Kill(-j.pid, syscall.SIGKILL) // in a sandbox, the rest dies with its first process
				}
				return
			}
			s.start(j)
			timer.Reset(4 * minInterval) // most commands end before they need a look
			continue
		case j := <-kills:
			j.killed = true
		case <-signals:
		case <-timer.C:
		}
		if next := s.look(); len(s.jobs) > 0 {
			timer.Reset(next)
		}
	}
}

// receive passes on each command that the server sends, and again when the server wants it killed.
func receive(starts, kills chan<- *job) {
	defer close(starts)
	for {
		fds, err := receiveDescriptors()
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if err == nil && len(fds) == 0 && sendListener() == nil {
			continue
		}
		if err != nil || len(fds) != 3 {
			return
		}
		for _, fd := range fds {
			syscall.CloseOnExec(fd)
		}
		_ = syscall.SetNonblock(fds[0], true) // so that Close ends the read below
		j := &job{conn: os.NewFile(uintptr(fds[0]), "job"), output: fds[1], report: fds[2], code: -1}
		in := bufio.NewReader(j.conn)
		if j.Request, err = readRequest(in); err != nil {
			return
		}
		starts <- j
		go func() {
			if _, err := in.ReadByte(); !errors.Is(err, os.ErrClosed) {
				kills <- j
			}
		}()
	}
}

func receiveDescriptors() ([]int, error) {
	rights := make([]byte, syscall.CmsgSpace(3*4))
	n, size, _, _, err := syscall.Recvmsg(ControlFD, make([]byte, 1), rights, 0)
	if err != nil {
		return nil, err
	}
	if n == 0 {
		return nil, io.EOF
	}
	messages, err := syscall.ParseSocketControlMessage(rights[:size])
	if len(messages) == 0 {
		return nil, err
	}
	return syscall.ParseUnixRights(&messages[0])
}

// sendListener passes the server a new listener, so that it takes connections from a loopback which it cannot reach.
func sendListener() error {
	listener, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer func() { _ = syscall.Close(listener) }()
	loopback := &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}
	if err := errors.Join(syscall.Bind(listener, loopback), syscall.Listen(listener, 1024)); err != nil {
		return err
	}
	return send(listener)
}

func send(fds ...int) error {
	return syscall.Sendmsg(ControlFD, []byte{0}, syscall.UnixRights(fds...), nil, 0)
}

// readRequest reads what Request.Encode has written. Only the server can write it, so its form is not checked.
func readRequest(in *bufio.Reader) (Request, error) {
	line, err := in.ReadString('\n')
	if err != nil {
		return Request{}, err
	}
	size, _ := strconv.Atoi(strings.TrimSpace(line))
	body := make([]byte, size)
	if _, err := io.ReadFull(in, body); err != nil {
		return Request{}, err
	}
	fields := strings.Split(string(body), "\x00")
	memory, _ := strconv.ParseInt(fields[1], 10, 64)
	files, _ := strconv.ParseInt(fields[2], 10, 64)
	count, _ := strconv.Atoi(fields[3])
	return Request{Dir: fields[0], Memory: memory, Files: files, Argv: fields[4 : 4+count], Env: fields[4+count:]}, nil
}

// start runs a job's program in a new session, where it has no terminal and leads its process group.
func (s *supervisor) start(j *job) {
	const closed = ^uintptr(0)
	files := slices.Repeat([]uintptr{closed}, ReportFD+1)
	files[0] = 0 // the null device
	files[1], files[2] = uintptr(j.output), uintptr(j.output)
	files[ReportFD] = uintptr(j.report)
	j.filesSeen = temporaryBytes()
	pid, err := syscall.ForkExec(j.Argv[0], j.Argv, &syscall.ProcAttr{
		Dir: j.Dir, Env: j.Env, Files: files, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	_ = syscall.Close(j.output)
	_ = syscall.Close(j.report)
	if err != nil {
		errno := syscall.EINVAL
		errors.As(err, &errno)
		j.tell(Failed, int(errno))
		_ = j.conn.Close()
		return
	}
	j.pid = pid
	j.sessions = []int{pid}
	s.jobs = append(s.jobs, j)
	j.tell(Started, pid)
}

// look kills the jobs that are to die, tells the server of those that have ended, and returns when to look again.
func (s *supervisor) look() (next time.Duration) {
	hasChildren := s.reap()
	next = maxInterval
	alive := func(j *job) bool { return syscall.Kill(-j.pid, 0) == nil }
	if s.sandboxed && hasChildren {
		alive, next = s.census()
	}
	s.jobs = slices.DeleteFunc(s.jobs, func(j *job) bool {
		if j.killed {
			_ = syscall.Kill(-j.pid, syscall.SIGKILL) // the group may be empty
			next = minInterval
		}
		if j.code < 0 {
			return false
		}
		// Outside a sandbox, what was killed may stay in the group for as long as the system's first process leaves it uncollected.
		lingers := alive(j) && (s.sandboxed || !j.killed)
		if !j.announced && (!lingers || !j.killed) {
			j.announced = true
			if lingers {
				j.tell(Lingers, 0)
			}
			j.tell(Exited, j.code)
		}
		if !lingers {
			j.tell(Gone, 0)
			_ = j.conn.Close()
		}
		return !lingers
	})
	return next
}

// reap collects the children that have ended, and reports whether any is left.
func (s *supervisor) reap() (hasChildren bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return !errors.Is(err, syscall.ECHILD)
		}
		for _, j := range s.jobs {
			switch {
			case j.pid != pid || j.code >= 0:
			case status.Signaled():
				j.code = 128 + int(status.Signal())
			default:
				j.code = status.ExitStatus()
			}
		}
	}
}
