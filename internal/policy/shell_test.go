package policy

import (
	"slices"
	"strings"
	"testing"
)

func TestCommandsThatOnlyRead(t *testing.T) {
	anywhere := []string{
		"", "ls -la", "pwd", "cat a b | wc -l", "head -n 20 a; tail -5 a", "git log --oneline -5", "git --no-pager diff --stat HEAD~1",
		"git status --short && git branch -a", "git -C sub log -SOpen --format='%h %an'", "git diff main HEAD -- a.go", "git show HEAD:.env",
		"git blame -L 1,5 a.go", "git branch --list 'f*'", "git tag", "git stash list", "git rev-parse @{u}", "cd sub && cat ../a",
		"cd /home/ada/work && ls", "(cd sub && ls) && cat a", "ls >/dev/null 2>&1", "ls &>/dev/null", "grep -n 'a|b' a -A 3", "grep -e /etc/x a",
		"sed -n '10,20p' a", "sed -n '/^func/,/^}/p' a", "sed 's/a/b/g' a", "sort a | uniq -c | sort -rn | head", "wc -l < a", "jq -r .name a",
		`echo "exit: $?"`, "echo $(git rev-parse HEAD) ${x:-none}", "[ -f a ] && echo yes || echo no", "if test -d sub; then ls sub; fi",
		"command -v go", "which go", "env LC_ALL=C sort a", "timeout 5 cat a", "time ls", "/bin/ls", "bash -c 'cat a'", "cat <<'E'\n$(rm a)\nE",
		"set -euo pipefail; ls # rm a", `printf '%s\n' a`, "cat 'a*' \\\n b", "cut -d: -f1 a | tr a b", "date +%F",
	}
	sandboxed := []string{
		"grep -rn --include=*.go TODO .", "rg -n -g '*.go' TODO src", "cat *.md", "wc -l src/*.go", "ls -R", "tree -L 2", "du -sh .", "diff -u a b",
		`find . -type f \( -name '*.go' -o -name '*.md' \) -not -path './x/*'`, "find . -name '*.go' 2>/dev/null | xargs wc -l",
		"find src -type f -exec grep -l x {} +", "git ls-files | xargs grep -n x", "git grep -n x", "git diff one two",
	}
	never := []string{
		"echo x > a", "echo x >> a", "ls >& a", "ls &> a", "ls >| a", "cat <> a", "> a", "ls > $x", "cat a | tee b", "ls\ntouch a", "ls & touch a",
		"ls $(touch a)", "echo `touch a`", "echo ${x:-$(touch a)}", "cat <(touch a)", "cat <<E\n$(touch a)\nE", "x=$(touch a)", "echo <<< $(touch a)",
		"sort -o a b", "sort --out=a b", "sort -ro a b", "sort *", "sort {-o,a} b", "sort $x", "uniq a b", "uniq a*", "sed -i s/a/b/ a", "sed 'w b' a",
		"sed s/a/b/e a", "sed 's/a/b/w c' a", "sed -n '/a/r /etc/x' a", "find . -delete", "find . -fprint a", `find . -exec rm {} \;`, "find -L .",
		"find /", "rg --pre sh x", "grep -R x .", "grep -f ../x a", "tree -o a", "date -s now", "file -C", "wc --files0-from=a", "awk 1 a", "env", "env touch a",
		"git branch -D a", "git branch new", "git tag v1", "git diff --output=a", "git log --outp=a", "git -c a=b status", "git diff --ext-diff",
		"git grep -GOsh x", "git log --format=%G?", "git diff --no-index a b", "git diff ../x a", "git blame .env", "git -C .. log", "git stash", "git config a b",
		"git remote add a b", "cat ../x", "cat ~/x", "cat ~bob/x", "cat $HOME/x", "cat .env", "cat .e''nv", `cat .e\nv`, `cat $'\056env'`, "cat .*/x", "cat */../../x", "cat ../*",
		"cat < ../x", "head a -n ../x", "cd .. && ls", "cd && ls", "cd -; ls", "cd sub; cat ../a", "cd sub || cat ../a", "! cd sub && cat ../a", "cd sub | cat ../a",
		"(cd sub) && cat ../a", "env cd sub && cat ../a", "for i in 1 2; do cd sub; done", "echo ../x | xargs cat", "find . -printf ../x | xargs cat",
		"find 'a ../x b' 2>&1 | xargs cat",
		"./ls", "PATH=. ls", "PATH=.; ls", "export PATH=.; ls", "for PATH in .; do ls; done", "printf -v PATH .", "printf %n PATH", "BASH_ENV=a bash -c ls",
		"ls() { ls; }", "echo $((x))", "echo ${x@P}", "echo ${!x}", "echo ${x:=a}", "[[ a -eq 1 ]]", "test -v 'a[$(x)]'", "$x", "l?", "sudo ls", "bash a", "sh -c \"$x\"",
		"echo a\r#; touch a", "ls &>/dev/null touch a", `echo $'\' ; touch a ; '\'`, "ls {PATH}>/dev/null", "ls (",
	}
	plain := newGuard(Context{Mode: Explore})
	inside := inSandbox(newGuard(Context{Mode: Explore}))
	t.Run("with or without a sandbox", func(t *testing.T) {
		expectLines(t, plain, Allow, anywhere...)
		expectLines(t, inside, Allow, anywhere...)
		for _, line := range anywhere {
			if !plain.ReadsOnly(line) {
				t.Errorf("%q is allowed, but ReadsOnly is false", line)
			}
		}
	})
	t.Run("only in a sandbox", func(t *testing.T) {
		expectLines(t, plain, Refuse, sandboxed...)
		expectLines(t, inside, Allow, sandboxed...)
	})
	t.Run("never", func(t *testing.T) {
		expectLines(t, plain, Refuse, never...)
		expectLines(t, inside, Refuse, never...)
	})
}

