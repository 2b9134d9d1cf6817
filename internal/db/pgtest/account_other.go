//go:build !linux

package pgtest

import "syscall"

// handOver leaves the server to the test's own account.
func handOver(string) (*syscall.SysProcAttr, error) {
	return &syscall.SysProcAttr{}, nil
}
