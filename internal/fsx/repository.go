package fsx

import (
	"os"
	"path/filepath"
)

// RepositoryTop returns the top of the git repository that holds folder, or folder if none does. A repository in the home
// directory, in the root or in a shared folder such as /tmp is no project, and does not count.
func RepositoryTop(folder, home string) string {
	for dir := folder; dir != home && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err != nil || info.Mode()&os.ModeSticky != 0 {
			break
		}
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return folder
}
