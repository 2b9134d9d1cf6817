// Package doctor checks that workers can run here, and says how to mend what is wrong. The check of the model is in
// model.go, and all others are in doctor.go.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/cmd/mcp-subagents/internal/console"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

// doctor holds what could be read. It opens each part by itself, so that a broken one keeps no other check from running.
type doctor struct {
	dir     string
	secrets *secret.Set
	host    *proc.Host

	// These are nil if settingsErr kept them from being read.
	config      *config.Config
	workspaces  *workspace.Registry
	workspace   *workspace.Workspace
	settingsErr error
}

// Run checks all that a worker needs, writes each finding as it is made, and returns how many checks failed.
func Run(ctx context.Context, sources config.Sources, out *console.Console) (failed int) {
	d := &doctor{dir: sources.Dir, secrets: &secret.Set{}}
	d.host = proc.NewHost(sources.Environ, d.secrets)
	d.readSettings(sources)
	for _, check := range []struct {
		subject  string
		possible bool
		run      func(context.Context) console.Finding
	}{
		{"settings", true, d.checkSettings},
		{"store", d.config != nil, d.checkStore},
		{"templates", d.workspace != nil, d.checkTemplates},
		{"trust", d.workspace != nil, d.checkTrust},
		{"git", true, d.checkGit},
		{"sandbox", true, d.checkSandbox},
		{"model", d.config != nil, d.checkModel},
	} {
		finding := console.Finding{Health: console.Skipped, Detail: "needs the settings"}
		if check.possible {
			finding = check.run(ctx)
		}
		finding.Subject = check.subject
		finding.Detail = d.secrets.Redact(strings.TrimSpace(finding.Detail))
		out.Finding(finding)
		if finding.Health == console.Failed {
			failed++
		}
	}
	return failed
}

func (d *doctor) readSettings(sources config.Sources) {
	if d.config, d.settingsErr = config.Load(sources); d.settingsErr != nil {
		return
	}
	d.workspaces = workspace.NewRegistry(workspace.Options{Config: d.config, Secrets: d.secrets, Host: d.host})
	if !strings.Contains(d.config.Workspace, "{user}") {
		d.dir = d.config.Workspace
	}
	d.workspace, d.settingsErr = d.workspaces.Read(d.dir)
}

func passed(format string, a ...any) console.Finding {
	return console.Finding{Health: console.OK, Detail: fmt.Sprintf(format, a...)}
}

func warning(detail, advice string) console.Finding {
	return console.Finding{Health: console.Warning, Detail: detail, Remedy: advice}
}

func failure(detail, advice string) console.Finding {
	return console.Finding{Health: console.Failed, Detail: detail, Remedy: advice}
}

// notes returns what is ignored in the settings, either for lack of trust or for any other reason.
func (d *doctor) notes(onTrust bool) string {
	var lines []string
	for _, note := range d.workspace.Ignored {
		if (note.Remedy == remedy.TrustWorkspace) == onTrust {
			lines = append(lines, console.Explain(note))
		}
	}
	return strings.Join(lines, "\n")
}

func (d *doctor) checkSettings(context.Context) console.Finding {
	switch {
	case d.settingsErr != nil:
		return failure(d.settingsErr.Error(), "Correct or remove it. `mcp-subagents help settings` lists the settings.")
	case d.notes(false) != "":
		return warning(d.notes(false), "Correct or remove what is ignored.")
	case d.config.NoWorkspace:
		return warning("this folder is no project's, so workers would get an empty scratch folder", "Go to a project's folder, or pass --workspace.")
	}
	return passed("workspace %s, mode %s", d.config.Workspace, d.config.Permissions.Mode)
}

func (d *doctor) checkStore(ctx context.Context) console.Finding {
	place := d.config.StateDir
	advice := "If that cannot be mended, --state-dir names another folder, where a new store is made."
	if d.config.DatabaseURL != "" {
		place = "the database of DATABASE_URL"
		advice = "Check DATABASE_URL and that its server is up, or unset it to use SQLite."
	}
	store, err := db.Open(ctx, d.config.StoreLocation())
	if err != nil {
		return failure(err.Error(), advice)
	}
	defer store.Close()
	var unfinished int
	err = store.Write(ctx, team.LocalUser, func(tx *db.Tx) (err error) {
		unfinished, err = tx.CountUnfinished(team.LocalUser)
		return err
	})
	if err != nil {
		return failure(err.Error(), advice)
	}
	return passed("%s, with %s", place, console.Count(unfinished, "unfinished agent"))
}

