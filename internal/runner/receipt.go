package runner

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// receiptDir, in the state directory, has an empty file for each answer that has been written to its client but is not yet
// confirmed in the store. A commit takes milliseconds, which is time enough for a client to read the answer and kill this process.
const receiptDir = "receipts"

func receiptPath(stateDir, answer string) string {
	return filepath.Join(stateDir, receiptDir, filepath.Base(answer))
}

// LeaveReceipt tells whoever recovers from this process's death that an answer was written. remove must be called once the
// store says so too. If the receipt cannot be made, as on a full disk, a kill has the answer delivered again.
func (r *Runner) LeaveReceipt(stateDir, answer string) (remove func()) {
	path := receiptPath(stateDir, answer)
	_ = os.WriteFile(path, nil, 0o600)
	return func() { _ = os.Remove(path) }
}

// recoverFrom confirms the answers that a dead process left a receipt for, and then recovers all else that it held.
func (r *Runner) recoverFrom(ctx context.Context, stateDir, owner string) error {
	reservations, err := db.Query(ctx, r.db, func(tx *db.Tx) ([]*db.Reservation, error) { return tx.ReservationsBy(owner) })
	if err != nil {
		return err
	}
	for _, reservation := range reservations {
		path := receiptPath(stateDir, reservation.Answer)
		if _, err := os.Stat(path); err != nil {
			continue
		}
		if err := r.db.Write(ctx, reservation.User, func(tx *db.Tx) error { return tx.ConfirmAnswer(reservation.Answer) }); err != nil {
			return err
		}
		_ = os.Remove(path) // or else sweepReceipts does
	}
	return r.life.RecoverAll(ctx, r.db, owner)
}

// sweepReceipts removes the receipts of processes that were killed between a confirmation and its removal.
func sweepReceipts(stateDir string) {
	files, _ := os.ReadDir(filepath.Join(stateDir, receiptDir))
	for _, file := range files {
		if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > 24*time.Hour {
			_ = os.Remove(receiptPath(stateDir, file.Name()))
		}
	}
}
