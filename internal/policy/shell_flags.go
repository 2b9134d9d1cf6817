package policy

import (
	"slices"
	"strings"
)

// flagSet lists the flags of a program that are known to be safe. Listing the unsafe ones would not do: programs accept
// abbreviations, and gain flags.
type flagSet struct {
	short string // letters, each followed by ":" if it takes a value, as for getopt
	long  string // space-separated names, likewise
}

// parseFlag reads one argument that starts with "-". It returns the letters or the name that it sets, whether the next
// argument is its value, and whether all that it sets is in the set.
func (f flagSet) parseFlag(arg string) (names []string, takesNext, ok bool) {
	if name, isLong := strings.CutPrefix(arg, "--"); isLong {
		name, _, attached := strings.Cut(name, "=")
		takesValue := listed(f.long, name+":")
		return []string{name}, takesValue && !attached, takesValue || listed(f.long, name)
	}
	for i := 1; i < len(arg); i++ {
		at := strings.IndexByte(f.short, arg[i])
		if at < 0 || arg[i] == ':' {
			return names, false, false
		}
		names = append(names, arg[i:i+1])
		if strings.HasPrefix(f.short[at+1:], ":") {
			return names, i == len(arg)-1, true
		}
	}
	return names, false, true
}

// skip returns the arguments after the leading flags, or nil unless all of those flags are in the set and literal.
func (f flagSet) skip(args []token) []token {
	for len(args) > 0 && args[0].isFlag() {
		if args[0].text == "--" {
			return args[1:]
		}
		_, takesNext, ok := f.parseFlag(args[0].text)
		if !ok || !args[0].literal() || (takesNext && (len(args) < 2 || !args[1].literal())) {
			return nil
		}
		if takesNext {
			args = args[1:]
		}
		args = args[1:]
	}
	return args
}

// arguments are a program's arguments, split into flags and operands.
type arguments struct {
	flags      []string
	operands   []token
	lateValues []token // the values of flags that follow an operand, which BSD's programs take for operands too
	safe       bool    // every flag is in the flagSet, and no expansion could add one
}

func (f flagSet) parse(args []token) arguments {
	parsed := arguments{safe: true}
	flagsEnded := false
	for i := 0; i < len(args); i++ {
		arg := args[i]
		parsed.safe = parsed.safe && !arg.dynamic
		switch {
		case flagsEnded || !arg.isFlag():
			parsed.operands = append(parsed.operands, arg)
		case arg.text == "--":
			flagsEnded = true
		default:
			names, takesNext, ok := f.parseFlag(arg.text)
			parsed.flags = append(parsed.flags, names...)
			parsed.safe = parsed.safe && ok
			if takesNext && i+1 < len(args) {
				i++
				parsed.safe = parsed.safe && args[i].literal()
				if len(parsed.operands) > 0 {
					parsed.lateValues = append(parsed.lateValues, args[i])
				}
			}
		}
	}
	return parsed
}

// has reports whether one of the space-separated flags is set.
func (a arguments) has(names string) bool {
	return slices.ContainsFunc(a.flags, func(flag string) bool { return listed(names, flag) })
}
