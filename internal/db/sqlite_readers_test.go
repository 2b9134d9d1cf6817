package db

import "testing"

func TestASecondReaderIsOpenedOnlyWhenReadsOverlap(t *testing.T) {
	f := newFixture(t, emptyStore(t))
	pool := f.engine.(*sqliteEngine).readers
	read := func(*Tx) error { return nil }
	for range 3 {
		must(t, f.Read(f.Context(), read))
	}
	if len(pool.idle) != 1 {
		t.Errorf("reads in a row opened %d connections", len(pool.idle))
	}
	must(t, f.Read(f.Context(), func(*Tx) error { return f.Read(f.Context(), read) }))
	if len(pool.idle) != 2 {
		t.Errorf("two reads at once left %d connections", len(pool.idle))
	}
}