func (d *doctor) checkTemplates(context.Context) console.Finding {
	all := d.workspace.Catalog
	problems := slices.Concat(all.Problems(), all.SkillProblems())
	if d.workspace.Config.Strict {
		problems = append(problems, all.Faults()...)
	}
	var errs, warnings []string
	for _, problem := range problems {
		errs = append(errs, problem.Message)
	}
	for _, entry := range all.Entries() {
		for _, message := range entry.Warnings {
			warnings = append(warnings, entry.Template.Type+": "+message)
		}
	}
	const advice = "Correct the files. `mcp-subagents validate` shows how each is read."
	switch {
	case len(errs) > 0:
		return failure(firstFew(errs), advice)
	case len(warnings) > 0:
		return warning(firstFew(warnings), advice)
	}
	return passed("%d can be used", len(all.Entries()))
}

func firstFew(lines []string) string {
	const most = 5
	if len(lines) > most {
		lines = append(lines[:most:most], fmt.Sprintf("and %d more", len(lines)-most))
	}
	return strings.Join(lines, "\n")
}

func (d *doctor) checkTrust(context.Context) console.Finding {
	if ignored := d.notes(true); ignored != "" {
		return warning(ignored, "`mcp-subagents trust --dry-run` shows what you would approve.")
	}
	return passed("nothing in this workspace is ignored for lack of it")
}

func (d *doctor) checkGit(ctx context.Context) console.Finding {
	const consequence = "Workers with a worktree, such as coder, cannot start. "
	git := func(dir string, arguments ...string) (string, error) {
		out := proc.NewOutput(1000)
		code, err := d.host.Run(ctx, proc.Command{Argv: append([]string{"git"}, arguments...), Dir: dir, Stdout: out, Stderr: out})
		said := text.Line(out.Text(1000), 300)
		if err == nil && code != 0 {
			err = errors.New(said)
		}
		return said, err
	}
	version, err := git("", "--version")
	if err != nil {
		return warning(err.Error(), consequence+"Install git, and put it on PATH.")
	}
	top, err := git(d.dir, "rev-parse", "--show-toplevel")
	if err != nil {
		return warning("git finds no repository in the workspace: "+err.Error(), consequence+"Run `git init`, or use isolation none.")
	}
	return passed("%s, repository %s", strings.TrimPrefix(version, "git "), top)
}

func (d *doctor) checkSandbox(ctx context.Context) console.Finding {
	setting := "auto"
	if d.config != nil {
		setting = d.config.Sandbox
	}
	if setting == "off" {
		return warning("it is turned off, so commands can reach all that you can", "Unset SANDBOX to use one.")
	}
	switch err := d.host.SandboxError(); {
	case err == nil:
		return d.checkToolchains(ctx)
	case setting == "required":
		return failure(err.Error(), "Until then commands are refused, as SANDBOX is required.")
	default:
		return warning(err.Error(), "Until then commands run without one, and more of them need approval.")
	}
}

// checkToolchains tries the user's tools in a sandbox that works.
func (d *doctor) checkToolchains(ctx context.Context) console.Finding {
	if d.workspace == nil || d.config.NoWorkspace || d.config.MultiUser() {
		return passed("commands run in one")
	}
	cache, err := os.MkdirTemp("", "mcp-subagents-doctor")
	if err != nil {
		return warning(err.Error(), "Set TMPDIR to a folder that you can write.")
	}
	defer func() { _ = os.RemoveAll(cache) }()
	access := d.workspace.SandboxAccess()
	options := shell.Options{Host: d.host, CacheDir: cache, Writable: access.Writable, Readable: access.Readable, EnvPass: access.EnvPass}
	worker := spec.Spec{Permissions: []policy.Context{{Directories: []string{d.workspace.Dir}}}}
	const advice = "Commands see only the system, the workspace and the toolchains on PATH. " +
		"Name other folders in sandbox_readable, and other variables in env_pass."
	diagnosis, err := shell.Diagnose(ctx, options, d.workspace.Guard(worker, ""))
	switch {
	case err != nil:
		return warning(err.Error(), "Correct that, since commands will fail in the same way.")
	case len(diagnosis.Broken) > 0:
		return warning("these start only outside it:\n"+strings.Join(diagnosis.Broken, "\n"), advice)
	}
	return passed("commands run in one, with %s; sandbox_readable and env_pass give them more",
		cmp.Or(strings.Join(diagnosis.Working, ", "), "the system's programs"))
}
