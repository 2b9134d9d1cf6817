package team

import "sync"

// memo holds what readers have worked out lately, so that their next page need not start from the beginning. It may forget
// anything, which costs only time. The zero value is ready for use.
type memo[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

// get returns the zero value for a key that it does not know.
func (m *memo[K, V]) get(key K) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values[key]
}

func (m *memo[K, V]) put(key K, value V) {
	const most = 1000
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil || len(m.values) >= most {
		m.values = map[K]V{}
	}
	m.values[key] = value
}
