// Package worktree gives workers git checkouts of their own, and merges their changes into the workspace or onto a branch.
//
// The user's repository is only read, but for a commit on a branch. Files are recorded, byte for byte, in a private repository
// for each workspace, where git runs with no configuration but ours. So no filter, hook or other program runs, and nothing that
// the user does with git can lose a worker's changes.
//
// # Terms
//
//   - The store is that private repository (store.go, prune.go).
//   - A baseline is what a worktree starts from: a snapshot of the workspace, a ref or another worktree (baseline.go).
//   - A changeset is what one agent changed between two scans of its files. It keeps its id wherever it is copied.
//   - A stack is a baseline with changesets on top, and a delta is the part of it that some target lacks (stack.go).
//   - A worktree is one agent's stack and record (worktree.go). Its checkout is that stack as files on disk, and may be absent.
//
// state.go has everything that is stored outside git. Start with that file, and then with [Manager] in manager.go.
//
// # The life of a worktree
//
//   - [Manager.Register] stores a plan. redact.go keeps the user's uncommitted secrets out of its baseline, and confine.go keeps
//     git inside one user's workspace.
//   - [Manager.Ensure] writes the checkout (checkout.go), with ignored dependencies such as node_modules (copy.go, installed.go,
//     manifest.go). [Manager.Use] marks it as in use (use.go).
//   - Every question about the work first records the files as a changeset (scan.go), unless none has changed (unchanged.go).
//     An ignored file counts if a file tool wrote it (written.go).
//   - Other agents' work comes in from a child (children.go) or a dependency (catchup.go). batch.go starts the members of a batch
//     and sums their work, and shelve.go keeps that of a finished member without its checkout.
//   - work.go, standing.go, diff.go and note.go describe the work.
//   - [Manager.Audit] runs a check, and again with the changes to its tests undone (audit*.go), in a scratch checkout (scratch.go).
//   - remove.go removes the checkout, the work or the whole worktree.
//
// # A merge
//
//   - [Manager.Merge] works out the result in the store (merge.go), if it can from only the files that change (narrow.go).
//   - The result must pass the agents' checks (merge_checks.go).
//   - apply.go stores a plan and writes it to the user's files, and recover.go settles a plan that a crash has left.
//   - [Manager.Commit] makes a commit instead (commit.go, branch.go), and treats the files as git add would (checkin.go).
//   - history.go remembers what has been merged where, and [Manager.Undo] takes a merge back (undo.go).
//
// # The packages below
//
// None of them knows of agents or stacks. git runs git, userrepo reads the user's repository, threeway merges trees and texts,
// and writer edits files on disk. support writes a worker's own .git, copier copies dependencies, and survey tells whether
// files have changed. patch pages a diff, tamper finds the tests that a check relies on, and disk has locks and the trash.
//
// Locks are taken in this order: an agent, its members or the agents that it depends on, the store.
package worktree
