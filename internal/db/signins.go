package db

// SignIn is a browser that is signed in to the dashboard. Package auth says what its fields mean.
type SignIn struct {
	ID, User, Proof string
	ExpiresAt       int64
}

// signInTopic is published when a sign-in ends, so that the pages that rely on it look again.
const signInTopic = "sign-ins"

// SignIn returns the sign-in with this id, which may have expired.
func (tx *Tx) SignIn(id string) (*SignIn, error) {
	fields := func(s *SignIn) []any { return []any{&s.ID, &s.User, &s.Proof, &s.ExpiresAt} }
	return first(list(tx, fields, `SELECT id, user_id, proof, expires_at FROM sign_ins WHERE id = ?`, id))
}

// AddSignIn stores a sign-in, and of its user's then keeps only the newest keep that have not expired.
func (tx *Tx) AddSignIn(s SignIn, keep int) error {
	err := tx.exec(`INSERT INTO sign_ins (id, user_id, proof, expires_at) VALUES (?, ?, ?, ?)`, s.ID, s.User, s.Proof, s.ExpiresAt)
	if err != nil {
		return err
	}
	return tx.exec(`DELETE FROM sign_ins WHERE user_id = ? AND seq NOT IN (
		SELECT seq FROM sign_ins WHERE user_id = ? AND expires_at > ? ORDER BY seq DESC LIMIT ?)`, s.User, s.User, tx.Now, keep)
}

// DeleteSignIn ends a sign-in.
func (tx *Tx) DeleteSignIn(id string) error {
	tx.topics = append(tx.topics, signInTopic)
	return tx.exec(`DELETE FROM sign_ins WHERE id = ?`, id)
}
