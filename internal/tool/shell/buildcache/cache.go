// Package buildcache points the build tools of sandboxed commands at a cache of the workspace's. cargo.go has what only Cargo needs,
// and seed.go gives the cache what the user has downloaded already.
package buildcache

import (
	"cmp"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc/toolchain"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/memo"
)

// Cache is a workspace's build cache. It is safe for concurrent use.
type Cache struct {
	// Dir is its folder, which commands can write.
	Dir string
	// Writable lists the user's folders that commands can write too. A tool whose home is among them keeps to that.
	Writable []string

	packedCrates memo.Table[bool] // by Cargo's home
}

// Variables points build tools at the workspace's cache. The user's own caches stay read-only, since what a
// command left there would later run outside the sandbox. A tool reads its packages from those until the command is online,
// which means that some host is open to it, or an earlier command has downloaded one.
func (c *Cache) Variables(g *policy.Guard, user toolchain.User, online bool) []string {
	cache := c.Dir
	variables := []string{
		"XDG_CACHE_HOME=" + filepath.Join(cache, "xdg"),
		"GOCACHE=" + filepath.Join(cache, "go-build"),
		"GOTMPDIR=",
		"npm_config_cache=" + filepath.Join(cache, "npm"),
		"NPM_CONFIG_CACHE=" + filepath.Join(cache, "npm"),
		"npm_config_update_notifier=false",
	}
	if g.Confined { // the server account's downloads are not this user's to see
		return append(slices.Concat(variables, c.ownModules()),
			"MAVEN_OPTS="+user.Getenv("MAVEN_OPTS")+mavenOption("maven.repo.local", filepath.Join(cache, "maven")),
			"CARGO_HOME="+filepath.Join(cache, "cargo"),
			"GRADLE_USER_HOME="+filepath.Join(cache, "gradle"))
	}
	// These tools keep programs, not caches, under XDG_CACHE_HOME.
	for _, name := range []string{"COREPACK_HOME", "PLAYWRIGHT_BROWSERS_PATH", "CYPRESS_CACHE_FOLDER", "POETRY_VIRTUALENVS_PATH"} {
		if path := user.Path("$" + name); fsx.IsFolder(path) {
			variables = append(variables, name+"="+path)
		}
	}
	if strings.Contains(user.Getenv("PATH"), "pyenv") {
		// After an install, pyenv's pip rewrites its shims, and fails if they are read-only. It has no setting for that, but is
		// a bash script, in which an exported function comes before a program.
		variables = append(variables, "BASH_FUNC_pyenv-rehash%%=() { :; }")
	}
	if online || fsx.IsFolder(filepath.Join(cache, "yarn", "cache")) {
		variables = append(variables, "YARN_GLOBAL_FOLDER="+filepath.Join(cache, "yarn"))
	}
	return slices.Concat(variables, c.goVariables(user, online), c.cargoVariables(g, user, online), c.mavenVariables(user, online),
		c.gradleVariables(user), c.miseVariables(g, user), c.cargoTarget(g, user))
}

// miseVariables gives mise, which notes each file of settings that it reads, a state folder of the workspace's. It trusts
// what the user has trusted, and a worktree, whose path it cannot know and whose worker may run anything there.
func (c *Cache) miseVariables(g *policy.Guard, user toolchain.User) []string {
	if !fsx.IsFolder(user.Path("$MISE_DATA_DIR")) {
		return nil
	}
	c.linkInCache(filepath.Join("mise", "trusted-configs"), user.Path("$XDG_STATE_HOME/mise/trusted-configs"))
	variables := []string{"MISE_STATE_DIR=" + filepath.Join(c.Dir, "mise")}
	if g.Worktree != "" {
		variables = append(variables, "MISE_TRUSTED_CONFIG_PATHS="+g.Worktree)
	}
	return variables
}

func (c *Cache) ownModules() []string {
	gopath := filepath.Join(c.Dir, "go")
	return []string{"GOPATH=" + gopath, "GOMODCACHE=" + filepath.Join(gopath, "pkg", "mod")}
}

func (c *Cache) goVariables(user toolchain.User, online bool) []string {
	modules := user.GoModules()
	if !online && fsx.IsFolder(modules) && !c.holdsDownload("go/pkg/mod/cache/download", ".mod") {
		return nil
	}
	c.seedPrivateModules(user)
	downloads := url.URL{Scheme: "file", Path: filepath.Join(modules, "cache", "download")}
	proxies := cmp.Or(user.GoSetting("GOPROXY"), "https://proxy.golang.org,direct")
	return slices.Concat(c.ownModules(), c.seedGoToolchains(user), []string{"GOPROXY=" + downloads.String() + "," + proxies})
}

// mavenVariables puts a repository of the workspace's in front of the user's. An old Maven ignores such a chain: offline
// it only reads the user's, and online it fills the workspace's.
// So offline, mvn install fails in a Maven without maven.repo.local.head, which 3.9.16 has and 3.8.7 lacks.
func (c *Cache) mavenVariables(user toolchain.User, online bool) []string {
	repository, own := user.MavenRepository(), filepath.Join(c.Dir, "maven")
	options := mavenOption("user.home", user.Home) // Java does not read HOME, whose settings are the ones that are shown
	switch {
	case fsx.WithinAny(c.Writable, repository):
	case !fsx.IsFolder(repository):
		options += mavenOption("maven.repo.local", own)
	case !online && !c.holdsDownload("maven", ".pom"):
		options += mavenOption("maven.repo.local.head", own)
	default:
		options += mavenOption("maven.repo.local", own) + mavenOption("maven.repo.local.tail", repository)
	}
	return []string{"MAVEN_OPTS=" + user.Getenv("MAVEN_OPTS") + options}
}

func mavenOption(name, path string) string {
	if strings.ContainsAny(path, " \t\n") { // Maven splits its options at spaces, and knows no quotes
		return ""
	}
	return " -D" + name + "=" + path
}

// gradleVariables gives Gradle, which cannot start in a read-only home, one of the workspace's. That has the user's
// dependencies as a read-only cache, and links to the distributions that the user's wrappers have unpacked.
func (c *Cache) gradleVariables(user toolchain.User) []string {
	home := user.Path("$GRADLE_USER_HOME")
	if fsx.WithinAny(c.Writable, home) {
		return nil
	}
	unpacked, _ := fs.Glob(os.DirFS(home), "wrapper/dists/*/*/*") // the pattern is a constant
	for _, name := range unpacked {
		if filepath.Ext(name) != ".lck" {
			c.linkInCache(filepath.Join("gradle", name), filepath.Join(home, name))
		}
	}
	variables := []string{"GRADLE_USER_HOME=" + filepath.Join(c.Dir, "gradle")}
	if caches := filepath.Join(home, "caches"); fsx.IsFolder(filepath.Join(caches, "modules-2")) {
		variables = append(variables, "GRADLE_RO_DEP_CACHE="+caches)
	}
	return variables
}

// linkInCache makes name in the build cache a link to target, if that exists and name does not. If it fails, a tool only
// lacks what it can download. Commands write the cache, so no link in it is followed out of it.
func (c *Cache) linkInCache(name, target string) {
	if _, err := os.Stat(target); err != nil {
		return
	}
	cache, err := os.OpenRoot(c.Dir)
	if err != nil {
		return
	}
	defer func() { _ = cache.Close() }()
	if cache.MkdirAll(filepath.Dir(name), 0o700) == nil {
		_ = cache.Symlink(target, name)
	}
}
