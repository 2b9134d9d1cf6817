package runner

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// presence shows the other processes that this one is alive: by its lock, and on PostgreSQL also by its heartbeat.
// It lasts for as long as something holds it. Run does, and so does each answer that has a reservation.
type presence struct {
	mu          sync.Mutex
	holders     int
	lock        *processLock
	stopBeating func() // nil on SQLite
}

// Join returns this process's id, and has the other processes see it as alive until leave is called, once.
// It needs no call of Run.
func (r *Runner) Join(ctx context.Context, stateDir string) (id string, leave func(), err error) {
	if err := r.holdPresence(ctx, stateDir); err != nil {
		return "", nil, err
	}
	if err := r.ensureHeartbeat(ctx); err != nil {
		r.releasePresence()
		return "", nil, err
	}
	return r.owner, r.releasePresence, nil
}

// holdPresence takes the lock and starts the heartbeat, unless another holder has. It does not wait for the store.
func (r *Runner) holdPresence(ctx context.Context, stateDir string) (err error) {
	p := &r.presence
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.holders == 0 {
		if p.lock, err = lockProcess(stateDir, r.owner); err != nil {
			return err
		}
		_ = os.Mkdir(filepath.Join(stateDir, receiptDir), 0o700) // receipts can be done without
		if r.db.Cluster() != nil {
			p.stopBeating = r.startBeating(context.WithoutCancel(ctx))
		}
	}
	p.holders++
	return nil
}

func (r *Runner) releasePresence() {
	p := &r.presence
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holders--
	if p.holders > 0 {
		return
	}
	if p.stopBeating != nil {
		p.stopBeating()
	}
	unlockAndRemove(p.lock.file)
}

// RecoverDead takes back the claims and the reservations of the processes that have died. It needs no call of Run.
func (r *Runner) RecoverDead(ctx context.Context, stateDir string) error {
	// While one call tries a dead process's lock, another would find it held, and take the process for alive.
	if err := r.recovering.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.recovering.Release(1)
	if r.db.Cluster() != nil {
		return r.recoverDeadNodes(ctx, stateDir)
	}
	owners, err := db.Query(ctx, r.db, (*db.Tx).Owners)
	for _, owner := range owners {
		if owner != r.owner && locksIn(stateDir).isDead(owner) {
			err = errors.Join(err, r.recoverFrom(ctx, stateDir, owner))
		}
	}
	return err
}
