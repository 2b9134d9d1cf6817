//go:build !linux

package pgtest

import "syscall"

// serverAccount leaves the server to the test's own account.
func serverAccount(string) (*syscall.SysProcAttr, error) {
	return &syscall.SysProcAttr{}, nil
}
