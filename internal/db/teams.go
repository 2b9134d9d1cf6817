package db

import "slices"

// Team is a team's record.
type Team struct {
	ID          string
	User        string
	Workspace   string
	NameKey     string
	Name        string
	Description string
	Wakes       int      // how often a worker has woken a finished one since the leader last spoke
	CostUSD     *float64 // only AddTeamCost changes it
	Unpriced    bool     // CostUSD leaves out steps on a model of unknown price
}

const (
	teamColumns = `id, user_id, workspace, name_key, name, description, wakes, unpriced`
	teamCost    = `(SELECT sum(usd) FROM team_costs WHERE team_id = teams.id)`
)

func (t *Team) fields() []any {
	return []any{&t.ID, &t.User, &t.Workspace, &t.NameKey, &t.Name, &t.Description, &t.Wakes, &t.Unpriced}
}

func (tx *Tx) teams(where string, args ...any) ([]*Team, error) {
	fields := func(t *Team) []any { return append(t.fields(), &t.CostUSD) }
	return list(tx, fields, `SELECT `+teamColumns+`, `+teamCost+` FROM teams WHERE `+where, args...)
}

// Team returns the team with this id.
func (tx *Tx) Team(id string) (*Team, error) {
	return first(tx.teams(`id = ?`, id))
}

// TeamNamed returns a user's team in a workspace.
func (tx *Tx) TeamNamed(user, workspace, nameKey string) (*Team, error) {
	return first(tx.teams(`user_id = ? AND workspace = ? AND name_key = ?`, user, workspace, nameKey))
}

// Teams returns a user's teams, by workspace and name. An empty workspace stands for all.
func (tx *Tx) Teams(user, workspace string) ([]*Team, error) {
	return tx.teams(`user_id = ? AND ? IN ('', workspace) ORDER BY workspace, name_key`, user, workspace)
}

// SaveTeam stores a team, or its description and wakes if it exists.
func (tx *Tx) SaveTeam(t *Team) error {
	row := t.fields()
	return tx.exec(`INSERT INTO teams (`+teamColumns+`) VALUES `+placeholders(len(row))+`
		ON CONFLICT (id) DO UPDATE SET description = excluded.description, wakes = excluded.wakes`, row...)
}

// DeleteTeam removes a team that has no members.
func (tx *Tx) DeleteTeam(id string) error {
	tx.topics = append(tx.topics, id)
	return tx.exec(`DELETE FROM teams WHERE id = ?`, id)
}

// Summary is a team's record with its counts. Those of agents leave out the ones that are InBatch.
type Summary struct {
	*Team
	Agents, Unfinished int
	Approvals          int // that are open
}

// TeamFilter narrows a list of teams. An empty field lets all pass.
type TeamFilter struct {
	Workspace string
	ID        string
	Search    string // in the name, description or workspace
}

// Summaries returns a page of those of a user's teams that pass the filter. The teams of the workspace home come first, and
// otherwise the one with the newest agent.
func (tx *Tx) Summaries(user, home string, filter TeamFilter, p Paging) (Page[Summary], error) {
	s := selecting(`teams WHERE user_id = ?`, user).
		equal(`workspace`, filter.Workspace).equal(`id`, filter.ID).containing(filter.Search, `name`, `description`, `workspace`)
	fields := func(s *Summary) []any {
		s.Team = &Team{}
		return append(s.fields(), &s.CostUSD, &s.Agents, &s.Unfinished, &s.Approvals)
	}
	return pageOf(tx, s, p, func(limit, offset int) ([]*Summary, error) {
		return list(tx, fields, `SELECT `+teamColumns+`, `+teamCost+`,
			(SELECT count(*) FROM agents WHERE position = 0 AND team_id = teams.id),
			(SELECT count(*) FROM agents WHERE position = 0 AND NOT finished AND user_id = teams.user_id AND team_id = teams.id),
			coalesce(requests, 0)
			FROM (SELECT id AS shown, workspace <> ? AS away,
					(SELECT coalesce(max(seq), 0) FROM agents WHERE position = 0 AND team_id = teams.id) AS latest
				FROM `+s.from+` ORDER BY away, latest DESC, shown LIMIT ? OFFSET ?) AS page
			JOIN teams ON id = shown
			LEFT JOIN (SELECT team_id AS asking, count(*) AS requests FROM approvals WHERE decision = '' AND user_id = ?
				GROUP BY team_id) AS waiting ON asking = shown
			ORDER BY away, latest DESC, shown`, slices.Concat([]any{home}, s.args, []any{limit, offset, user})...)
	})
}
