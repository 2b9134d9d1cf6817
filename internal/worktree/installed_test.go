//go:build unix

package worktree

import (
	"testing"
)

func TestInstalledPackagesFollowTheWorkThatNeedsThem(t *testing.T) {
	const (
		install   = "echo 1 > package.json; mkdir -p node_modules/new; echo 1 > node_modules/new/index"
		upgrade   = "echo 2 > package.json; cd node_modules; rm new/index; echo 2 > new/index; touch -t 198510260815 new/index"
		installed = "cat node_modules/new/index"
	)
	start := func(w *world, plan Plan) string {
		plan.Copy = []string{"node_modules"}
		return w.start(plan).Dir
	}
	for name, test := range map[string]func(w *world, coder string){
		"a dependant, also after a fix": func(w *world, coder string) {
			review := start(w, Plan{ID: "review", After: []string{"coder"}})
			w.equal(w.sh(review, installed), "1\n")
			w.sh(coder, upgrade)
			w.catchUp("review")
			w.equal(w.sh(review, installed), "2\n")
			w.list(w.changed("review"), "")
		},
		"a fork": func(w *world, _ string) {
			w.equal(w.sh(start(w, Plan{ID: "fork", ForkOf: "coder"}), installed), "1\n")
		},
		"a child, and then its parent": func(w *world, coder string) {
			child := start(w, Plan{ID: "child", Base: w.base(coder, "")})
			w.equal(w.sh(child, installed), "1\n")
			w.sh(child, upgrade)
			w.sh(coder, "echo own > node_modules/own")
			w.take("coder", "child")
			w.equal(w.sh(coder, installed+" node_modules/own"), "2\nown\n")
			w.list(w.changed("coder"), "package.json")
		},
		"not through a link that a worker has left": func(w *world, coder string) {
			review := start(w, Plan{ID: "review", After: []string{"coder"}})
			w.sh(review, "rm -r node_modules/new; ln -s '"+w.work+"' node_modules/new")
			w.sh(coder, upgrade)
			w.catchUp("review")
			w.sh(w.work, "test ! -e index")
		},
	} {
		for workspace, script := range map[string]string{"without packages": "true", "with some": "mkdir node_modules; touch node_modules/old"} {
			t.Run(name+", in a workspace "+workspace, func(t *testing.T) {
				w := newWorld(t, "echo node_modules/ > .gitignore; echo 0 > package.json")
				w.sh(w.work, script)
				coder := start(w, Plan{ID: "coder"})
				w.sh(coder, install)
				test(w, coder)
			})
		}
	}
}
