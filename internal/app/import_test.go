package app

import (
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// FuzzImport holds that an import stores all of its agents or none, and that whatever it stores can be read.
func FuzzImport(f *testing.F) {
	const head = `{"subagentId":"sub-1","agentId":"default","sessionId":"s"`
	f.Add(head + `,"createdAt":"12","persona":"p","toolFilter":{"allow":[]}}`)
	f.Add(head + "}\n{broken")
	f.Add(head + `,"state":{"version":1,"name":"a","named":true,"status":"running","run":1,"parent":"sub-1","needs":["sub-1"],` +
		`"recipe":{"template":{"type":"t"}},"output":{"a":1},"messages":[{"to_leader":true,"content":"m"}],"effects":{"k":{}},` +
		`"journal":[{"setup":{"system":"s"}},{"reply":{"calls":[{"name":"Read"}]}},{"result":{"call":7}},{"summary":{"keep":-1}}]}}`)
	f.Add(head + `,"state":{"version":1,"name":"a","status":"done","worktree":"../..","recipe":{"template":{"type":"t"}}}}`)

	a := open(f)
	f.Cleanup(func() { _ = a.Close(0) })
	c := a.Team.Leader(team.LocalUser)
	f.Fuzz(func(t *testing.T, lines string) {
		ctx := t.Context()
		imported, _, failure := a.Team.Import(ctx, c, lines, false)
		if failure != nil && !strings.HasPrefix(failure.Error(), "line ") {
			t.Fatalf("the error names no line: %v", failure)
		}
		stored := 0
		for _, name := range teamNames(t, a) {
			list, err := a.Team.List(ctx, c, name, 0)
			if err != nil {
				t.Fatal(err)
			}
			stored += len(list.Agents)
			for _, entry := range list.Agents {
				for _, view := range []string{team.ResultView, team.TranscriptView, team.TasksView, team.MessagesView} {
					if _, _, err := a.Team.Read(ctx, c, team.ReadRequest{Agent: entry.ID, View: view}); err != nil {
						t.Errorf("%s of %s: %v", view, entry.ID, err)
					}
				}
			}
			if _, err := a.Team.DeleteTeam(ctx, c, name); err != nil {
				t.Fatal(err)
			}
		}
		if failure != nil && stored > 0 || failure == nil && stored != imported {
			t.Errorf("%d are stored, after an import of %d with the error %v", stored, imported, failure)
		}
	})
}

func teamNames(t *testing.T, a *App) (names []string) {
	teams, err := db.Query(t.Context(), a.db, func(tx *db.Tx) ([]*db.Team, error) { return tx.Teams(team.LocalUser, "") })
	if err != nil {
		t.Fatal(err)
	}
	for _, each := range teams {
		names = append(names, each.Name)
	}
	return names
}
