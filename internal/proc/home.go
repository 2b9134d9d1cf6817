package proc

import (
	"os"
	"path/filepath"
	"strings"
)

// Home returns the home directory as git and bash take it, or "". Windows seldom sets HOME, and Git for Windows then takes
// the home drive's folder if that exists, and else the user's profile.
func (h *Host) Home() string {
	if home := h.Getenv("HOME"); home != "" {
		return home
	}
	if drive, path := h.Getenv("HOMEDRIVE"), h.Getenv("HOMEPATH"); drive != "" && path != "" {
		home := filepath.Clean(drive + path)
		isSystems := strings.EqualFold(home, filepath.Join(h.Getenv("SystemRoot"), "system32")) // as after "Run as"
		if info, err := os.Stat(home); err == nil && info.IsDir() && !isSystems {
			return home
		}
	}
	return h.Getenv("USERPROFILE")
}
