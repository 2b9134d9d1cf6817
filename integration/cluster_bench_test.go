package integration

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// BenchmarkCluster runs agents on three nodes and a PostgreSQL that syncs its commits, with a model that answers at
// once. Every step but an agent's last reads a 2 KiB file. It fails if the model is asked for any step twice.
//
//	go test ./integration -run '^$' -bench Cluster -benchtime 1x
func BenchmarkCluster(b *testing.B) {
	for _, size := range []struct{ users, agents, steps int }{{1, 1, 40}, {1, 1000, 10}, {10, 1000, 10}} {
		b.Run(fmt.Sprintf("users=%d/agents=%d", size.users, size.agents), func(b *testing.B) {
			c := startBenchCluster(b, size.users)
			var scripts []*script
			for b.Loop() {
				scripts = append(scripts, c.run(size.agents, size.steps)...)
			}
			for _, s := range scripts {
				if s.Count() != size.steps {
					b.Fatalf("an agent of %d steps made %d model calls", size.steps, s.Count())
				}
			}
			report := func(total time.Duration, unit string) {
				b.ReportMetric(total.Seconds()*1000/float64(len(scripts)*size.steps), unit)
			}
			report(b.Elapsed(), "wall-ms/step")
			if size.agents > 1 { // or the starts would outweigh the steps
				report(c.stop(), "node-cpu-ms/step")
				c.database.Crash()
				report(c.database.CPU, "postgres-cpu-ms/step")
			}
		})
	}
}

type benchCluster struct {
	b        *testing.B
	model    *scripted.Model
	database *database
	nodes    []*exec.Cmd
	leaders  [][]*leader.Client // by user, then by node
}

func startBenchCluster(b *testing.B, users int) *benchCluster {
	c := &benchCluster{b: b, model: scripted.Start(), database: startDatabase(b, "fsync=on"), leaders: make([][]*leader.Client, users)}
	c.model.Forget = true
	b.Cleanup(c.model.Close)
	b.Cleanup(func() { c.stop() })
	root, tokens := b.TempDir(), ""
	for user := range users {
		tokens += fmt.Sprintf("user%d:token-of-%[1]d,", user)
		c.must(os.Mkdir(fmt.Sprintf("%s/user%d", root, user), 0o755))
		c.must(os.WriteFile(fmt.Sprintf("%s/user%d/file", root, user), fmt.Appendf(nil, "%02047d\n", 0), 0o644))
	}
	for range 3 {
		address := fmt.Sprint("127.0.0.1:", freePort(b))
		node := exec.Command(*binary, "serve", "--addr", address)
		node.Env = withSettings(append(c.model.Environ(), "HOME="+b.TempDir()), []string{
			"MODEL=openai/scripted", "DATABASE_URL=" + c.database.url, "TOKENS=" + tokens, "WORKSPACE=" + root + "/{user}", "SANDBOX=off",
		})
		c.must(node.Start())
		c.nodes = append(c.nodes, node)
		c.must(awaitListener(address))
		for user := range users {
			client, err := leader.Connect(b.Context(), leader.HTTP("http://"+address, fmt.Sprint("token-of-", user)), leader.Options{})
			c.must(err)
			c.leaders[user] = append(c.leaders[user], client)
		}
	}
	return c
}

func awaitListener(address string) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			return conn.Close()
		} else if time.Now().After(deadline) {
			return err
		}
	}
}

// run creates the agents through all nodes, and collects every result.
func (c *benchCluster) run(agents, steps int) (scripts []*script) {
	replies := make([]step, steps)
	for i := range replies {
		replies[i] = call("Read", args{"file_path": "file", "limit": 100 + i})
	}
	replies[steps-1] = say("finished")
	// An agent can finish before its AgentCreate has answered, and that answer then delivers its result.
	reports := make([]report, agents)
	var calls errgroup.Group
	calls.SetLimit(8)
	for i := range agents {
		job, nodes := c.model.Script(replies...), c.leaders[i%len(c.leaders)]
		scripts = append(scripts, job)
		calls.Go(func() (err error) {
			reports[i], err = nodes[i%len(nodes)].Report(c.b.Context(), "AgentCreate", args{"name": label("agent", i), "prompt": job})
			return err
		})
	}
	c.must(calls.Wait())
	for _, nodes := range c.leaders {
		for {
			r, err := nodes[0].Report(c.b.Context(), "AgentWait", args{"wait_seconds": longWait})
			c.must(err)
			if len(r.Agents) == 0 {
				break
			}
			reports = append(reports, r)
		}
	}
	finished := map[string]bool{}
	for _, r := range reports {
		for _, a := range r.Agents {
			if a.State() == done {
				finished[a.ID] = true
			}
		}
	}
	if len(finished) != agents {
		c.b.Fatalf("%d of %d agents were reported as done", len(finished), agents)
	}
	return scripts
}

// stop returns the CPU time that the nodes have used.
func (c *benchCluster) stop() (cpu time.Duration) {
	for _, node := range c.nodes {
		c.must(node.Process.Signal(syscall.SIGTERM))
		c.must(node.Wait())
		cpu += node.ProcessState.UserTime() + node.ProcessState.SystemTime()
	}
	c.nodes = nil
	return cpu
}

func (c *benchCluster) must(err error) {
	c.b.Helper()
	if err != nil {
		c.b.Fatal(err)
	}
}
