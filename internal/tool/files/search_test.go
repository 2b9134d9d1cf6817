package files

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

func TestGlob(t *testing.T) {
	w := newWorker(t)
	for _, name := range []string{"a.go", ".hidden/b.go", "src/c.go", "src/d.ts", "src/deep/e.go", ".git/f.go", "../outside/g.go"} {
		w.put(name, "")
	}
	w.gives("Glob", with{"pattern": "**/*.go"}, ".hidden/b.go\na.go\nsrc/c.go\nsrc/deep/e.go\n")
	w.gives("Glob", with{"pattern": "./src/*.{go,ts}"}, "src/c.go\nsrc/d.ts\n")
	w.gives("Glob", with{"pattern": "*", "path": "src"}, "src/c.go\nsrc/d.ts\nsrc/deep/\n")
	w.gives("Glob", with{"pattern": "{a.go,src/deep/*}"}, "a.go\nsrc/deep/e.go\n")
	w.gives("Glob", with{"pattern": "**/deep/"}, "src/deep/\n")
	w.gives("Glob", with{"pattern": w.path("src/*.ts"), "path": "src"}, "src/d.ts\n")
	w.gives("Glob", with{"pattern": "*.ts"}, `No files match. To look in every subfolder, start the pattern with "**/".`)
	for _, pattern := range []string{"../outside/*", w.path("../outside/**")} {
		if action, _, _ := w.prepare("Glob", with{"pattern": pattern}); action.Target != w.path("../outside") || action.Kind != policy.Read {
			t.Errorf("%s is decided as %+v", pattern, action)
		}
	}
}

func TestGrep(t *testing.T) {
	w := newWorker(t)
	w.put("a.go", "one\nTwo\ntwo two\n")
	w.put("src/b.txt", "two")
	w.gives("Grep", with{"pattern": "two"}, "a.go:3:two two\nsrc/b.txt:1:two\n")
	w.gives("Grep", with{"pattern": "(?i)two", "output_mode": "count"}, "a.go:2\nsrc/b.txt:1\n")
	w.gives("Grep", with{"pattern": "(?i)two", "output_mode": "files_with_matches", "head_limit": 2}, "a.go\nsrc/b.txt\n")
	w.gives("Grep", with{"pattern": "^one$", "path": "a.go", "head_limit": 9007199254740993}, "a.go:1:one\n")
	for _, glob := range []string{"*.txt", "src/*", "./src/**", "!*.go"} {
		w.gives("Grep", with{"pattern": "two", "glob": glob}, "src/b.txt:1:two\n")
	}
	w.gives("Grep", with{"pattern": "two", "head_limit": 1},
		"a.go:3:two two\n[More matches: narrow the pattern, path or glob, or go on with offset=1.]")
}

func TestSearchesStayWithinTheLimit(t *testing.T) {
	w := newWorker(t)
	w.call.Limit = 500
	for n := range 60 {
		w.put(fmt.Sprintf("a-long-name-%d", n), "x")
	}
	for name, pattern := range map[string]string{"Glob": "*", "Grep": "x"} {
		if got := w.do(name, with{"pattern": pattern}).Text; !strings.HasPrefix(got, "a-long-name-0") || !strings.Contains(got, "\n[More") {
			t.Errorf("%s gave %q", name, got)
		}
	}
}

func TestSearchesShowOnlyWhatReadMay(t *testing.T) {
	w := newWorker(t)
	for _, name := range []string{"open", ".env", "vault/a", "asked/a", "asked/.env", "asked/denied", "state/state.db",
		"../outside/a", "../outside/.env"} {
		w.put(name, "needle")
	}
	rules := &w.call.Guard.Chain[0]
	rules.Deny, rules.Ask = w.rules("Read(vault/**)", "Read(asked/denied)"), w.rules("Read(asked/**)")
	w.call.Guard.Private = []string{w.path("state")}
	w.gives("Glob", with{"pattern": "**"}, "open\n"+forbiddenNote(4))
	w.gives("Grep", with{"pattern": "needle"}, "open:1:needle\n"+forbiddenNote(4))

	// These run only once they are approved.
	w.gives("Grep", with{"pattern": "needle", "path": "../outside"}, w.path("../outside/a")+":1:needle\n"+forbiddenNote(1))
	w.gives("Grep", with{"pattern": "needle", "path": "asked"}, "asked/a:1:needle\n"+forbiddenNote(2))
	w.gives("Grep", with{"pattern": "needle", "path": ".env"}, ".env:1:needle\n")
}

