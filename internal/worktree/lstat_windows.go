package worktree

import "os"

func lstat(path string) (fileStatus, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return fileStatus{}, err
	}
	return fileStatus{isDir: info.IsDir(), isBlob: info.Mode().Type()&^os.ModeSymlink == 0, changed: info.ModTime()}, nil
}
