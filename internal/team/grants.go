package team

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

// Grant is what an answer of "always" still allows. Its texts are safe to display.
type Grant struct {
	ID   string
	Team *db.Team
	// Reach says who may do what, and Target is the command, path or host that it speaks of, if any.
	Reach, Target string

	stored *db.Grant
}

// Grants returns the grants in all of the user's teams.
func (s *Service) Grants(ctx context.Context, c Caller) ([]Grant, error) {
	return view(ctx, s, func(tx *db.Tx) ([]Grant, error) { return s.loadGrants(tx, c) })
}

// WithdrawGrant ends the grant with this id, and returns it. From its next call on, each worker asks again.
func (s *Service) WithdrawGrant(ctx context.Context, c Caller, id string) (Grant, error) {
	return change(ctx, s, c, func(tx *db.Tx) (Grant, error) {
		grants, err := s.loadGrants(tx, c)
		if err != nil {
			return Grant{}, err
		}
		i := slices.IndexFunc(grants, func(g Grant) bool { return strings.EqualFold(g.ID, strings.TrimSpace(id)) })
		if i < 0 {
			const format = "there is no grant %q: `mcp-subagents grants` lists those that stand"
			return Grant{}, remedy.BlameArgument("id", fmt.Errorf(format, text.Shorten(id, 100)))
		}
		return grants[i], tx.DeleteGrant(grants[i].stored)
	})
}

func (s *Service) loadGrants(tx *db.Tx, c Caller) (grants []Grant, err error) {
	teams, err := tx.TeamsWithGrants(c.User)
	if err != nil {
		return nil, err
	}
	for _, team := range teams {
		all, err := tx.GrantsIn(team.ID)
		if err != nil {
			return nil, err
		}
		for _, stored := range all {
			var permit policy.Grant
			editors, err := tx.EditorsUnder(stored)
			if err := cmp.Or(err, json.Unmarshal([]byte(stored.Permit), &permit)); err != nil {
				return nil, err
			}
			var words strings.Builder
			fmt.Fprintf(&words, "Workers of the template %s may %s.", stored.Template, permit.Reach())
			for _, name := range editors {
				words.WriteString(otherEdits(name))
			}
			grants = append(grants, Grant{
				ID: grantID(stored), Team: team, stored: stored,
				Reach: policy.Visible(words.String()), Target: policy.Visible(s.Secrets.Redact(permit.Target)),
			})
		}
	}
	return grants, nil
}

// grantID names a grant by its content, so that giving the same one twice makes one grant.
func grantID(g *db.Grant) string {
	return fmt.Sprintf("grt-%.6x", sha256.Sum256([]byte(g.Team+"\x00"+g.Template+"\x00"+g.Permit)))
}

// permitOf returns the grant that answering an approval with "always" gives.
func permitOf(a *db.Approval) (permit policy.Grant) {
	_ = json.Unmarshal([]byte(a.Permit), &permit) // the runner wrote it from this type
	return permit
}

// reach is Reach for a reader whose answer is the word "always".
func reach(a *db.Approval) string { return "With always, " + Reach(a) }

// Reach says what answering an approval with "always" allows.
func Reach(a *db.Approval) string {
	words := fmt.Sprintf("every worker of %s's template in this team may %s from now on.", a.AgentName, permitOf(a).Reach())
	if a.Path != "" {
		words += otherEdits(a.AgentName)
	}
	return words
}

func otherEdits(agent string) string {
	return " " + agent + " may also make its other edits without asking."
}

// grantNote says how far the grant of an approval that was answered with "always" reaches, and how to end it.
func grantNote(approval *db.Approval, a *db.Agent) string {
	id := grantID(&db.Grant{Team: a.Team, Template: a.Type, Permit: approval.Permit})
	return fmt.Sprintf("%s `mcp-subagents grants --withdraw %s` ends that.", reach(approval), id)
}

// loadGrants returns what answers of "always" allow the workers of an agent's template in its team.
func loadGrants(tx *db.Tx, a *db.Agent) ([]policy.Grant, error) {
	stored, err := tx.Grants(a.Team, a.Type)
	if err != nil {
		return nil, err
	}
	return policy.ParseGrants(stored)
}
