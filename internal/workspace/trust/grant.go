package trust

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
)

// A Part is a setting in a workspace's file that takes effect only with trust.
type Part struct {
	File  string // in a review and a digest, relative to the workspace
	Key   string
	Value string
}

// Shown returns the value for a person to judge: in full, unless it is a secret.
func (p Part) Shown() string {
	if p.Key == "tokens" || p.Key == "database_url" {
		return "[redacted]"
	}
	return strings.NewReplacer(`\u0026`, "&", `\u003c`, "<", `\u003e`, ">").Replace(p.Value)
}

// A Grant is what a person approved in one workspace. The zero value approves nothing.
type Grant struct {
	Workspace string            `json:"workspace"`
	Digest    string            `json:"digest"`
	Links     map[string]string `json:"links,omitempty"` // where each link led
	// Choices has a digest of each choice that the files made, by its id. It is nil in a grant of a release that recorded
	// none. Such a grant holds for all that it showed, and approves no choice.
	Choices map[string]string `json:"choices,omitzero"`
	// IDE is the digest of Request.IDE. It is "" in a grant of a release that did not read those files. Such a grant holds
	// whatever they say, and approves none of it.
	IDE string `json:"ide,omitempty"`
}

// isOutgrownBy reports whether a choice needs trust, and is new or has changed since the grant.
func (g Grant) isOutgrownBy(c choice) bool {
	return g.Choices != nil && c.beyond && g.Choices[c.id()] != c.digest()
}

// A Store keeps grants in the user's state directory, one file for each workspace.
type Store struct{ StateDir string }

func (s Store) path(workspace string) string {
	return filepath.Join(s.StateDir, "trust", hash(workspace)[:32]+".json")
}

// load returns a workspace's grant. One that is unreadable, damaged or for another workspace counts as none.
func (s Store) load(files *watch.Files, workspace string) (grant Grant, ok bool) {
	data, _ := files.Read(s.path(workspace))
	if json.Unmarshal(data, &grant) != nil || grant.Workspace != workspace {
		return Grant{}, false
	}
	return grant, true
}

// Save records a grant. Servers that are running see it as they see any other change of a file.
func (s Store) Save(grant Grant) error {
	data, _ := json.MarshalIndent(grant, "", "  ") // It is plain data.
	if err := fsx.WritePrivate(s.path(grant.Workspace), append(data, '\n')); err != nil {
		return fmt.Errorf("cannot record the trust: %w", err)
	}
	return nil
}

// Remove withdraws the trust in a workspace, if it has any.
func (s Store) Remove(workspace string) error {
	if err := os.Remove(s.path(workspace)); !watch.Missing(err) {
		return err
	}
	return nil
}

// digest identifies a set of parts. Grants store it, so a change to how it is made withdraws every grant.
func digest(parts []Part) string {
	lines := make([]string, len(parts))
	for i, part := range parts {
		lines[i] = fmt.Sprintf("%q %q %q", part.File, part.Key, part.Value)
	}
	slices.Sort(lines)
	return hash(fmt.Sprintf("%q", lines))
}

func hash(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s))) }
