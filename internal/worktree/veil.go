package worktree

// Hiding returns a manager that keeps from the worktrees which it writes what the user has not committed of the files
// that hides reports. hides is given a file's absolute path in the user's repository.
func (m *Manager) Hiding(hides func(path string) bool) *Manager {
	hiding := *m
	hiding.hides = hides
	return &hiding
}
