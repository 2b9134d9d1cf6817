package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"
)

var errSessionsUnavailable = errors.New("sign-ins cannot be read or changed")

// A Session is one browser's sign-in. The browser's cookie is a random secret, from which no token can be learnt, and
// which cannot be learnt from the Session.
type Session struct {
	ID   string // the cookie's hash
	User string
	// Proof is the cookie signed with what admitted the user: the server's own token, or the settings of the issuer.
	// So withdrawing a token, or changing the issuer, ends its sessions.
	Proof     string
	ExpiresAt int64 // epoch milliseconds
}

// Sessions keeps the sessions that have not been ended.
type Sessions interface {
	Add(ctx context.Context, s Session) error
	Find(ctx context.Context, id string) (s Session, found bool, err error)
	Delete(ctx context.Context, s Session) error
}

func sessionID(cookie string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(cookie))) }

// beginSession returns the cookie of a new session for the holder of a token. It lasts no longer than the token.
func (g *Guard) beginSession(ctx context.Context, token string) (cookie string, expires time.Time, err error) {
	who, err := g.identify(ctx, token)
	if err != nil {
		return "", expires, err
	}
	cookie, expires = rand.Text(), time.Now().Add(cookieLifetime)
	basis := token
	if !who.expires.IsZero() {
		basis = g.issuer.settings()
		if who.expires.Before(expires) {
			expires = who.expires
		}
	}
	session := Session{ID: sessionID(cookie), User: who.User, Proof: Sign([]byte(basis), cookie), ExpiresAt: expires.UnixMilli()}
	return cookie, expires, unavailable(g.sessions.Add(ctx, session))
}

// identifyCookie returns the user whose session a cookie names.
func (g *Guard) identifyCookie(ctx context.Context, cookie string) (Identity, error) {
	session, found, err := g.sessions.Find(ctx, sessionID(cookie))
	if err != nil {
		return Identity{}, unavailable(err)
	}
	if !found || time.Now().UnixMilli() > session.ExpiresAt || !g.stillAdmits(session, cookie) {
		return Identity{}, errUnknownToken
	}
	return Identity{User: session.User, cookie: cookie}, nil
}

func (g *Guard) stillAdmits(session Session, cookie string) bool {
	for token, user := range g.tokens {
		if user == session.User && Verify(session.Proof, []byte(token), cookie) {
			return true
		}
	}
	return g.issuer != nil && !g.issuer.tokenUsers[session.User] && Verify(session.Proof, []byte(g.issuer.settings()), cookie)
}

// endSession ends the session that a cookie names, if there is one.
func (g *Guard) endSession(ctx context.Context, cookie string) error {
	session, found, err := g.sessions.Find(ctx, sessionID(cookie))
	if found {
		err = g.sessions.Delete(ctx, session)
	}
	return unavailable(err)
}

// Session reports whether a request was admitted by a cookie, and whether that cookie has stopped working since.
// A request that is held open asks again before it answers.
func (g *Guard) Session(ctx context.Context) (has, ended bool) {
	cookie := IdentityOf(ctx).cookie
	if cookie == "" {
		return false, false
	}
	_, err := g.identifyCookie(ctx, cookie)
	return true, errors.Is(err, errUnknownToken)
}

func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", errSessionsUnavailable, err)
}

// memorySessions serves a process whose tokens end with it.
type memorySessions struct{ byID sync.Map }

// Add implements Sessions.
func (m *memorySessions) Add(_ context.Context, s Session) error {
	m.byID.Store(s.ID, s)
	return nil
}

// Find implements Sessions.
func (m *memorySessions) Find(_ context.Context, id string) (Session, bool, error) {
	value, _ := m.byID.Load(id)
	s, found := value.(Session)
	return s, found, nil
}

// Delete implements Sessions.
func (m *memorySessions) Delete(_ context.Context, s Session) error {
	m.byID.Delete(s.ID)
	return nil
}
