package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/proc/toolchain"
)

// Sandbox keeps a CLI from some files, where a sandbox works. The rest of the machine is as in the user's terminal.
type Sandbox struct {
	// Hidden lists what it must not see, besides the Launcher's DataDir.
	Hidden []string
	// Required says that it must not run where no sandbox works.
	Required bool
}

// sandboxFor returns the sandbox of the program at path, whose variables are env.
func (e *Environment) sandboxFor(path string, env []string) *proc.Sandbox {
	l := e.launcher
	hidden := slices.Concat(e.sandbox.Hidden, e.hidden, []string{l.DataDir})
	signIn := l.SignInFiles(e.Program)
	hidden = slices.DeleteFunc(hidden, func(path string) bool { return slices.Contains(signIn, path) })
	readable := []string{e.Dir}
	for _, program := range []string{path, l.interpreterOf(path, env)} {
		readable = append(readable, installationOf(program), installationOf(fsx.RealPath(program)))
	}
	for _, argument := range e.Program.Args { // such as the script that node is to run
		if info, err := os.Stat(argument); err == nil && info.Mode().IsRegular() {
			readable = append(readable, installationOf(argument))
		}
	}
	home := fsx.RealPath(cmp.Or(proc.Lookup(env, "HOME"), l.Home))
	writable := append(ownFolders(home, env), e.files.path)
	if fsx.WithinAny(hidden, home) {
		writable = append(writable, settingsIn(home)...)
	}
	// What is named as hidden stays so, even if it is one of those.
	isHidden := func(path string) bool { return slices.Contains(hidden, fsx.RealPath(path)) }
	return &proc.Sandbox{
		Open: true, Absent: hidden, Readable: slices.DeleteFunc(readable, isHidden), Writable: slices.DeleteFunc(writable, isHidden),
	}
}

// interpreterOf returns the program that the #! line of a script names, or "".
func (l *Launcher) interpreterOf(path string, env []string) string {
	const longest = 512
	line, _, _ := strings.Cut(toolchain.ReadStart(path, longest), "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	for word := range strings.FieldsSeq(line) {
		if isScript && filepath.Base(word) != "env" && !strings.HasPrefix(word, "-") {
			interpreter, _ := l.Host.Find(word, env) // If it is missing, the start fails.
			return interpreter
		}
	}
	return ""
}

// installationOf returns what a program needs to run: the node_modules or the virtual environment that has it, or only itself.
func installationOf(program string) string {
	if before, _, found := strings.Cut(program, "/node_modules/"); found {
		return before + "/node_modules"
	}
	prefix := filepath.Dir(filepath.Dir(program))
	if _, err := os.Stat(filepath.Join(prefix, "pyvenv.cfg")); err == nil {
		return prefix
	}
	return program
}

// ownFolders returns where the known CLIs keep their sign-in and their sessions.
func ownFolders(home string, env []string) (folders []string) {
	for _, name := range []string{"CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME", "OPENCODE_CONFIG_DIR"} {
		folders = append(folders, proc.Lookup(env, name))
	}
	return append(folders,
		filepath.Join(cmp.Or(proc.Lookup(env, "XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "opencode"),
		filepath.Join(cmp.Or(proc.Lookup(env, "XDG_DATA_HOME"), filepath.Join(home, ".local/share")), "opencode"))
}

// SignInFiles returns those files that exist in which the known CLIs keep a sign-in, where a program's variables put them.
// No worker may read them, and the program does even if its Sandbox lists them.
func (l *Launcher) SignInFiles(programs ...Program) (files []string) {
	for _, program := range programs {
		files = append(files, l.signInPlaces(program)...)
	}
	slices.Sort(files)
	return slices.DeleteFunc(slices.Compact(files), func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
}

// signInPlaces returns where the CLIs would keep their sign-ins, by a program's variables.
func (l *Launcher) signInPlaces(program Program) (files []string) {
	getenv := func(name string) string { return cmp.Or(proc.Lookup(program.Env, name), l.Host.Getenv(name)) }
	for _, place := range []struct{ variable, inHome, file string }{
		{"CLAUDE_CONFIG_DIR", ".claude", ".credentials.json"},
		{"CLAUDE_CONFIG_DIR", "", ".claude.json"},
		{"CODEX_HOME", ".codex", "auth.json"},
		{"COPILOT_HOME", ".copilot", "config.json"},
		{"XDG_DATA_HOME", ".local/share", "opencode/auth.json"},
	} {
		path := filepath.Join(cmp.Or(getenv(place.variable), filepath.Join(cmp.Or(getenv("HOME"), l.Home), place.inHome)), place.file)
		if filepath.IsAbs(path) {
			files = append(files, path)
		}
	}
	return files
}

// settingsIn returns the places of programs' settings, which a CLI needs even where the home directory is hidden as the workspace.
func settingsIn(home string) []string {
	paths := []string{filepath.Join(home, "Library"), filepath.Join(home, ".claude.json")}
	entries, _ := os.ReadDir(home) // Without a home, there is nothing to keep.
	for _, entry := range entries {
		path := filepath.Join(home, entry.Name())
		if info, err := os.Stat(path); err == nil && info.IsDir() && entry.Name()[0] == '.' && entry.Name() != ".git" {
			paths = append(paths, path)
		}
	}
	return paths
}
