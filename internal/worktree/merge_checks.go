package worktree

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// verdictLife is how long the verdict of a merge's checks waits for the merge to be asked for again. After that the workspace may
// have changed too much for it to mean anything.
const verdictLife = 10 * time.Minute

// Check is a command that the result of a merge must pass.
type Check struct {
	Command string
	// Agent is the id of the agent whose check it is, and Source that of the merged worktree which holds its work.
	Agent, Source string
	// Forced says that the work is to be merged even if the check passes only with changed tests or scripts.
	Forced bool
}

// CheckError says that a merge was not made because of a check.
type CheckError struct {
	Check
	Output string
	// Refused says that the command was not allowed to run, and Output why.
	Refused bool
	// Tampered lists the files, relative to the workspace, without whose change it fails, if it has passed with them.
	Tampered []string
	// Moved says that the worktree of Source has been moved onto the result.
	Moved bool
}

func (e *CheckError) Error() string {
	return fmt.Sprintf("the check `%s` of %s did not pass on the merged result:\n%s", e.Command, e.Agent, e.Output)
}

// verdict is the outcome of PendingChecks. It is stored like the types in state.go.
type verdict struct {
	Ended   time.Time
	Failure *CheckError // nil if every check passed
	Taken   bool        // a merge has acted on it, so the next one runs the checks again
}

func (v verdict) usable() bool { return !v.Taken && time.Since(v.Ended) < verdictLife }

// PendingChecks are those that have to run on the result of a merge before it is made. Merge returns them as an error.
//
// Their run is named after the work, the commands and the merges before it, and not after the workspace's files. So the
// same merge finds it from any process, and an edit made meanwhile does not start another, whereas another merge does.
type PendingChecks struct {
	Checks  []Check // one for each distinct command
	job     *mergeJob
	name    string
	planned time.Time
}

func (p *PendingChecks) Error() string { return "checks have yet to run on the merged result" }

func (p *PendingChecks) path() string { return p.job.path("verdicts", p.name) }

// verdict returns the stored verdict, or the zero value if there is none.
func (p *PendingChecks) verdict() (verdict, error) { return loadOrZero[verdict](p.path()) }

// requireChecks returns nil if j.result may be merged, and otherwise *PendingChecks or a *CheckError.
func (j *mergeJob) requireChecks() error {
	pending := &PendingChecks{job: j, planned: time.Now()}
	identity := append(idsOf(j.result.Parts), fmt.Sprint(j.mergedCount))
	if j.base.Pinned { // It is a branch.
		identity = append(identity, "onto "+j.base.Commit)
	}
	passed := set{}
	for _, check := range j.checks {
		identity = append(identity, fmt.Sprint(check.Command, check.Forced))
		passed[check.Command] = passed[check.Command] || j.hasPassed(check)
	}
	slices.Sort(identity)
	pending.name = fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.Join(slices.Compact(identity), "\x00"))))
	// Of the agents that share a command the last is taken, because its worktree is the one to move if that fails.
	for _, check := range slices.Backward(j.checks) {
		if !passed[check.Command] {
			pending.Checks = slices.Insert(pending.Checks, 0, check)
			passed[check.Command] = true
		}
	}
	if len(pending.Checks) == 0 {
		return nil
	}
	v, err := pending.verdict()
	if err != nil {
		return err
	}
	if !v.usable() {
		return pending
	}
	v.Taken = true
	return cmp.Or(saveState(pending.path(), v), v.err())
}

// hasPassed reports whether a check has passed on exactly j.result in its agent's worktree.
func (j *mergeJob) hasPassed(check Check) bool {
	t, err := j.m.load(check.Agent)
	if err != nil {
		return false
	}
	p, err := t.checkHistory()
	return err == nil && p.Passed[check.Command] == j.result.tip()
}

// Run runs the checks in a scratch checkout of the result, until one fails, and stores the verdict for Merge. If the same
// checks are running already, in any process, Run waits for their verdict instead.
//
// run returns a *CheckError for a check that does not pass. report is called once, with that, another error or nil,
// before the scratch checkout is removed, which may take long.
func (p *PendingChecks) Run(ctx context.Context, run func(Check, Scratch) error, report func(error)) {
	var once sync.Once
	reportOnce := func(err error) { once.Do(func() { report(err) }) }
	j := p.job
	for _, name := range disk.List(j.path("verdicts")) {
		if old := j.path("verdicts", name); disk.OlderThan(old, pruneAge) {
			_ = os.Remove(old) // It costs only space.
		}
	}
	err := disk.WithLock(ctx, p.path()+".lock", func() error {
		v, err := p.verdict()
		if err != nil {
			return err
		}
		if v.usable() || v.Ended.After(p.planned) {
			return v.err()
		}
		return j.withScratch(ctx, j.base, j.result, j.dependencyCopier(ctx), func(scratch Scratch) error {
			v := verdict{}
			for _, check := range p.Checks {
				if err := j.runCheck(ctx, check, scratch, run); errors.As(err, &v.Failure) {
					break
				} else if err != nil {
					return err
				}
			}
			v.Ended = time.Now()
			if err := saveState(p.path(), v); err != nil {
				return err
			}
			reportOnce(v.err())
			return nil
		})
	})
	reportOnce(err)
}

