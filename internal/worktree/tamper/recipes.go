package tamper

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// dialect says how make and just differ in what matters here.
type dialect struct {
	fileNames               []string
	fileOptions, dirOptions []string
	reference               func() *regexp.Regexp // a use of a variable, with its name as the first group
}

var (
	makeDialect = dialect{
		fileNames:   []string{"GNUmakefile", "makefile", "Makefile"},
		fileOptions: []string{"-f", "--file", "--makefile"},
		dirOptions:  []string{"-C", "--directory"},
		reference:   text.Regexp(`\$\$|\$[({]([\w.-]+)[)}]`),
	}
	justDialect = dialect{
		fileNames:   []string{"justfile", "Justfile", ".justfile"},
		fileOptions: []string{"-f", "--justfile"},
		dirOptions:  []string{"-d", "--working-directory"},
		reference:   text.Regexp(`\{\{\s*([\w-]+)\s*\}\}`),
	}

	assignmentLine = text.Regexp(`^(?:export |override )?([\w.-]+)\s*([:?+]*)=\s*(.*)`)
	includeLine    = text.Regexp(`^(?:-?include|sinclude|import\??)\s+(.*)`)
	ruleLine       = text.Regexp(`^@?([^\s#:][^#:]*)::?([^;#]*)(?:;(.*))?`)
	notATarget     = text.Regexp(`=|^\d+$`) // a variable's value, or the number of jobs
	wildcardCall   = text.Regexp(`\$\(wildcard ([^()]*)\)`)
)

// recipes is what a Makefile or a justfile defines, with the files that it includes.
type recipes struct {
	dialect
	variables map[string]string
	rules     map[string]*rule
	first     string // the target that runs if none is named
}

type rule struct{ needs, lines []string }

// runRecipes follows a call of make or just through the recipes of its targets, and of those that they need.
func (s *scanner) runRecipes(d dialect, args []string, at place) {
	if dir := option(args, d.dirOptions...); dir != "" {
		at = at.enter(dir)
	}
	files := s.nearest(at, d.fileNames...)
	if name := option(args, d.fileOptions...); name != "" {
		files = s.find(name, at)
	} else if len(files) > 0 {
		at.dirs = []string{path.Dir(files[0])}
	}
	s.guard(files...)
	r := &recipes{dialect: d, variables: map[string]string{"MAKE": "make"}, rules: map[string]*rule{}}
	for _, file := range files {
		at.script = file
		s.readRecipes(r, file, at, nil)
	}
	targets := slices.DeleteFunc(operands(args, slices.Concat(d.fileOptions, d.dirOptions)...), notATarget().MatchString)
	if len(targets) == 0 {
		targets = []string{cmp.Or(r.variables[".DEFAULT_GOAL"], r.first)}
	}
	at.observed = false
	for _, target := range targets {
		s.runTarget(r, target, at)
	}
}

// readRecipes adds a file's variables and rules to r. includers are the files through which it was reached.
func (s *scanner) readRecipes(r *recipes, file string, at place, includers []string) {
	if slices.Contains(includers, file) {
		return
	}
	var open []*rule // those that the next indented line belongs to
	for line := range strings.Lines(strings.NewReplacer("\\\r\n", " ", "\\\n", " ").Replace(s.read(file))) {
		line = strings.TrimRight(line, "\r\n")
		if strings.HasPrefix(line, "\t") || strings.HasPrefix(line, " ") {
			for _, rule := range open {
				rule.lines = append(rule.lines, line)
			}
		} else if m := assignmentLine().FindStringSubmatch(line); m != nil {
			if m[2] == "+" {
				m[3] = r.variables[m[1]] + " " + m[3]
			}
			r.variables[m[1]] = strings.Trim(m[3], `"' `)
		} else if m := includeLine().FindStringSubmatch(line); m != nil {
			for name := range strings.FieldsSeq(r.expand(m[1])) {
				for _, included := range s.find(strings.Trim(name, `"'`), at) {
					s.guard(included)
					s.readRecipes(r, included, at, append(slices.Clip(includers), file))
				}
			}
		} else if m := ruleLine().FindStringSubmatch(r.expand(line)); m != nil {
			open = r.addRules(strings.Fields(m[1]), strings.Fields(strings.NewReplacer("(", " ", ")", " ").Replace(m[2])), m[3])
		}
	}
}

// addRules adds prerequisites and a first line to the rules of targets, and returns those rules.
func (r *recipes) addRules(targets, needs []string, line string) (rules []*rule) {
	for _, target := range targets {
		if r.rules[target] == nil {
			r.rules[target] = &rule{}
		}
		if r.first == "" && !strings.HasPrefix(target, ".") && !strings.Contains(target, "%") {
			r.first = target
		}
		rule := r.rules[target]
		rule.needs = append(rule.needs, needs...)
		rule.lines = append(rule.lines, line)
		rules = append(rules, rule)
	}
	return rules
}

// expand replaces the variables in a line. One that is not known becomes a variable of the shell.
func (r *recipes) expand(line string) string {
	const maxDepth = 5 // A variable may refer to itself.
	for depth := 0; depth < maxDepth && len(line) < maxLength; depth++ {
		line = r.reference().ReplaceAllStringFunc(line, func(reference string) string {
			name := r.reference().FindStringSubmatch(reference)[1]
			if name == "" {
				return reference
			}
			if value, known := r.variables[name]; known {
				return value[:min(len(value), maxLength)]
			}
			return "${" + name + "}"
		})
	}
	return wildcardCall().ReplaceAllString(line, "$1")
}

func (s *scanner) runTarget(r *recipes, target string, at place) {
	rule := r.rules[target]
	if rule == nil || !s.firstVisit(at, "target", at.script, target) {
		return
	}
	first := ""
	for _, need := range slices.Backward(rule.needs) {
		first = need
		s.runTarget(r, need, at)
	}
	automatic := strings.NewReplacer("$$", "$", "$<", first, "$^", strings.Join(rule.needs, " "), "$@", target)
	for _, line := range rule.lines {
		s.shell(automatic.Replace(strings.TrimLeft(r.expand(line), " \t@+-")), at)
	}
}
