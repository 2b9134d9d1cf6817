package db

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

const (
	// shrinkAtCommit has each commit give up the pages that it frees. It takes effect only in an empty store, or at a VACUUM.
	shrinkAtCommit = "PRAGMA auto_vacuum = FULL"
	// minWaste is the least number of bytes that Shrink goes to any trouble for.
	minWaste = 128 << 10
	// quickRewrite is how many bytes in use can be rewritten without holding up other writers for long.
	quickRewrite = 32 << 20
	// rewriteFile is the lock of the process that rewrites the store, and rewritePatience how long a write waits for that.
	rewriteFile     = "rewrite.lock"
	rewritePatience = 5 * time.Minute
)

// space is how the pages of a store are used, in bytes.
type space struct{ used, free int64 }

func spaceOf(conn connection) (space, error) {
	s, err := first(list(newTx(conn), func(s *space) []any { return []any{&s.used, &s.free} },
		`SELECT (page_count - freelist_count) * page_size, freelist_count * page_size
		FROM pragma_page_count, pragma_freelist_count, pragma_page_size`))
	if err != nil {
		return space{}, err
	}
	return *s, nil
}

// needsRewrite reports whether enough is free to copy all that is used. Only a store that was made without shrinkAtCommit has
// free pages, and it is rewritten with that, so only once.
func (s space) needsRewrite() bool {
	return s.free >= minWaste && (s.used <= quickRewrite || s.free >= s.used/4)
}

// hasRoomToRewrite reports whether there is room to spare beside a rewrite's two copies: that in the log, which lies in dir, and
// the temporary one, which may lie on the same disk. A rewrite that filled a disk would fail the writes of others too, each time
// that it was tried.
func (s space) hasRoomToRewrite(dir string, freeBytes func(dir string) (int64, error)) bool {
	holds := func(dir string, copies int64) bool {
		free, unknown := freeBytes(dir)
		return unknown != nil || free >= copies*s.used
	}
	return holds(dir, 3) && holds(temporaryFolder(), 2)
}

// temporaryFolder returns where SQLite makes its temporary files, which it has no call to tell.
func temporaryFolder() string {
	if runtime.GOOS == "windows" {
		return os.TempDir()
	}
	for _, dir := range []string{os.Getenv("SQLITE_TMPDIR"), os.Getenv("TMPDIR"), "/var/tmp", "/usr/tmp", "/tmp"} {
		if fsx.IsFolder(dir) {
			return dir
		}
	}
	return "."
}

// Shrink works on a connection of its own, since neither of its steps can be part of a transaction. SQLite makes both atomic,
// and safe beside other processes.
func (e *sqliteEngine) Shrink(ctx context.Context) error {
	var s space
	err := e.Read(ctx, func(tx *Tx) (err error) {
		s, err = spaceOf(tx.connection)
		return err
	})
	if err != nil || (!s.needsRewrite() && !e.isOversized(s)) {
		return err
	}
	conn, err := e.open(ctx)
	if err != nil {
		return e.explain(err)
	}
	defer conn.close()
	conn.keepLogFiles()
	if s.needsRewrite() && s.hasRoomToRewrite(filepath.Dir(e.path), fsx.FreeBytes) {
		lock := flock.New(e.rewriteLock())
		defer lock.Close()
		if taken, err := lock.TryLock(); !taken { // another process is at it
			return err
		}
		err = e.retryWhileBusy(ctx, func() error { return rewrite(ctx, conn) })
	}
	// The file is cut to size when the log is emptied into it. The first pass does the copying, and holds up no writer.
	// If a long read keeps the second from its work, that is no error, and is left to a later checkpoint.
	err = errors.Join(err, conn.exec("PRAGMA wal_checkpoint(PASSIVE)"), conn.exec("PRAGMA wal_checkpoint(TRUNCATE)"))
	if err != nil {
		return fmt.Errorf("cannot shrink the store: %w", e.explain(err))
	}
	return nil
}

func (e *sqliteEngine) rewriteLock() string { return filepath.Join(filepath.Dir(e.path), rewriteFile) }

// isBeingRewritten reports whether some process is rewriting the store, which can take much longer than any transaction.
func (e *sqliteEngine) isBeingRewritten() bool {
	lock := flock.New(e.rewriteLock(), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// isOversized reports whether the file has yet to be cut to the size of its pages, or its log is larger than those.
func (e *sqliteEngine) isOversized(s space) bool {
	exceeds := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.Size() >= s.used+s.free+minWaste
	}
	return exceeds(e.path) || exceeds(e.path+"-wal")
}

// rewrite copies what a store uses over itself, if that is still needed: another process may have done it meanwhile.
func rewrite(ctx context.Context, conn *sqliteConn) error {
	if s, err := spaceOf(conn); err != nil || !s.needsRewrite() {
		return err
	}
	// The copy is a temporary database, which would otherwise be in memory.
	_, err := conn.conn.ExecContext(ctx, "PRAGMA temp_store = FILE; "+shrinkAtCommit+"; VACUUM")
	return errors.Join(err, conn.exec("PRAGMA temp_store = MEMORY"))
}
