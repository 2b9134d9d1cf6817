// Package memo keeps what was worked out from files for as long as their change times stay the same.
package memo

import (
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

const (
	// TimestampResolution is the coarsest time stamp of a file system. A folder read within it may change and keep its stamp.
	TimestampResolution = 2 * time.Second
	// clockTick is more than the step of the clock that stamps files. A file that changed within it may change and keep its stamp.
	clockTick = 20 * time.Millisecond
	// IdleTimeout is how long what is unused is remembered.
	IdleTimeout = 15 * time.Minute
)

// Table remembers values that were worked out from files, until one of those changes. The zero value is ready for use.
type Table[V any] struct {
	mu      sync.Mutex
	entries map[string]stamped[V]
	swept   time.Time
}

type stamped[V any] struct {
	value V
	stamp string
	used  time.Time
}

// Get returns the value for key. It calls compute unless it has one that is usable, from when files were as they are.
// A nil usable accepts every value.
func (m *Table[V]) Get(key string, files []string, usable func(V) bool, compute func() (V, error)) (V, error) {
	stamp, settled := stampOf(files)
	m.mu.Lock()
	entry, known := m.entries[key]
	m.mu.Unlock()
	if !known || entry.stamp != stamp || (usable != nil && !usable(entry.value)) {
		value, err := compute()
		if err != nil || !settled {
			return value, err
		}
		entry = stamped[V]{value: value, stamp: stamp}
	}
	entry.used = time.Now()
	m.put(key, entry)
	return entry.value, nil
}

func (m *Table[V]) put(key string, entry stamped[V]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		m.entries = map[string]stamped[V]{}
	}
	if time.Since(m.swept) > IdleTimeout {
		maps.DeleteFunc(m.entries, func(_ string, e stamped[V]) bool { return time.Since(e.used) > IdleTimeout })
		m.swept = time.Now()
	}
	m.entries[key] = entry
}

// stampOf returns a text that differs whenever one of files has changed, and whether that can be relied on yet.
func stampOf(files []string) (stamp string, settled bool) {
	var text strings.Builder
	settled = true
	for _, file := range files {
		text.WriteByte(' ')
		status, err := fsx.Lstat(file)
		if err != nil {
			continue
		}
		text.WriteString(strconv.FormatInt(status.Changed.UnixNano(), 36))
		settled = settled && Settled(status.Changed, clockTick)
	}
	return text.String(), settled
}

// Settled reports whether the next change of a file is sure to give it another change time. step is that of a file system
// which keeps fractions of a second.
func Settled(changed time.Time, step time.Duration) bool {
	if changed.Nanosecond() == 0 {
		step = TimestampResolution
	}
	return time.Since(changed) > step
}
