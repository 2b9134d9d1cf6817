package markup

import "strings"

// syntax is as much of a language as its colours need.
type syntax struct {
	names       string // its names and file extensions
	comment     string // starts a comment that ends with its line
	open, close string // enclose any other comment
	quotes      string
	keywords    string
	anyCase     bool // of keywords
}

// scannerFor returns the scanner for a language's name or a file's path, or nil if there is none.
func scannerFor(language string) scanner {
	name := strings.ToLower(language[strings.LastIndexAny(language, "./")+1:])
	if name == "diff" || name == "patch" {
		return scanDiff
	}
	for i := range syntaxes {
		if listed(syntaxes[i].names, name) {
			return syntaxes[i].scan
		}
	}
	return nil
}

const cKeywords = "break case catch class const continue default do else enum false finally for if new return static switch this throw " +
	"true try void while "

// syntaxes holds only constants, so the linker lays it out and no start of the program pays for it.
var syntaxes = [...]syntax{
	{
		names: "go golang", comment: "//", open: "/*", close: "*/", quotes: "\"'`",
		keywords: "break case chan const continue default defer else fallthrough false for func go goto if import interface iota map nil " +
			"package range return select struct switch true type var",
	},
	{
		names: "javascript js jsx mjs cjs typescript ts tsx", comment: "//", open: "/*", close: "*/", quotes: "\"'`",
		keywords: cKeywords + "as async await delete export extends from function implements import in instanceof interface let null of " +
			"private public readonly super type typeof undefined var yield",
	},
	{
		names: "python py pyi", comment: "#", quotes: `"'`,
		keywords: "False None True and as assert async await break class continue def del elif else except finally for from global if " +
			"import in is lambda nonlocal not or pass raise return self try while with yield",
	},
	{
		names: "rust rs", comment: "//", open: "/*", close: "*/", quotes: `"`,
		keywords: "Self as async await break const continue crate dyn else enum false fn for if impl in let loop match mod move mut pub " +
			"ref return self static struct super trait true type unsafe use where while",
	},
	{
		names: "c h cc cpp c++ cxx hpp objc", comment: "//", open: "/*", close: "*/", quotes: `"'`,
		keywords: cKeywords + "NULL auto bool char define delete double endif extern float goto ifdef ifndef include inline int long " +
			"namespace nullptr private public short sizeof struct template typedef typename union unsigned using virtual",
	},
	{
		names: "java kotlin kt kts csharp cs c# scala swift dart groovy php", comment: "//", open: "/*", close: "*/", quotes: `"'`,
		keywords: cKeywords + "abstract async await boolean def extends final foreach fun func function guard implements import in int " +
			"interface let namespace nil null object override package private protected public struct super throws use using val var when",
	},
	{
		names: "ruby rb rake gemfile", comment: "#", quotes: `"'`,
		keywords: "and begin case class def do else elsif end ensure false if in module nil not or raise require rescue return self then " +
			"true unless until when while yield",
	},
	{
		names: "shell sh bash zsh console makefile make dockerfile", comment: "#", quotes: `"'`,
		keywords: "ARG CMD COPY ENTRYPOINT ENV FROM RUN WORKDIR case do done elif else esac exit export fi for function if in local return " +
			"then until while",
	},
	{
		names: "sql", comment: "--", open: "/*", close: "*/", quotes: `'`, anyCase: true,
		keywords: "add alter and as asc begin by case column commit create default delete desc distinct drop else end exists from group " +
			"having in index inner insert into is join key left like limit not null on or order primary references select set table then " +
			"union unique update values when where with",
	},
	{names: "json jsonc jsonl json5", comment: "//", quotes: `"`, keywords: "false null true"},
	{names: "yaml yml toml ini env", comment: "#", quotes: `"`, keywords: "false null true"},
	{names: "css scss less", open: "/*", close: "*/", quotes: `"'`, keywords: "import important media"},
	{names: "html xml svg vue", open: "<!--", close: "-->", quotes: `"`},
}
