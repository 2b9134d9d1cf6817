package policy

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// randomLine builds a line from commands that read, write or look outside. Its paths stay within the scratch folder.
func randomLine(r *rand.Rand, depth int) string {
	inner := func() string { return randomLine(r, depth-1) }
	quoted := func() string { return "'" + strings.ReplaceAll(inner(), "'", `'\''`) + "'" }
	file := func() string {
		return pick(r, "a", "a", "b", "sub/c", "'a'", `"b"`, "new", "./a", "sub/../a", "link/secret", "../outside/secret", ".env", "*", "{a,new}", "$x")
	}
	if depth == 0 {
		return pick(r,
			"cat", "cat -n", "head -1", "wc -l", "ls -la", "grep -n a", "grep -r a", "sort", "sort -r", "uniq", "sed -n 1p", "sed s/a/z/", "echo", "test -f", "cut -c1-30",
			"git log --oneline --", "git diff --", "git status", "git blame", "find", "cd sub && cat", "cd link; cat",
			"touch", "rm -f", "tee", "sort -o new", "sort --out new", "uniq a", "sed -i s/a/z/", "sed 'w new'", "find . -delete -name", "git branch",
			"git tag", "git diff --output", "git log --outp", "git rm -f",
		) + " " + file()
	}
	switch r.IntN(9) {
	case 0, 1:
		return inner() + pick(r, " | ", " && ", " || ", "; ", "\n", " & wait; ", " |& ") + inner()
	case 2:
		return fmt.Sprintf(pick(r, "echo $( %s )", `echo "$( %s )"`, "echo `%s`", "x=$( %s )", "echo ${y:-$( %s )}", "cat <<E\n$( %s )\nE\n:"), inner())
	case 3:
		return inner() + pick(r, " >/dev/null", " 2>&1", " >&2", " < "+file(), " > "+file(), " >> "+file(), " 2> "+file(), " &> "+file(), " >& "+file(), " <> "+file())
	case 4:
		return pick(r, "env ", "env LC_ALL=C ", "command ", "nice -n 1 ", "timeout 9 ", "time ", "! ", "echo new | xargs ", "find a | xargs ") + inner()
	case 5:
		return pick(r, "sh -c ", "bash -c ", "eval ", "echo ") + quoted()
	case 6:
		return fmt.Sprintf(pick(r, "( %s )", "{ %s; }", "if true; then %s; fi", "for x in a; do %s; done", "ls # %s"), inner())
	}
	return inner()
}

func snapshot(t *testing.T, root string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			files[path] = fmt.Sprint(info.Mode(), info.Size(), info.ModTime())
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestCommandsJudgedReadOnlyChangeNothing(t *testing.T) {
	for _, program := range []string{"bash", "git"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	// The lines that are allowed only in a sandbox run without one too. They may show a secret then, but must change nothing.
	for _, sandboxed := range []bool{false, true} {
		root, g := onDisk(t, Context{Mode: Explore}, map[string]string{
			"work/a": "b\na\n", "work/b": "a\n", "work/sub/c": "c\n", "work/-onew": "", "work/.gitignore": ".env\n", "work/.env": "a hidden\n",
			"outside/secret": "a hidden\n", "work/link": "-> ../outside",
		})
		g.Sandboxed = func() bool { return sandboxed }
		run := func(line string) (string, error) {
			cmd := exec.CommandContext(t.Context(), "bash", "-c", line)
			cmd.Dir, cmd.Env = g.Dir(), []string{"PATH=" + os.Getenv("PATH"), "HOME=" + g.Home, "GIT_OPTIONAL_LOCKS=0"}
			output, err := cmd.CombinedOutput()
			return string(output), err
		}
		if output, err := run("git init -q --template= && git add . && git -c maintenance.auto=false -c user.name=T -c user.email=t@example.com commit -qm Start"); err != nil {
			t.Fatal(output, err)
		}
		r := rand.New(rand.NewPCG(4, 2))
		before := snapshot(t, root)
		ran := map[string]bool{}
		for range 800 {
			line := randomLine(r, 1+r.IntN(3))
			if ran[line] || g.Decide(Action{Kind: Command, Target: line}).Verdict != Allow {
				continue
			}
			ran[line] = true
			if output, _ := run(line); !sandboxed && strings.Contains(output, "hidden") {
				t.Fatalf("%q read a secret", line)
			}
			if !maps.Equal(before, snapshot(t, root)) {
				t.Fatalf("%q changed something", line)
			}
		}
		if len(ran) < 100 {
			t.Errorf("only %d lines were judged read-only", len(ran))
		}
	}
}

func BenchmarkDecide(b *testing.B) {
	c := Context{Allow: rules(b, "Bash(go test:*) ; Bash(npm run *) ; Edit(src/**)"), Deny: rules(b, "Bash(git push:*) ; Bash(curl:*) ; Read(secrets/**)")}
	for i := range 20 {
		c.Deny = append(c.Deny, Rule{"Read", fmt.Sprintf("*.ignored%d", i)})
	}
	_, g := onDisk(b, c, map[string]string{"work/src/app/main.go": ""})
	g.Chain = append(g.Chain, g.Chain[0])
	b.Run("first of a turn", func(b *testing.B) {
		for b.Loop() {
			fresh := &Guard{Chain: g.Chain, Workspace: g.Workspace}
			fresh.Decide(act(fresh, "Read src/app/main.go"))
		}
	})
	for _, row := range [][2]string{
		{"read", "Read src/app/main.go"},
		{"write", "Edit src/app/main.go"},
		{"command", "Bash git log --oneline -5"},
		{"pipeline", "Bash cd src && go test ./... 2>&1 | tail -20"},
	} {
		b.Run(row[0], func(b *testing.B) {
			for b.Loop() {
				if d := g.Decide(act(g, row[1])); d.Verdict != Allow {
					b.Fatal(d)
				}
			}
		})
	}
}
