package shell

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
)

func (s *shell) buildCache() string { return filepath.Join(s.CacheDir, "build") }

// cacheVariablesFor points build tools at the workspace's cache. The user's own caches stay read-only, since what a
// command left there would later run outside the sandbox. A tool reads its packages from those until the command is online,
// which means that some host is open to it, or an earlier command has downloaded one.
func (s *shell) cacheVariablesFor(g *policy.Guard, online bool) []string {
	cache := s.buildCache()
	variables := []string{
		"XDG_CACHE_HOME=" + filepath.Join(cache, "xdg"),
		"GOCACHE=" + filepath.Join(cache, "go-build"),
		"GOTMPDIR=",
		"npm_config_cache=" + filepath.Join(cache, "npm"),
		"NPM_CONFIG_CACHE=" + filepath.Join(cache, "npm"),
		"npm_config_update_notifier=false",
	}
	user := s.user(g)
	if g.Confined { // the server account's downloads are not this user's to see
		return append(slices.Concat(variables, s.ownModules()),
			"MAVEN_OPTS="+user.Getenv("MAVEN_OPTS")+mavenOption("maven.repo.local", filepath.Join(cache, "maven")),
			"CARGO_HOME="+filepath.Join(cache, "cargo"),
			"GRADLE_USER_HOME="+filepath.Join(cache, "gradle"))
	}
	// These tools keep programs, not caches, under XDG_CACHE_HOME.
	for _, name := range []string{"COREPACK_HOME", "PLAYWRIGHT_BROWSERS_PATH", "CYPRESS_CACHE_FOLDER", "POETRY_VIRTUALENVS_PATH"} {
		if path := user.Path("$" + name); isFolder(path) {
			variables = append(variables, name+"="+path)
		}
	}
	if strings.Contains(user.Getenv("PATH"), "pyenv") {
		// After an install, pyenv's pip rewrites its shims, and fails if they are read-only. It has no setting for that, but is
		// a bash script, in which an exported function comes before a program.
		variables = append(variables, "BASH_FUNC_pyenv-rehash%%=() { :; }")
	}
	if online || isFolder(filepath.Join(cache, "yarn", "cache")) {
		variables = append(variables, "YARN_GLOBAL_FOLDER="+filepath.Join(cache, "yarn"))
	}
	return slices.Concat(variables, s.goVariables(user, online), s.cargoVariables(g, user, online), s.mavenVariables(user, online),
		s.gradleVariables(user), s.miseVariables(g, user), s.cargoTarget(g, user))
}

// miseVariables gives mise, which notes each file of settings that it reads, a state folder of the workspace's. It trusts
// what the user has trusted, and a worktree, whose path it cannot know and whose worker may run anything there.
func (s *shell) miseVariables(g *policy.Guard, user toolchain.User) []string {
	if !isFolder(user.Path("$MISE_DATA_DIR")) {
		return nil
	}
	s.linkInCache(filepath.Join("mise", "trusted-configs"), user.Path("$XDG_STATE_HOME/mise/trusted-configs"))
	variables := []string{"MISE_STATE_DIR=" + filepath.Join(s.buildCache(), "mise")}
	if g.Worktree != "" {
		variables = append(variables, "MISE_TRUSTED_CONFIG_PATHS="+g.Worktree)
	}
	return variables
}

func (s *shell) ownModules() []string {
	gopath := filepath.Join(s.buildCache(), "go")
	return []string{"GOPATH=" + gopath, "GOMODCACHE=" + filepath.Join(gopath, "pkg", "mod")}
}

func (s *shell) goVariables(user toolchain.User, online bool) []string {
	modules := user.GoModules()
	if !online && isFolder(modules) && !s.holdsDownload("go/pkg/mod/cache/download", ".mod") {
		return nil
	}
	s.seedPrivateModules(user)
	downloads := url.URL{Scheme: "file", Path: filepath.Join(modules, "cache", "download")}
	proxies := cmp.Or(user.GoSetting("GOPROXY"), "https://proxy.golang.org,direct")
	return slices.Concat(s.ownModules(), s.seedGoToolchains(user), []string{"GOPROXY=" + downloads.String() + "," + proxies})
}

// mavenVariables puts a repository of the workspace's in front of the user's. An old Maven ignores such a chain: offline
// it only reads the user's, and online it fills the workspace's.
func (s *shell) mavenVariables(user toolchain.User, online bool) []string {
	repository, own := user.MavenRepository(), filepath.Join(s.buildCache(), "maven")
	options := mavenOption("user.home", user.Home) // Java does not read HOME, whose settings are the ones that are shown
	switch {
	case fsx.WithinAny(s.Writable, repository):
	case !isFolder(repository):
		options += mavenOption("maven.repo.local", own)
	case !online && !s.holdsDownload("maven", ".pom"):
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
func (s *shell) gradleVariables(user toolchain.User) []string {
	home := user.Path("$GRADLE_USER_HOME")
	if fsx.WithinAny(s.Writable, home) {
		return nil
	}
	unpacked, _ := fs.Glob(os.DirFS(home), "wrapper/dists/*/*/*") // the pattern is a constant
	for _, name := range unpacked {
		if filepath.Ext(name) != ".lck" {
			s.linkInCache(filepath.Join("gradle", name), filepath.Join(home, name))
		}
	}
	variables := []string{"GRADLE_USER_HOME=" + filepath.Join(s.buildCache(), "gradle")}
	if caches := filepath.Join(home, "caches"); isFolder(filepath.Join(caches, "modules-2")) {
		variables = append(variables, "GRADLE_RO_DEP_CACHE="+caches)
	}
	return variables
}

// linkInCache makes name in the build cache a link to target, if that exists and name does not. If it fails, a tool only
// lacks what it can download. Commands write the cache, so no link in it is followed out of it.
func (s *shell) linkInCache(name, target string) {
	if _, err := os.Stat(target); err != nil {
		return
	}
	cache, err := os.OpenRoot(s.buildCache())
	if err != nil {
		return
	}
	defer func() { _ = cache.Close() }()
	if cache.MkdirAll(filepath.Dir(name), 0o700) == nil {
		_ = cache.Symlink(target, name)
	}
}
