package store_test

import (
	"database/sql"
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/db/pgtest"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/store"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// formatOneErrors are errors as format 1 stored them, by the remedy that a paused agent must have afterwards.
var formatOneErrors = map[remedy.Remedy]string{
	remedy.Resume: "It was imported unfinished. Nothing is lost: a direct message from the leader resumes it.",
	remedy.RenewBudget: "The budget of 200 tokens for this job is spent (MCP_SUBAGENTS_BUDGET_TOKENS). " +
		"Nothing is lost: a direct message from the leader grants it afresh.",
	remedy.RaiseDailyLimit: "Today's limit of $5 is spent (MCP_SUBAGENTS_DAILY_USD), and only a person can raise it. " +
		"Nothing is lost: after that, or after midnight UTC, a direct message from the leader resumes it.",
	remedy.AddCredit: "openai: 402 – 100% of the crédit is used\n" +
		"Nothing is lost: add credit, and a direct message from the leader resumes it.",
	remedy.AwaitOutageEnd: "ollama: connection refused\n" +
		"Nothing is lost: it tries again every minute, or at once on a direct message from the leader.",
	"": "An error that was too long, and lost its end…",
}

// The parts of specs and journals as format 1 stored them.
const (
	plainSpec = `"template":{"type":"guide","prompt":"The template's prompt."},"placeholders":{},"sandbox":"off",` +
		`"tools":{"names":["Read","Bash","TeamSay"],"shared":["docs__*"]}`
	pilot       = "You are a {ferry} pilot. }{"
	withPilot   = `,"persona":"` + pilot + `"`
	withAllow   = `,"tool_filter":{"allow":["read","docs__find"]}`
	withDeny    = `,"tool_filter":{"deny":["Bash","docs__drop"]}`
	environment = "\n\n# Environment\n\nPlatform: linux"
	setupEntry  = `{"setup":{"system":"The template's prompt.\n\n# Environment\n\nPlatform: linux","tools":[` +
		`{"name":"Read"},{"name":"Bash"},{"name":"TeamSay"},{"name":"docs__find"},{"name":"docs__drop"}]}}`
	replyEntry = `{"reply":{"at":1,"model":"p/m","text":"Aye.","usage":{}}}`
)

// formatOneAgents are agents with an older record's fields. Format 1 copied those into a fork, and its conversation as well.
var formatOneAgents = map[string]struct {
	fields  string
	begun   bool
	persona string
	filter  *store.ToolFilter
	tools   string
}{
	"plain":        {begun: true, tools: "Read Bash TeamSay docs__find docs__drop"},
	"persona-only": {fields: withPilot, begun: true, persona: pilot, tools: "Read Bash TeamSay docs__find docs__drop"},
	"not-begun": {
		fields: withPilot + withAllow, persona: pilot,
		filter: &store.ToolFilter{Allow: []string{"read", "docs__find"}}, tools: "Read TeamSay docs__find",
	},
	"begun": {
		fields: withPilot + withAllow, begun: true, persona: pilot,
		filter: &store.ToolFilter{Allow: []string{"read", "docs__find"}}, tools: "Read TeamSay docs__find",
	},
	"fork": {
		fields: withPilot + withDeny + `,"fork_of":"begun"`, begun: true, persona: pilot,
		filter: &store.ToolFilter{Deny: []string{"Bash", "docs__drop"}}, tools: "Read TeamSay docs__find",
	},
	"nothing-allowed": {fields: `,"tool_filter":{"allow":[]}`, begun: true, filter: &store.ToolFilter{Allow: []string{}}, tools: "TeamSay"},
}

func TestAStoreOfFormatOneIsUpgraded(t *testing.T) {
	t.Run("SQLite", func(t *testing.T) {
		dir := t.TempDir()
		testUpgrade(t, dir, func(script string) {
			file, err := sql.Open("sqlite", filepath.Join(dir, "state.db"))
			must(t, err)
			_, err = file.Exec(script)
			must(t, errors.Join(err, file.Close()))
		})
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		server := pgtest.Start(t)
		url := server.NewDatabase(t)
		testUpgrade(t, url, func(script string) { pgtest.Exec(t, url, "SET search_path = mcp_subagents; "+script) })
		t.Run("during a step of an older node", func(t *testing.T) { testUpgradeDuringAStep(t, server.NewDatabase(t)) })
	})
}

func testUpgradeDuringAStep(t *testing.T, url string) {
	d, err := db.Open(t.Context(), url)
	must(t, err)
	must(t, d.Close())
	pgtest.Exec(t, url, "SET search_path = mcp_subagents; "+backToFormatOne)
	older, err := sql.Open("pgx", url)
	must(t, err)
	defer older.Close()
	step, err := older.Begin()
	must(t, err)
	_, err = step.Exec(`SET search_path = mcp_subagents; SELECT version FROM schema_version`)
	must(t, err)

	opened := make(chan error, 1)
	go func() {
		var err error
		d, err = db.Open(t.Context(), url)
		opened <- err
	}()
	for waits := false; !waits && len(opened) == 0; {
		must(t, step.QueryRow(`SELECT count(*) > 0 FROM pg_locks WHERE NOT granted`).Scan(&waits))
	}
	_, err = step.Exec(`INSERT INTO spend VALUES ('2026-07-01 ada', 7, 0)`)
	must(t, errors.Join(err, step.Commit(), <-opened))
	defer d.Close()
	days, err := db.Query(t.Context(), d, func(tx *db.Tx) ([]*db.DailySpend, error) { return tx.SpendSince("ada", "") })
	if err != nil || len(days) != 1 {
		t.Errorf("the step's spend is lost: %v (%v)", days, err)
	}
}

// backToFormatOne takes out of a new store what the later formats add.
const backToFormatOne = `
	DROP INDEX agents_due_by_tree;
	DROP INDEX agents_due;
	CREATE INDEX agents_due ON agents (run_at) WHERE run_at > 0;
	ALTER TABLE agents DROP COLUMN lane;
	DROP INDEX messages_written;
	DROP INDEX agents_failed;
	DROP INDEX agents_woken;
	DROP INDEX agents_unsettled;
	DROP INDEX messages_asked;
	DROP INDEX approvals_always;
	ALTER TABLE agents DROP COLUMN dismissed_run;
	ALTER TABLE agents DROP COLUMN worked_ms;
	ALTER TABLE agents DROP COLUMN claimed_at;
	ALTER TABLE agents DROP COLUMN stepped_at;
	ALTER TABLE agents DROP COLUMN settled_run;
	ALTER TABLE agents DROP COLUMN remedy;
	ALTER TABLE agents DROP COLUMN web_only;
	ALTER TABLE agents DROP COLUMN unpriced_steps;
	ALTER TABLE agents DROP COLUMN resumes_at;
	ALTER TABLE agents DROP COLUMN draft;
	ALTER TABLE agents DROP COLUMN draft_start;
	DROP TABLE items;
	DROP TABLE answers;
	DROP INDEX agents_listed;
	ALTER TABLE agents DROP COLUMN batch_kind;
	ALTER TABLE agents DROP COLUMN items_total;
	ALTER TABLE agents DROP COLUMN items_done;
	ALTER TABLE agents DROP COLUMN items_failed;
	ALTER TABLE agents DROP COLUMN winner;
	ALTER TABLE agents DROP COLUMN position;
	ALTER TABLE teams DROP COLUMN unpriced;
	ALTER TABLE approvals DROP COLUMN preview;
	ALTER TABLE approvals DROP COLUMN needs_person;
	DROP TABLE deliveries;
	DROP TABLE sign_ins;
	DROP TABLE daily_spend;
	DROP TABLE team_costs;
	ALTER TABLE teams ADD COLUMN cost_usd DOUBLE PRECISION;
	UPDATE schema_version SET version = 1`

// formatOneSpend has the accounts of two days and a tree, and the costs of two teams.
const formatOneSpend = `
	INSERT INTO spend VALUES ('2026-07-01 ada', 7, 0.5), ('2026-07-02 ada lovelace', 1099511627776, 0), ('plain', 3, 0.25);
	UPDATE teams SET cost_usd = 0.75 WHERE id = 'team'`

func checkSpend(t *testing.T, tx *db.Tx) {
	for user, want := range map[string]db.DailySpend{
		"ada":          {Day: "2026-07-01", Spend: db.Spend{Tokens: 7, USD: 0.5}},
		"ada lovelace": {Day: "2026-07-02", Spend: db.Spend{Tokens: 1 << 40}},
	} {
		if got, err := tx.SpendSince(user, ""); err != nil || len(got) != 1 || *got[0] != want {
			t.Errorf("%s has spent %v (%v), want %v", user, got, err, want)
		}
	}
	for account, want := range map[string]db.Spend{"plain": {Tokens: 3, USD: 0.25}, "2026-07-01 ada": {}} {
		if got, err := tx.Spend(account); err != nil || got != want {
			t.Errorf("the tree %s has spent %v (%v), want %v", account, got, err, want)
		}
	}
	for id, want := range map[string]*float64{"team": new(0.75), "unused": nil} {
		if got, err := tx.Team(id); err != nil || !reflect.DeepEqual(got.CostUSD, want) {
			t.Errorf("the team %s is %+v (%v)", id, got, err)
		}
	}
}

func testUpgrade(t *testing.T, location string, execute func(script string)) {
	d, err := db.Open(t.Context(), location)
	must(t, err)
	must(t, errors.Join(d.Write(t.Context(), "ada", insertFormatOneAgents), d.Close()))
	execute(backToFormatOne)
	execute(formatOneSpend)

	s, err := store.Open(t.Context(), location)
	must(t, err)
	defer s.Close()
	records := map[string]store.Record{}
	for record, err := range s.Records(t.Context()) {
		if err != nil { // only the last agent is damaged
			break
		}
		records[record.SubagentID] = record
	}
	d, err = db.Open(t.Context(), location)
	must(t, err)
	defer d.Close()
	must(t, d.Read(t.Context(), func(tx *db.Tx) error {
		checkErrors(t, tx)
		checkSpend(t, tx)
		if heads, err := tx.LaneHeads(""); err != nil || len(heads) != 2 {
			t.Errorf("the turns of two models wait in %d lanes (%v)", len(heads), err)
		}
		for id, want := range formatOneAgents {
			t.Run(id, func(t *testing.T) {
				role := want.persona
				if role == "" {
					role = "The template's prompt."
				}
				checkSpec(t, tx, id, role, want.tools)
				checkJournal(t, tx, id, want.begun, role, want.tools)
				if got := records[id]; got.State == nil || got.Persona != want.persona || !reflect.DeepEqual(got.ToolFilter, want.filter) {
					t.Errorf("its record has the persona %q and the filter %+v", got.Persona, got.ToolFilter)
				}
			})
		}
		return nil
	}))
}

func insertFormatOneAgents(tx *db.Tx) error {
	errs := []error{tx.SaveTeam(&db.Team{ID: "team", User: "ada"}), tx.SaveTeam(&db.Team{ID: "unused", User: "bob"})}
	insert := func(a db.Agent, fields string, entries ...string) {
		a.Team = "team"
		a.Entries = len(entries)
		errs = append(errs, tx.InsertAgent(&a, []byte("{"+plainSpec+fields+"}")), tx.AppendEntries(a.ID, 0, entries))
	}
	for code, text := range formatOneErrors {
		insert(db.Agent{ID: "paused-" + string(code), Status: db.Paused, Problem: remedy.Problem{Cause: text}}, "")
		insert(db.Agent{ID: "failed-" + string(code), Status: db.Failed, Problem: remedy.Problem{Cause: text}}, "")
	}
	for id, a := range formatOneAgents {
		if a.begun {
			insert(db.Agent{ID: id}, a.fields, setupEntry, replyEntry)
		} else {
			insert(db.Agent{ID: id}, a.fields)
		}
	}
	insert(db.Agent{ID: "due-a", Model: "p/a", RunAt: 1}, "")
	insert(db.Agent{ID: "due-b", Model: "p/b", RunAt: 1}, "")
	insert(db.Agent{ID: "damaged"}, withPilot+`,"cut short`)
	return errors.Join(errs...)
}

func checkErrors(t *testing.T, tx *db.Tx) {
	for code, text := range formatOneErrors {
		for id, want := range map[string]remedy.Remedy{"paused-" + string(code): code, "failed-" + string(code): ""} {
			a, err := tx.Agent(id)
			must(t, err)
			if a.Problem.Error() != text || a.Problem.Remedy != want {
				t.Errorf("%s has the remedy %q, and reads %q", id, a.Problem.Remedy, a.Problem.Error())
			}
		}
	}
}

func checkSpec(t *testing.T, tx *db.Tx, id, role, tools string) {
	stored, err := tx.Spec(id)
	must(t, err)
	s, err := spec.Decode(stored)
	must(t, err)
	prompt, err := s.Template.SystemPrompt(templates.Placeholders{})
	must(t, err)
	// Without a persona, the built-in introduction comes before the template's prompt.
	if !strings.HasSuffix(prompt, role) || (role == pilot && prompt != pilot) {
		t.Errorf("its spec gives the role %q", prompt)
	}
	offered := s.Tools.Names
	for _, name := range []string{"docs__find", "docs__drop"} {
		if s.Tools.OffersMCP(name, "", false) {
			offered = append(offered, name)
		}
	}
	if got := strings.Join(offered, " "); got != tools {
		t.Errorf("its spec offers %q, want %q", got, tools)
	}
}

func checkJournal(t *testing.T, tx *db.Tx, id string, begun bool, role, tools string) {
	var entries []journal.Entry
	must(t, tx.Replay(id, 0, 10, func(entry journal.Entry) { entries = append(entries, entry) }))
	if !begun && len(entries) == 0 {
		return
	}
	if !begun || len(entries) != 2 || entries[1].Reply.Text != "Aye." {
		t.Fatalf("its journal is %+v", entries)
	}
	var names []string
	for _, definition := range entries[0].Setup.Tools {
		names = append(names, definition.Name)
	}
	if system := entries[0].Setup.System; system != role+environment || strings.Join(names, " ") != tools {
		t.Errorf("its conversation starts with %q and the tools %v", system, names)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
