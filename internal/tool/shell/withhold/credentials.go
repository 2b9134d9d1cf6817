package withhold

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/scan"
)

// stripCredentials has the sandbox show a stand-in for each settings file that holds credentials: those that the scan
// found by their names, and git's own in each repository. A file without credentials stays as it is, and writable.
func (k *Keeper) stripCredentials(g *policy.Guard, found scan.Findings, repositories []secret.Repository, sandbox *proc.Sandbox) error {
	var files []secret.File
	for _, path := range found.Masked {
		target := fsx.RealPath(path)
		files = append(files, secret.File{Path: target, Format: g.MaskOf(policy.Action{Target: target, GivenPath: path})})
	}
	for _, repository := range repositories {
		if g.Masks(filepath.Join(repository.Top, ".git", "config")) {
			gitDirs := repository.GitDirs()
			files = append(files, secret.GitConfigs(g.Home, gitDirs...)...)
			files = append(files, secret.GitLogs(gitDirs...)...)
		}
	}
	for _, file := range files {
		if g.Hides(file.Path) { // a link may lead to any file, even the store, which must not be opened
			continue
		}
		standIn, err := k.withoutCredentials(file)
		if err != nil {
			return fmt.Errorf("take the credentials out of %s: %w", file.Path, err)
		}
		if standIn != "" {
			replace(sandbox, file.Path, standIn)
		}
	}
	return nil
}

// withoutCredentials returns the stand-in for a file, or "" if it needs none.
func (k *Keeper) withoutCredentials(file secret.File) (string, error) {
	usable := func(standIn string) bool { return standIn == "" || k.standIns.keep(standIn) }
	return k.stripped.Get(fmt.Sprint(file), []string{file.Path}, usable, func() (string, error) {
		data := file.Read()
		if len(data) < secret.MaxFile && !file.Format.HasCredentials(data) {
			return "", nil
		}
		return k.standIns.write(file.Format.Strip(data))
	})
}

// replace shows standIn at path, unless the sandbox has something else for it.
func replace(sandbox *proc.Sandbox, path, standIn string) {
	if sandbox.Replaced == nil {
		sandbox.Replaced = map[string]string{}
	}
	if _, taken := sandbox.Replaced[path]; !taken {
		sandbox.Replaced[path] = standIn
	}
}

// SecretFiles returns the real paths in the working directories that hold something which commands must not read.
func (k *Keeper) SecretFiles(ctx context.Context, g *policy.Guard) (paths []string) {
	found, _ := k.index.Scan(context.WithoutCancel(ctx), g, g.Directories()) // it fails only when its context ends
	for _, path := range found.Hidden {
		if info, err := os.Stat(path); err == nil && (info.IsDir() || info.Size() > 0) {
			paths = append(paths, fsx.RealPath(path))
		}
	}
	for _, path := range found.Masked {
		target := fsx.RealPath(path)
		if g.Hides(target) { // a link may lead to any file, even the store, which must not be opened
			continue
		}
		file := secret.File{Path: target, Format: g.MaskOf(policy.Action{Target: target, GivenPath: path})}
		if standIn, err := k.withoutCredentials(file); standIn != "" || err != nil {
			paths = append(paths, target)
		}
	}
	return paths
}
