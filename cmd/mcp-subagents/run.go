package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/app"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/team/direct"
)

// A job is what run was asked for.
type job struct {
	team.CreateRequest
	commit        team.MergeRequest // --branch and --message
	timeout       timeout
	merge, asJSON bool
}

func (c *cli) runCommand() *cobra.Command {
	var j job
	cmd := &cobra.Command{
		Use:   "run PROMPT",
		Short: "Give a worker or a batch a task, and print its answer",
		Long: `The answer goes to standard output, and on a terminal progress goes to standard error. Piped input is added to the
prompt; after 3 s of silence the worker starts, and gets the rest as messages. A PROMPT of - is all of standard input.
A call that needs approval is put to you on a terminal, and is refused otherwise. Ctrl-C and --timeout stop the worker.
--check is approved by being typed. It still runs in the sandbox, and deny rules hold.

--items-from runs the task once for each item, and prints a table as JSON Lines. {item} or {FIELD} in PROMPT and --check
stands for the item. --attempts tries the task several times, and prints the answer of the first try that passes --check.

Exit codes:
    0  done
    1  failed, stopped or paused, or the merge was not made
    3  done, but a call had nobody to approve it, and no check passed
  124  --timeout stopped it
  130  Ctrl-C stopped it`,
		Example: `  mcp-subagents run --type explorer "Where are sessions stored?"
  mcp-subagents run --type coder --check "go test ./..." --merge "Fix the flaky test in ./cache"
  mcp-subagents run --type coder --ref release/1.2 --branch release/1.2 "Backport the cache fix"
  git diff | mcp-subagents run --type reviewer --timeout 5m "Review this change"
  mcp-subagents run --output-schema todos.schema.json "List the TODO comments" | jq .
  mcp-subagents run --type coder --items-from "files:src/**/*.js" --check "node --check {item}" --merge "Use const in {item}"
  git diff --name-only | mcp-subagents run --type explorer --items-from - "Which tests cover {item}?"
  mcp-subagents run --type coder --attempts 4 --model anthropic,openai --check "go test ./..." --merge "Fix the race"`,
		Args: takes(1, many), ValidArgsFunction: cobra.NoFileCompletions,
	}
	c.addRunFlags(cmd, &j)
	return c.withTeam(cmd, j.do)
}

// addRunFlags has the flags of cmd fill in the job.
func (c *cli) addRunFlags(cmd *cobra.Command, j *job) {
	flags := cmd.Flags()
	flags.StringVar(&j.Type, "type", "", "The template, such as explorer, reviewer or coder")
	flags.StringVar(&j.Name, "name", "", "The worker's name, for the other commands")
	flags.StringVar(&j.Check, "check", "", "A `command` that must pass before the worker is done")
	flags.StringVar(&j.OutputSchema, "output-schema", "", "The JSON `schema` that the answer must fit, as text or a file")
	flags.StringVar(&j.ItemsFrom, "items-from", "", "Run it for each item of a `source`: files:GLOB, rows:PATH, agent:NAME, or - for piped lines")
	flags.IntVar(&j.Attempts, "attempts", 0, "Try it this `number` of times, from 2 to 8; --model can then be a list with commas")
	flags.StringVar(&j.Isolation, "isolation", "", "worktree or none, in place of the template's")
	flags.BoolVar(&j.merge, "merge", false, "Work in a worktree, and merge it if the worker is done")
	flags.StringVar(&j.Ref, "ref", "", "Start the worktree from this branch, tag or `commit`, in place of your files")
	addCommitFlags(cmd, &j.commit)
	flags.Var(&j.timeout, "timeout", "Stop the worker after this long, such as 90s or 10m")
	flags.BoolVar(&j.asJSON, "json", false, "Print the report, with status, usage and evidence")
	completeFlag(cmd, "type", c.completing(templateTypes))
	completeFlag(cmd, "isolation", cobra.FixedCompletions([]string{"worktree", "none"}, cobra.ShellCompDirectiveNoFileComp))
	checkCommitFlags := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, words []string) error {
		return errors.Join(checkCommitFlags(cmd, words), j.readBatchFlags(cmd, words))
	}
}

// do runs the job, and prints its result.
func (j *job) do(ctx context.Context, tc *teamClient, words []string) error {
	if err := j.complete(tc, words); err != nil {
		return err
	}
	if j.commit.Branch != "" { // A branch that is refused should cost no run.
		if err := tc.Team.Worktrees.CheckBranch(ctx, tc.caller.Workspace, j.commit.Branch); err != nil {
			return err
		}
	}
	outcome, err := tc.run(ctx, *j, isStdin(words) || j.Items != nil)
	if len(outcome.Agents) == 0 {
		return err
	}
	// The result counts as delivered only once it is printed. If this process dies first, a wait of the leader gets it.
	stdout := &watchedWriter{Writer: tc.out.Out}
	tc.out.Out = stdout
	err = tc.finish(ctx, *j, outcome, err)
	if stdout.failed {
		_ = tc.Team.Undo(ctx, outcome.Delivery) // or else it lapses when this process ends
	} else {
		_ = tc.Team.Confirm(ctx, outcome.Delivery) // or else it is delivered once more
	}
	return err
}

// watchedWriter notes whether a write has failed.
type watchedWriter struct {
	io.Writer
	failed bool
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	w.failed = w.failed || err != nil
	return n, err
}

