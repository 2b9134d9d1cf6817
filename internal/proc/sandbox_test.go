//go:build unix

package proc

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func folders(t *testing.T, names ...string) (at func(string) string) {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	at = func(name string) string { return filepath.Join(root, name) }
	for _, name := range names {
		check(t, os.MkdirAll(at(name), 0o755))
	}
	return at
}

func TestBuildLayout(t *testing.T) {
	at := folders(t, "work/a/b/guarded", "work/secret/guarded", "work-too", "state/scratch", "other")
	check(t, os.Symlink(at("other"), at("work/link")))
	got := buildLayout(&Sandbox{
		Writable:  []string{at("work"), at("work/link"), at("state/scratch"), at("missing")},
		Readable:  []string{at("state"), at("work/a")},
		Protected: []string{at("work/a/b/guarded"), at("work/secret/guarded"), at("work/missing"), at("other")},
		Hidden:    []string{at("work/secret"), at("state"), at("work-too")},
	}, nil)
	want := layout{
		{path: at("state"), access: readable, folder: true},
		{path: at("state"), access: hidden, folder: true},
		{path: at("state/scratch"), access: writable, folder: true},
		{path: at("work"), access: writable, folder: true},
		{path: at("work/a"), access: writable, folder: true, pinned: true},
		{path: at("work/a/b"), access: writable, folder: true, pinned: true},
		{path: at("work/a/b/guarded"), access: protected, folder: true},
		{path: at("work/secret"), access: hidden, folder: true},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestASystemFolderThatHoldsWorkspacesIsLeftOut(t *testing.T) {
	at := folders(t, "opt/users/ada", "usr")
	got := systemRegions(&Sandbox{Confined: true, Writable: []string{at("opt/users/ada")}}, at("opt"), at("usr"))
	if want := []region{{path: at("usr"), access: readable, folder: true}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// This checks the profile's text on any system. Only a run on macOS shows whether Seatbelt accepts it.
func TestSeatbeltProfile(t *testing.T) {
	at := folders(t, `wo"rk/.git`, "tools/state")
	c, cleanUp, err := seatbelt{}.wrap(Command{Argv: []string{"true"}, Sandbox: &Sandbox{
		Writable:  []string{at(`wo"rk`)},
		Protected: []string{at(`wo"rk/.git`), at(`wo"rk/.vscode`)},
		Hidden:    []string{at("tools/state")},
		Readable:  []string{at("tools")},
		Absent:    []string{at(".")},
	}})
	check(t, err)
	profile := c.Argv[slices.Index(c.Argv, "-p")+1]
	if strings.Contains(profile, `wo"rk`) || strings.Contains(profile, "(remote ip)") || strings.Count(profile, "(") != strings.Count(profile, ")") {
		t.Errorf("the profile has a path, the network or an open bracket:\n%s", profile)
	}
	last := 0
	for _, want := range [][2]string{
		{".", "(deny file-read* "}, {"tools", "(allow file-read* "},
		{"tools/state", "(deny file-read-data"}, {`wo"rk`, "(allow file-read* file-read-metadata file-write*"},
		{`wo"rk/.git`, "(deny file-write*"}, {`wo"rk/.vscode`, "(deny file-write*"},
	} {
		definition := c.Argv[slices.IndexFunc(c.Argv, func(arg string) bool { return strings.HasSuffix(arg, "="+at(want[0])) })]
		name, _, _ := strings.Cut(definition, "=")
		position := strings.Index(profile, `"`+name+`"`)
		if rule := profile[strings.LastIndexByte(profile[:position], '\n')+1:]; position < last || !strings.HasPrefix(rule, want[1]) {
			t.Errorf("%s needs %q, after the rules before it:\n%s", want[0], want[1], profile)
		}
		last = position
	}
	cleanUp()
	if _, err := os.Stat(Lookup(c.Env, "TMPDIR")); !os.IsNotExist(err) {
		t.Errorf("the temporary folder is left: %v", err)
	}
}

func TestTheProbeGivesARemedy(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("bubblewrap is for Linux")
	}
	forbidden := t.TempDir()
	script := "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n"
	check(t, os.WriteFile(filepath.Join(forbidden, "bwrap"), []byte(script), 0o755))
	for path, wants := range map[string][]string{t.TempDir(): {"install"}, forbidden: {"uid map", "AppArmor"}} {
		h := NewHost([]string{"PATH=" + path}, nil)
		for _, want := range wants {
			if err := h.SandboxError(); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
		}
		if _, err := h.Run(t.Context(), Command{Argv: []string{"/bin/sh"}, Sandbox: &Sandbox{}}); err == nil {
			t.Error("a command ran without the sandbox that it asked for")
		}
	}
}
