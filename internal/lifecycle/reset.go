package lifecycle

import (
	"errors"
	"fmt"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// AwaitReset ends a turn by pausing the agent at its provider's limit, which resets at resetsAt. It is due at that time, unless
// it is to be resumed by hand or expires first. cause has the provider's words.
func (m *Machine) AwaitReset(tx *db.Tx, id string, epoch int64, cause string, resetsAt int64, limits Limits) error {
	a, err := CheckClaim(tx, id, epoch)
	if err != nil {
		return err
	}
	// The time is shown in whole seconds, and must not be early. It leads the cause, of which lists show only the start.
	reset := time.UnixMilli(resetsAt + 999).Truncate(time.Second).UTC()
	a.ResumesAt = reset.UnixMilli()
	why := remedy.Problem{Cause: fmt.Sprintf("Its limit resets at %s UTC. %s", reset.Format(time.DateTime), cause)}
	var runAt int64
	switch {
	case IsExpired(a, a.ResumesAt):
		why.Cause += "Its ttl_seconds run out before that, so it will expire;"
		why.Remedy = remedy.Fork
	case limits.ManualResume:
		why.Remedy = remedy.ResumeAfterReset
	default:
		why.Remedy = remedy.AwaitReset
		runAt = a.ResumesAt
	}
	return m.pauseUntil(tx, a, journal.Quota, why, runAt)
}

// CancelAutoResume leaves an agent that was to go on at its limit's reset paused until a message. It does nothing to any other.
func CancelAutoResume(tx *db.Tx, id string) error {
	a, err := tx.Agent(id)
	if errors.Is(err, db.ErrNotFound) {
		return nil
	}
	if err != nil || a.Problem.Remedy != remedy.AwaitReset {
		return err
	}
	a.Problem.Remedy = remedy.ResumeAfterReset
	if err := saveUnclaimed(tx, a, 0); err != nil || !a.IsMember() {
		return err
	}
	return CancelAutoResume(tx, a.Parent)
}

// IsIdleSince reports whether nothing has touched an agent since the given time. Waiting for a limit to reset, its own or that
// of an agent which it cannot finish before, is not idling.
func IsIdleSince(tx *db.Tx, a *db.Agent, since int64) (bool, error) {
	if a.TouchedAt >= since {
		return false, nil
	}
	waits, err := waitsForAny(tx, a.ID, func(id string) (bool, error) {
		blocker, err := AgentIfAny(tx, id)
		return blocker != nil && blocker.ResumesAt >= since, err
	})
	return !waits, err
}
