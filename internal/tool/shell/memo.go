package shell

import (
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// clockTick is more than the step of the clock that stamps files. A file that changed within it may change and keep its stamp.
const clockTick = 20 * time.Millisecond

// memo remembers values that were worked out from files, until one of those changes. The zero value is ready for use.
type memo[V any] struct {
	mu      sync.Mutex
	entries map[string]memoEntry[V]
	swept   time.Time
}

type memoEntry[V any] struct {
	value V
	stamp string
	used  time.Time
}

// get returns the value for key. It calls compute unless it has one that is usable, from when files were as they are.
// A nil usable accepts every value.
func (m *memo[V]) get(key string, files []string, usable func(V) bool, compute func() (V, error)) (V, error) {
	stamp, settled := stampOf(files)
	m.mu.Lock()
	entry, known := m.entries[key]
	m.mu.Unlock()
	if !known || entry.stamp != stamp || (usable != nil && !usable(entry.value)) {
		value, err := compute()
		if err != nil || !settled {
			return value, err
		}
		entry = memoEntry[V]{value: value, stamp: stamp}
	}
	entry.used = time.Now()
	m.put(key, entry)
	return entry.value, nil
}

func (m *memo[V]) put(key string, entry memoEntry[V]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		m.entries = map[string]memoEntry[V]{}
	}
	if time.Since(m.swept) > idleTimeout {
		maps.DeleteFunc(m.entries, func(_ string, e memoEntry[V]) bool { return time.Since(e.used) > idleTimeout })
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
		resolution := clockTick
		if status.Changed.Nanosecond() == 0 { // the file system counts in seconds
			resolution = timestampResolution
		}
		settled = settled && time.Since(status.Changed) > resolution
	}
	return text.String(), settled
}
