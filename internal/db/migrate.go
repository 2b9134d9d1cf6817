package db

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db/legacy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
)

// Version is the version of the schema that this program writes. schema/N.sql makes version N from the one
// before, and migrateTo adds what SQL cannot do.
const Version = 5

//go:embed schema/*.sql
var migrations embed.FS

// NewerError reports a store that a later version of the program has written.
type NewerError struct {
	Store   string
	Version int
}

func (e *NewerError) Error() string {
	return fmt.Sprintf("the store %s has format %d, which is newer than this program's %d, and was left untouched: "+
		"upgrade mcp-subagents and start it again", e.Store, e.Version, Version)
}

// checkVersion returns the store's version, or a *NewerError. Every transaction begins with this check, as another process
// may upgrade the store at any time.
func checkVersion(conn connection, store string) (int, error) {
	version, err := scalar[int](newTx(conn), `SELECT version FROM schema_version`)
	if err == nil && version > Version {
		err = &NewerError{Store: store, Version: version}
	}
	return version, err
}

// migrate brings a store of version from up to Version, inside conn's transaction. types replaces the column types of the
// scripts, such as SERIAL KEY, with the database's own.
func migrate(conn connection, from int, types *strings.Replacer) error {
	for version := from + 1; version <= Version; version++ {
		if err := migrateTo(newTx(conn), version, types); err != nil {
			return fmt.Errorf("upgrading the store to format %d: %w", version, err)
		}
	}
	return nil
}

func migrateTo(tx *Tx, version int, types *strings.Replacer) error {
	script, err := migrations.ReadFile(fmt.Sprintf("schema/%d.sql", version))
	if err != nil {
		return err
	}
	if err := tx.exec(types.Replace(string(script))); err != nil {
		return err
	}
	switch version {
	case 2:
		err = applyLegacyFields(tx)
	case 3:
		err = markWebOnly(tx)
	case 5:
		err = assignLanes(tx)
	}
	if err != nil {
		return err
	}
	return tx.exec(`UPDATE schema_version SET version = ?`, version)
}

// assignLanes puts the turns that wait into their lanes.
func assignLanes(tx *Tx) error {
	fields := func(a *Agent) []any { return []any{&a.ID, &a.User, &a.Model, &a.GoTools, &a.Depth, &a.Crashes} }
	waiting, err := list(tx, fields, `SELECT id, user_id, model, go_tools, depth, crashes FROM agents WHERE run_at > 0`)
	if err != nil {
		return err
	}
	for _, a := range waiting {
		if err := tx.exec(`UPDATE agents SET lane = ? WHERE id = ?`, a.laneKey(), a.ID); err != nil {
			return err
		}
	}
	return nil
}

// markWebOnly sets Agent.WebOnly for the workers that can have had text only from the leader.
func markWebOnly(tx *Tx) error {
	specs, err := keyed(tx, func(data *[]byte) []any { return []any{data} },
		`SELECT id, recipe FROM agents JOIN recipes ON agent_id = id WHERE parent_id = ''
			AND NOT EXISTS (SELECT 1 FROM messages WHERE recipient_id = agents.id AND kind IN (?, ?))`, journal.Chat, journal.Results)
	if err != nil {
		return err
	}
	readsAgents := func(tool string) bool { return strings.HasPrefix(tool, "Agent") }
	for agent, data := range specs {
		s, err := spec.Decode(data)
		if err != nil || !s.WebOnly() || s.ForkOf != "" || s.Imported || slices.ContainsFunc(s.Tools.Names, readsAgents) {
			continue
		}
		if err := tx.exec(`UPDATE agents SET web_only = TRUE WHERE id = ?`, agent); err != nil {
			return err
		}
	}
	return nil
}

// applyLegacyFields writes each persona and toolFilter into its agent's spec and conversation. Format 1 applied them at every turn.
func applyLegacyFields(tx *Tx) error {
	specs, err := keyed(tx, func(data *[]byte) []any { return []any{data} },
		`SELECT agent_id, recipe FROM recipes WHERE recipe LIKE '%"persona":%' OR recipe LIKE '%"tool_filter":%'`)
	if err != nil {
		return err
	}
	for agent, spec := range specs {
		if err := applyLegacyFieldsOf(tx, agent, spec); err != nil {
			return err
		}
	}
	return nil
}

// applyLegacyFieldsOf leaves damaged JSON as it is. That fails its own agent's turn, and must not keep the store from opening.
func applyLegacyFieldsOf(tx *Tx, agent string, spec []byte) error {
	var stored legacy.StoredSpec
	if json.Unmarshal(spec, &stored) != nil || stored.Fields == (legacy.Fields{}) {
		return nil
	}
	stored.ApplyToSpec(&stored.Spec)
	data, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	if err := tx.exec(`UPDATE recipes SET recipe = ? WHERE agent_id = ?`, string(data), agent); err != nil {
		return err
	}

	// A conversation that has begun has its setup as its first entry.
	data, err = scalar[[]byte](tx, `SELECT entry FROM journal WHERE agent_id = ? AND seq = 1`, agent)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	var entry journal.Entry
	if json.Unmarshal(data, &entry) != nil || entry.Setup == nil {
		return nil
	}
	stored.ApplyToSetup(entry.Setup)
	encoded, err := entry.Encode()
	if err != nil {
		return err
	}
	return tx.exec(`UPDATE journal SET entry = ? WHERE agent_id = ? AND seq = 1`, encoded, agent)
}
