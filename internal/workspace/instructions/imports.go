package instructions

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	maxHops     = 5    // how far imports nest; Claude Code's manual has given both four and five
	maxMentions = 1000 // how many are looked up at one time
)

// withImports returns each of files followed by what it imports. No file comes twice, which ends a cycle, and none whose
// name is among given.
func (r *Reader) withImports(files []file, given []string) (all []file) {
	looked := 0
	var add func(f file, hops int)
	add = func(f file, hops int) {
		if slices.Contains(given, f.name) {
			return
		}
		given = append(slices.Clip(given), f.name)
		all = append(all, f)
		if hops == maxHops {
			return
		}
		for _, mention := range mentions(f.content) {
			if looked++; looked > maxMentions || len(all) >= len(files)+maxFiles {
				return
			}
			if imported, found := r.readImport(f, mention); found {
				add(imported, hops+1)
			}
		}
	}
	for _, f := range files {
		add(f, 0)
	}
	return all
}

// readImport returns the file that a mention in from names. Most mentions that name none are of people or packages.
func (r *Reader) readImport(from file, mention string) (file, bool) {
	// The punctuation of a sentence may follow the path.
	for _, spelled := range slices.Compact([]string{mention, strings.TrimRight(mention, `.,;:!?)]*_"'`)}) {
		path := fsx.Abs(filepath.Dir(from.path), spelled)
		if rest, inHome := strings.CutPrefix(spelled, "~/"); inHome {
			path = filepath.Join(r.guard.Home, rest)
		}
		if f, found := r.read(filepath.Clean(path), from.path+": @"+spelled, from.above); found {
			f.imported = true
			return f, true
		}
	}
	return file{}, false
}

var (
	// importPattern matches an @ that starts a word, and the path after it, in which a backslash keeps a space. A path that
	// starts with two slashes or a backslash is none, since on Windows even a look at it would contact another machine.
	importPattern = text.Regexp(`(?:^|\s)[(*_]*@(/?[^\s/\\#](?:\\ |[^\s\\#])*)`)
	fenceLine     = text.Regexp("^[\\s>]*(?:(?:[-*+]|\\d+[.)])\\s+)?(?:(`{3,})([^`]*)|(~{3,})(.*))$")
	listItem      = text.Regexp(`^\s*(?:[-*+]|\d+[.)])\s`)
	spanOrComment = text.Regexp("(?s)<!--.*?(?:-->|$)|```[^`].*?```|``[^`].*?``|`(?:[^`\n]|\n[^`\n])+`")
)

// mentions returns the paths that follow an @ in Markdown, in order, outside code and comments.
func mentions(markdown string) (paths []string) {
	if !strings.Contains(markdown, "@") {
		return nil
	}
	prose := spanOrComment().ReplaceAllString(withoutCodeBlocks(markdown), " ")
	for _, match := range importPattern().FindAllStringSubmatch(prose, maxMentions) {
		if path := strings.ReplaceAll(match[1], `\ `, " "); !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// withoutCodeBlocks drops the fenced blocks, and the indented ones outside lists.
func withoutCodeBlocks(markdown string) string {
	var prose strings.Builder
	var fence string // the one that opened the current block
	var inParagraph, inList bool
	for line := range strings.SplitSeq(markdown, "\n") {
		var marker, info string
		if match := fenceLine().FindStringSubmatch(line); match != nil {
			marker, info = match[1]+match[3], match[2]+match[4]
		}
		indented := strings.HasPrefix(line, "    ") || strings.HasPrefix(line, "\t")
		switch {
		case fence != "":
			if strings.HasPrefix(marker, fence) && strings.TrimSpace(info) == "" {
				fence = ""
			}
		case indented && !inParagraph && !inList:
		case marker != "" || strings.TrimSpace(line) == "":
			fence = marker
			inParagraph = false
		default:
			inList = listItem().MatchString(line) || (inList && (inParagraph || indented || line[0] == ' '))
			inParagraph = line[0] != '#'
			prose.WriteString(line)
		}
		prose.WriteByte('\n')
	}
	return prose.String()
}
