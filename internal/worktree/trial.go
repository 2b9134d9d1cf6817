package worktree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// verdictLife is how long a trial's verdict waits for the merge to be asked for again. After that the workspace may
// have changed too much for it to mean anything.
const verdictLife = 10 * time.Minute

// Check is a command that the result of a merge must pass.
type Check struct {
	Command string
	// Agent is the id of the agent whose check it is, and Source that of the merged worktree which holds its work.
	Agent, Source string
}

// CheckError says that a merge was not made because of a check.
type CheckError struct {
	Check
	Output string
	// Refused says that the command was not allowed to run, and Output why.
	Refused bool
	// Moved says that the worktree of Source has been moved onto the result.
	Moved bool
}

func (e *CheckError) Error() string {
	return fmt.Sprintf("the check `%s` of %s did not pass on the merged result:\n%s", e.Command, e.Agent, e.Output)
}

// verdict is the outcome of a trial. It is stored like the types in state.go.
type verdict struct {
	Ended   time.Time
	Failure *CheckError // nil if every check passed
	Taken   bool        // a merge has acted on it, so the next one starts another trial
}

func (v verdict) usable() bool { return !v.Taken && time.Since(v.Ended) < verdictLife }

// A Trial is the checks that have to run on the result of a merge before it is made. Merge returns it as an error.
//
// A trial is named after the work, the commands and the merges before it, and not after the workspace's files. So the
// same merge finds it from any process, and an edit made meanwhile does not start another, whereas another merge does.
type Trial struct {
	Checks  []Check // one for each distinct command
	job     *mergeJob
	name    string
	planned time.Time
}

func (t *Trial) Error() string { return "checks have yet to run on the merged result" }

func (t *Trial) path() string { return t.job.path("trials", t.name) }

// verdict returns the stored verdict, or the zero value if there is none.
func (t *Trial) verdict() (verdict, error) {
	v, err := loadState[verdict](t.path())
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return v, err
}

// requireChecks returns nil if j.result may be merged, and otherwise a *Trial or a *CheckError.
func (j *mergeJob) requireChecks() error {
	trial := &Trial{job: j, planned: time.Now()}
	identity := []string{fmt.Sprint(j.mergedCount)}
	for _, c := range j.result.Parts {
		identity = append(identity, c.ID)
	}
	passed := set{}
	for _, check := range j.checks {
		identity = append(identity, check.Command)
		passed[check.Command] = passed[check.Command] || j.hasPassed(check)
	}
	slices.Sort(identity)
	trial.name = fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.Join(slices.Compact(identity), "\x00"))))
	// Of the agents that share a command the last is taken, because its worktree is the one to move if that fails.
	for _, check := range slices.Backward(j.checks) {
		if !passed[check.Command] {
			trial.Checks = slices.Insert(trial.Checks, 0, check)
			passed[check.Command] = true
		}
	}
	if len(trial.Checks) == 0 {
		return nil
	}
	v, err := trial.verdict()
	if err != nil {
		return err
	}
	if !v.usable() {
		return trial
	}
	v.Taken = true
	if err := saveState(trial.path(), v); err != nil || v.Failure == nil {
		return err
	}
	return v.Failure
}

// hasPassed reports whether a check has passed on exactly j.result in its agent's worktree.
func (j *mergeJob) hasPassed(check Check) bool {
	t, err := j.m.load(check.Agent)
	if err != nil {
		return false
	}
	p, err := t.proofs()
	return err == nil && p.Passed[check.Command] == j.result.tip()
}

// Run runs the checks in a scratch checkout of the result, until one fails, and stores the verdict for Merge. If the same
// trial is running already, in any process, Run waits for that one's verdict instead.
//
// run returns a *CheckError for a check that does not pass. report is called once, with that, another error or nil,
// and before the scratch checkout is removed, which may take long.
func (t *Trial) Run(ctx context.Context, run func(Check, Scratch) error, report func(error)) {
	var once sync.Once
	reportOnce := func(err error) { once.Do(func() { report(err) }) }
	j := t.job
	for _, name := range listDir(j.path("trials")) {
		if old := j.path("trials", name); olderThan(old, pruneAge) {
			_ = os.Remove(old) // It costs only space.
		}
	}
	err := withFileLock(ctx, t.path()+".lock", func() error {
		v, err := t.verdict()
		if err != nil {
			return err
		}
		if v.usable() || v.Ended.After(t.planned) {
			return v.err()
		}
		furnish := func(scratch *worktree) error { return j.copyDependencies(ctx, scratch) }
		return j.withScratch(ctx, j.base, j.result, furnish, func(scratch Scratch) error {
			v := verdict{}
			for _, check := range t.Checks {
				if err := run(check, scratch); errors.As(err, &v.Failure) {
					break
				} else if err != nil {
					return err
				}
			}
			v.Ended = time.Now()
			if err := saveState(t.path(), v); err != nil {
				return err
			}
			reportOnce(v.err())
			return nil
		})
	})
	reportOnce(err)
}

func (v verdict) err() error {
	if v.Failure == nil {
		return nil
	}
	return v.Failure
}

// copyDependencies gives a scratch checkout of the result the ignored paths that the sources got. A worker that changed a
// manifest has installed what it added, so its copies come first. The workspace's fill in what they lack.
// Another worker's copy of a path is taken only if there is no other.
func (j *mergeJob) copyDependencies(ctx context.Context, scratch *worktree) error {
	merging := setOf(nil, j.result.Parts...)
	changesManifest := func(c changeset) bool { return merging[c.ID] && slices.ContainsFunc(c.Files, IsManifest) }
	origins := []string{j.repository.Top}
	var lastResorts []string
	for _, t := range j.sources {
		scratch.Copy = append(scratch.Copy, t.Copy...)
		if !t.onDisk() {
			continue
		}
		if slices.ContainsFunc(t.Stack.Parts, changesManifest) {
			origins = slices.Insert(origins, 0, t.top())
		} else {
			lastResorts = append(lastResorts, t.top())
		}
	}
	for _, from := range slices.Concat(origins, lastResorts) {
		paths, err := scratch.findIgnored(ctx, from)
		if err != nil {
			return err
		}
		if slices.Contains(lastResorts, from) {
			paths = slices.DeleteFunc(paths, func(path string) bool { return slices.Contains(scratch.Copied, path) })
		}
		if err := scratch.copyPaths(ctx, from, paths); err != nil {
			return err
		}
	}
	return nil
}

// reject records that the sources' work has failed a check, and moves the worktree that holds the check's agent's work onto
// the result, where its worker can see the failure. It returns the failure.
func (j *mergeJob) reject(ctx context.Context, failure *CheckError) error {
	var ids []string
	for _, c := range j.result.Parts {
		ids = append(ids, c.ID)
	}
	for _, source := range j.sources {
		err := j.m.withLock(ctx, source.ID, func(t *worktree) error {
			return t.updateProofs(func(p *proofs) { p.FailedMerge = ids })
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
