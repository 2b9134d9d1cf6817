// Package snapshot records the files that git does not ignore, and later tells which of them differ. It reads as few as it can.
package snapshot

import (
	"context"
	"crypto/sha1" //nolint:gosec // git names its objects by it
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/project"
)

const (
	// listTimeout ends a git that hangs, as it does on a named pipe called .gitignore.
	listTimeout = 20 * time.Second
	// A snapshot reads at most maxHashedFiles files that git has no hash of, and none larger than maxHashedSize.
	maxHashedFiles = 2000
	maxHashedSize  = 4 << 20
)

// Git's modes of the entries in its index.
const (
	modeFile       = "100644"
	modeExecutable = "100755"
	modeLink       = "120000"
	modeSubmodule  = "160000"
)

// Snapshot has the version of each file that git does not ignore, by its path.
type Snapshot map[string]version

// version is a file at one moment.
type version struct {
	// Changed is its change time in epoch nanoseconds, which no program can set back.
	Changed int64
	// Content is its mode and hash as git writes them, or empty if they are unknown.
	Content string
}

// Lister lists a worker's files through git.
type Lister struct {
	Host *proc.Host
	// Scratch is that of the sandbox in which git runs if there are several users.
	Scratch string
}

// Take returns the files in a worker's directories. It reads only those that git's index does not describe.
func (l Lister) Take(ctx context.Context, g *policy.Guard) Snapshot {
	files := l.List(ctx, g)
	hashed := 0
	for path, indexed := range files {
		status, err := fsx.Lstat(path)
		if err != nil || !status.IsFileOrLink {
			delete(files, path)
			continue
		}
		now := version{Changed: status.Changed.UnixNano()}
		if now.Changed == indexed.Changed {
			continue
		}
		if hashed++; hashed <= maxHashedFiles {
			now.Content = contentOf(path, "")
		}
		files[path] = now
	}
	return files
}

// List returns the tracked files in a worker's directories as git's index has them, and the untracked ones with no version.
func (l Lister) List(ctx context.Context, g *policy.Guard) Snapshot {
	files := Snapshot{}
	for dirs := VersionedDirectories(g); len(dirs) > 0; dirs = dirs[1:] {
		// Each item is "TAG [MODE HASH STAGE\t]NAME\0", and the indented lines after it describe a tracked file's inode.
		for rest := l.gitListing(ctx, g, dirs[0]); strings.Contains(rest, "\x00"); {
			var item string
			item, rest, _ = strings.Cut(rest, "\x00")
			tag, name, _ := strings.Cut(item, " ")
			var indexed version
			if tag != "?" {
				var entry string
				entry, name, _ = strings.Cut(name, "\t")
				indexed.Content = strings.Clone(strings.TrimSuffix(entry, " 0"))
				indexed.Changed, rest = cutInode(rest)
			}
			path := filepath.Join(dirs[0], name)
			if !strings.HasSuffix(name, "/") && !strings.HasPrefix(indexed.Content, modeSubmodule) {
				files[path] = indexed
			} else if project.IsTop(path) && fsx.RealPath(path) == path && !slices.Contains(dirs, path) {
				dirs = append(dirs, path)
			}
		}
	}
	return files
}

// cutInode takes the lines that git ls-files --debug prints about a file off text, and returns the change time in them.
// Should git's format change, that is 0, which only makes the caller read the file.
func cutInode(text string) (changed int64, rest string) {
	for strings.HasPrefix(text, " ") {
		var line string
		line, text, _ = strings.Cut(text, "\n")
		if stamp, ok := strings.CutPrefix(line, "  ctime: "); ok {
			whole, fraction, _ := strings.Cut(stamp, ":")
			seconds, _ := strconv.ParseInt(whole, 10, 64)
			nanoseconds, _ := strconv.ParseInt(fraction, 10, 64)
			changed = time.Unix(seconds, nanoseconds).UnixNano()
		}
	}
	return changed, text
}

// gitListing returns what git ls-files prints in dir, which is nothing if it fails. Git is never asked to compare a file,
// since it would then run the filters that a command may have put in a new repository's configuration.
func (l Lister) gitListing(ctx context.Context, g *policy.Guard, dir string) string {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	var listing strings.Builder
	command := proc.Command{
		Argv: []string{
			"git", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=" + os.DevNull, "-c", "safe.bareRepository=explicit",
			"ls-files", "-z", "-t", "--stage", "--debug", "--others", "--exclude-standard",
		},
		Dir: dir, Stdout: &listing, Env: []string{"GIT_OPTIONAL_LOCKS=0", "GIT_ALLOW_PROTOCOL="},
	}
	if g.Confined {
		command.Sandbox = &proc.Sandbox{Confined: true, Readable: []string{g.Workspace}, Scratch: l.Scratch}
	}
	_, _ = l.Host.Run(ctx, command)
	return listing.String()
}

// VersionedDirectories returns those of a worker's directories that lie in a git working tree. With several users, no
// repository above its workspace counts.
func VersionedDirectories(g *policy.Guard) []string {
	return slices.DeleteFunc(g.Directories(), func(dir string) bool {
		for !project.IsTop(dir) {
			if dir == filepath.Dir(dir) || (g.Confined && dir == g.Workspace) {
				return true
			}
			dir = filepath.Dir(dir)
		}
		return false
	})
}

// contentOf returns the version.Content of a file, made with the same kind of hash as like.
func contentOf(path, like string) string {
	mode, data := readBlob(path)
	if mode == "" {
		return ""
	}
	hash := sha1.New() //nolint:gosec // see the import
	if len(like) > len(modeFile+" ")+hex.EncodedLen(sha1.Size) {
		hash = sha256.New()
	}
	_, _ = fmt.Fprintf(hash, "blob %d\x00%s", len(data), data)
	return fmt.Sprintf("%s %x", mode, hash.Sum(nil))
}

// readBlob returns a file or link as git would store it. The mode is empty if it is too large, or cannot be read.
func readBlob(path string) (mode string, data []byte) {
	if target, err := os.Readlink(path); err == nil {
		return modeLink, []byte(target)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a command may have made it a named pipe
	if err != nil {
		return "", nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxHashedSize {
		return "", nil
	}
	if data, err = io.ReadAll(io.LimitReader(file, maxHashedSize+1)); err != nil {
		return "", nil
	}
	if info.Mode()&0o100 != 0 {
		return modeExecutable, data
	}
	return modeFile, data
}

// Difference is a file that is not as a snapshot has it.
type Difference struct {
	Path string
	// Changed is its change time, or zero if it is gone.
	Changed time.Time
	// Moved says that it came with a renamed folder, which left its change time as it was.
	Moved bool
}

// Differences returns the files that were changed, made or deleted since the snapshot. now lists the files of today.
func (before Snapshot) Differences(now Snapshot) (all []Difference) {
	left := map[int64]bool{} // the change times of the files that are no longer in their places
	for path, old := range before {
		delete(now, path)
		status, err := fsx.Lstat(path)
		switch {
		case err != nil || !status.IsFileOrLink:
			all = append(all, Difference{Path: path})
			left[old.Changed] = true
		case status.Changed.UnixNano() != old.Changed && (old.Content == "" || old.Content != contentOf(path, old.Content)):
			all = append(all, Difference{Path: path, Changed: status.Changed})
		}
	}
	for path := range now {
		if status, err := fsx.Lstat(path); err == nil && status.IsFileOrLink {
			all = append(all, Difference{Path: path, Changed: status.Changed})
		}
	}
	for i, d := range all {
		all[i].Moved = left[d.Changed.UnixNano()]
	}
	return all
}
