//go:build unix

package worktree

import (
	"testing"
)

func TestAFirstSnapshotIsTheFilesOnDisk(t *testing.T) {
	const (
		files    = "mkdir d; echo one > d/one; echo two > two; chmod +x two; ln -s d link; "
		objectOf = `$(git rev-parse HEAD:two | sed 's|..|.git/objects/&/|')`
	)
	for name, test := range map[string]struct {
		script string
		packed string // how many blobs are copied from the user's repository
	}{
		"committed":      {"git init -q; " + files + commit, "3"},
		"sha256":         {"git init -q --object-format=sha256; " + files + commit, "3"},
		"packed":         {"git init -q; " + files + commit + "; git gc -q", "3"},
		"changed since":  {"git init -q; " + files + commit + "; echo more >> two; rm link; touch new", "2"},
		"sparse":         {"git init -q; " + files + commit + "; git sparse-checkout set near", "2"},
		"no commit":      {"git init -q; " + files, "0"},
		"damaged object": {"git init -q; " + files + commit + "; rm -f " + objectOf + "; touch " + objectOf, "0"},
		"absolute path in HEAD": {"git init -q; " + files + `
			tree=$(printf '100644 /x/y\000abcdefghijklmnopqrst' | git hash-object -t tree -w --literally --stdin)
			git update-ref HEAD $(git -c user.name=u -c user.email=u@example.com commit-tree -m odd $tree)`, "0"},
	} {
		t.Run(name, func(t *testing.T) {
			w := emptyWorld(t)
			w.sh(w.work, test.script)
			before := w.files(w.work)
			base := parseBaseline(w.base(w.work, ""))
			w.sameFiles(w.files(w.work), before)
			w.has(w.sh(w.root, "git --git-dir stores/* count-objects -v"), "in-pack: "+test.packed+"\n")

			// The store has every object itself.
			w.sh(w.work, "rm -rf .git")
			w.sh(w.root, "git --git-dir stores/* archive "+base.Tree+" | tar -x -C ~")
			w.sameFiles(w.files(w.home), w.files(w.work))
		})
	}
}
