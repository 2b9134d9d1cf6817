package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/mcpsubagents/mcp-subagents/internal/workspace/plugins"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// maxVisits bounds one walk, so that a link to a large tree cannot stall the start.
const maxVisits = 20_000

// Found is what one source holds.
type Found struct {
	Entries  []Entry
	Problems []Problem
	// Restrict, if set, is applied to each entry whose type is free, after its checks. It reports whether to register it.
	Restrict func(*Entry) bool

	skills []file
}

// A FollowFunc returns where the symbolic links in path lead, and whether that may be read.
type FollowFunc func(path string) (target string, ok bool)

// FollowAll is the [FollowFunc] for the user's own files. A path that leads nowhere is returned as it is.
func FollowAll(path string) (target string, ok bool) {
	target, _ = filepath.EvalSymlinks(path)
	return cmp.Or(target, path), true
}

// A file is a file or folder that a walker has found.
type file struct {
	path string // as a person knows it
	real string // with its links followed

	plugin *plugins.Plugin // the one that it belongs to, or nil
}

// Discover reads the templates in some folders, to any depth, and finds the skills beside them. The folders that a
// person has named come first, and it is a problem if one is missing. The usual ones need not exist, and one of them
// that is itself a folder of skills holds no templates.
func Discover(files *watch.Files, follow FollowFunc, named, usual []string) Found {
	w := walker{files: files, follow: follow, visited: map[string]bool{}}
	var sources, skills []file
	for i, folder := range slices.Concat(named, usual) {
		if isNamed := i < len(named); isNamed || folder != SkillsBeside(folder) {
			sources = append(sources, w.find(folder, isTemplate, isNamed)...)
		}
		skills = append(skills, w.find(SkillsBeside(folder), isSkill, false)...)
	}
	entries, problems := loadAll(files.Read, sources)
	return Found{Entries: entries, Problems: append(w.problems, problems...), skills: skills}
}

// Inspect reads the template files at paths, and those in the folders among them, without registering any. It checks
// them as it would if it did: faults are those that STRICT refuses.
func (c *Catalog) Inspect(paths []string) (entries []Entry, problems, faults []Problem) {
	w := walker{files: new(watch.Files), follow: FollowAll, visited: map[string]bool{}}
	var sources []file
	for _, path := range paths {
		if info, err := w.files.Stat(path); err != nil || info.IsDir() {
			sources = append(sources, w.find(path, isTemplate, true)...)
		} else if !isDocument(filepath.Base(path)) {
			sources = append(sources, file{path: path})
		}
	}
	entries, problems = loadAll(w.files.Read, sources)
	for i := range entries {
		faults = append(faults, c.check(&entries[i])...)
	}
	return entries, append(w.problems, problems...), faults
}

// A readFunc returns a file's content, from the disk or from the built-in files.
type readFunc func(path string) ([]byte, error)

// loadAll loads the files in parallel, and returns the results in the files' order.
func loadAll(read readFunc, sources []file) (entries []Entry, problems []Problem) {
	loaded, errs := make([]Entry, len(sources)), make([]error, len(sources))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, source := range sources {
		group.Go(func() error {
			loaded[i], errs[i] = load(read, source)
			return nil
		})
	}
	_ = group.Wait() // Each file has its own error.
	for i, err := range errs {
		switch {
		case err == nil:
			entries = append(entries, loaded[i])
		case !errors.Is(err, templates.ErrEmpty):
			problems = append(problems, Problem{Source: sources[i].path, Message: err.Error()})
		}
	}
	return entries, problems
}

func load(read readFunc, source file) (Entry, error) {
	data, err := read(source.path)
	if err != nil {
		return Entry{}, fmt.Errorf("%s: %w", source.path, err)
	}
	if source.plugin != nil {
		return pluginEntry(source.plugin, source.path, data)
	}
	t, warnings, err := templates.Parse(source.path, data)
	return Entry{Template: t, Source: source.path, Warnings: warnings}, err
}

func isTemplate(name string) bool {
	extensions := []string{".md", ".yaml", ".yml", ".json", ".toml"}
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(name))) && !isDocument(name)
}

// isDocument reports whether name is that of a page or index that lies among agent files. readme-writer.md is not.
func isDocument(name string) bool {
	stem, _, _ := strings.Cut(name, ".")
	documents := []string{"LICENSE", "CHANGELOG", "CONTRIBUTING", "AGENTS", "CLAUDE", "GEMINI", "SKILL", "0-category"}
	return strings.EqualFold(stem, "readme") || strings.HasPrefix(stem, "README") || slices.Contains(documents, stem)
}

func isSkill(name string) bool { return strings.EqualFold(name, "SKILL.md") }

// A walker finds files under folders. It follows the links that follow allows, and enters each folder once.
type walker struct {
	files    *watch.Files
	follow   FollowFunc
	visited  map[string]bool
	problems []Problem
	plugin   *plugins.Plugin // the one whose folders it walks, or nil

	// These belong to the current call of find.
	wanted func(name string) bool
	visits int
	found  []file
}

// find returns the wanted files under folder. A missing folder is a problem only if it is required.
func (w *walker) find(folder string, wanted func(name string) bool, required bool) []file {
	w.wanted = wanted
	w.visits = 0
	w.found = nil
	if _, err := w.files.Stat(folder); err != nil {
		if required || !watch.Missing(err) {
			w.report(folder, err)
		}
		return nil
	}
	if real, ok := w.follow(folder); ok {
		w.walk(file{path: folder, real: real})
	}
	if w.visits > maxVisits {
		w.report(folder, fmt.Errorf("it holds more than %d files and folders; the rest are not read", maxVisits))
	}
	return w.found
}

func (w *walker) walk(dir file) {
	if w.visited[dir.real] {
		return
	}
	w.visited[dir.real] = true
	entries, err := w.files.List(dir.path)
	if err != nil {
		w.report(dir.path, err)
	}
	var folders []file
	for _, entry := range entries {
		if w.visits++; w.visits > maxVisits {
			return
		}
		name := entry.Name()
		if strings.HasPrefix(name, ".") || name == "node_modules" {
			continue
		}
		switch child, isDir, ok := w.resolve(dir, entry); {
		case ok && isDir:
			folders = append(folders, child)
		case ok && w.wanted(name):
			w.found = append(w.found, child)
		}
	}
	for _, folder := range folders {
		w.walk(folder)
	}
}

// resolve follows a folder's entry if it is a link. ok is false if the link may not be followed, or is of no interest.
func (w *walker) resolve(dir file, entry fs.DirEntry) (child file, isDir, ok bool) {
	child = file{path: filepath.Join(dir.path, entry.Name()), real: filepath.Join(dir.real, entry.Name()), plugin: w.plugin}
	if entry.IsDir() || entry.Type().IsRegular() {
		return child, entry.IsDir(), true
	}
	info, err := w.files.Stat(child.path)
	isDir = err == nil && info.IsDir()
	if isDir || w.wanted(entry.Name()) {
		child.real, ok = w.follow(child.real)
	}
	return child, isDir, ok
}

func (w *walker) report(path string, err error) {
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("there is no such file or folder")
	}
	w.problems = append(w.problems, Problem{Source: path, Message: fmt.Sprintf("%s: %v", path, err)})
}
