package integration

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

const (
	crowdSize   = 10_000 // agents in the team, and as many items in its batch
	crowdAtWork = 30
)

// BenchmarkDashboard has `serve` hold a team of 10,000 agents, 30 of them at work, and a batch of 10,000 in it. In Chromium it
// times the load of each page, and a change from the model's reply to its showing. Both end when a frame is drawn.
func BenchmarkDashboard(b *testing.B) {
	b.Run("SQLite", func(b *testing.B) {
		state := b.TempDir()
		c := newCrowd(b, "STATE_DIR="+state)
		store, err := sql.Open("sqlite", state+"/state.db?_pragma=busy_timeout(60000)")
		c.check(err)
		defer store.Close()
		_, err = store.Exec(c.copies("NULL", "NULL", ""))
		c.check(err)
		c.setToWork()
		b.Run("serve", func(b *testing.B) { c.measure(b, c.served+"/?token="+token, c.served) })
		link, origin := signInLink(b, c.start("ui").Out)
		b.Run("ui", func(b *testing.B) { c.measure(b, link, origin) })
	})
	b.Run("PostgreSQL", func(b *testing.B) {
		database := startDatabase(b)
		c := newCrowd(b, "DATABASE_URL="+database.url)
		next := func(table, column string) string {
			return fmt.Sprintf("nextval(pg_get_serial_sequence('%s', '%s'))", table, column)
		}
		copies := c.copies(next("agents", "seq"), next("messages", "id"), "OVERRIDING SYSTEM VALUE")
		database.exec("SET search_path = mcp_subagents; " + copies + "ANALYZE")
		c.setToWork()
		b.Run("serve", func(b *testing.B) { c.measure(b, c.served+"/?token="+token, c.served) })
	})
}

// A crowd is a server with a large team.
type crowd struct {
	b      *testing.B
	tab    *browser
	model  *scripted.Model
	env    []string
	work   string
	log    syncBuffer
	served string
	client *leader.Client

	original, batch agent // the finished worker that is copied, and the batch that gets copies as members
	worker, member  stepper
}

// A stepper is a model that takes a step whenever it is sent the number of one.
type stepper chan int

func (s stepper) Reply(ctx context.Context, _ *request) reply {
	select {
	case n := <-s:
		return look(n)
	case <-ctx.Done():
		return say("over")
	}
}

func (c *crowd) check(err error) {
	if c.b.Helper(); err != nil {
		c.b.Fatal(err)
	}
}

func newCrowd(b *testing.B, store string) *crowd {
	c := &crowd{b: b, tab: newBrowser(b), model: scripted.Start(), work: b.TempDir(), worker: make(stepper), member: make(stepper)}
	b.Cleanup(c.model.Close)
	templates := b.TempDir()
	c.check(os.WriteFile(templates+"/tireless.yaml", []byte("description: It takes many steps.\nreact_config: {max_iters: 10000}\n"), 0o644))
	c.env = withSettings(append(c.model.Environ(), "PATH="+os.Getenv("PATH"), "HOME="+b.TempDir()),
		[]string{store, "TEMPLATES=" + templates, "MODEL=openai/scripted", "SANDBOX=off", "DETACH=false", "MAX_RUNNING=64", "TOKENS=local:" + token})
	c.start("serve")
	for deadline := time.Now().Add(patience); c.served == "" && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		c.served = regexp.MustCompile(`http://[\d.]+:\d+`).FindString(c.log.String())
	}
	var err error
	c.client, err = leader.Connect(b.Context(), leader.HTTP(c.served, token), leader.Options{})
	c.check(err)
	c.original = c.create("original", c.model.Script(say(strings.Repeat("It is **sound**. ", 30))), args{"wait_seconds": longWait})
	c.batch = c.create("all", c.model.Endless(c.member), args{"items": []string{"the one at work"}})
	c.member <- 0 // so its items are fixed
	return c
}

func (c *crowd) start(command string) *leader.Process {
	cmd := exec.Command(*binary, command, "--addr", "127.0.0.1:0")
	cmd.Dir, cmd.Env, cmd.Stderr = c.work, c.env, &c.log
	process, err := leader.Start(cmd)
	c.check(err)
	c.b.Cleanup(process.Kill)
	return process
}

func (c *crowd) create(name string, job *script, more ...args) agent {
	arguments := with(args{"name": name, "subagent_type": "tireless", "prompt": job, "description": "One of many", "wait_seconds": 0}, more...)
	r, err := c.client.Report(c.b.Context(), "AgentCreate", arguments)
	c.check(err)
	a, _ := r.Agent(name)
	return a
}

