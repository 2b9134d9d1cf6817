package auth

import (
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
)

func TestServersThatStartTogetherKeepOneLocalToken(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state", "token")
	tokens := make([]string, 4)
	var group sync.WaitGroup
	for i := range tokens {
		group.Go(func() {
			var err error
			tokens[i], err = LocalToken(path)
			equal(t, "error", err, nil)
		})
	}
	group.Wait()
	kept, err := os.ReadFile(path)
	must(t, err)
	for _, token := range tokens {
		equal(t, "token", token+"\n", string(kept))
	}
	info, err := os.Stat(path)
	must(t, err)
	if runtime.GOOS != "windows" {
		equal(t, "mode", info.Mode().Perm(), 0o600)
	}
}

func TestAnEmptyTokenFileGetsANewToken(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(path, []byte(" \n"), 0o600))
	token, err := LocalToken(path)
	must(t, err)
	equal(t, "length", len(token), 26)
}
