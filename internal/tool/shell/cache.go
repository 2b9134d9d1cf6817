package shell

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

func (s *shell) buildCache() string { return filepath.Join(s.CacheDir, "build") }

// cacheVariables points build tools at the workspace's cache. The user's own caches stay read-only, since what a
// command left there would later run outside the sandbox.
func (s *shell) cacheVariables(g *policy.Guard) []string {
	cache := s.buildCache()
	variables := []string{
		"XDG_CACHE_HOME=" + filepath.Join(cache, "xdg"),
		"GOCACHE=" + filepath.Join(cache, "go-build"),
		"GOTMPDIR=",
		"npm_config_cache=" + filepath.Join(cache, "npm"),
		"npm_config_update_notifier=false",
	}
	ownModules := []string{"GOPATH=" + filepath.Join(cache, "go"), "GOMODCACHE=" + filepath.Join(cache, "go", "pkg", "mod")}
	if g.Confined { // the server account's downloads are not this user's to see
		return append(variables, ownModules...)
	}
	// These two keep programs, not caches, under XDG_CACHE_HOME.
	userCache := cmp.Or(s.Host.Getenv("XDG_CACHE_HOME"), filepath.Join(g.Home, ".cache"))
	for name, folder := range map[string]string{"COREPACK_HOME": "node/corepack", "PLAYWRIGHT_BROWSERS_PATH": "ms-playwright"} {
		if path := filepath.Join(userCache, folder); s.Host.Getenv(name) == "" && isFolder(path) {
			variables = append(variables, name+"="+path)
		}
	}
	modules := s.userModules(g.Home)
	if !s.Network && isFolder(modules) { // nothing can be downloaded, so Go only reads it
		return variables
	}
	downloads := url.URL{Scheme: "file", Path: filepath.Join(modules, "cache", "download")}
	proxies := cmp.Or(s.goSetting("GOPROXY", g.Home), "https://proxy.golang.org,direct")
	return append(append(variables, ownModules...), "GOPROXY="+downloads.String()+","+proxies)
}

// userModules returns the user's Go module cache.
func (s *shell) userModules(home string) string {
	gopath, _, _ := strings.Cut(s.goSetting("GOPATH", home), string(filepath.ListSeparator))
	return cmp.Or(s.goSetting("GOMODCACHE", home), filepath.Join(cmp.Or(gopath, filepath.Join(home, "go")), "pkg", "mod"))
}

// goSetting returns what the environment or `go env -w` has set, without the cost of running go.
func (s *shell) goSetting(name, home string) string {
	if value := s.Host.Getenv(name); value != "" {
		return value
	}
	config := cmp.Or(s.Host.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	for _, file := range []string{s.Host.Getenv("GOENV"), config + "/go/env", home + "/Library/Application Support/go/env"} {
		data, _ := os.ReadFile(file) // most users have none
		for line := range strings.Lines(string(data)) {
			if value, ok := strings.CutPrefix(line, name+"="); ok {
				return strings.TrimSpace(value)
			}
		}
	}
	return ""
}
