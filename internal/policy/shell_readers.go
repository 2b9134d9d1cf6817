package policy

import (
	"slices"
	"strings"
)

// usage is what is known of one invocation of a program. The zero value is for a program that is not known.
type usage struct {
	known        bool    // files holds all the arguments that are paths
	readsOnly    bool    // it changes nothing, and reads nothing but files
	needsSandbox bool    // it may read what files does not name, so only a sandbox can keep secrets from it
	files        []token // what it reads
	git          gitArgs // of git: its subcommand and what follows
}

// usageOf looks a command up among the programs that are known to be able to only read.
func (p parser) usageOf(name string, inv invocation) usage {
	args := inv.tokens[1:]
	switch name {
	case "git":
		return gitUsage(args)
	case "find":
		return p.findUsage(inv)
	case "test", "[":
		return testUsage(args)
	case "tree":
		args = withoutTreeFilters(args)
	}
	if r := readerOf(name); r != nil {
		return r.usage(name, args)
	}
	if touchesNoFile(name, args) { // but the shell lists folders for its globs
		return usage{known: true, readsOnly: true, files: filter(args, token.isGlob)}
	}
	return usage{}
}

// reader describes programs that only read, so long as they are given only the listed flags.
type reader struct {
	names       string // space-separated
	flags       flagSet
	recursive   string // the flags that make it walk folders, or "*" if it always may
	readsCwd    bool   // with no operand, it reads the current directory
	scriptFlags string // if set, its first operand is a script or pattern unless one of these flags is given; "-" for none
	canWrite    bool   // some flag makes it write or run a program, so a glob must not be able to supply a flag
}

// The flags of the readers that have too many for one line.
const (
	searchFlags = "regexp: ignore-case invert-match word-regexp line-regexp fixed-strings count line-number " +
		"files-with-matches files-without-match only-matching quiet with-filename no-filename no-messages text null color " +
		"max-count: context after-context: before-context: "
	grepFlags = searchFlags + "extended-regexp perl-regexp recursive include: exclude: exclude-dir:"
	rgFlags   = searchFlags + "files hidden no-ignore heading no-heading smart-case multiline json glob: iglob: type: " +
		"type-not: max-depth: max-columns: sort:"
	lsFlags = "all almost-all color human-readable group-directories-first sort: time-style: recursive"
)

var readers = []*reader{
	{names: "cat tac rev", flags: flagSet{"AbeEnstTuv", "number show-all"}},
	{names: "head tail", flags: flagSet{digits + "qvn:c:", "lines: bytes: quiet"}},
	{names: "wc", flags: flagSet{"clmwL", "lines words bytes chars"}},
	{names: "nl", flags: flagSet{"b:n:s:v:w:", ""}},
	{names: "cut", flags: flagSet{"sb:c:d:f:", "delimiter: fields: characters: complement"}},
	{names: "cmp comm paste column", flags: flagSet{"123lst", ""}},
	{names: "od", flags: flagSet{"abcdxvA:j:N:t:", ""}},
	{names: "md5sum sha1sum sha256sum sha512sum cksum readlink realpath", flags: flagSet{"bef", ""}},
	{names: "stat", flags: flagSet{"Ltc:", "format: printf:"}},
	{names: "file", flags: flagSet{"bi", "brief mime mime-type"}, canWrite: true},
	{names: "sort", flags: flagSet{"bdfghnrsuVzk:t:", "reverse unique numeric-sort key: field-separator:"}, canWrite: true},
	{names: "uniq", flags: flagSet{"cdiu", "count repeated unique"}, canWrite: true},
	{names: "sed", flags: flagSet{"nEr", "quiet"}, scriptFlags: "-", canWrite: true},
	{names: "ls", flags: flagSet{"1aAcCdFghiklmnoprRsStuUvx", lsFlags}, recursive: "R recursive", readsCwd: true},
	{names: "grep egrep fgrep", flags: flagSet{digits + "abcEFGhHiIlLnoPqrsvwxzZe:m:A:B:C:", grepFlags},
		recursive: "r recursive", scriptFlags: "e regexp"},
	{names: "rg", flags: flagSet{"0acFHiIlnNoPqsSuUvwxe:g:m:t:A:B:C:M:T:", rgFlags},
		recursive: "*", scriptFlags: "e regexp files", canWrite: true},
	{names: "diff", flags: flagSet{"abBiqNsuwyU:", "brief unified color"}, recursive: "*"},
	{names: "du", flags: flagSet{"achkmsd:", "max-depth: exclude: summarize human-readable"}, recursive: "*", readsCwd: true},
	{names: "tree", flags: flagSet{"adfFi", "dirsfirst gitignore noreport"}, recursive: "*", readsCwd: true, canWrite: true},
	{names: "jq", flags: flagSet{"cejMrsS", "raw-output compact-output slurp sort-keys"}, scriptFlags: "-", canWrite: true},
}

