// Package mounter makes the many mounts that hide and protect paths inside a sandbox of Linux.
//
// Bubblewrap reads the whole table of mounts again after each one that it makes, and takes at most 9,000 arguments. So for a
// large layout it makes only the mounts that show the machine's files, and starts the running program with Name as its first
// argument and with the capabilities to mount. That makes the rest at a constant cost each, gives up every capability, and
// becomes the command. All of this happens while this package is initialized, so it works in a program that embeds the server too.
//
// plan.go has what the server tells it, and mount_linux.go what it does.
package mounter

import (
	"errors"
	"strings"
)

// Name is the first argument that makes this program a mounter. The second is the number of the descriptor from which it reads
// its Plan, and the others are the command. It must be the sandbox's only process, since any other would see all that is hidden.
const Name = "sandbox-mounter"

// Kind says what a Mount does.
type Kind string

// The kinds.
const (
	// Enter names the visible folder that holds the Pin and Protect mounts which follow.
	Enter Kind = "enter"
	// Pin mounts a folder on itself, so that it cannot be renamed.
	Pin Kind = "pin"
	// Protect mounts a path on itself, read-only.
	Protect Kind = "protect"
	// Cover mounts Source on a path, read-only.
	Cover Kind = "cover"
)

// Mount is one step. Its paths are real ones in the sandbox. It is skipped if Path has gone.
type Mount struct {
	Kind         Kind
	Path, Source string
}

// Plan lists mounts, each after those that contain it.
type Plan []Mount

// end tells a whole plan from a part of one.
const end = "end"

// Encode returns the plan's fields with a NUL between them.
func (p Plan) Encode() string {
	var fields []string
	for _, m := range p {
		fields = append(fields, string(m.Kind), m.Path, m.Source)
	}
	return strings.Join(append(fields, end), "\x00")
}

// Decode reads what Encode has written.
func Decode(encoded string) (plan Plan, err error) {
	fields := strings.Split(encoded, "\x00")
	for ; len(fields) > 3; fields = fields[3:] {
		plan = append(plan, Mount{Kind(fields[0]), fields[1], fields[2]})
	}
	if len(fields) != 1 || fields[0] != end {
		return nil, errors.New("the list of mounts is cut short")
	}
	return plan, nil
}
