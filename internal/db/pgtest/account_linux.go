package pgtest

import (
	"os"
	"syscall"
)

// serverAccount returns the account that the server is to run as, since PostgreSQL refuses root, and gives dir to it.
// The server also ends with a test that is killed.
func serverAccount(dir string) (*syscall.SysProcAttr, error) {
	const nobody = 65534
	account := &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() != 0 {
		return account, nil
	}
	account.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	return account, os.Chown(dir, nobody, nobody)
}
