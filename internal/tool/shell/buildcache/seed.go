package buildcache

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc/toolchain"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const maxLockSize = 8 << 20

var (
	capital     = text.Regexp(`[A-Z]`)
	lockedCrate = text.Regexp(`(?m)^name = "([\w-]+)"\r?\nversion = "([\w.+-]+)"`)
)

// seedPrivateModules links the user's private modules into the workspace's module cache. Go asks no proxy for those, not
// even the one that is the user's cache, and commands have no credentials to download them with.
func (c *Cache) seedPrivateModules(user toolchain.User) {
	downloads := filepath.Join(user.GoModules(), "cache", "download")
	var files []string
	for pattern := range strings.SplitSeq(cmp.Or(user.GoSetting("GONOPROXY"), user.GoSetting("GOPRIVATE")), ",") {
		escaped := capital().ReplaceAllStringFunc(strings.Trim(pattern, "/"), func(letter string) string { return "!" + strings.ToLower(letter) })
		folders, _ := fs.Glob(os.DirFS(downloads), escaped) // Go ignores a malformed pattern too
		for _, folder := range folders {
			_ = fs.WalkDir(os.DirFS(downloads), folder, func(name string, _ fs.DirEntry, _ error) error {
				if slices.Contains([]string{".info", ".mod", ".zip", ".ziphash"}, path.Ext(name)) {
					files = append(files, name)
				}
				return nil
			})
		}
	}
	c.seedOnce(strings.Join(files, "\n"), func(*os.Root) {
		for _, name := range files {
			c.linkInCache(filepath.Join("go", "pkg", "mod", "cache", "download", name), filepath.Join(downloads, name))
		}
	})
}

// seedGoToolchains returns a PATH that ends with the versions of Go that the user's go has downloaded, if there are any. Go
// looks there first, and would otherwise need the checksum database to unpack each again.
func (c *Cache) seedGoToolchains(user toolchain.User) []string {
	const prefix, suffix = "golang.org/toolchain@v0.0.1-", "." + runtime.GOOS + "-" + runtime.GOARCH + "/bin/go"
	programs, _ := fs.Glob(os.DirFS(user.GoModules()), prefix+"*"+suffix) // the pattern is a constant
	if len(programs) == 0 {
		return nil
	}
	for _, program := range programs {
		version := strings.TrimSuffix(strings.TrimPrefix(program, prefix), suffix)
		c.linkInCache(filepath.Join("go-toolchains", version), filepath.Join(user.GoModules(), program))
	}
	return []string{"PATH=" + user.Getenv("PATH") + string(filepath.ListSeparator) + filepath.Join(c.Dir, "go-toolchains")}
}

// seedCrates gives the workspace's Cargo home what the user has of a project's locked crates, so that these need no host.
// The entries of the index are copied, because Cargo rewrites them.
func (c *Cache) seedCrates(g *policy.Guard, home string) {
	registry := filepath.Join(home, "registry")
	for _, name := range namesIn(filepath.Join(registry, "cache")) {
		for _, file := range cargoLocks(g) {
			lock := toolchain.ReadStart(file, maxLockSize)
			c.seedOnce(name+lock, func(cache *os.Root) {
				entries := []string{"config.json"}
				for _, crate := range lockedCrate().FindAllStringSubmatch(lock, -1) {
					archive := filepath.Join("cache", name, crate[1]+"-"+crate[2]+".crate")
					c.linkInCache(filepath.Join("cargo", "registry", archive), filepath.Join(registry, archive))
					entries = append(entries, filepath.Join(".cache", indexPath(strings.ToLower(crate[1]))))
				}
				for _, entry := range entries {
					copyInto(cache, filepath.Join("cargo", "registry", "index", name, entry), filepath.Join(registry, "index", name, entry))
				}
			})
		}
	}
}

// cargoLocks returns the lock files that a command is likely to build by: the nearest at or above its directory, and those
// just below that.
func cargoLocks(g *policy.Guard) []string {
	var candidates []string
	for dir := g.CommandDir(); dir != filepath.Dir(dir) && len(candidates) == 0; dir = filepath.Dir(dir) {
		if lock := filepath.Join(dir, "Cargo.lock"); fsx.Exists(lock) {
			candidates = append(candidates, lock)
		}
	}
	below, _ := fs.Glob(os.DirFS(g.CommandDir()), "*/Cargo.lock") // the pattern is a constant
	for _, name := range below {
		candidates = append(candidates, filepath.Join(g.CommandDir(), name))
	}
	return slices.DeleteFunc(candidates, func(lock string) bool { return fsx.RealPath(lock) != lock || g.Hides(lock) })
}

// indexPath returns where a registry's index lists a crate.
func indexPath(crate string) string {
	switch len(crate) {
	case 1, 2:
		return fmt.Sprintf("%d/%s", len(crate), crate)
	case 3:
		return "3/" + crate[:1] + "/" + crate
	}
	return crate[:2] + "/" + crate[2:4] + "/" + crate
}

// seedOnce calls seed with the build cache, unless list is empty or the cache has been seeded by it before.
func (c *Cache) seedOnce(list string, seed func(cache *os.Root)) {
	mark := filepath.Join("seeded", fmt.Sprintf("%.8x", sha256.Sum256([]byte(list))))
	if list == "" || fsx.IsFolder(filepath.Join(c.Dir, mark)) {
		return
	}
	cache, err := os.OpenRoot(c.Dir)
	if err != nil {
		return
	}
	defer func() { _ = cache.Close() }()
	seed(cache)
	_ = cache.MkdirAll(mark, 0o700) // without it, the next command seeds again
}

// copyInto copies source to name in the build cache, unless that exists. As with linkInCache, a failure costs a download.
func copyInto(cache *os.Root, name, source string) {
	content, err := os.ReadFile(source)
	if err != nil || cache.MkdirAll(filepath.Dir(name), 0o700) != nil {
		return
	}
	file, err := cache.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return
	}
	_, _ = file.Write(content)
	_ = file.Close()
}

// holdsDownload reports whether a folder of the build cache has a file with this extension, other than a link to the user's.
func (c *Cache) holdsDownload(folder, extension string) (found bool) {
	_ = filepath.WalkDir(filepath.Join(c.Dir, folder), func(name string, entry fs.DirEntry, err error) error {
		if found = err == nil && entry.Type().IsRegular() && filepath.Ext(name) == extension; found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}
