package db

import (
	"database/sql"
	"encoding/json"
)

// Reservation is what an answer to the leader delivers of one agent. It lasts until its owner has written the answer.
type Reservation struct {
	Answer string
	Agent  string
	Owner  string // the process that writes the answer
	User   string
	Team   string
	Marks  Marks
}

// Marks lists what was marked as delivered for a reservation. Its JSON form is a stored format.
type Marks struct {
	// Run and Status are the agent's, if the answer has its result or its pause.
	Run       int      `json:"run,omitempty"`
	Status    Status   `json:"status,omitempty"`
	Messages  []int64  `json:"messages,omitempty"`  // from the agent to the leader
	Approvals []string `json:"approvals,omitempty"` // that ended the wait
	Answered  []int64  `json:"answered,omitempty"`  // the leader's messages whose TeamSay call it answers
}

// Reserve stores a reservation.
func (tx *Tx) Reserve(r *Reservation) error {
	marks, err := json.Marshal(r.Marks)
	if err != nil {
		return err
	}
	return tx.exec(`INSERT INTO deliveries (answer_id, agent_id, owner, user_id, team_id, content) VALUES `+placeholders(6),
		r.Answer, r.Agent, r.Owner, r.User, r.Team, string(marks))
}

func (tx *Tx) reservations(where string, args ...any) (all []*Reservation, err error) {
	err = tx.each(func(rows *sql.Rows) error {
		r := &Reservation{}
		var marks []byte
		if err := rows.Scan(&r.Answer, &r.Agent, &r.Owner, &r.User, &r.Team, &marks); err != nil {
			return err
		}
		all = append(all, r)
		return json.Unmarshal(marks, &r.Marks)
	}, `SELECT answer_id, agent_id, owner, user_id, team_id, content FROM deliveries WHERE `+where, args...)
	return all, err
}

// ReservationsOf returns a user's reservations.
func (tx *Tx) ReservationsOf(user string) ([]*Reservation, error) {
	return tx.reservations(`user_id = ?`, user)
}

// ReservationsBy returns the reservations of a process.
func (tx *Tx) ReservationsBy(owner string) ([]*Reservation, error) {
	return tx.reservations(`owner = ?`, owner)
}

// IsReserved reports whether an answer that is still being written holds the result of an agent's run.
func (tx *Tx) IsReserved(a *Agent) (bool, error) {
	all, err := tx.reservations(`agent_id = ?`, a.ID)
	for _, r := range all {
		if r.Marks.Run == a.Run && r.Marks.Status == a.Status {
			return true, err
		}
	}
	return false, err
}

// DeleteReservation removes one reservation, and leaves its marks as they are.
func (tx *Tx) DeleteReservation(r *Reservation) error {
	return tx.exec(`DELETE FROM deliveries WHERE answer_id = ? AND agent_id = ?`, r.Answer, r.Agent)
}

// ConfirmAnswer removes all of an answer's reservations, which makes their marks final.
func (tx *Tx) ConfirmAnswer(answer string) error {
	return tx.exec(`DELETE FROM deliveries WHERE answer_id = ?`, answer)
}

// Envelope returns a message without its content.
func (tx *Tx) Envelope(id int64) (*Message, error) {
	return first(tx.excerpts(selecting(`messages WHERE id = ?`, id), 1, 0, 0))
}