// complete checks the flags, and fills in the rest of the request from them and the prompt.
func (j *job) complete(tc *teamClient, words []string) (err error) {
	j.Isolation = strings.ToLower(strings.TrimSpace(j.Isolation))
	if err := j.commit.Validate(); err != nil {
		return err
	}
	j.merge = j.merge || j.commit.Branch != ""
	switch {
	case j.commit.Branch != "" && j.Isolation == "none":
		return errors.New("--branch needs a worktree, so --isolation cannot be none: leave one of them out")
	case j.Isolation != "" && j.Isolation != "worktree" && j.Isolation != "none":
		return fmt.Errorf("--isolation must be worktree or none, not %q", j.Isolation)
	case j.merge && j.Isolation == "":
		j.Isolation = "worktree" // without one, a worker that fails has already changed the files
	}
	j.merge = j.merge && j.Isolation == "worktree"
	if j.OutputSchema, err = tc.cli.schema(j.OutputSchema); err != nil {
		return err
	}
	if err := j.readPipedItems(tc.cli); err != nil {
		return err
	}
	j.Prompt, err = tc.cli.textOf(words)
	j.Team = tc.teamName
	if j.ItemsFrom == "" && j.Items == nil { // A member is told its description, in which no placeholder is filled.
		j.Description = j.Prompt
	}
	if flag := tc.cmd.Flag("model"); flag.Changed { // it beats the template's model, as AgentCreate's does
		j.Model = cmp.Or(j.Model, tc.Config.Model)
	}
	return err
}

// schema returns JSON text as it is, and otherwise the file that it names.
func (c *cli) schema(given string) (string, error) {
	if given = strings.TrimSpace(given); given == "" || strings.HasPrefix(given, "{") {
		return given, nil
	}
	path := given
	if !filepath.IsAbs(path) {
		path = filepath.Join(c.dir, path)
	}
	schema, err := c.readText(path)
	if errors.Is(err, os.ErrNotExist) || (err == nil && strings.TrimSpace(schema) == "") {
		return "", fmt.Errorf(`--output-schema: %s is neither JSON, such as {"type":"object"}, nor a file that holds some`, given)
	}
	return schema, err
}

// run runs the workspace's agents until the job's worker finishes or pauses. If a signal or the time-out stops the
// worker first, the error says which, and the outcome holds what it had.
func (tc *teamClient) run(ctx context.Context, j job, stdinTaken bool) (outcome direct.Outcome, err error) {
	defer tc.cli.detachIfNeeded(tc.cmd, tc.App, tc.caller.Workspace)
	ctx, stop := untilSignal(ctx)
	defer stop()
	if j.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(j.timeout))
		defer cancel()
	}
	outcome, err = tc.runWithInput(ctx, j, stdinTaken)
	switch cause := context.Cause(ctx); {
	case cause == nil || !errors.Is(err, ctx.Err()):
		return outcome, err
	case errors.Is(cause, errInterrupted):
		return outcome, exitError{code: 130}
	case errors.Is(cause, context.DeadlineExceeded):
		return outcome, exitError{code: 124, err: fmt.Errorf("the time-out of %s ran out", &j.timeout)}
	default:
		return outcome, errors.New("a signal ended the run")
	}
}

// runWithInput runs the job with what is piped in, unless the prompt or the items have taken that.
func (tc *teamClient) runWithInput(ctx context.Context, j job, stdinTaken bool) (outcome direct.Outcome, err error) {
	stdin := tc.cli.stdin
	if stdinTaken {
		stdin = nil
	}
	input := readPiped(stdin)
	prompt, open, err := input.addTo(ctx, j.Prompt)
	if err != nil {
		return outcome, err
	}
	callbacks, done := tc.callbacks(ctx, stdinTaken || open || prompt != j.Prompt)
	j.Prompt = prompt
	if open {
		tc.err.Note("Standard input has been silent for 3 s, so the worker starts now, and gets what comes later as messages. " +
			"To wait for all of it, pipe the prompt in too, and give `-` as PROMPT. To give none, add < " + os.DevNull + ".")
		if j.ItemsFrom != "" {
			tc.err.Note("A member of the batch that is done by then does not get it.")
		}
		callbacks.Input = input.next
	}
	err = tc.WorkWhile(ctx, app.Scope{Workspace: tc.caller.Workspace}, func(ctx context.Context) (err error) {
		outcome, err = direct.Run(ctx, tc.Team, tc.caller.User, j.CreateRequest, callbacks)
		return err
	})
	done()
	for _, note := range input.losses() {
		tc.err.Note(note)
		outcome.Report.Notes = append(outcome.Report.Notes, note)
	}
	return outcome, err
}

// timeout is a flag for a duration, in which a bare number counts seconds.
type timeout time.Duration

func (t *timeout) Type() string { return "duration" }

func (t *timeout) String() string {
	if *t == 0 {
		return ""
	}
	return time.Duration(*t).String()
}

func (t *timeout) Set(given string) error {
	given = strings.ToLower(strings.TrimSpace(given))
	if strings.Trim(given, "0123456789.") == "" {
		given += "s"
	}
	d, err := time.ParseDuration(given)
	if err != nil || d < 0 {
		return errors.New("give a time such as 90s, 10m or 1h30m")
	}
	*t = timeout(d)
	return nil
}
