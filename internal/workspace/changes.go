package workspace

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"
)

// pollInterval leaves time to read a thousand files and still show a change within two seconds.
const pollInterval = 1250 * time.Millisecond

// Watch calls changed whenever the leader's tool list would differ from the last one, starting from w, until ctx is done.
func (w *Workspace) Watch(ctx context.Context, changed func()) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for last := w; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		// A change that has been undone since the last tick counts too, as a client may have listed the tools in between.
		if now, err := w.registry.Get(w.Dir); err == nil && now.toolLists != last.toolLists {
			changed()
			last = now
		}
	}
}

// sameToolList reports whether a and b agree in all that the leader's tools are described from.
func sameToolList(a, b *Workspace) bool {
	providersA, aliasesA := a.Models.Usable()
	providersB, aliasesB := b.Models.Usable()
	return slices.Equal(providersA, providersB) && slices.Equal(aliasesA, aliasesB) &&
		a.Config.Model == b.Config.Model && a.Config.Approvals == b.Config.Approvals &&
		reflect.DeepEqual(a.Catalog.Entries(), b.Catalog.Entries())
}

// Memoize returns a function that calls derive once for each version of a workspace. Only the value for a folder's
// latest version is kept. The function is safe for concurrent use.
func Memoize[T any](derive func(*Workspace) T) func(*Workspace) T {
	var mu sync.Mutex
	sources := map[string]*Workspace{}
	values := map[string]T{}
	return func(w *Workspace) T {
		mu.Lock()
		defer mu.Unlock()
		if sources[w.Dir] != w {
			sources[w.Dir] = w
			values[w.Dir] = derive(w)
		}
		return values[w.Dir]
	}
}
