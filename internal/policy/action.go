// Package policy decides whether a worker's tool call may run. It keeps no state, and sees the disk only through
// Guard.Resolve and through package secret, which tells whether a file holds a credential.
// A tool describes its call as an [Action], and [Guard.Decide] answers allow, ask or refuse.
//
// Start at decide.go, which follows one decision past the hard limits (decide_limits.go) and through the nine steps in
// docs/permissions.md. decide_command.go applies those steps to a command line, which shell_parser.go and the other
// shell_*.go files turn into commands and the files that they touch. The rule*.go files match one rule against one call.
// guard.go compiles the rules that context.go stores, protected.go lists the protected paths, and secrets.go the secret files.
// network.go decides which hosts (host.go) a command may reach.
// approval.go says what an approval shows and grants, and person.go which calls only a person may approve.
package policy

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is the sort of thing that a call does.
type Kind int

// The kinds. They are stored by name.
const (
	Coordinate Kind = iota // a team, task, skill or memory tool
	Inspect                // a Go tool registered as read-only
	Read
	Write
	Command
	Fetch
	Search
	MCP
	Custom  // any other Go tool
	Network // a sandboxed command's connection
)

const kindNames = "coordinate inspect read write command fetch search mcp custom network"

func (k Kind) String() string { return strings.Fields(kindNames)[k] }

// MarshalText gives the kind's name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads a kind's name.
func (k *Kind) UnmarshalText(name []byte) error { return setByName(kindNames, k, string(name)) }

// Action is what a call would touch. Its JSON is hashed into the keys of stored approvals, so the tags and the order
// of the fields must not change, and a new field must be omitempty.
type Action struct {
	Tool string `json:"tool,omitempty"`
	// FullName is an MCP tool's ALIAS__TOOL, if Tool had to end in a hash. A rule may use either name.
	FullName string `json:"full_name,omitempty"`
	Kind     Kind   `json:"kind,omitempty"`
	// Target is the real path (Read, Write), the command line, the URL, the query, the template (AgentCreate), or the
	// arguments (MCP, Custom).
	Target string `json:"target,omitempty"`
	// GivenPath is the absolute path before links were followed. Deny and ask rules match it as well as Target.
	GivenPath   string `json:"named,omitempty"`
	Unsandboxed bool   `json:"unsandboxed,omitempty"`
	// Dir is the real path of the directory in which a command starts, or empty for Guard.Dir.
	Dir string `json:"dir,omitempty"`
	// Domains are the hosts that a command asks to reach.
	Domains Hosts `json:"domains,omitempty"`
	// Alias is another name of the template that Target names. Rules match either.
	Alias string `json:"-"`
}

// Verdict is the answer to a call. A greater one is stricter.
type Verdict int

// The verdicts. They are stored by name.
const (
	Allow Verdict = iota
	Ask
	Refuse
)

const verdictNames = "allow ask deny"

func (v Verdict) String() string { return strings.Fields(verdictNames)[v] }

// MarshalText gives "allow", "ask" or "deny".
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads "allow", "ask" or "deny", in any letter case.
func (v *Verdict) UnmarshalText(name []byte) error { return setByName(verdictNames, v, string(name)) }

// Decision is a verdict and, unless that is Allow, a reason with its remedy, which the model and the person read.
type Decision struct {
	Verdict Verdict
	Reason  string
}

func setByName[T ~int](names string, value *T, name string) error {
	list := strings.Fields(names)
	i := slices.Index(list, strings.ToLower(strings.TrimSpace(name)))
	if i < 0 {
		return fmt.Errorf("%q is not one of %s", name, strings.Join(list, ", "))
	}
	*value = T(i)
	return nil
}
