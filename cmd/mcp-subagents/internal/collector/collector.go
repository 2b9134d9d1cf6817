// Package collector paces the garbage collector of the program that imports it, unless GOGC is set.
//
// Go's default lets the heap double between collections, and collects first at 4 MiB. The libraries' initialisation alone
// comes near that, so every start would pay for a collection. And a heap of many conversations is mostly text, which costs
// little to collect and much to double.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// firstPercent puts the first collection at 8 MiB.
	firstPercent = 200
	// Between collections, memory in use may grow by leastPercent of itself and by allowance, but never more than double.
	leastPercent = 20
	allowance    = 32 << 20
)

// This package imports so little that it is initialised before the libraries.
func init() { //nolint:gochecknoinits // main would come too late
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(firstPercent)
		afterNextCollection(pace)
	}
}

// pace sets the growth that is allowed until the next collection, by what the last one has left.
func pace() {
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(inUse)
	debug.SetGCPercent(percentFor(inUse[0].Value.Uint64() + inUse[1].Value.Uint64()))
	afterNextCollection(pace)
}

func percentFor(inUse uint64) int {
	return int(min(leastPercent+100*allowance/max(inUse, 1), 100))
}

func afterNextCollection(fn func()) {
	runtime.AddCleanup(new(*byte), func(fn func()) { fn() }, fn) // An object without a pointer could share its block with a live one.
}
