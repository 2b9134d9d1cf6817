package integration

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// A branchPlan is a workload: two coders' work becomes two commits on one branch, of which the first makes the branch.
// Few of a round's kills fall in a merge, so each is first tried twice at the command line. One of those processes is
// killed at a random time, and the other as soon as the branch has moved, before it can record that.
type branchPlan struct{ *mergePlan }

func planBranch(team *teamPlan) workload { return branchPlan{planCoders(team, team.name+"-branch")} }

func (p branchPlan) lead(ctx context.Context, c *cluster) error {
	if err := p.code(ctx, c); err != nil {
		return err
	}
	for _, name := range coderNames {
		tip, deadline := p.tip(), time.Now().Add(p.killDelay)
		moved := func() bool { return p.tip() != tip }
		if err := p.mergeUntil(ctx, name, func() bool { return moved() || time.Now().After(deadline) }); err != nil {
			return err
		}
		if err := p.mergeUntil(ctx, name, moved); err != nil {
			return err
		}
		merge := args{"team": p.team, "agents": []string{name}, "branch": p.team, "message": name}
		if _, err := c.retry(ctx, "AgentMerge", merge); err != nil {
			return err
		}
	}
	return nil
}

// tip reads the branch's commit from its file, because running git would take longer than the rest of a merge.
func (p branchPlan) tip() string {
	commit, _ := os.ReadFile(p.w.path(".git/refs/heads/" + p.team)) // empty until the branch is made
	return string(commit)
}

// mergeUntil runs the merge command, and kills it once due holds. Only a failure of the command's own is an error.
func (p branchPlan) mergeUntil(ctx context.Context, name string, due func() bool) error {
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	go func() {
		for ctx.Err() == nil && !due() {
			time.Sleep(200 * time.Microsecond)
		}
		kill()
	}()
	cmd := exec.CommandContext(ctx, *binary, "merge", "--team", p.team, "--branch", p.team, "--message", name, name)
	cmd.Dir, cmd.Env = p.w.work, p.w.env
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() > 0 && !strings.Contains(string(out), storeUnavailable) {
		return fmt.Errorf("merging %s of %s: %w\n%s", name, p.team, err, out)
	}
	return nil
}

func (p branchPlan) verify(c *ide, sum *crashStats) {
	equal(c.t, "the commits on "+p.team, strings.Fields(p.w.git("log", "--reverse", "--format=%s", "HEAD..."+p.team)), coderNames)
	for i, name := range coderNames {
		equal(c.t, name+"'s changes", is(c.t, c.entry(c.list(args{"team": p.team}), name), done).Changes, "merged")
		commit := fmt.Sprintf("%s~%d", p.team, len(coderNames)-1-i)
		files := strings.Fields(p.w.git("diff", "--name-only", commit+"~", commit))
		equal(c.t, "the files of "+commit, files, slices.Sorted(slices.Values(p.files(name))))
		sum.commits++
	}
	equal(c.t, "the branch's files are in the workspace", exists(p.w.path(p.team)), false)
}
