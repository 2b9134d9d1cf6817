package proc

import (
	"cmp"
	"context"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// execPathTimeout ends a git that hangs when it is asked where it is installed.
const execPathTimeout = 10 * time.Second

func (h *Host) findShell() string {
	if runtime.GOOS == "windows" {
		return h.findWindowsBash()
	}
	if bash, err := findProgram("bash", "", h.environ); err == nil {
		return bash
	}
	return "/bin/sh"
}

// findWindowsBash prefers the bash of Git for Windows. It never picks WSL's, which has other paths and programs, nor cmd
// or PowerShell: commands are judged as bash reads them. If it finds none, it returns where Git's is usually installed.
func (h *Host) findWindowsBash() string {
	var folders []string
	if root := h.gitInstallation(); root != "" {
		folders = append(folders, filepath.Join(root, "bin"))
	}
	for _, folder := range filepath.SplitList(h.Getenv("PATH")) {
		if filepath.IsAbs(folder) && !h.holdsWSL(folder) {
			folders = append(folders, folder)
		}
	}
	for _, folder := range folders {
		if bash, err := exec.LookPath(filepath.Join(folder, "bash.exe")); err == nil {
			return bash
		}
	}
	return filepath.Join(cmp.Or(h.Getenv("ProgramFiles"), `C:\Program Files`), "Git", "bin", "bash.exe")
}

// gitInstallation returns the top folder of Git for Windows, or "". It asks git, because the one on PATH may be a shim in
// another place, as Scoop's is.
func (h *Host) gitInstallation() string {
	ctx, cancel := context.WithTimeout(context.Background(), execPathTimeout) // The answer serves every later caller.
	defer cancel()
	var output strings.Builder
	code, err := h.Run(ctx, Command{Argv: []string{"git", "--exec-path"}, Env: []string{"GIT_EXEC_PATH="}, Stdout: &output})
	execPath := strings.TrimSpace(output.String()) // TOP/mingw64/libexec/git-core
	if err != nil || code != 0 || !filepath.IsAbs(execPath) {
		return ""
	}
	return filepath.Join(execPath, "..", "..", "..")
}

// holdsWSL reports whether a folder is one of Windows' own, in which bash.exe starts WSL.
func (h *Host) holdsWSL(folder string) bool {
	own := []string{h.Getenv("SystemRoot"), filepath.Join(h.Getenv("LOCALAPPDATA"), "Microsoft", "WindowsApps")}
	return slices.ContainsFunc(own, func(dir string) bool {
		return filepath.IsAbs(dir) && fsx.Within(strings.ToLower(dir), strings.ToLower(filepath.Clean(folder)))
	})
}