// readerOf returns the entry of readers for a program, or nil.
func readerOf(name string) *reader {
	return find(readers, func(r *reader) bool { return listed(r.names, name) })
}

func (r *reader) usage(name string, args []token) usage {
	parsed := r.flags.parse(args)
	recursive := r.recursive == "*" || parsed.has(r.recursive)
	use := usage{known: true, needsSandbox: recursive || slices.ContainsFunc(args, token.isGlob)}
	use.readsOnly = parsed.safe && (!r.canWrite || !slices.ContainsFunc(args, token.mayExpandToFlag))
	operands := parsed.operands
	if r.scriptFlags != "" && !parsed.has(r.scriptFlags) && len(operands) > 0 {
		use.readsOnly = use.readsOnly && operands[0].literal() && isSafeScript(name, operands[0].text)
		operands = operands[1:]
	}
	if len(operands) == 0 && (r.readsCwd || recursive) {
		operands = []token{{text: "."}}
	}
	if name == "uniq" && len(operands) > 0 { // a second operand is its output
		use.readsOnly = use.readsOnly && len(operands) == 1 && !operands[0].glob && operands[0] == args[len(args)-1]
	}
	use.files = slices.DeleteFunc(operands, func(t token) bool { return t.text == "-" })
	for _, value := range parsed.lateValues {
		if !consistsOf(value.text, digits+"+-") && !parsed.has("include exclude exclude-dir") && name != "rg" {
			use.files = append(use.files, value)
		}
	}
	return use
}

// withoutTreeFilters drops -L, -I and -P with their values, which tree does not read as getopt would.
func withoutTreeFilters(args []token) (rest []token) {
	for i := 0; i < len(args); i++ {
		if listed("-L -I -P", args[i].text) && i+1 < len(args) && args[i+1].literal() {
			i++
		} else {
			rest = append(rest, args[i])
		}
	}
	return rest
}

// isSafeScript reports whether the program text given to sed or jq can only filter its input. A grep pattern always can.
func isSafeScript(name, script string) bool {
	switch name {
	case "sed":
		if rest, ok := strings.CutPrefix(script, "s"); ok && rest != "" && strings.ContainsAny(rest[:1], "/|#,") {
			parts := strings.Split(rest[1:], rest[:1])
			return len(parts) == 3 && consistsOf(parts[2], digits+"gpiI") && !slices.ContainsFunc(parts, mayHideDelimiter)
		}
		return printsRanges(script)
	case "jq":
		return !strings.Contains(script, "import") && !strings.Contains(script, "include") && !strings.Contains(script, "modulemeta")
	}
	return true
}

