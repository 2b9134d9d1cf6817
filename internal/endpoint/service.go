package endpoint

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"golang.org/x/sync/semaphore"
)

const (
	// finishTimeout lets quick requests finish before the rest are cancelled, so that `echo REQUEST | server` is answered.
	finishTimeout = 150 * time.Millisecond
	// undoTimeout is how long cancelled requests get to undo their answers, and answered ones to confirm theirs.
	undoTimeout = 250 * time.Millisecond
)

var errStopping = errors.New("the server is stopping: call again, workers go on from their last step")

// A service holds what all clients of one endpoint share.
type service struct {
	backend  Backend
	options  Options
	log      *slog.Logger
	users    sync.Map            // name to *user
	running  *semaphore.Weighted // each unfinished request holds one unit
	ctx      context.Context     // ends with errStopping
	stop     context.CancelCauseFunc
	watching sync.WaitGroup // for the backend's WatchTools
}

func newService(backend Backend, options Options) *service {
	s := &service{
		backend: backend,
		options: options,
		log:     cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		running: semaphore.NewWeighted(math.MaxInt64),
	}
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.watching.Go(func() {
		backend.WatchTools(s.ctx, func(name string) {
			s.userNamed(name).protocol.SendNotificationToAllClients(mcp.MethodNotificationToolsListChanged, nil)
		})
	})
	return s
}

// close cancels all requests, and waits briefly for them to undo their answers.
func (s *service) close() {
	s.stop(errStopping)
	s.awaitIdle(undoTimeout)
	s.watching.Wait()
}

// track makes awaitIdle wait until done is called, unless awaitIdle has already begun.
func (s *service) track() (done func()) {
	if !s.running.TryAcquire(1) {
		return func() {}
	}
	return func() { s.running.Release(1) }
}

func (s *service) awaitIdle(timeout time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if s.running.Acquire(ctx, math.MaxInt64) == nil {
		s.running.Release(math.MaxInt64)
	}
}

// A user holds what all clients of one user share. Nothing in it can be reached with another user's token.
type user struct {
	*service
	name            string
	protocol        *server.MCPServer                   // its broadcasts reach only this user's clients
	streamable      func() *server.StreamableHTTPServer // made on first need
	quota           *semaphore.Weighted                 // bytes of open HTTP requests
	askedApprovals  expiringSet                         // approvals that the person is being asked about, or has been
	deletedSessions expiringSet                         // of streamable HTTP
	sseConnections  sync.Map                            // session id to *connection
	cancels         sync.Map                            // requestKey of a client's request to *context.CancelCauseFunc
	responses       sync.Map                            // requestKey of a request of ours to the channel that awaits its result
}

// userNamed returns the user's state, which it makes on first use.
func (s *service) userNamed(name string) *user {
	u, ok := s.users.Load(name)
	if !ok {
		protocol := newProtocol(s.options)
		u, _ = s.users.LoadOrStore(name, &user{
			service: s, name: name, protocol: protocol, quota: semaphore.NewWeighted(userQuota),
			streamable: sync.OnceValue(func() *server.StreamableHTTPServer { return newStreamable(protocol) }),
		})
	}
	return u.(*user)
}

// every calls f at each interval, until ctx is done or stop is called. stop waits for a call that is under way.
// Most requests end within the first interval, so no goroutine starts before that is over.
func every(ctx context.Context, interval time.Duration, f func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	first := time.AfterFunc(interval, func() {
		defer close(ended)
		for ticks := time.Tick(interval); ctx.Err() == nil; {
			f(ctx)
			select {
			case <-ticks:
			case <-ctx.Done():
			}
		}
	})
	return func() {
		cancel()
		if !first.Stop() {
			<-ended
		}
	}
}
