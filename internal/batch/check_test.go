package batch

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// oddValues returns values that mean something to a shell, and seeded mixtures of them.
func oddValues(n int) []string {
	values := []string{
		"", "plain", "two words", "it's", `"`, `\`, `\'`, "$HOME", "$(touch ran)", "`touch ran`", "; touch ran #", "'; touch ran; '",
		`"; touch ran; "`, "a[$(touch ran)]", "\ntouch ran\n", "END", "END)", "*", "~", "{a,b}", "{item}", "!", "é", ")", "\t", "\r", "7", "&", "-n",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for pieces := len(values); len(values) < n; {
		values = append(values, values[random.IntN(pieces)]+values[random.IntN(pieces)]+values[random.IntN(pieces)])
	}
	return values
}

// runBash runs a script in an empty folder, in which "touch ran" would leave a file.
func runBash(t *testing.T, script string) string {
	t.Helper()
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("there is no bash")
	}
	command := exec.CommandContext(t.Context(), "bash", "-c", script)
	command.Dir = t.TempDir()
	out, err := command.CombinedOutput()
	if left, _ := os.ReadDir(command.Dir); err != nil || len(left) > 0 {
		t.Fatalf("bash ended with %v, left %v and printed %q", err, left, out)
	}
	return string(out)
}

func TestAValueIsOneWordToBash(t *testing.T) {
	// Each prints its value in angle brackets, once for each word.
	for name, pattern := range map[string]string{
		"bare":                      `printf '<%s>' {item}`,
		"in double quotes":          `printf '<%s>' "{item}"`,
		"in single quotes":          `printf '<%s>' '{item}'`,
		"in dollar quotes":          `printf '%s' $'\x3c{item}\x3e'`,
		"in a part of a word":       `printf %s \<{item}"$unset"\>`,
		"after a variable":          `a='<'; printf %s "$a{item}>"`,
		"in a substitution":         `printf %s "$(printf '<%s>' "{item}")"`,
		"in a process":              `cat <(printf '<%s>' {item})`,
		"in an assignment":          `export v={item}; printf '<%s>' "${v}"`,
		"in a list and a pattern":   `for v in {item}; do case "$v" in {item}) printf '<%s>' "$v";; esac; done`,
		"in a test":                 `[[ {item} == {item} && $(printf 1) -eq 1 ]] && printf '<%s>' {item}`,
		"in a here-string":          `v=$(cat <<< "<{item}>"); printf %s "$v"`,
		"beside a comment":          `printf '<%s>' {item} # {item}`,
		"behind sh -c":              `sh -c 'printf "<%s>" {item}'`,
		"behind bash -ec, quoted":   `env A=1 bash -o pipefail -ec "printf '<%s>' \"{item}\""`,
		"as an argument of sh -c":   `sh -c 'printf "<%s>" "$1"' sh {item}`,
		"behind a shell's variable": `"$BASH" -O extglob -c 'printf "<%s>" {item}'`,
		"behind eval":               `eval printf "'<%s>'" {item}`,
		"behind both":               `bash -c "eval 'printf \"<%s>\" {item}'"`,
	} {
		t.Run(name, func(t *testing.T) {
			var script, want strings.Builder
			for _, value := range oddValues(60) {
				command, err := Text(value).Check(pattern)
				if err != nil {
					t.Fatalf("%q: %v", value, err)
				}
				script.WriteString(command + "\n")
				want.WriteString("<" + value + ">")
			}
			if got := runBash(t, script.String()); got != want.String() {
				t.Errorf("got  %q\nwant %q", got, want.String())
			}
		})
	}
}

