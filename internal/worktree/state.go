package worktree

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/threeway"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/userrepo"
)

// The types in this file are stored with gob, because JSON would alter file names that are not UTF-8. Gob matches fields
// by name, so a field may be added but never renamed. Trees, blobs and commits are git's object ids. A file's path, here
// and wherever git gives or takes one, has slashes and starts at the top of the repository.

// record is the state of an agent's worktree, with or without a checkout.
type record struct {
	ID          string
	Repository  repository
	After, Copy []string // as in Plan
	Builds      bool     // as in Plan

	Origin    baseline
	Since     int       // the length of the mergeLog when Origin was taken
	ResetAt   time.Time // when Origin was set, unless it is still that of the agent's batch
	Stack     stack
	Own       map[string]entry     // each file that the agent itself has changed, with the version that it found
	Conflicts []string             // as in Checkout
	Written   set                  // the files that count although git may ignore them: those that a file tool or a child has written
	Taken     map[string]takenWork // by the id of a child
	Discarded string               // the tip of Stack when work was last discarded

	Filled    bool      // a checkout has been made at least once
	Present   bool      // a complete checkout is on disk
	Behind    bool      // Stack has been replaced, and the checkout has yet to follow
	Copied    []string  // the ignored paths that were copied into the checkout
	CopiedAt  time.Time // when that copy ended
	Withheld  []string  // those of Copied that are files which were left out, because the worker may not read them
	Installed []string  // the ids of others' changesets whose packages have been copied into the checkout
	Undo      []edit    // takes back a child's work that is being written into the checkout, and is not in Stack yet

	TracksWrites bool // Written is complete, which it is not in a record of an earlier release

	Member   bool // the agent is a member of a batch
	Shelving bool // a complete checkout is being removed, and has yet to be salvaged

	Start     *start            // of a batch that has had a member
	Collected map[string]string // for a batch, the tip of each member whose work Stack holds, by its id
}

// start is what all members of a batch start from. Its fields are as in a record.
type start struct {
	Origin baseline
	Since  int
	Stack  stack
}

// takenWork is what a worktree has taken of a child's work.
type takenWork struct {
	Parts            []string // the ids of all changesets so far
	Files, Conflicts []string // of the last time, as in Delegated
}

// baseline is what a worktree starts from.
type baseline struct {
	Tree   string
	Commit string   // the user's commit that it rests on, if there is one
	Pinned bool     // it is a ref or another worktree, so a new checkout does not start from the workspace
	Holds  []string // the ids of the changesets in Tree, if it is another worktree
}

// stack is the content of a worktree: a base tree, and the changesets on top of it.
type stack struct {
	Base  string
	Parts []changeset
}

// changeset is what one agent changed between two scans of its checkout. It keeps its ID in every stack that takes it,
// so that it is merged only once, through whichever stack comes first.
type changeset struct {
	ID, Author string
	From, To   string // the trees of its author's worktree before and after
	Files      []string
	// Upto is the tree of this stack with the changeset and all before it. Of changesets that were added together, only
	// the last has it.
	Upto  string
	Marks []conflict // the conflicts that arose when it was added to a stack
	// Found has the old versions of those of Files that lie in copied dependencies, which a stack does not have unasked.
	Found []edit
	// Tampered has an entry for the command of each check that has passed with the changeset. It lists those of Files
	// without whose change that check fails.
	Tampered map[string][]string
}

// mergePlan is a merge that has been decided. Once it is stored it is carried out, if need be by the next process.
type mergePlan struct {
	Repository repository
	Edits      []edit
	Parts      []string // its entries for the mergeLog; none if the plan is a rollback
	// Commit is set in place of Edits and Parts for a merge onto a branch, which counts only if the branch has moved.
	Commit *branchCommit
}

func (p mergePlan) isRollback() bool { return len(p.Parts) == 0 }

// mergeStep is what a merge into the workspace took from one worktree.
type mergeStep struct {
	Source        string // the id of that worktree, or of the batch whose members were merged by its name
	Before, After string // the workspace's tree without and with the work
	Parts         []changeset
	At            time.Time
}

// branchCommit is a merge onto a branch.
type branchCommit struct {
	Branch, Hash string
	Parts        []committedPart
}

// committedPart is a changeset in a branchCommit.
type committedPart struct {
	ID, Author string
	Partial    bool     // it changes ignored files, which were left out
	Files      []string // the others, if it is Partial
}

// These are stored too.
type (
	edit       = git.Edit
	entry      = git.Entry
	conflict   = threeway.Conflict
	repository = userrepo.Location
)

// saveState replaces a state file atomically.
func saveState[T any](path string, value T) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(value); err != nil {
		return err
	}
	return fsx.WritePrivate(path, data.Bytes())
}

func loadState[T any](path string) (value T, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&value); err != nil {
		return value, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return value, nil
}

// loadOrZero is loadState for a file that stands for the zero value until it is first written.
func loadOrZero[T any](path string) (T, error) {
	value, err := loadState[T](path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return value, err
}