func TestGitCalls(t *testing.T) {
	for _, row := range []struct {
		name, line string
		want       []int
	}{
		{"each read", "git status && git log", []int{0, 14}},
		{"after a variable and before a wrapper", "CI=1 nice git log", []int{5}},
		{"not a write", "git commit; git log", []int{12}},
		{"not in a script that does more", "sh -c 'git status; make'", nil},
		{"not on a line with an unsupported construct", "git log; echo $((x))", nil},
	} {
		t.Run(row.name, func(t *testing.T) {
			var got []int
			for _, call := range newGuard(Context{}).GitCalls(row.line, false) {
				got = append(got, call.Offset)
			}
			if !slices.Equal(got, row.want) {
				t.Errorf("got %v, want %v", got, row.want)
			}
		})
	}
}

func TestAnAllowMustCoverTheWholeLine(t *testing.T) {
	allow := rules(t, "Bash(go test:*) ; Bash(mkdir:*) ; Bash(env:*) ; Bash(find:*) ; Bash(uv run:*) ; Bash(KEY=1 make:*) ; Edit(logs/**)")
	g := newGuard(Context{Allow: allow})
	expectLines(t, g, Allow, "cd x && go test ./... 2>&1 | tail", "go test -run 'A|B' >/dev/null", "CGO_ENABLED=0 timeout 60 go test", "export CI=1; go test",
		"mkdir -p src/{a,b} $x", "go test > logs/a", "git status && go test", "sh -c 'go test'", "uv run pytest", "KEY=1 make all", "env",
		"for p in a b; do go test ./$p; done", "cat a | xargs mkdir", `find . -exec mkdir {}.d \;`)
	expectLines(t, g, Ask, "go test && touch a", "go test; touch a", "go test\ntouch a", "go test & touch a", "go test `touch a`", "go test <(touch a)",
		"go test > a", "go test > $x", "go test < ../x", "cd logs; go test > a", "cd .. && go test", "go test; cat .env", "LD_PRELOAD=a go test", "PATH=.; go test",
		"LD_PRELOAD=a sh -c 'go test'", "BASH_ENV=a bash -c ''", "env PATH=. go test", "env rm a", "env -i rm a", `find . -exec rm {} \;`, "sudo go test", "./go test",
		"go test $((x))", "go test (", "KEY=2 make", "cd x && git status && go test", "sh -c 'git status; go test'", "git status > logs/a", "go test > /tmp/a")
	expectLines(t, inSandbox(g), Allow, "go test > /tmp/a", "cd x && git status && go test")
}

func TestADenyNeedMatchOnlyOneCommand(t *testing.T) {
	g := newGuard(Context{Mode: Bypass, Deny: rules(t, "Bash(git push:*) ; Bash(curl:*) ; Read(vault) ; Edit(gen/**)")})
	expectLines(t, g, Refuse, "true && git push", "ls | git push", `'git'  "push"`, `g\it pu''sh`, "/usr/local/bin/git push", "git -C . --no-pager push", "A=1 git push",
		"env -i A=1 git push", "env -u A git push", "env -S 'git push'", "sh -c 'git push'", `bash -lc "cd $x; git push"`, "bash -euo pipefail -c 'curl x'",
		`sh -c "sh -c 'git push'"`, "sudo -u ada git push", "timeout -s KILL 5s nice -n 1 nohup git push", "xargs -I{} curl {}", `find . -exec curl {} \;`,
		"eval git push", "echo $(git push)", "echo ${x:-`curl x`}", "x=$(curl x)", "export x=$(curl x)", "f() { git push; }", "if true; then git push; fi",
		"case a in a) curl x;; esac", "[[ $(curl x) ]]", "bash <<E\ngit push\nE", "sh <<< 'git push'", "echo git push | sh", "trap 'git push' EXIT", "watch 'curl x'",
		"uv run curl x", "exec git push", "git push\n(", "cat vault/k", "cd vault", "grep -z x a vault/k", "python < vault/k", "tar cf a vault", "echo > gen/a", "rm -r gen",
		strings.Repeat("env ", 100)+"curl", strings.Repeat("(", 100_000), strings.Repeat("ls;", 3000)+"curl")
	expectLines(t, g, Allow, "git pull", "git stash push", "git commit -m 'git push'", "echo curl vault", "command -v curl", "xargs grep curl", "grep vault a",
		"cat > a <<'E'\ngit push\nE", "curling", "cat gen/a", "bash run.sh <<< \"it's\"")
}

func FuzzCommand(f *testing.F) {
	for _, seed := range []string{"cd a && git -C b diff ~ | xargs -n", "find -exec {} + -exec", "a=(1) b[0]=2 <<E\nE", "sudo '' -c", "sed s/ ''*", "export -p a= 'b'", "sh -c", "cat <<''\n\n"} {
		f.Add(seed)
	}
	explorer := inSandbox(newGuard(Context{Mode: Explore}))
	denier := newGuard(Context{Mode: Bypass, Deny: rules(f, "Bash(curl:*)")})
	f.Fuzz(func(t *testing.T, line string) {
		if explorer.Decide(act(explorer, "Bash "+line)).Verdict == Allow && !explorer.ReadsOnly(line) {
			t.Errorf("%q is allowed in explore", line)
		}
		if denier.Decide(act(denier, "Bash curl x\n"+line)).Verdict != Refuse {
			t.Errorf("%q hides the command before it", line)
		}
	})
}
