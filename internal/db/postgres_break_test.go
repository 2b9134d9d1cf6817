package db

import (
	"errors"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db/pgtest"
)

func TestAConnectionThatBreaksAtAnyRequestIsAnOutage(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	for name, reset := range map[string]bool{"closed": false, "reset": true} {
		t.Run(name, func(t *testing.T) {
			location := server.NewDatabase(t)
			// The first pass makes the tables, each try going on from the one before. The second finds them.
			for range 2 {
				breaks := int32(0)
				for ; ; breaks++ {
					err := useUntilRequest(t, location, breaks+1, reset)
					if err == nil {
						break
					}
					if _, ok := errors.AsType[*UnavailableError](err); !ok {
						t.Errorf("with a break at request %d: %v", breaks+1, err)
					}
				}
				if breaks < 10 {
					t.Errorf("only %d requests were broken", breaks)
				}
			}
			f := newFixture(t, location)
			must(t, f.Write(t.Context(), "ada", charge("a")))
			f.gives(int64(1))(f.spent("a"))
		})
	}
}

// useUntilRequest opens a store through a relay, and writes to it. The relay drops the nth request and those after it, and ends
// their connections, with a TCP reset or in the ordinary way.
func useUntilRequest(t *testing.T, location string, n int32, reset bool) error {
	t.Helper()
	address, err := url.Parse(location)
	must(t, err)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	var relays sync.WaitGroup
	defer relays.Wait()
	defer listener.Close()

	var requests atomic.Int32
	serverAddress := address.Host
	relay := func(client *net.TCPConn) {
		defer client.Close()
		server, err := new(net.Dialer).DialContext(t.Context(), "tcp", serverAddress)
		if err != nil {
			t.Error(err)
			return
		}
		defer server.Close()
		relays.Go(func() { _, _ = io.Copy(client, server) })
		for request := make([]byte, 64<<10); ; {
			size, err := client.Read(request)
			if err != nil || requests.Add(1) >= n {
				break
			}
			_, _ = server.Write(request[:size]) // the client notices a missing answer
		}
		if reset {
			_ = client.SetLinger(0)
		}
	}
	relays.Go(func() {
		for {
			client, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			relays.Go(func() { relay(client) })
		}
	})

	address.Host = listener.Addr().String()
	store, err := Open(t.Context(), address.String())
	if err != nil {
		return err
	}
	return errors.Join(store.Write(t.Context(), "ada", charge("b")), store.Close())
}
