package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// lab is a home, a workspace, a store and a scripted model, with the servers that were started on them.
type lab struct {
	root    string
	model   *scripted.Model
	servers []*server
	slots   int // MAX_RUNNING
}

// inLab runs fn in a new lab, which has a template named reader.
func inLab(fn func(*lab) error) error {
	root, err := os.MkdirTemp("", "bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	l := &lab{root: root, model: scripted.Start(), slots: 1000}
	l.model.Forget = true
	defer l.model.Close()
	defer func() {
		for _, s := range l.servers {
			s.kill()
		}
	}()
	if err := l.write("work/.mcp-subagents/agents/reader.yaml", "description: Reads.\ntools: [Read]\nreact_config: {max_iters: 1000}\n"); err != nil {
		return err
	}
	return errors.Join(fn(l), errors.Join(l.model.Rejections()...))
}

func (l *lab) write(name, content string) error {
	path := filepath.Join(l.root, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o644)
}

// server is a running program, with its client.
type server struct {
	*leader.Client
	process *leader.Process
	startup time.Duration // from its start to its list of tools
}

func (l *lab) start(ctx context.Context, binary string, arguments ...string) (*server, error) {
	cmd := exec.Command(binary, arguments...)
	cmd.Dir = filepath.Join(l.root, "work")
	cmd.Env = append(l.model.Environ(), "PATH="+os.Getenv("PATH"), "HOME="+filepath.Join(l.root, "home"),
		"MCP_SUBAGENTS_MODEL=openai/scripted", fmt.Sprint("MCP_SUBAGENTS_MAX_RUNNING=", l.slots), "MCP_SUBAGENTS_DETACH=false",
		fmt.Sprint("MCP_SUBAGENTS_MAX_AGENTS=", max(l.slots, 1000)), "MCP_SUBAGENTS_SANDBOX=off",
		"TELEMETRY_ENABLED=false", "DOCKER_AGENT_AUTO_INSTALL=false")
	began := time.Now()
	process, err := leader.Start(cmd)
	if err != nil {
		return nil, err
	}
	s := &server{process: process}
	l.servers = append(l.servers, s)
	if s.Client, err = leader.Connect(ctx, process.Stdio(), leader.Options{Protocol: "2025-06-18"}); err == nil {
		_, err = s.ListTools(ctx, nil)
	}
	s.startup = time.Since(began)
	return s, err
}

func (s *server) kill() {
	s.process.Kill()
	s.process.Out.Close()
}

// cpu returns the processor time that the server has used, to the nanosecond.
func (s *server) cpu() (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", s.process.Pid))
	for _, thread := range threads {
		data, _ := os.ReadFile(thread)
		running, _, _ := strings.Cut(string(data), " ")
		nanoseconds, _ := strconv.ParseInt(running, 10, 64)
		total += time.Duration(nanoseconds)
	}
	return total
}

// mebibytes returns a field of the server's status: VmRSS for its memory now, and VmHWM for its peak.
func (s *server) mebibytes(field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), field+":")
	var kibibytes float64
	_, err = fmt.Sscan(rest, &kibibytes)
	return kibibytes / 1024, err
}

func milliseconds(d time.Duration) float64 {
	return float64(d) / float64(time.Millisecond)
}
