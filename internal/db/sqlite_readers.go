package db

import (
	"context"
	"sync"
)

// sqliteReaders is how many reads may run at once.
const sqliteReaders = 2

// readerPool holds the read connections. The one that was used last is taken first, so another is opened, and reads the
// schema and fills a cache of its own, only when reads overlap.
type readerPool struct {
	busy chan struct{} // has an element for each read under way

	mu   sync.Mutex
	idle []*sqliteConn
}

func newReaderPool() *readerPool {
	return &readerPool{busy: make(chan struct{}, sqliteReaders)}
}

// take returns an idle connection, or nil if there is none.
func (p *readerPool) take() *sqliteConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	last := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return last
}

func (p *readerPool) put(reader *sqliteConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, reader)
}

// close waits for the reads under way, admits no more, and closes the connections.
func (p *readerPool) close() {
	for range sqliteReaders {
		p.busy <- struct{}{}
	}
	for reader := p.take(); reader != nil; reader = p.take() {
		reader.close()
	}
}

// Read runs fn in a transaction that sees one state of the store, and holds up no write.
func (e *sqliteEngine) Read(ctx context.Context, fn func(*Tx) error) (err error) {
	select {
	case e.readers.busy <- struct{}{}:
	case <-e.closing:
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-e.readers.busy }()
	reader := e.readers.take()
	if reader == nil {
		if reader, err = e.open(ctx); err != nil {
			return e.explain(err)
		}
		reader.keepLogFiles()
	}
	defer e.readers.put(reader)
	if err = reader.exec("BEGIN"); err != nil {
		return e.explain(err)
	}
	if _, err = checkVersion(reader, e.path); err != nil {
		return e.explain(reader.end(err))
	}
	return e.explain(reader.end(fn(newTx(reader))))
}
