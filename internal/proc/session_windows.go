package proc

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// reportDirectory writes the shell's directory, as Windows names it, to a file.
const reportDirectory = `pwd -W >"$LAST_DIRECTORY_FILE" || :`

// lingerInterval is how soon it is seen that what a command left running has ended.
const lingerInterval = 250 * time.Millisecond

// launcher holds nothing on Windows, where a job object does a supervisor's work.
type launcher struct{}

// launch starts c, whose Env is complete. The caller must hold s.mu.
func (s *Session) launch(_ context.Context, c Command) (*Job, error) {
	if c.Sandbox != nil {
		_, err := s.sandbox()
		return nil, err
	}
	temp, err := s.folder(false)
	if err != nil {
		return nil, err
	}
	report := filepath.Join(temp, rand.Text())
	c.Env = append(append(c.Env, temporaryVariables(temp, nil)...), "LAST_DIRECTORY_FILE="+report)
	c.Stderr = c.Stdout
	cmd, g, pipes, err := s.host.launch(c)
	if err != nil {
		return nil, err
	}
	job := newJob()
	job.kill = func() {
		job.update(func(*Exit) { // the lock keeps the handle open
			if !isClosed(job.gone) {
				_ = windows.TerminateJobObject(g.job, 1)
			}
		})
	}
	go func() {
		_ = cmd.Wait() // the exit code is all that matters
		dir, _ := os.ReadFile(report)
		_ = os.Remove(report)
		exit := Exit{Code: cmd.ProcessState.ExitCode(), Dir: filepath.FromSlash(strings.TrimSpace(string(dir))), Lingers: g.isActive()}
		job.update(func(e *Exit) { *e = exit })
		if exit.Lingers {
			time.Sleep(drainTime) // a pipe of Windows cannot be asked whether it is empty
			close(job.exited)
		}
		for g.isActive() {
			time.Sleep(lingerInterval)
		}
		_ = pipes.finish() // a job ends whatever becomes of its output
		if !exit.Lingers {
			close(job.exited)
		}
		job.update(func(*Exit) {
			g.kill()
			close(job.gone)
		})
	}()
	return job, nil
}

// isActive reports whether the job object has a process.
func (g *group) isActive() bool {
	var accounting struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		times                                 [4]int64
		pageFaults, total, active, terminated uint32
	}
	err := windows.QueryInformationJobObject(g.job, windows.JobObjectBasicAccountingInformation,
		uintptr(unsafe.Pointer(&accounting)), uint32(unsafe.Sizeof(accounting)), nil)
	return err == nil && accounting.active > 0
}

func (*Session) rest() {}

func (*Session) release() {}

// TemporaryLimit returns 0, since the temporary folder has no size of its own.
func (*Session) TemporaryLimit() int64 { return 0 }

// belongsToUser is true of all that is in the temporary folder, of which each user has one.
func belongsToUser(os.FileInfo) bool { return true }
