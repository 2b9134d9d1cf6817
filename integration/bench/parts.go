package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

func usualLoad() load { return load{workers: 100, steps: 10, fileSize: 2 << 10} }

// cost measures the usual load, taking turns with the peer so that both meet the same machine.
func (b bench) cost(ctx context.Context) error {
	contenders := []contender{ours(b.ours)}
	if b.peer != "" {
		contenders = append(contenders, dockerAgent(b.peer))
	}
	names := []string{"CPU for a step, ms", "Start, ms", "Idle memory, MiB", "Peak memory, MiB", "Time, s"}
	var samples [2][5][]float64
	for range b.rounds {
		for side, c := range contenders {
			f, err := usualLoad().measure(ctx, c)
			if err != nil {
				return err
			}
			for i, value := range []float64{f.stepMs, f.startMs, f.idleMiB, f.peakMiB, f.seconds} {
				samples[side][i] = append(samples[side][i], value)
			}
		}
	}
	heading([]string{"100 workers, 10 reads each", "mcp-subagents", "docker-agent", "Ratio"}[:2*len(contenders)]...)
	for i, name := range names {
		our := median(samples[0][i])
		if b.peer == "" {
			row(name, figure(our))
		} else {
			row(name, figure(our), figure(median(samples[1][i])), fmt.Sprintf("%.2f", our/median(samples[1][i])))
		}
	}
	return nil
}

// scale measures ten times the agents, steps, file size and templates.
func (b bench) scale(ctx context.Context) error {
	heading("Workers", "Steps", "File, KiB", "Templates", "Sent to the model, MiB", "Start, ms", "CPU, s", "Time, s", "Peak, MiB")
	for _, l := range []load{
		{workers: 100, steps: 10, fileSize: 2 << 10, templates: 100},
		{workers: 1000, steps: 10, fileSize: 2 << 10, templates: 100},
		{workers: 100, steps: 100, fileSize: 2 << 10, templates: 100},
		{workers: 100, steps: 10, fileSize: 20 << 10, templates: 100},
		{workers: 100, steps: 10, fileSize: 2 << 10, templates: 1000},
	} {
		f, err := l.measure(ctx, ours(b.ours))
		if err != nil {
			return err
		}
		row(fmt.Sprint(l.workers), fmt.Sprint(l.steps), fmt.Sprint(l.fileSize>>10), fmt.Sprint(l.templates), figure(f.sentMiB),
			figure(f.startMs), figure(f.stepMs*float64(l.workers*(l.steps+1))/1000), figure(f.seconds), figure(f.peakMiB))
	}
	return nil
}

// arrivals returns a step that answers at once, and the times at which it is asked.
func arrivals() (scripted.Step, <-chan time.Time) {
	times := make(chan time.Time, 1)
	return scripted.Func(func(*scripted.Request) scripted.Reply {
		times <- time.Now()
		return scripted.Say("ok")
	}), times
}

func create(ctx context.Context, s *server, name string, job *scripted.Script, needs ...string) error {
	_, err := s.Call(ctx, "AgentCreate", leader.Args{"name": name, "prompt": job, "subagent_type": "reader", "depends_on": needs})
	return err
}

// restart measures from the start of a server to the next model call of an agent whose server was killed.
func (b bench) restart(ctx context.Context) error {
	const finished, batch = 10_000, 500
	return inLab(func(l *lab) error {
		s, err := l.start(ctx, b.ours)
		for done := 0; done < finished && err == nil; done += batch {
			err = ours(b.ours).work(ctx, s, l.model.Script(scripted.Say("ok")), batch, "ok")
		}
		if err != nil {
			return err
		}
		step, asked := arrivals()
		held := scripted.Hold(step)
		if err := create(ctx, s, "survivor", l.model.Script(held)); err != nil {
			return err
		}
		<-held.Reached()
		s.kill()
		held.Release()
		select { // the killed call may still be answered
		case <-asked:
		case <-time.After(200 * time.Millisecond):
		}
		began := time.Now()
		_, err = l.start(ctx, b.ours)
		if err == nil {
			fmt.Printf("With %d finished agents in the store, work went on %s ms after the restart.\n", finished, figure(milliseconds((<-asked).Sub(began))))
		}
		return err
	})
}

// latency measures from a message, or a dependency's last reply, to the worker's model call.
func (b bench) latency(ctx context.Context) error {
	const samples = 41
	heading("To the worker's model call", "Median, ms")
	report := func(name string, sample func(n int) (time.Duration, error)) error {
		var times []float64
		for n := range samples {
			took, err := sample(n)
			if err != nil {
				return err
			}
			times = append(times, milliseconds(took))
		}
		row(name, figure(median(times)))
		return nil
	}
	return inLab(func(l *lab) error {
		here, err := l.start(ctx, b.ours)
		if err != nil {
			return err
		}
		// A server of another workspace can message the agent, and never runs it.
		if err := l.write("other/file", ""); err != nil {
			return err
		}
		step, asked := arrivals()
		first, err := here.Report(ctx, "AgentCreate", leader.Args{"name": "listener", "prompt": l.model.Endless(step), "wait_seconds": 30})
		if err != nil {
			return err
		}
		<-asked
		message := func(from *server) func(int) (time.Duration, error) {
			return func(n int) (time.Duration, error) {
				time.Sleep(time.Duration(n) * 3 * time.Millisecond) // spreads the samples over the other process's polling
				began := time.Now()
				if _, err := from.Call(ctx, "TeamSay", leader.Args{"to": first.Agents[0].ID, "content": n, "wait_seconds": 30}); err != nil {
					return 0, err
				}
				return (<-asked).Sub(began), nil
			}
		}
		dependency := func(n int) (time.Duration, error) {
			held, name := scripted.Hold(scripted.Say("ok")), fmt.Sprint("first", n)
			if err := errors.Join(create(ctx, here, name, l.model.Script(held)), create(ctx, here, fmt.Sprint("second", n), l.model.Script(step), name)); err != nil {
				return 0, err
			}
			<-held.Reached()
			began := time.Now()
			held.Release()
			return (<-asked).Sub(began), nil
		}
		if err := errors.Join(report("A message, in one process", message(here)), report("A dependency's last reply, in one process", dependency)); err != nil {
			return err
		}
		elsewhere, err := l.start(ctx, b.ours, "--workspace", "../other")
		if err != nil {
			return err
		}
		return report("A message from another process", message(elsewhere))
	})
}

// idle measures a server that has worked, and now has nothing to do.
func (b bench) idle(ctx context.Context) error {
	const span = 15 * time.Second
	heading("Templates", "CPU of an idle server, % of a core")
	for _, templates := range []int{0, 1000} {
		err := inLab(func(l *lab) error {
			job, err := load{templates: templates}.prepare(l, ours(b.ours), new(atomic.Int64))
			if err != nil {
				return err
			}
			s, err := l.start(ctx, b.ours)
			if err == nil {
				err = ours(b.ours).work(ctx, s, job, 1, "read 0")
			}
			if err != nil {
				return err
			}
			before := s.cpu()
			time.Sleep(span)
			row(fmt.Sprint(templates), figure(100*float64(s.cpu()-before)/float64(span)))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
