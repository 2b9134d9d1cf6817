// Package mcpclient gives workers the tools of other MCP servers. A Pool shares servers among workers. A server
// reconnects when it must, and a connection is one session with it, over HTTP or to a program (stdio.go). tool.go
// and result.go turn a server's tools into a worker's. schema.go puts a tool's schema, as shape.go reads it, in a form that
// every provider takes, and arguments.go turns a call's arguments back.
package mcpclient

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// Pool holds the MCP servers that are in use. A holder is whoever needs one, such as a worker. Holders that ask for
// the same server in the same directory share it. It is safe for concurrent use.
type Pool struct {
	host     *proc.Host
	getenv   func(string) string
	secrets  *secret.Set
	log      *slog.Logger
	timeouts timeouts

	mu      sync.Mutex
	servers map[string]*server // by alias, directory and settings; nil once the pool is closed
	running sync.WaitGroup     // connections, until their processes are gone
}

// timeouts bound the waits for a server.
type timeouts struct {
	tries [3]time.Duration // for each try to start it and list its tools
	idle  time.Duration    // between a call's reports of progress
	call  time.Duration    // for a whole call
	probe time.Duration    // to show, after a failed call, that it still works
}

// NewPool returns a pool that starts programs on host, and reads ${VAR} in a server's settings with getenv.
func NewPool(host *proc.Host, getenv func(string) string, secrets *secret.Set, log *slog.Logger) *Pool {
	return &Pool{host: host, getenv: getenv, secrets: secrets, log: log, servers: map[string]*server{}, timeouts: timeouts{
		tries: [3]time.Duration{5 * time.Second, 10 * time.Second, 20 * time.Second},
		idle:  2 * time.Minute,
		call:  30 * time.Minute,
		probe: 5 * time.Second,
	}}
}

// Connect returns the tools of servers by alias, and keeps those servers for holder until Release. Programs start in dir.
// A server that cannot be reached gets a note in place of an entry. A server that is already up is not asked again.
//
// fromIDE names the servers that were set up for the IDE. One of those that turns out to be this program gives no tools,
// since they would be the leader's.
func (p *Pool) Connect(ctx context.Context, holder, dir string, servers map[string]templates.MCPServer, fromIDE ...string,
) (tools map[string][]tool.Tool, notes []string) {
	var held []*server
	for _, alias := range slices.Sorted(maps.Keys(servers)) {
		s := p.hold(holder, alias, dir, servers[alias])
		s.dial() // all at once, so that slow ones do not add up
		held = append(held, s)
	}
	tools = map[string][]tool.Tool{}
	var all []serverTool
	for _, s := range held {
		conn, err := s.connection(ctx)
		if err != nil {
			notes = append(notes, fmt.Sprintf("MCP server %q cannot be reached, so its tools are missing: %s", s.alias, p.explain(err)))
			continue
		}
		if conn.name == ownName && slices.Contains(fromIDE, s.alias) {
			notes = append(notes, fmt.Sprintf("MCP server %q is %s itself, so its tools are left out.", s.alias, ownName))
			continue
		}
		tools[s.alias] = []tool.Tool{}
		for _, listed := range conn.tools {
			all = append(all, serverTool{s, listed})
		}
		if conn.incomplete {
			notes = append(notes, fmt.Sprintf("MCP server %q passes the limit of %d tools, or of %d bytes for a tool's schema, "+
				"so some are missing.", s.alias, maxTools, maxSchema))
		}
	}
	for i, name := range uniqueNames(all) {
		if alias := all[i].server.alias; all[i].allowedBy(servers[alias]) {
			tools[alias] = append(tools[alias], all[i].tool(name))
		}
	}
	return tools, notes
}

// hold returns the shared server for these settings, which it adds if need be, and records holder on it.
func (p *Pool) hold(holder, alias, dir string, given templates.MCPServer) *server {
	settings, unset := p.expand(given, dir)
	encoded, _ := json.Marshal(settings) // plain values
	key := alias + "\x00" + dir + "\x00" + string(encoded)
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.servers[key]
	if s == nil {
		s = &server{pool: p, alias: alias, dir: dir, settings: settings, unset: unset, holders: map[string]bool{}}
		s.ctx, s.cancel = context.WithCancelCause(context.Background())
		if p.servers == nil {
			s.cancel(errClosed)
			return s
		}
		p.servers[key] = s
	}
	s.holders[holder] = true
	return s
}

// Release lets go of holder's servers, and closes those that nobody else holds. It does not wait for them.
func (p *Pool) Release(holder string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, s := range p.servers {
		delete(s.holders, holder)
		if len(s.holders) == 0 {
			s.cancel(errClosed)
			delete(p.servers, key)
		}
	}
}

// Holders returns those who hold a server, sorted.
func (p *Pool) Holders() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := map[string]bool{}
	for _, s := range p.servers {
		maps.Copy(all, s.holders)
	}
	return slices.Sorted(maps.Keys(all))
}

// Close closes every server, and waits until their processes have ended.
func (p *Pool) Close() {
	p.mu.Lock()
	for _, s := range p.servers {
		s.cancel(errClosed)
	}
	p.servers = nil
	p.mu.Unlock()
	p.running.Wait()
}

// explain returns err as one line without secrets.
func (p *Pool) explain(err error) string {
	return text.Line(text.Plain(p.secrets.Redact(err.Error())), 800)
}
