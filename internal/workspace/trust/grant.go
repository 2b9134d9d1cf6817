// Package trust holds a workspace's files to what only narrows a worker, until a person has approved the rest.
package trust

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A Part is a setting in a workspace's file that takes effect only with trust.
type Part struct {
	File  string // relative to the workspace
	Key   string
	Value string
}

// Shown is the value for a person to judge: whole, unless it is a secret.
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
}

// A Review is what needs trust in a workspace, with the grant that would approve exactly that.
type Review struct {
	Parts []Part
	Grant Grant
}

// NewReview returns the review of parts, and of the links that were met on the way to them.
func NewReview(parts []Part, fence *Fence) Review {
	return Review{parts, Grant{Workspace: fence.root, Digest: digest(parts), Links: fence.Links()}}
}

// Covers reports whether parts are exactly what was approved.
func (g Grant) Covers(parts []Part) bool {
	return g.Digest == digest(parts)
}

func digest(parts []Part) string {
	lines := make([]string, len(parts))
	for i, part := range parts {
		lines[i] = fmt.Sprintf("%q %q %q", part.File, part.Key, part.Value)
	}
	slices.Sort(lines)
	return hash(fmt.Sprintf("%q", lines))
}

// FileName is the name of the file that keeps a workspace's grant.
func FileName(workspace string) string {
	return hash(workspace)[:32] + ".json"
}

// ParseGrant reads a stored grant. One that is damaged, or for another workspace, approves nothing.
func ParseGrant(data []byte, workspace string) (grant Grant, ok bool) {
	if json.Unmarshal(data, &grant) != nil || grant.Workspace != workspace {
		return Grant{}, false
	}
	return grant, true
}

func hash(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:])
}