// mayHideDelimiter reports whether sed could end a part of its script elsewhere than strings.Split did.
func mayHideDelimiter(part string) bool {
	return strings.ContainsAny(part, "\n[") || strings.HasSuffix(part, `\`)
}

// printsRanges recognises sed scripts such as "10,20p" and "/^func/,/^}/p".
func printsRanges(script string) bool {
	parts := strings.Split(script, "/")
	for i, part := range parts {
		if isRegexp := i%2 == 1; (isRegexp && mayHideDelimiter(part)) || (!isRegexp && !consistsOf(part, digits+",$+!;pdq= ")) {
			return false
		}
	}
	return len(parts)%2 == 1
}

// touchesNoFile recognises the commands that only print, or only set how the shell handles errors.
func touchesNoFile(name string, args []token) bool {
	switch name {
	case "printf": // -v and %n set a variable
		return len(args) > 0 && args[0].literal() && !args[0].isFlag() && !hasDirective(args[0].text, digits+"#'-+ .*hjlLtz", "n")
	case "command":
		return len(args) > 0 && args[0].literal() && listed("-v -V", args[0].text)
	case "date":
		return all(args, func(t token) bool { return t.literal() && (t.text == "-u" || strings.HasPrefix(t.text, "+")) })
	case "set":
		const errorFlags = "-e -u -x -eu -ex -eux -o -eo -euo -euxo pipefail"
		return len(args) > 0 && all(args, func(t token) bool { return listed(errorFlags, t.text) })
	}
	return listed("echo true false : pwd exit sleep seq tr basename dirname whoami id uname nproc which type", name)
}

// hasDirective reports whether a printf-like format has "%", then any of the modifiers, and then the verb.
func hasDirective(format, modifiers, verb string) bool {
	return slices.ContainsFunc(strings.Split(format, "%")[1:], func(directive string) bool {
		return strings.HasPrefix(strings.TrimLeft(directive, modifiers), verb)
	})
}

// testUsage is usageOf for test and [. Their flag -v is not safe, since it evaluates its operand.
func testUsage(args []token) usage {
	use := usage{known: true, readsOnly: true}
	for i, arg := range args {
		takesFile := listed("-e -f -d -s -r -w -x -L -h", arg.text)
		safe := takesFile || !arg.isFlag() || listed("-n -z -a -o -eq -ne -lt -le -gt -ge", arg.text)
		use.readsOnly = use.readsOnly && arg.literal() && safe
		if takesFile && i+1 < len(args) {
			use.files = append(use.files, args[i+1])
		}
	}
	return use
}

// findUsage is usageOf for find. It also records the commands that find would run as commands of the line.
func (p parser) findUsage(inv invocation) usage {
	const plain = "-print -print0 -prune -empty -not -o -a -or -and ! ( ) -depth -xdev -quit -ls -executable -readable"
	const withValue = "-name -iname -path -ipath -wholename -regex -iregex -regextype -type -maxdepth -mindepth -size " +
		"-mtime -mmin -perm -user -printf"
	use := usage{known: true, readsOnly: true, needsSandbox: true}
	args := inv.tokens[1:]
	for ; len(args) > 0 && !args[0].isFlag() && !listed("! (", args[0].text); args = args[1:] {
		use.readsOnly = use.readsOnly && !args[0].mayExpandToFlag()
		use.files = append(use.files, args[0])
	}
	if len(use.files) == 0 {
		use.files = []token{{text: "."}}
	}
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case listed("-exec -execdir -ok -okdir", arg.text):
			end := i + 1
			for end < len(args) && args[end].text != ";" && (args[end].text != "+" || args[end-1].text != "{}") {
				end++
			}
			use.readsOnly = p.findExec(args[i+1:end], inv.cwd) && use.readsOnly && arg.text == "-exec"
			i = end
		case listed(withValue, arg.text) && i+1 < len(args) && args[i+1].literal():
			i++
		case !listed(plain, arg.text):
			use.readsOnly = false
		}
	}
	return use
}

// findExec records the command of an -exec, with a glob for "{}". It reports whether no expansion could end it early.
func (p parser) findExec(tokens []token, cwd cwdSet) bool {
	if len(tokens) == 0 {
		return false
	}
	inner := slices.Clone(tokens)
	for i, t := range inner {
		if t.text == "{}" {
			inner[i] = token{text: "./*", glob: true}
		} else if strings.Contains(t.text, "{}") {
			inner[i].dynamic = true
		}
	}
	p.invoke(invocation{tokens: inner, written: join(tokens, innerSpace), cwd: cwd})
	return all(tokens, token.literal)
}
