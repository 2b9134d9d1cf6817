package secret

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// Repository says where git keeps the files of a working tree, as real paths.
type Repository struct {
	Top    string // the top of the working tree
	Dir    string // the git directory, with the index and HEAD
	Common string // the one with the configuration, refs and objects, which differs in a linked worktree
}

// FindRepository returns the repository that git uses in a folder, which is given by its real path. It runs no git.
func FindRepository(dir string) (Repository, bool) {
	for ; ; dir = filepath.Dir(dir) {
		gitDir := fsx.RealPath(filepath.Join(dir, ".git"))
		if target, ok := strings.CutPrefix(firstLine(gitDir), "gitdir: "); ok {
			gitDir = fsx.RealPath(fsx.Abs(dir, target))
		}
		if _, err := os.Lstat(filepath.Join(gitDir, "HEAD")); err == nil && gitDir != "" {
			common := fsx.RealPath(fsx.Abs(gitDir, firstLine(filepath.Join(gitDir, "commondir"))))
			return Repository{Top: dir, Dir: gitDir, Common: common}, true
		}
		if dir == filepath.Dir(dir) {
			return Repository{}, false
		}
	}
}

func firstLine(path string) string {
	line, _, _ := strings.Cut(string(File{Path: path}.Read()), "\n")
	return strings.TrimSpace(line)
}

// Branch returns the path of the file that holds the current branch, unless that is packed. It is HEAD itself if that is detached.
func (r Repository) Branch() string {
	head := filepath.Join(r.Dir, "HEAD")
	if ref, ok := strings.CutPrefix(firstLine(head), "ref: "); ok {
		return filepath.Join(r.Common, ref)
	}
	return head
}

// GitDirs returns the git directories that lie in the repository's own: those of its linked worktrees and its submodules,
// whether or not they are checked out.
func (r Repository) GitDirs() []string {
	dirs := []string{r.Common}
	var search func(folder string)
	search = func(folder string) {
		entries, _ := os.ReadDir(folder) // most repositories have neither
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "HEAD" }) {
			dirs = append(dirs, folder)
			entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() != "modules" })
		}
		for _, entry := range entries {
			if entry.IsDir() {
				search(filepath.Join(folder, entry.Name()))
			}
		}
	}
	search(filepath.Join(r.Common, "modules"))
	search(filepath.Join(r.Common, "worktrees"))
	return dirs
}

// GitConfigs returns the configuration files of git directories, with the files that they include.
func GitConfigs(home string, gitDirs ...string) (files []File) {
	for _, dir := range gitDirs {
		files = addConfigs(files, home, filepath.Join(dir, "config"), filepath.Join(dir, "config.worktree"))
	}
	return files
}

// UserGitConfigs returns the user's and the system's configuration files in their usual places, with the files that they include.
func UserGitConfigs(home string) []File {
	return addConfigs(nil, home, filepath.Join(home, ".gitconfig"), filepath.Join(home, ".config", "git", "config"), "/etc/gitconfig")
}

var includePath = text.Regexp(`(?im)(?:^|\])[ \t]*path[ \t]*=[ \t]*"?([^"\r\n]*[^"\s])`)

// addConfigs adds those of paths that exist, and what they include under any condition.
func addConfigs(files []File, home string, paths ...string) []File {
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil {
			continue
		}
		file := File{Path: fsx.RealPath(path), Format: GitConfig}
		if slices.Contains(files, file) {
			continue
		}
		files = append(files, file)
		for _, match := range includePath().FindAllSubmatch(file.Read(), -1) {
			included := string(match[1])
			if rest, ok := strings.CutPrefix(included, "~/"); ok {
				included = filepath.Join(home, rest)
			}
			files = addConfigs(files, home, fsx.Abs(filepath.Dir(path), included))
		}
	}
	return files
}

// GitLogs returns the files in which git records the URLs that it was given to clone, fetch or pull: FETCH_HEAD and the reflogs.
func GitLogs(gitDirs ...string) (files []File) {
	for _, dir := range gitDirs {
		files = append(files, File{Path: filepath.Join(dir, "FETCH_HEAD"), Format: URLs})
		_ = filepath.WalkDir(filepath.Join(dir, "logs"), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files = append(files, File{Path: path, Format: URLs})
			}
			return nil
		})
	}
	return files
}
