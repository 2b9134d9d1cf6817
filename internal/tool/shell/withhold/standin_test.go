package withhold

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

func TestOldStandInsGoButNotAtEveryWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := standIns{dir: t.TempDir()}
		write := func(content string) string {
			path, err := d.write([]byte(content))
			if err != nil {
				t.Fatal(err)
			}
			return path
		}
		old, longAgo := write("old"), time.Now().Add(-2*standInMaxAge)
		if err := os.Chtimes(filepath.Dir(old), longAgo, longAgo); err != nil {
			t.Fatal(err)
		}
		recent := write("recent")
		if !fsx.Exists(old) {
			t.Error("the next write has looked at all of them again")
		}
		time.Sleep(standInMaxAge / 2)
		if write("late"); fsx.Exists(old) || !fsx.Exists(recent) {
			t.Errorf("the old one is there: %t, and the recent one: %t", fsx.Exists(old), fsx.Exists(recent))
		}
	})
}