// runCheck runs a check in a scratch checkout of the result. If it passes, and an agent without that check has changed
// its tests or scripts since it last ran, it runs again with those as they were.
func (j *mergeJob) runCheck(ctx context.Context, check Check, scratch Scratch, run func(Check, Scratch) error) error {
	scratch.Command = check.Command
	if err := run(check, scratch); err != nil || check.Forced {
		return err
	}
	result := &worktree{m: j.m, store: j.store, record: record{Repository: j.repository, Origin: j.base, Stack: j.result}}
	tampered, err := result.findTampering(ctx, recheck{
		command: check.Command, suspects: j.changedSince(check.Command), copyIgnored: j.dependencyCopier(ctx),
		run: func(scratch Scratch) (bool, error) {
			err := run(check, scratch)
			if _, failed := errors.AsType[*CheckError](err); failed {
				return false, nil
			}
			return err == nil, err
		},
	})
	if err != nil || len(tampered) == 0 {
		return err
	}
	return &CheckError{Check: check, Tampered: j.repository.Relative(tampered)}
}

// changedSince returns the files that were changed on top of work that has passed a check, and that it has not run with.
func (j *mergeJob) changedSince(command string) set {
	files := set{}
	for _, source := range j.sources {
		hasPassed := false
		for _, c := range source.Stack.Parts {
			_, audited := c.Tampered[command]
			hasPassed = hasPassed || audited
			if hasPassed && !audited {
				maps.Copy(files, setOf(c.Files))
			}
		}
	}
	return files
}

func (v verdict) err() error {
	if v.Failure == nil {
		return nil
	}
	return v.Failure
}

func (j *mergeJob) dependencyCopier(ctx context.Context) func(scratch *worktree) error {
	return func(scratch *worktree) error { return j.copyDependencies(ctx, scratch) }
}

// copyDependencies gives a scratch checkout of the result the ignored paths that the sources got. A worker that changed a
// manifest has installed what it added, so its copies come first. The workspace's fill in what they lack.
// Another worker's copy of a path is taken only if there is no other. Shelved packages go on top of all.
func (j *mergeJob) copyDependencies(ctx context.Context, scratch *worktree) error {
	merging := idSet(j.result.Parts)
	changesManifest := func(c changeset) bool { return merging[c.ID] && slices.ContainsFunc(c.Files, IsManifest) }
	origins := []string{j.repository.Top}
	var lastResorts []string
	var shelved []*worktree
	for _, t := range j.sources {
		scratch.Copy = append(scratch.Copy, t.Copy...)
		if !t.onDisk() {
			if slices.ContainsFunc(t.Stack.Parts, changesManifest) {
				shelved = append(shelved, t)
			}
			continue
		}
		if slices.ContainsFunc(t.Stack.Parts, changesManifest) {
			origins = slices.Insert(origins, 0, t.top())
		} else {
			lastResorts = append(lastResorts, t.top())
		}
	}
	slices.Sort(scratch.Copy)
	scratch.Copy = slices.Compact(scratch.Copy)
	for _, from := range slices.Concat(origins, lastResorts) {
		if slices.Contains(origins, from) {
			scratch.Copied = nil // This lets it add to a folder that is there already.
		}
		paths, err := scratch.findIgnored(ctx, from)
		if err != nil {
			return err
		}
		if err := scratch.copyPaths(ctx, from, paths); err != nil {
			return err
		}
	}
	for _, t := range shelved {
		if err := scratch.copyOver(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// reject records that the sources' work has failed a check, and moves the worktree that holds the check's agent's work onto
// the result, where its worker can see the failure. It returns the failure.
func (j *mergeJob) reject(ctx context.Context, failure *CheckError) error {
	if len(failure.Tampered) > 0 { // The check has passed, so there is nothing to see or to skip.
		return failure
	}
	for _, source := range j.sources {
		err := j.m.withLock(ctx, source.ID, func(t *worktree) error {
			return t.updateCheckHistory(func(p *checkHistory) { p.FailedMerge = idsOf(j.result.Parts) })
		})
		if err == nil && source.ID == failure.Source && !failure.Refused && !failure.Moved {
			failure.Moved = true
			_, err = j.rebase(ctx, source)
		}
		if err != nil {
			return err
		}
	}
	return failure
}
