package db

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

const teamColumns = `id, user_id, workspace, name_key, name, description, wakes, unpriced`

func (t *Team) fields() []any {
	return []any{&t.ID, &t.User, &t.Workspace, &t.NameKey, &t.Name, &t.Description, &t.Wakes, &t.Unpriced}
}

func (tx *Tx) teams(where string, args ...any) ([]*Team, error) {
	fields := func(t *Team) []any { return append(t.fields(), &t.CostUSD) }
	return list(tx, fields, `SELECT `+teamColumns+`, (SELECT sum(usd) FROM team_costs WHERE team_id = teams.id)
		FROM teams WHERE `+where, args...)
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

// Headcount is how many agents a team has, without those that are InBatch.
type Headcount struct {
	Agents, Unfinished int
	Latest             int64 // the Seq of the newest
}

// Headcounts returns the headcount of each of a user's teams, by its id.
func (tx *Tx) Headcounts(user string) (map[string]Headcount, error) {
	return keyed(tx, func(c *Headcount) []any { return []any{&c.Agents, &c.Unfinished, &c.Latest} }, `SELECT id,
		(SELECT count(*) FROM agents WHERE position = 0 AND team_id = teams.id),
		(SELECT count(*) FROM agents WHERE position = 0 AND NOT finished AND user_id = teams.user_id AND team_id = teams.id),
		(SELECT coalesce(max(seq), 0) FROM agents WHERE position = 0 AND team_id = teams.id)
		FROM teams WHERE user_id = ?`, user)
}
