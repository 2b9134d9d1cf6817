package collector

import (
	"os"
	"runtime"
	"runtime/metrics"
	"testing"
)

// collectUntil collects until the collector's percentage is one that is wanted. A cleanup runs some time after its collection.
func collectUntil(t *testing.T, wanted func(percent uint64) bool) {
	t.Helper()
	percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	for range 10_000 {
		runtime.GC()
		if metrics.Read(percent); wanted(percent[0].Value.Uint64()) {
			return
		}
	}
	t.Fatalf("the percentage stays at %d", percent[0].Value.Uint64())
}

func TestThePaceFollowsTheHeap(t *testing.T) {
	if os.Getenv("GOGC") != "" {
		t.Skip("GOGC is set")
	}
	collectUntil(t, func(percent uint64) bool { return percent == 100 })
	large := make([]byte, 4*allowance)
	collectUntil(t, func(percent uint64) bool { return percent > leastPercent && percent <= leastPercent+25 })
	runtime.KeepAlive(large)
	collectUntil(t, func(percent uint64) bool { return percent == 100 })
}
