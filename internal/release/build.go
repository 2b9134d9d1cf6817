package main

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A binary is the program built for one target, with the version and time from its build information.
type binary struct {
	file
	system, arch string
	version      string
	committed    time.Time
	notices      []byte // the licences of the modules in it
}

func build(ctx context.Context, target string) (b binary, err error) {
	dir, err := os.MkdirTemp("", program+"-release-")
	if err != nil {
		return b, err
	}
	defer os.RemoveAll(dir)
	b.system, b.arch, _ = strings.Cut(target, "/")
	b.file = file{name: program, mode: 0o755}
	if b.system == "windows" {
		b.name += ".exe"
	}
	// These flags override GOFLAGS, where -buildvcs=false would leave the version out.
	path := filepath.Join(dir, b.name)
	_, err = b.goCommand(ctx, "build", "-trimpath", "-buildvcs=true", "-ldflags=-s -w", "-o", path, "./cmd/"+program)
	if err != nil {
		return b, err
	}
	if b.data, err = os.ReadFile(path); err != nil {
		return b, err
	}
	if err := b.readVersion(); err != nil {
		return b, err
	}
	b.notices, err = b.licences(ctx)
	return b, err
}

func (b *binary) goCommand(ctx context.Context, arguments ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", arguments...)
	cmd.Env = append(os.Environ(), "GOOS="+b.system, "GOARCH="+b.arch, "CGO_ENABLED=0", "GOAMD64=v1", "GOARM64=v8.0", "GOWORK=off")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s for %s/%s: %w", arguments[0], b.system, b.arch, err)
	}
	return string(out), nil
}

// readVersion reads the binary's own build information, so that an archive's name cannot disagree with it.
func (b *binary) readVersion() error {
	info, err := buildinfo.Read(bytes.NewReader(b.data))
	if err != nil {
		return err
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.time" {
			b.version = info.Main.Version
			b.committed, err = time.Parse(time.RFC3339, setting.Value)
			return err
		}
	}
	return errors.New("the binary knows no commit: build in a git clone, not in an export or a linked worktree")
}

// licences gathers the notices that the linked modules ask to have passed on with a binary.
func (b *binary) licences(ctx context.Context) (notices []byte, err error) {
	const format = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}\n{{end}}{{end}}"
	listed, err := b.goCommand(ctx, "list", "-deps", "-f", format, "./cmd/"+program)
	if err != nil {
		return nil, err
	}
	root, err := b.goCommand(ctx, "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	for _, line := range slices.Compact(slices.Sorted(strings.Lines("Go\t" + root + listed))) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), "\t")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if !isNotice(entry) {
				continue
			}
			text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			notices = fmt.Appendf(notices, "==== %s: %s\n\n%s\n\n", module, entry.Name(), bytes.TrimSpace(text))
		}
	}
	return notices, nil
}

func isNotice(entry os.DirEntry) bool {
	name := strings.ToUpper(entry.Name())
	starts := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	return !entry.IsDir() && !strings.HasSuffix(name, ".GO") && slices.ContainsFunc([]string{"LICEN", "COPYING", "NOTICE"}, starts)
}
