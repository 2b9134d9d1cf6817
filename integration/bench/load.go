package main

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// modelDelay is how long the scripted model takes for a step.
const modelDelay = 50 * time.Millisecond

// load is workers that each read a file on every step, and then answer.
type load struct {
	workers, steps, fileSize, templates int
	meeting                             int  // the step, from 1, at which the workers wait for each other; 0 for none
	ownFiles                            bool // no two reads are of the same text
}

// figures are what one run of a load cost.
type figures struct{ startMs, idleMiB, stepMs, peakMiB, seconds, sentMiB float64 }

// contender is a program that can carry a load.
type contender interface {
	start(context.Context, *lab) (*server, error)
	read(path string) scripted.Reply
	// work has that many workers carry out the script, and checks their answers.
	work(ctx context.Context, s *server, job *scripted.Script, workers int, answer string) error
}

func (load load) measure(ctx context.Context, c contender) (f figures, err error) {
	err = inLab(func(l *lab) error {
		l.slots = max(l.slots, load.workers)
		var sent atomic.Int64
		job, err := load.prepare(l, c, &sent)
		if err != nil {
			return err
		}
		var s *server
		var starts []float64
		for range 6 { // the first makes the store, and is not counted
			if s != nil {
				s.kill()
			}
			if s, err = c.start(ctx, l); err != nil {
				return err
			}
			starts = append(starts, milliseconds(s.startup))
		}
		if f.idleMiB, err = s.mebibytes("VmRSS"); err != nil {
			return err
		}
		cpu, began := s.cpu(), time.Now()
		if err := c.work(ctx, s, job, load.workers, fmt.Sprint("read ", load.steps)); err != nil {
			return err
		}
		if want := load.workers * (load.steps + 1); job.Count() != want {
			return fmt.Errorf("the model got %d requests, not %d", job.Count(), want)
		}
		f.seconds, f.stepMs = time.Since(began).Seconds(), milliseconds(s.cpu()-cpu)/float64(job.Count())
		f.startMs, f.sentMiB = median(starts[1:]), float64(sent.Load())/(1<<20)
		f.peakMiB, err = s.mebibytes("VmHWM")
		return err
	})
	return f, err
}

// prepare writes the files and templates, and returns the script. Its answer counts the reads that succeeded.
func (load load) prepare(l *lab, c contender, sent *atomic.Int64) (*scripted.Script, error) {
	line := strings.Repeat("x", 63) + "\n"
	var steps []scripted.Step
	add := func(reply func(*scripted.Request) scripted.Reply) {
		steps = append(steps, scripted.Slow{Delay: modelDelay, Step: scripted.Func(func(r *scripted.Request) scripted.Reply {
			sent.Add(int64(len(r.Body)))
			return reply(r)
		})})
	}
	for n := range load.steps {
		nextFile, err := load.writeFiles(l, fmt.Sprint("file", n), line)
		if err != nil {
			return nil, err
		}
		add(func(*scripted.Request) scripted.Reply { return c.read(nextFile()) })
	}
	add(func(r *scripted.Request) scripted.Reply {
		read := 0
		for _, result := range r.Results() {
			if strings.Contains(result, line[:63]) {
				read++
			}
		}
		return scripted.Say(fmt.Sprint("read ", read))
	})
	if i := load.meeting - 1; i >= 0 {
		steps[i] = meetAt(steps[i], load.workers)
	}
	for n := range load.templates {
		file := fmt.Sprintf("---\nname: expert-%d\ndescription: Knows field %[1]d.\ntools: Read, Grep\n---\n%s", n, strings.Repeat(line, 64))
		if err := l.write(fmt.Sprintf("work/.claude/agents/%d.md", n), file); err != nil {
			return nil, err
		}
	}
	return l.model.Script(steps...), nil
}

// writeFiles writes the files of one step, and returns a function that names the next to read. Each begins with its name, and so
// differs from all others.
func (load load) writeFiles(l *lab, prefix, line string) (next func() string, err error) {
	names := make([]string, 1)
	if load.ownFiles {
		names = make([]string, load.workers)
	}
	for i := range names {
		names[i] = fmt.Sprint(prefix, "-", i)
		if err := l.write("work/"+names[i], names[i]+strings.Repeat(line, load.fileSize/len(line))[len(names[i]):]); err != nil {
			return nil, err
		}
	}
	var reads atomic.Int64
	return func() string { return names[int(reads.Add(1))%len(names)] }, nil
}

// ours is this project's binary.
type ours string

func (o ours) start(ctx context.Context, l *lab) (*server, error) { return l.start(ctx, string(o)) }

func (ours) read(path string) scripted.Reply {
	return scripted.Call("Read", leader.Args{"file_path": path})
}

func (ours) work(ctx context.Context, s *server, job *scripted.Script, workers int, answer string) error {
	var answered atomic.Int64
	count := func(report leader.Report, err error) error {
		for _, a := range report.Agents {
			if a.Status == "done" && a.Response == answer {
				answered.Add(1)
			} else if a.Status != "queued" && a.Status != "running" {
				return fmt.Errorf("%s is %s: %s%s", a.Name, a.Status, a.Error, a.Response)
			}
		}
		return err
	}
	var creating errgroup.Group
	creating.SetLimit(1000)
	for n := range workers {
		creating.Go(func() error {
			return count(s.Report(ctx, "AgentCreate", leader.Args{"name": fmt.Sprint("w", n), "prompt": job, "subagent_type": "reader"}))
		})
	}
	err := creating.Wait()
	for err == nil && answered.Load() < int64(workers) {
		err = count(s.Report(ctx, "AgentWait", nil))
	}
	return err
}

// dockerAgent is the peer's binary. It keeps nothing across a crash, and each call holds until its agent has answered.
type dockerAgent string

func (d dockerAgent) start(ctx context.Context, l *lab) (*server, error) {
	// With a fresh cache of its model list, it does not try to download one.
	cache := fmt.Sprintf(`{"database":{"providers":{}},"last_refresh":%q}`, time.Now().UTC().Format(time.RFC3339))
	if err := l.write("home/.cagent/models_dev.json", cache); err != nil {
		return nil, err
	}
	const settings = `
providers:
  scripted: {api_type: openai_chatcompletions, base_url: "%s/v1", token_key: OPENAI_API_KEY}
agents:
  root: {model: scripted/scripted, description: Reads., instruction: Read., toolsets: [{type: filesystem, tools: [read_file]}]}
`
	if err := l.write("work/peer.yaml", fmt.Sprintf(settings, l.model.URL())); err != nil {
		return nil, err
	}
	return l.start(ctx, string(d), "serve", "mcp", "peer.yaml")
}

func (dockerAgent) read(path string) scripted.Reply {
	return scripted.Call("read_file", leader.Args{"path": path})
}

func (dockerAgent) work(ctx context.Context, s *server, job *scripted.Script, workers int, answer string) error {
	var calls errgroup.Group
	for range workers {
		calls.Go(func() error {
			got, err := s.Call(ctx, "root", leader.Args{"message": job})
			if err == nil && !strings.Contains(got.Text, answer) {
				err = fmt.Errorf("the peer answered %q", got.Text)
			}
			return err
		})
	}
	return calls.Wait()
}