func TestSearchesKeepToWhatAToolListLetsReadSee(t *testing.T) {
	w := newWorker(t)
	w.put("src/a.go", "needle")
	w.put("src/b.txt", "needle")
	w.call.Guard.Chain[0].Only = w.rules("Read(src/*.go)")
	w.gives("Grep", with{"pattern": "needle"}, "src/a.go:1:needle\n"+forbiddenNote(1))
}

func TestIgnoreFilesAboveAndInOtherRepositories(t *testing.T) {
	w := newWorker(t)
	w.put("../.gitignore", "*.txt")
	w.put(".gitignore", "\uFEFF*.log\r\nbuild/\r\n")
	for _, name := range []string{"src/a.txt", "src/a.log", "build/b", "vendor/.git", "vendor/c.log"} {
		w.put(name, "")
	}
	w.gives("Glob", with{"pattern": "**"}, ".gitignore\nsrc/a.txt\nvendor/c.log\n")
	w.gives("Glob", with{"pattern": "src/*"}, "src/a.txt\n")
	w.gives("Glob", with{"pattern": "build/*"}, "build/b\n")
	w.put("../.git/info/exclude", "/work/vendor")
	w.gives("Glob", with{"pattern": "**"}, ".gitignore\n")
}

func TestTheExcludesOfAWorktreeApply(t *testing.T) {
	w := newWorker(t)
	w.put(".git", "gitdir: ../elsewhere\n")
	w.put("../elsewhere/HEAD", "ref: refs/heads/main\n")
	w.put("../elsewhere/info/exclude", "*.log")
	w.put("a.log", "")
	w.put("a.txt", "")
	w.gives("Glob", with{"pattern": "*"}, "a.txt\n")
}

func TestIgnoreFilesApplyInEveryWorkingDirectory(t *testing.T) {
	for _, name := range []string{"a", "a-name-longer-than-work"} {
		t.Run(name, func(t *testing.T) {
			w := newWorker(t)
			second := w.path("../" + name)
			w.call.Guard.Chain[0].Directories = []string{w.dir, second}
			w.put("../"+name+"/.gitignore", "*.log")
			w.put("../"+name+"/src/a.log", "")
			w.put("../"+name+"/src/a.txt", "")
			w.gives("Glob", with{"pattern": "*", "path": second + "/src"}, filepath.Join(second, "src", "a.txt")+"\n")
		})
	}
}

func TestIgnoreAgreesWithGit(t *testing.T) {
	w := newWorker(t)
	git := func(arguments ...string) string {
		command := exec.CommandContext(t.Context(), "git", arguments...)
		command.Dir, command.Env = w.dir, []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
		out, err := command.Output()
		w.must(err)
		return string(out)
	}
	git("init")
	for _, dir := range []string{"", "a/", "a/b/", "b/", "b/a/", "a/b/a/"} {
		for _, name := range []string{"x.log", "y", "{y}", "#z", "!z", "s p"} {
			w.put(dir+name, "")
		}
	}
	patterns := strings.Split(`*|*.log|a|a/|/a|b/|a/b|a/*|a/**|a/**/|**/b|a/**/y|*/|y/|/y|?|[a-b]|[!a]|{y}|#z|\#z|\!z|y  |s\ p|**|*/y|x**g|[|y\|**/a/*.log|\{y\}|s\ p |y\ |y\\ `, "|")
	random := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		var files [][]string
		for _, name := range []string{".gitignore", "a/.gitignore"} {
			var lines []string
			for range random.IntN(4) {
				lines = append(lines, []string{"", "", "!"}[random.IntN(3)]+patterns[random.IntN(len(patterns))])
			}
			w.put(name, strings.Join(lines, "\n"))
			files = append(files, lines)
		}
		listed, _, _ := strings.Cut(w.do("Glob", with{"pattern": "**"}).Text, "No files match.")
		got := slices.Sorted(strings.Lines(listed))
		if want := slices.Sorted(strings.Lines(git("ls-files", "--others", "--exclude-standard"))); !slices.Equal(got, want) {
			t.Fatalf("with %q\ngot  %q\nwant %q", files, got, want)
		}
	}
}

