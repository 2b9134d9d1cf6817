package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/hooks"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/githooks"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// freshFor is how long Get answers without looking at the disk.
const freshFor = 200 * time.Millisecond

// Options is what all of a process's workspaces share. Only Config is required.
type Options struct {
	// Config is the settings that the process started with.
	Config *config.Config
	// Secrets is given every key and token that the settings name.
	Secrets *secret.Set
	// Host runs hooks and api_key_command.
	Host *proc.Host
	Log  *slog.Logger

	// These come from a Go program.
	Templates []templates.Template
	GoTools   []string
	Models    map[string]llms.Model // by provider
}

// A Registry holds the workspaces that a process has opened. It is safe for concurrent use.
type Registry struct {
	Options

	root          atomic.Pointer[string] // the workspace, if an MCP client's roots have given it
	sandboxWarned sync.Map               // the folders whose leader has heard that no sandbox works
	gitHooks      githooks.Finder

	mu      sync.Mutex
	entries map[string]*entry        // by folder
	models  map[string]*llm.Registry // by a digest of their settings
}

// entry is the Registry's record of one folder.
type entry struct {
	mu      sync.Mutex
	current *Workspace
	checked time.Time
	logged  map[string]bool // the warnings of current, which are not logged again
}

// NewRegistry returns a Registry with no workspace open. From then on the providers' keys are among the secrets.
func NewRegistry(options Options) *Registry {
	options.Secrets = cmp.Or(options.Secrets, new(secret.Set))
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	if options.Host == nil {
		options.Host = proc.NewHost(options.Config.Environ(), options.Secrets)
	}
	r := &Registry{Options: options, entries: map[string]*entry{}, models: map[string]*llm.Registry{}}
	r.ModelsFor(options.Config)
	return r
}

// DirOf returns the folder of a user's workspace.
func (r *Registry) DirOf(user string) string {
	if root := r.root.Load(); root != nil {
		return *root
	}
	return r.Config.WorkspaceOf(user)
}

// UseRoots makes the first of an MCP client's roots that is a project's folder the workspace.
func (r *Registry) UseRoots(roots []string) {
	for _, root := range roots {
		dir := fsx.RealPath(root)
		if info, err := os.Stat(dir); err == nil && info.IsDir() && dir != r.Config.Home && dir != filepath.Dir(dir) {
			r.root.Store(&dir)
			return
		}
	}
}

// Get returns the workspace dir as it is now: the same pointer for as long as nothing changes.
//
// The first call makes the folder if need be, and fails on a mistake in the settings or, with STRICT, in a template.
// A mistake that is made later is reported in [Workspace.Err].
func (r *Registry) Get(dir string) (*Workspace, error) {
	r.mu.Lock()
	e := r.entries[dir]
	if e == nil {
		e = &entry{}
		r.entries[dir] = e
	}
	r.mu.Unlock()

	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.current == nil:
		w, err := r.open(dir)
		if err != nil {
			return nil, err
		}
		e.replace(w, r.Log)
	case time.Since(e.checked) >= freshFor:
		r.refresh(e)
	default:
		return e.current, nil
	}
	e.checked = time.Now()
	return e.current, nil
}

func (r *Registry) open(dir string) (*Workspace, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the workspace: %w", err)
	}
	w, err := r.Read(dir)
	if err != nil {
		return nil, err
	}
	if faults := w.Catalog.Faults(); w.Config.Strict && len(faults) > 0 {
		errs := []error{errors.New("STRICT is set, and a template has a mistake")}
		for _, fault := range faults {
			errs = append(errs, errors.New(fault.Message))
		}
		return nil, errors.Join(errs...)
	}
	return w, nil
}

// refresh reads an open workspace again if its files have changed, or if they could not be read the last time.
func (r *Registry) refresh(e *entry) {
	last := e.current
	if last.Err == nil && !last.Config.Files.Changed() {
		return
	}
	w, err := r.read(last.Config, last.Dir)
	if err == nil {
		e.replace(w, r.Log)
	} else if last.Err == nil || last.Err.Error() != err.Error() {
		r.Log.Error("the settings cannot be read", "error", err)
		failed := *last
		failed.Err = err
		e.current = &failed
	}
}

// Read reads the workspace dir without opening it: the folder is not made, nothing is logged, and STRICT has no effect.
func (r *Registry) Read(dir string) (*Workspace, error) {
	return r.read(r.Config, dir)
}

func (r *Registry) read(previous *config.Config, dir string) (*Workspace, error) {
	cfg, err := previous.For(dir)
	if err != nil {
		return nil, err
	}
	w := &Workspace{
		Dir: cfg.Workspace, Config: cfg, Models: r.ModelsFor(cfg), GoTools: r.GoTools,
		Hooks: hooks.New(cfg.Hooks, r.Host, cfg.Workspace, r.Log), registry: r,
	}
	if err := w.readCatalog(); err != nil {
		return nil, err
	}
	return w, nil
}

// Close closes the connections to the providers.
func (r *Registry) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, models := range r.models {
		models.Close()
	}
}