// copies returns the SQL that fills the team and the batch with copies of the original, each with its answer and a message.
// It takes what gives a new agent and a new message their numbers, and what lets an insert set those.
func (c *crowd) copies(nextAgent, nextMessage, overriding string) string {
	return fmt.Sprintf(`BEGIN;
		CREATE TEMP TABLE numbers AS WITH RECURSIVE up (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM up WHERE n < 2 * %[1]d) SELECT n FROM up;
		CREATE TEMP TABLE more AS SELECT agents.*, n FROM agents, numbers WHERE id = '%[2]s';
		UPDATE more SET seq = %[4]s, id = 'sub-' || n, root_id = 'sub-' || n, name = 'copy-' || n, name_key = 'copy-' || n, entries = 0;
		UPDATE more SET parent_id = '%[3]s', root_id = '%[3]s', position = n WHERE n <= %[1]d;
		ALTER TABLE more DROP COLUMN n;
		INSERT INTO agents %[6]s SELECT * FROM more;
		INSERT INTO products (agent_id, response, output, evidence) SELECT id, response, output, evidence FROM more, products WHERE agent_id = '%[2]s';
		INSERT INTO items (batch_id, position, item, member_id, state, heard)
			SELECT parent_id, position, '{"file":"src/' || name || '.go"}', id, 'done', 0 FROM more WHERE position > 0;
		UPDATE agents SET items_total = %[1]d, items_done = %[1]d - 1 WHERE id = '%[3]s';
		CREATE TEMP TABLE mail AS SELECT messages.*, n FROM messages, numbers WHERE recipient_id = '%[2]s';
		UPDATE mail SET id = %[5]s, recipient_id = 'sub-' || n, kind = 'order';
		ALTER TABLE mail DROP COLUMN n;
		INSERT INTO messages %[6]s SELECT * FROM mail;
		COMMIT;`, crowdSize, c.original.ID, c.batch.ID, nextAgent, nextMessage, overriding)
}

func (c *crowd) setToWork() {
	for n := range crowdAtWork - 1 {
		c.create(label("busy", n), c.model.Script(look(0), scripted.Hold(say("never"))))
	}
	c.create("stepper", c.model.Endless(c.worker))
}

func (c *crowd) measure(b *testing.B, signIn, origin string) {
	c.tab.open(signIn)
	c.tab.open(origin + pageOf(c.batch, ""))
	team, batch := "/"+c.tab.eval(selected("#teams [aria-current]")+".search"), pageOf(c.batch, "")
	for _, p := range []struct{ name, path, has string }{
		{"front", "/", "#main a"}, {"teams", "/?section=teams", "#all-teams"}, {"spend", "/?section=spend", "#chart"},
		{"team", team, "#roster"}, {"team-end", team + "&page=200", "#roster"}, {"team-search", team + "&search=copy-1234", "#roster"},
		{"messages", team + "&view=messages", "#log"}, {"agent", pageOf(c.original, ""), "#stats"},
		{"batch", batch, "#items"}, {"batch-end", batch + "&page=200", "#items"}, {"batch-search", batch + "&search=copy-123", "#items"},
	} {
		c.time(b, "load-"+p.name, func(tab *browser) float64 {
			tab.open(origin + p.path)
			tab.awaitFrame(selected(p.has), "performance.now()")
			return tab.frameTime()
		})
	}
	for _, p := range []struct {
		name, path, table string
		model             stepper
	}{{"team", team, "#roster", c.worker}, {"batch", batch, "#items", c.member}} {
		c.tab.open(origin + p.path)
		c.tab.shows("#connection", "Live")
		c.time(b, "change-"+p.name, func(tab *browser) float64 {
			step := int(time.Now().UnixMicro() % 1e9)
			time.Sleep(time.Duration(step%200) * time.Millisecond) // so that it falls anywhere between the page's polls
			tab.awaitFrame(fmt.Sprintf("%s.textContent.includes(%q)", selected(p.table), label("nothing", step)), "Date.now()")
			p.model <- step
			replied := time.Now()
			return tab.frameTime() - float64(replied.UnixMilli())
		})
	}
}

// time reports the median and the longest of the milliseconds that once returns.
func (c *crowd) time(b *testing.B, name string, once func(*browser) float64) {
	b.Run(name, func(b *testing.B) {
		var times []float64
		for b.Loop() {
			times = append(times, once(&browser{b, c.tab.ctx}))
		}
		slices.Sort(times)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(times[len(times)/2], "median-ms")
		b.ReportMetric(times[len(times)-1], "max-ms")
	})
}

// awaitFrame has the page read a clock once it has drawn a frame in which a condition holds. frameTime returns that.
func (b *browser) awaitFrame(condition, clock string) {
	b.eval(fmt.Sprintf(`window.drawn = 0, (function look() { requestAnimationFrame(%s ? () => setTimeout(() => drawn = %s) : look) })()`, condition, clock))
}

func (b *browser) frameTime() float64 {
	b.until("drawn")
	return inBrowser(b, chromedp.Evaluate[float64]("drawn"))
}
