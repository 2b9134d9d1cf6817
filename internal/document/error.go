package document

import "fmt"

// Reason classifies an [Error], for a caller that words it differently or tries a more lenient reading.
type Reason int

// The reasons.
const (
	Invalid        Reason = iota // bad syntax, or a value that the caller refuses
	TooDeep                      // more than MaxDepth levels
	TooLarge                     // more than the Limits allow
	SecondDocument               // a YAML file with several documents
	UnknownAlias                 // a YAML alias with no anchor before it
	RecursiveAlias               // a YAML alias inside its own anchor
	DuplicateKey                 // only with YAMLReader.UniqueKeys
)

// An Error is a mistake at one line of a document. It never quotes the lines around it, which may hold secrets.
type Error struct {
	Line   int
	Cause  string
	Reason Reason
	Path   []string // the keys that lead to the mistake, if it lies in a YAML map
}

// Error returns "line: cause", for the caller to put after the file's name and a colon.
func (e *Error) Error() string { return fmt.Sprintf("%d: %s", e.Line, e.Cause) }

// Errorf returns an [Error] whose reason is [Invalid].
func Errorf(line int, format string, args ...any) error {
	return &Error{Line: line, Cause: fmt.Sprintf(format, args...)}
}
