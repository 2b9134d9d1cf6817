package integration

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
)

// The defaults keep `go test` short. A search for rare faults needs many more kills, and is quicker with more in a round.
var (
	kills         = flag.Int("kills", 12, "how often each crash test kills a server")
	killsPerRound = flag.Int("kills-per-round", 4, "how many of those kills one round of work can get")
	seed          = flag.Uint64("seed", 1, "the seed of the crash tests' teams and kill points")
)

// enoughKills is how many kills must interrupt a model call between them. A shorter run goes on until one has.
const enoughKills = 50

// storeUnavailable is in the error of a call that may be repeated, because the database is away or a lock is held too long.
const storeUnavailable = " is unavailable: "

// A workload is work that must come through any crashes. A round runs several at once.
type workload interface {
	// steps is the number of model calls that it takes at least.
	steps() int
	// lead makes the leader's calls while servers die, and returns when the work is over.
	lead(context.Context, *cluster) error
	// verify checks the outcome, once the killing has stopped.
	verify(*ide, *crashStats)
}

// crashStats shows that the kills hit what they are meant to hit.
type crashStats struct {
	agents, messages, commands, backgroundCommands, merges, commits, rows, cliCommands int
	unknownOutcomes, repeatedCalls, lostShells                                         int
}

func TestKillsLoseNothing(t *testing.T) {
	t.Parallel()
	for name, servers := range map[string]int{"one server": 1, "two servers on one store": 2} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "MODE=bypass")
			crashTest(w, w.store(), servers)
			var verdict string
			must(t, w.store().QueryRow("PRAGMA integrity_check").Scan(&verdict))
			equal(t, "the store's integrity", verdict, "ok")
		})
	}
}

// crashTest runs rounds of fresh teams and batches on one store. The seed fixes the teams and the kill points; what a kill then
// interrupts is up to the scheduler. Each of extras makes one more workload for a round, from its first team.
func crashTest(w *world, store *sql.DB, servers int, extras ...func(*teamPlan) workload) {
	w.write(".gitignore", "*.ledger\n*.pipe\n")
	w.identify()
	w.commit()
	w.configure(canonical(w.t, args{"providers": args{"mine": scriptedAgent().setUp(w, "")}}))
	extras = append(extras, planMerge, planBranch, planBackground, planItems, planBatchOfCoders, planAttempts, planAgentCLI)
	random := rand.New(rand.NewPCG(*seed, uint64(servers)))
	c := &cluster{w: w, store: store, nodes: make([]*node, servers)}
	for i := range c.nodes {
		c.restart(i)
	}
	var sum crashStats
	var killed, round int
	for target := *kills; killed < target && !w.t.Failed(); round++ {
		calls := make(chan struct{}, 10_000)
		red := planTeam(w, random, label("red", round), calls)
		loads := []workload{red, planTeam(w, random, label("blue", round), calls)}
		for _, extra := range extras {
			loads = append(loads, extra(red))
		}
		killed += c.round(random, loads, calls, min(*killsPerRound, target-killed))
		client, err := c.client(w.patiently())
		must(w.t, err)
		for _, load := range loads {
			load.verify(&ide{t: w.t, w: w, client: client}, &sum)
		}
		if killed == target && sum.repeatedCalls == 0 && killed < enoughKills {
			target += *killsPerRound
		}
	}
	w.t.Logf("seed %d: %d kills in %d rounds: %+v", *seed, killed, round, sum)
	if killed >= enoughKills && sum.repeatedCalls == 0 {
		w.t.Error("no kill interrupted a model call")
	}
}

