package db

// Scope is a part of one user's agents. Each field after User narrows it, unless it is empty.
type Scope struct {
	User      string
	Workspace string
	Team      string // an id
	Agent     string // an id, which stands for that agent and its children
}

// where returns the scope as a condition on a table whose rows name an agent in this column, and the condition's arguments.
func (s Scope) where(agentColumn string) (condition string, args []any) {
	condition, args = `user_id = ?`, []any{s.User}
	if s.Workspace != "" {
		condition += ` AND (SELECT workspace FROM teams WHERE teams.id = team_id) = ?`
		args = append(args, s.Workspace)
	}
	if s.Team != "" { // Written so, it does not draw SQLite to an index of all the team's rows.
		condition += ` AND team_id || '' = ?`
		args = append(args, s.Team)
	}
	if s.Agent != "" {
		condition += ` AND ` + agentColumn + ` IN (SELECT ? UNION SELECT id FROM agents WHERE parent_id <> '' AND parent_id = ?)`
		args = append(args, s.Agent, s.Agent)
	}
	return condition, args
}
