//go:build !linux

package proc

// withoutAbstractSockets calls start. Only Linux has abstract Unix sockets.
func withoutAbstractSockets(start func()) { start() }
