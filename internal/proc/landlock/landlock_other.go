//go:build !linux

package landlock

// ScopeAbstractSockets calls start. Only Linux has abstract Unix sockets.
func ScopeAbstractSockets(start func()) { start() }

// RestrictsSocketFiles reports false, since only Linux has Landlock.
func RestrictsSocketFiles() bool { return false }
