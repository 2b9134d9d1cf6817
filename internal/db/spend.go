package db

import (
	"database/sql"
	"time"
)

// stripes is how many rows on PostgreSQL share a total that all of a user's steps add to. Transactions take them in turn.
const stripes = 32

// Spend is what has been used.
type Spend struct {
	Tokens int64
	USD    float64
}

func (tx *Tx) spend(query string, args ...any) (s Spend, err error) {
	err = tx.each(func(rows *sql.Rows) error { return rows.Scan(&s.Tokens, &s.USD) }, query, args...)
	return s, err
}

// Spend returns what a tree of agents has used since its budget was last granted.
func (tx *Tx) Spend(root string) (Spend, error) {
	return tx.spend(`SELECT tokens, usd FROM spend WHERE account = ?`, root)
}

// AddSpend charges a tree of agents.
func (tx *Tx) AddSpend(root string, s Spend) error {
	return tx.exec(`INSERT INTO spend (account, tokens, usd) VALUES (?, ?, ?) ON CONFLICT (account)
		DO UPDATE SET tokens = spend.tokens + excluded.tokens, usd = spend.usd + excluded.usd`, root, s.Tokens, s.USD)
}

// ResetSpend forgets what a tree of agents has used.
func (tx *Tx) ResetSpend(root string) error {
	return tx.exec(`DELETE FROM spend WHERE account = ?`, root)
}

// AddTeamCost adds to a team's total, unless the team is gone.
func (tx *Tx) AddTeamCost(id string, usd float64) error {
	return tx.exec(`INSERT INTO team_costs (team_id, stripe, usd) SELECT id, ?, ? FROM teams WHERE id = ?
		ON CONFLICT (team_id, stripe) DO UPDATE SET usd = team_costs.usd + excluded.usd`, tx.stripe, usd, id)
}

// MarkTeamUnpriced records that a team's total leaves out a step on a model of unknown price.
func (tx *Tx) MarkTeamUnpriced(id string) error {
	return tx.exec(`UPDATE teams SET unpriced = TRUE WHERE id = ? AND NOT unpriced`, id)
}

// DailySpend is what a user has spent on one model in one day. It outlasts the agents that spent it.
type DailySpend struct {
	Day   string // as Tx.Day gives it
	Model string // "" for what was spent before the store kept the model
	Spend
	Unpriced bool // USD leaves out tokens of unknown price
}

// Day returns the UTC date, such as 2026-07-01, that is so many days before today.
func (tx *Tx) Day(daysAgo int) string {
	return time.UnixMilli(tx.Now).UTC().AddDate(0, 0, -daysAgo).Format(time.DateOnly)
}

// AddDailySpend charges a user's day.
func (tx *Tx) AddDailySpend(user string, s DailySpend) error {
	return tx.exec(`INSERT INTO daily_spend (user_id, day, model, stripe, tokens, usd, unpriced) VALUES (?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (user_id, day, model, stripe) DO UPDATE SET tokens = daily_spend.tokens + excluded.tokens,
		usd = daily_spend.usd + excluded.usd, unpriced = daily_spend.unpriced OR excluded.unpriced`,
		user, s.Day, s.Model, tx.stripe, s.Tokens, s.USD, s.Unpriced)
}

// ForgetSpendBefore deletes what all users have spent before a day.
func (tx *Tx) ForgetSpendBefore(day string) error {
	return tx.exec(`DELETE FROM daily_spend WHERE day < ?`, day)
}

// SpentToday returns what a user has spent today, on all models.
func (tx *Tx) SpentToday(user string) (Spend, error) {
	return tx.spend(`SELECT CAST(sum(tokens) AS BIGINT), sum(usd) FROM daily_spend WHERE user_id = ? AND day = ? GROUP BY day`,
		user, tx.Day(0))
}

// SpendSince returns what a user has spent on the given day and after it, by day and then by model.
func (tx *Tx) SpendSince(user, day string) ([]*DailySpend, error) {
	fields := func(s *DailySpend) []any { return []any{&s.Day, &s.Model, &s.Tokens, &s.USD, &s.Unpriced} }
	return list(tx, fields, `SELECT day, model, CAST(sum(tokens) AS BIGINT), sum(usd), count(*) FILTER (WHERE unpriced) > 0
		FROM daily_spend WHERE user_id = ? AND day >= ? GROUP BY day, model ORDER BY day, model`, user, day)
}
