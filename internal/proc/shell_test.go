//go:build unix

package proc

import (
	"os"
	"testing"
)

// The folders are laid out as on Windows, and git is a script.
func TestTheBashForWindowsIsNeverWSLs(t *testing.T) {
	const system, apps, scoop = "Windows/System32", "Local/Microsoft/WindowsApps", "scoop/apps/git/current"
	at := folders(t, system, apps, scoop+"/bin", "scoop/shims", "msys/bin")
	for _, folder := range []string{system, apps, scoop + "/bin", "msys/bin"} {
		check(t, os.WriteFile(at(folder+"/bash.exe"), nil, 0o755))
	}
	shim := "#!/bin/sh\necho \"${GIT_EXEC_PATH:-" + at(scoop+"/mingw64/libexec/git-core") + "}\"\n"
	check(t, os.WriteFile(at("scoop/shims/git"), []byte(shim), 0o755))
	for name, test := range map[string]struct{ path, want string }{
		"git behind a shim": {at("msys/bin") + ":" + at("scoop/shims"), scoop + "/bin"},
		"another bash":      {at("msys/bin"), "msys/bin"},
		"none":              {"", "Programs/Git/bin"},
	} {
		t.Run(name, func(t *testing.T) {
			h := NewHost([]string{
				"PATH=" + at(system) + ":" + at(apps) + ":" + test.path, "GIT_EXEC_PATH=/elsewhere",
				"SystemRoot=" + at("WINDOWS"), "LOCALAPPDATA=" + at("Local"), "ProgramFiles=" + at("Programs"),
			}, nil)
			if got, want := h.findWindowsBash(), at(test.want+"/bash.exe"); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}