func FuzzIgnore(f *testing.F) {
	f.Add("!a/**\n\\ b  \n[\n{", "a/b")
	f.Fuzz(func(t *testing.T, content, name string) {
		rules := parseIgnore("/r", content+"\n!*")
		if name != "" && !strings.Contains(name, "/") && ignored(rules, "/r/"+name, false) {
			t.Error("the last rule did not win")
		}
	})
}

func FuzzMatcher(f *testing.F) {
	for _, pattern := range []string{`(?i)kelvin`, `open|close`, `\w+Error\(`, `(ab)*c`, `x|`, `(?i)é|b+`, `a?B{2}`, `(?i:ſ)o|^$`, `^B|\b.`, `B*`, `\QB`,
		`(?m)^c$`, `\x{FFFD}`, `[^\x00-\x{10FFFF}]`, `\pL{2}\B`, `s\nc`} {
		for _, line := range []string{"\u212Aelvin", "KELVIN", "it closes", "newError(", "c", "", "É", "BB", "So", "ſo", "\xff", "it closes\r\nc\r\n"} {
			f.Add(pattern, line)
		}
	}
	f.Fuzz(func(t *testing.T, pattern, line string) {
		m, err := newMatcher(pattern)
		if err != nil {
			return
		}
		if m.matches([]byte(line)) != m.exact.MatchString(line) {
			t.Errorf("the quick tests change the answer; the needles are %v", m.needles)
		}
		var missed []byte
		for each := range strings.Lines(line + "\n") {
			if m.exact.MatchString(strings.TrimSuffix(each[:len(each)-1], "\r")) {
				break
			}
			missed = append(missed, each...)
		}
		if got := m.misses([]byte(line + "\n")); !slices.Equal(got, missed) {
			t.Errorf("it passes over %q, want %q", got, missed)
		}
		var got [][]int
		for match := range m.all(t.Context(), []byte(line)) {
			got = append(got, []int{match.start, match.end})
		}
		if want := m.exact.FindAllStringIndex(line, -1); !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("the matches are %v, want %v", got, want)
		}
	})
}

func TestAPatternWithCountlessStatesStaysRightAndSmall(t *testing.T) {
	m, err := newMatcher(`a[abé]{20}[cd]`)
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var line []byte
		for range 60 {
			line = append(line, []string{"a", "b", "é"}[random.IntN(3)]...)
		}
		if line = append(line, 'c'); m.matches(line) != m.exact.Match(line) {
			t.Fatalf("wrong for %s", line)
		}
		if size := 4*len(m.table) + 64*len(m.threads); size > maxAutomatonSize+1000 {
			t.Fatalf("it has grown to %d bytes", size)
		}
	}
}

// Lines that do not match are passed over a buffer at a time.
func TestContextAndNumbersHoldAcrossBuffers(t *testing.T) {
	w := newWorker(t)
	const lines, gap = 30_000, 997
	for _, context := range []int{0, 1, 40} {
		var file, want strings.Builder
		for n := 1; n <= lines; n++ {
			line, mark := strings.Repeat("x", n%23), "-"
			if n%gap == gap/2 {
				line, mark = "needle", ":"
			}
			file.WriteString(line + "\r\n")
			if distance := n%gap - gap/2; distance == -context && context > 0 && n > gap {
				want.WriteString("--\n")
			}
			if distance := n%gap - gap/2; max(distance, -distance) <= context {
				fmt.Fprintf(&want, "a%s%d%s%s\n", mark, n, mark, line)
			}
		}
		w.put("a", file.String())
		for _, pattern := range []string{"needle$", `^[d-n]+$`} {
			w.gives("Grep", with{"pattern": pattern, "-C": context, "head_limit": 0}, want.String())
		}
	}
}

func forbiddenNote(paths int) string {
	return "[Not searched, or only in part: " + plural(paths, "path") + " (not yours to read without asking).]"
}
