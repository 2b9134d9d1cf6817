package buildcache

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc/toolchain"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/project"
)

// cargoVariables leaves Cargo in the user's home if it has nothing to download or unpack. It does without its locks there,
// and what the user has compiled stays valid.
func (c *Cache) cargoVariables(g *policy.Guard, user toolchain.User, online bool) []string {
	home := user.Path("$CARGO_HOME")
	switch {
	case fsx.WithinAny(c.Writable, home):
		return nil
	case online, !fsx.IsFolder(home), c.holdsDownload("cargo/registry/cache", ".crate"), c.holdsDownload("cargo/git/checkouts", ".toml"):
		c.seedCrates(g, home)
		return []string{c.ownCargoHome("cargo", home, "config.toml")}
	case c.hasPackedCrates(home):
		own := c.ownCargoHome("cargo-offline", home, "config.toml", "registry/index", "registry/cache", "git/db")
		return []string{own, "CARGO_NET_OFFLINE=true"}
	}
	return []string{"CARGO_NET_OFFLINE=true"}
}

// ownCargoHome returns CARGO_HOME for a folder in the build cache, which has links to some parts of the user's home.
func (c *Cache) ownCargoHome(name, home string, parts ...string) string {
	for _, part := range parts {
		c.linkInCache(filepath.Join(name, part), filepath.Join(home, part))
	}
	return "CARGO_HOME=" + filepath.Join(c.Dir, name)
}

// hasPackedCrates reports whether Cargo's home has the archive of a crate without its sources, which Cargo deletes first.
func (c *Cache) hasPackedCrates(home string) bool {
	archives, sources := filepath.Join(home, "registry", "cache"), filepath.Join(home, "registry", "src")
	registries := namesIn(archives)
	var folders []string
	for _, registry := range registries {
		folders = append(folders, filepath.Join(archives, registry), filepath.Join(sources, registry))
	}
	packed, _ := c.packedCrates.Get(home, folders, nil, func() (bool, error) {
		return slices.ContainsFunc(registries, func(registry string) bool {
			return slices.ContainsFunc(namesIn(filepath.Join(archives, registry)), func(archive string) bool {
				crate, ok := strings.CutSuffix(archive, ".crate")
				return ok && !fsx.IsFolder(filepath.Join(sources, registry, crate))
			})
		}), nil
	})
	return packed
}

func namesIn(dir string) []string {
	names, _ := fs.Glob(os.DirFS(dir), "*") // the pattern is a constant
	return names
}

// cargoTarget moves Cargo's output to the build cache if it would go where commands cannot write, such as the root of the
// Cargo workspace around the working directory. No two checkouts share a folder, since Cargo tells changed sources by their
// times and would run one's code for the other.
func (c *Cache) cargoTarget(g *policy.Guard, user toolchain.User) []string {
	target := user.Getenv("CARGO_TARGET_DIR")
	for dir := g.Dir(); target == "" && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if strings.Contains(toolchain.ReadStart(filepath.Join(dir, "Cargo.toml"), project.MaxManifestSize), "[workspace") {
			target = filepath.Join(dir, "target")
		}
	}
	if !filepath.IsAbs(target) || fsx.WithinAny(slices.Concat(g.Directories(), c.Writable), target) {
		return nil
	}
	name := filepath.Join("cargo-targets", fmt.Sprintf("%.8x", sha256.Sum256([]byte(g.Dir()))))
	if !fsx.IsFolder(filepath.Join(c.Dir, name)) {
		c.pruneCargoTargets()
		c.linkInCache(filepath.Join(name, "checkout"), g.Dir())
	}
	return []string{"CARGO_TARGET_DIR=" + filepath.Join(c.Dir, name, "target")}
}

// pruneCargoTargets removes the output of the checkouts that are gone.
func (c *Cache) pruneCargoTargets() {
	cache, err := os.OpenRoot(c.Dir)
	if err != nil {
		return
	}
	defer func() { _ = cache.Close() }()
	targets := filepath.Join(c.Dir, "cargo-targets")
	for _, name := range namesIn(targets) {
		if link := filepath.Join(targets, name, "checkout"); !fsx.IsFolder(link) {
			_ = cache.RemoveAll(filepath.Join("cargo-targets", name)) // the next prune tries again
		}
	}
}
