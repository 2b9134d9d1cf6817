package project

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc/toolchain"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// manifestNames are the files that make a folder a package, or the root of several.
const manifestNames = "package.json pnpm-workspace.yaml go.mod go.work Cargo.toml pyproject.toml setup.py requirements.txt " +
	"pom.xml settings.gradle settings.gradle.kts Gemfile mix.exs composer.json pubspec.yaml"

// MaxManifestSize is how much of a manifest is read, in bytes.
const MaxManifestSize = 1 << 20

// parentPath matches a path that leaves its folder, as in `replace lib => ../lib` or `"lib": "file:../lib"`.
var parentPath = text.Regexp(`\.\./[^\s"'<>,;()\[\]]+`)

// MonorepoFolders returns what a build in a subfolder of a repository needs of the rest: the outermost project that the
// subfolder is a part of, and the packages that manifests name by a relative path. It never leaves the repository, whose
// history commands can read anyway.
func MonorepoFolders(g *policy.Guard) []string {
	var folders []string
	for _, dir := range g.Directories() {
		r, ok := OwnRepository(g, dir)
		if !ok || r.Top == dir || fsx.Within(g.Worktree, dir) {
			continue
		}
		packages := []string{dir}
		for parent := dir; parent != r.Top; {
			if parent = filepath.Dir(parent); len(manifestsIn(parent)) > 0 {
				packages = append(packages, parent)
			}
		}
		for i := 0; i < len(packages); i++ { // the list grows meanwhile
			for _, other := range localDependencies(packages[i]) {
				if fsx.Within(r.Top, other) && !slices.Contains(packages, other) {
					packages = append(packages, other)
				}
			}
		}
		folders = append(folders, packages[1:]...)
	}
	return folders
}

// localDependencies returns the real paths of the packages outside dir that its manifests name.
func localDependencies(dir string) []string {
	var packages []string
	for _, manifest := range manifestsIn(dir) {
		for _, name := range parentPath().FindAllString(toolchain.ReadStart(manifest, MaxManifestSize), -1) {
			path := fsx.RealPath(filepath.Join(dir, strings.TrimSuffix(name, "pom.xml"))) // Maven names its parent's manifest
			if path != "" && len(manifestsIn(path)) > 0 {
				packages = append(packages, path)
			}
		}
	}
	return packages
}

func manifestsIn(dir string) []string {
	var paths []string
	for name := range strings.FieldsSeq(manifestNames) {
		if path := filepath.Join(dir, name); fsx.Exists(path) {
			paths = append(paths, path)
		}
	}
	return paths
}
