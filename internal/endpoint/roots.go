package endpoint

import (
	"context"
	"encoding/json"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

const (
	rootsTimeout = 2 * time.Second
	rootsInput   = "roots" // names the input request of a round trip
)

// A rootsReceiver is given the client's roots, once.
type rootsReceiver struct {
	receive func(paths []string)
	once    sync.Once
	done    atomic.Bool
}

func (x *exchange) hasRoots() bool {
	declared := x.capabilities()
	return declared != nil && declared.Roots != nil
}

// needsRootsRoundTrip reports whether a call has to go back for the roots: a modern client can be asked in no other way.
func (x *exchange) needsRootsRoundTrip(inputs mcp.InputResponses) bool {
	return x.roots != nil && !x.roots.done.Load() && x.request.modern() && x.hasRoots() && len(inputs) == 0
}

// deliverRoots returns when the receiver has the roots. They come from inputs, or from asking an older client.
func (x *exchange) deliverRoots(inputs mcp.InputResponses) {
	if x.roots == nil {
		return
	}
	x.roots.once.Do(func() {
		defer x.roots.done.Store(true)
		var listed mcp.ListRootsResult
		if answered := server.RootsResponse(inputs, rootsInput); answered != nil {
			listed = *answered
		} else if !x.request.modern() && x.hasRoots() {
			// The roots serve every later call, so only the server's end cancels the question.
			ctx, cancel := context.WithTimeout(x.service.ctx, rootsTimeout)
			defer cancel()
			if result, err := x.ask(ctx, mcp.MethodListRoots, nil); err != nil || json.Unmarshal(result, &listed) != nil {
				x.log.Warn("the client did not give its roots", "error", err)
			}
		}
		x.roots.receive(localPaths(listed.Roots))
	})
}

// localPaths returns the paths of the roots that name a place on this machine.
func localPaths(roots []mcp.Root) []string {
	var paths []string
	for _, root := range roots {
		address, err := url.Parse(root.URI)
		if err != nil || address.Scheme != "file" || (address.Host != "" && address.Host != "localhost") {
			continue
		}
		path := filepath.FromSlash(address.Path)
		if drive := strings.TrimPrefix(path, `\`); filepath.VolumeName(drive) != "" {
			path = drive // file:///C:/work
		}
		if filepath.IsAbs(path) {
			paths = append(paths, filepath.Clean(path))
		}
	}
	return paths
}
