// Package document reads YAML, JSON and TOML as people write them, into one tree of [Node] values with line numbers.
//
// Each syntax has a file of its own. All of them report a mistake as an [Error] and stop at the same [Limits], so a
// file from an untrusted repository cannot stall the server. What the keys mean is for the caller to decide.
package document

import "strings"

// Kind is the type of a [Node].
type Kind int

// The kinds of node.
const (
	Null Kind = iota
	String
	Literal // a number or a boolean
	List
	Map
)

// A Node is a value in a document. A map keeps its order, which some formats give a meaning.
type Node struct {
	Kind  Kind
	Line  int
	Key   string  // as written; a list's items have their list's key
	Text  string  // a String or Literal as written, without its quotes
	Items []*Node // a List's items or a Map's entries
}

// IsCollection reports whether n is a List or a Map.
func (n *Node) IsCollection() bool { return n.Kind == List || n.Kind == Map }

// Name returns the node's key in the form that [Fold] gives.
func (n *Node) Name() string { return Fold(n.Key) }

// Get returns the first entry of a Map that has this [Node.Name]. If there is none, it returns a Null node.
func (n *Node) Get(name string) *Node {
	for _, item := range n.Items {
		if n.Kind == Map && item.Name() == name {
			return item
		}
	}
	return &Node{Line: n.Line, Key: name}
}

// Fold drops letter case and separators from a key, so that max_turns, maxTurns and Max-Turns all give maxturns.
func Fold(key string) string { return dropSeparators.Replace(strings.ToLower(key)) }

var dropSeparators = strings.NewReplacer("_", "", "-", "", " ", "")
