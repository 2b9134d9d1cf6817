package ttl

import (
	"errors"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestThoseWhoWaitShareOneLoad(t *testing.T) {
	for name, outcome := range map[string]error{"a value": nil, "an error": io.EOF} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cache := New[int]()
				loads := 0
				renew := func() {
					if outcome == nil { // An error is not kept in any case.
						cache.Invalidate(t.Context())
					}
					_, err := cache.Get(t.Context(), func() (int, time.Duration, error) {
						loads++
						time.Sleep(time.Second)
						return 1, time.Hour, outcome
					})
					if !errors.Is(err, outcome) {
						t.Errorf("got %v, want %v", err, outcome)
					}
				}
				var callers sync.WaitGroup
				for range 5 {
					callers.Go(renew)
					synctest.Wait()
				}
				callers.Wait()
				if renew(); loads != 2 {
					t.Errorf("got %d loads, want one for those who waited and one for the later caller", loads)
				}
			})
		})
	}
}