func TestAValueThatIsNotSafeInItsPlaceIsRefused(t *testing.T) {
	for name, c := range map[string]struct{ pattern, admits string }{
		"a here-document":        {"cat <<END\n{item}\nEND", "$(touch ran)"},
		"a quoted here-document": {"cat <<'END'\n{item}\nEND", `\'`},
		"one in a substitution":  {"v=$(cat <<END\n{item}\nEND\n); printf '%s\\n' \"$v\"", "it's"},
		"arithmetic":             {`echo $(( {item} + 0 ))`, "7"},
		"a numeric test":         {`[[ "{item}" -ge 0 ]] && echo {item}`, "7"},
		"a command in one":       {`[[ $(printf %s {item} | wc -c) -ge 0 ]] && printf '%s\n' {item}`, "two words"},
		"let":                    {`let v={item}+1; echo {item}`, "7"},
		"an index":               {`v[{item}]=1; echo {item}`, "7"},
		"a declared array":       {`declare -a v={item}; echo {item}`, "7"},
		"a script with escapes":  {`bash -c $'echo \x22{item}\x22'`, "plain"},
		"a pipe into a shell":    {`echo echo {item} | sh`, "plain"},
		"a shell's document":     {"bash <<END\necho {item}\nEND", "plain"},
		"a sourced process":      {`. <(echo echo {item})`, "plain"},
		"a substituted script":   {`eval "$(echo echo {item})"`, "plain"},
		"a trap":                 {`(trap 'echo {item}' EXIT)`, "plain"},
		"a variable's name":      {`[[ -v {item} ]] 2>&-; echo {item}`, "plain"},
	} {
		t.Run(name, func(t *testing.T) {
			var script, want strings.Builder
			refused := 0
			for _, value := range oddValues(60) {
				command, err := Text(value).Check(c.pattern)
				if err == nil {
					script.WriteString(command + "\n")
					want.WriteString(value + "\n")
				} else if refused++; value == c.admits {
					t.Errorf("%q: %v", value, err)
				}
			}
			if got := runBash(t, script.String()); got != want.String() || refused == 0 {
				t.Errorf("%d were refused\ngot  %q\nwant %q", refused, got, want.String())
			}
		})
	}
}

func TestCheck(t *testing.T) {
	item := Item(`{"id":7,"path":"a b","HOME":"x"}`)
	for name, c := range map[string]struct{ pattern, want, problem string }{
		"other braces are text":     {pattern: `ls ${HOME} {a,b} '{"a": 1}' {path}`, want: `ls ${HOME} {a,b} '{"a": 1}' 'a b'`},
		"the shell's own variable":  {pattern: `for id in 1; do echo ${id}; done`, want: `for id in 1; do echo ${id}; done`},
		"no placeholder, no parse":  {pattern: `if (`, want: `if (`},
		"an interpreter's argument": {pattern: `python3 -c 'print({id})' {path}`, want: `python3 -c 'print(7)' 'a b'`},
		"a script's own flag":       {pattern: `sh lint.sh -c {path}`, want: `sh lint.sh -c 'a b'`},
		"a dot as a folder":         {pattern: `timeout 9 ruff check {path} .`, want: `timeout 9 ruff check 'a b' .`},
		"an interpreter's code":     {pattern: `uv run python3 -c 'open("{path}")'`, problem: "as an argument"},
		"a remote command":          {pattern: `ssh host ls {path}`, problem: "plain name"},
		"an unset variable":         {pattern: `test -f ${path}`, problem: "write $path or {path}"},
		"after a backslash":         {pattern: `ls \{path}`, problem: "no value can be quoted"},
		"in backquotes":             {pattern: "ls `ls {path}`", problem: "no value can be quoted"},
		"in a default":              {pattern: `ls ${a:-{path}}`, problem: "no value can be quoted"},
		"as a delimiter":            {pattern: "cat <<{id}\n7\n", problem: "the check"},
		"an open quote":             {pattern: `ls "{path}`, problem: "cannot be parsed"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := item.Check(c.pattern)
			checkOutcome(t, got, err, c.want, c.problem)
		})
	}
}

// checkOutcome wants the result want or, if problem is set, an error that says that.
func checkOutcome(t *testing.T, got string, err error, want, problem string) {
	t.Helper()
	if problem != "" && (err == nil || !strings.Contains(err.Error(), problem)) {
		t.Errorf("got %q and %v, want an error with %q", got, err, problem)
	} else if problem == "" && (err != nil || got != want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}
