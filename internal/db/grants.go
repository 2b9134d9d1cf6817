package db

// Grant is what an answer of Always allows a template's workers in a team.
type Grant struct {
	Team     string
	Template string
	Permit   string // as in Approval
}

func (g *Grant) fields() []any { return []any{&g.Team, &g.Template, &g.Permit} }

// AddGrant stores what a template's workers in a team may always do.
func (tx *Tx) AddGrant(team, template, grant string) error {
	return tx.exec(`INSERT INTO grants (team_id, type, permit) VALUES (?, ?, ?)`, team, template, grant)
}

// Grants returns what a template's workers in a team may always do.
func (tx *Tx) Grants(team, template string) ([]string, error) {
	return column[string](tx, `SELECT permit FROM grants WHERE team_id = ? AND type = ?`, team, template)
}

// TeamsWithGrants returns those of a user's teams that have a grant, by workspace and name.
func (tx *Tx) TeamsWithGrants(user string) ([]*Team, error) {
	return tx.teams(`id IN (SELECT team_id FROM grants) AND user_id = ? ORDER BY workspace, name_key`, user)
}

// GrantsIn returns all of a team's grants.
func (tx *Tx) GrantsIn(team string) ([]*Grant, error) {
	return list(tx, (*Grant).fields, `SELECT DISTINCT team_id, type, permit FROM grants WHERE team_id = ? ORDER BY type, permit`, team)
}

// approvalsBehindGrant selects the approvals that gave a grant.
const approvalsBehindGrant = `decision = 'always' AND team_id = ? AND permit = ? AND (SELECT type FROM agents WHERE id = agent_id) = ?`

// EditorsUnder returns the names of the agents whose other edits were allowed together with a grant.
func (tx *Tx) EditorsUnder(g *Grant) ([]string, error) {
	return column[string](tx, `SELECT agent_name FROM approvals WHERE path <> '' AND `+approvalsBehindGrant, g.Team, g.Permit, g.Template)
}

// DeleteGrant removes a grant. The answers that gave it become Allow, which ends what they allowed of other edits.
func (tx *Tx) DeleteGrant(g *Grant) error {
	if err := tx.exec(`UPDATE approvals SET decision = 'allow' WHERE `+approvalsBehindGrant, g.Team, g.Permit, g.Template); err != nil {
		return err
	}
	return tx.exec(`DELETE FROM grants WHERE team_id = ? AND permit = ? AND type = ?`, g.Team, g.Permit, g.Template)
}
