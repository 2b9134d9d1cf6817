package endpoint

import (
	"errors"
	"io"
	"net/http"

	"github.com/mcpsubagents/mcp-subagents/internal/endpoint/auth"
)

const (
	// userQuota is the memory that one user's open requests may take in a process.
	userQuota = 128 << 20
	// requestCost is what a request counts for beside its body. It lets a user wait on each of 1,000 agents, twice over.
	requestCost = 64 << 10
)

var errOverQuota = errors.New("you have too many requests open, or too large ones (2,048, or 128 MiB): " +
	"call again when some are answered")

// A reservation is the part of a user's quota that one request holds. It wraps the request's body, and grows as that
// is read, because a request need not state its length. One goroutine uses it at a time.
type reservation struct {
	io.ReadCloser
	user *user
	size int64
}

// withQuota serves an authenticated request if it fits into its user's quota, so that no user can take the whole process.
func (s *service) withQuota(serve func(http.ResponseWriter, *http.Request, *reservation)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		held := &reservation{ReadCloser: r.Body, user: s.userNamed(auth.IdentityOf(r.Context()).User), size: requestCost}
		if !held.user.quota.TryAcquire(requestCost) {
			refuseOverQuota(w)
			return
		}
		defer held.release()
		r.Body = held
		serve(w, r, held)
	})
}

func (r *reservation) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if !r.user.quota.TryAcquire(int64(n)) {
		return 0, errOverQuota
	}
	r.size += int64(n)
	return n, err
}

func (r *reservation) release() { r.user.quota.Release(r.size) }

// transfer moves what r holds to a new reservation, for work that outlasts the request.
func (r *reservation) transfer() *reservation {
	moved := *r
	r.size = 0
	return &moved
}

func refuseOverQuota(w http.ResponseWriter) {
	w.Header().Set("Retry-After", "1")
	w.Header().Set("Connection", "close")
	http.Error(w, errOverQuota.Error(), http.StatusTooManyRequests)
}