// round runs workloads to their end. It kills a server up to limit times while they run, and returns how often.
// Each kill comes a random time after a random number of model calls, so it may fall in a start, a recovery or a step.
func (c *cluster) round(random *rand.Rand, loads []workload, calls <-chan struct{}, limit int) (killed int) {
	ctx, cancel := context.WithTimeout(context.Background(), 4*patience+time.Duration(limit)*patience/4)
	defer cancel()
	var leaders sync.WaitGroup
	steps := 0
	for _, load := range loads {
		steps += load.steps()
		leaders.Go(func() {
			if err := load.lead(ctx, c); err != nil {
				c.w.t.Error(err)
			}
		})
	}
	over := make(chan struct{})
	go func() {
		leaders.Wait()
		close(over)
	}()
	for killed < limit {
		after := 1 + random.IntN(max(1, steps / *killsPerRound))
		delay := random.Int64N(int64(5 * time.Millisecond))
		victim := random.IntN(len(c.nodes))
		if random.IntN(5) == 0 {
			after = 0
			delay *= 10
		}
		if !awaitEvents(calls, after, over) {
			break
		}
		// Only from the fifth kill on can a round cause a crash loop.
		if killed < 4 || c.survivesAKill(ctx) {
			time.Sleep(time.Duration(delay))
			c.restart(victim)
			killed++
		}
	}
	<-over
	return killed
}

// survivesAKill reports whether one more kill leaves every agent short of the five crashes in a row at which it fails. The
// store may not have counted the last kill yet.
func (c *cluster) survivesAKill(ctx context.Context) bool {
	var atRisk int
	const query = "SELECT count(*) FROM agents WHERE crashes > 2 AND status NOT IN ('done', 'failed', 'stopped')"
	return c.store.QueryRowContext(ctx, query).Scan(&atRisk) == nil && atRisk == 0
}

// awaitEvents waits for n events, and reports whether they came before the end.
func awaitEvents(events <-chan struct{}, n int, end <-chan struct{}) bool {
	for range n {
		select {
		case <-events:
		case <-end:
			return false
		}
	}
	select {
	case <-end:
		return false
	default:
		return true
	}
}

// A cluster is the servers that share the world's store, whichever database that is. Calls go to each in turn.
type cluster struct {
	w     *world
	store *sql.DB

	mu    sync.Mutex
	nodes []*node
	turn  int
}

type node struct {
	process *leader.Process
	connect func() (*leader.Client, error)
}

// restart kills a server, if there is one, and starts its successor without waiting for that to be ready.
func (c *cluster) restart(i int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.nodes[i]; old != nil {
		old.process.Kill()
	}
	process := c.w.spawn(c.w.command())
	c.nodes[i] = &node{process, sync.OnceValues(func() (*leader.Client, error) {
		return leader.Connect(context.Background(), process.Stdio(), leader.Options{})
	})}
}

func (c *cluster) client(ctx context.Context) (*leader.Client, error) {
	c.mu.Lock()
	c.turn++
	n := c.nodes[c.turn%len(c.nodes)]
	c.mu.Unlock()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return n.connect()
}

// try makes a call once. If its server or the database died, it is not acknowledged, and may or may not have taken effect.
func (c *cluster) try(ctx context.Context, tool string, arguments args) (r report, acknowledged bool, err error) {
	client, err := c.client(ctx)
	if err == nil {
		r, err = client.Report(ctx, tool, arguments)
	}
	refusal, refused := errors.AsType[*leader.Refusal](err)
	if refused && strings.Contains(refusal.Text, storeUnavailable) {
		refused = false
		time.Sleep(50 * time.Millisecond) // leaves it the processor to recover with
	}
	if err == nil || refused || ctx.Err() != nil {
		return r, err == nil, err
	}
	return r, false, nil
}

// retry repeats a call until it is acknowledged, as a client does after a lost connection.
func (c *cluster) retry(ctx context.Context, tool string, arguments args) (report, error) {
	for {
		if r, acknowledged, err := c.try(ctx, tool, arguments); acknowledged || err != nil {
			return r, err
		}
	}
}

// finish waits until these members of a team have finished.
func (c *cluster) finish(ctx context.Context, team string, names ...string) error {
	for {
		r, err := c.retry(ctx, "AgentWait", args{"team": team, "agents": names, "wait_seconds": 5})
		if err != nil || !slices.ContainsFunc(r.Agents, func(a agent) bool { return !a.Finished() }) {
			return err
		}
	}
}
