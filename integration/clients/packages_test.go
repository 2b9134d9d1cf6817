package clients

import (
	"debug/buildinfo"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
)

const (
	module = "github.com/mcpsubagents/mcp-subagents"
	tag    = "v0.0.1-test"
)

// A repository is a copy of the checkout as it is now, committed and tagged.
type repository struct {
	*world
	commit string
}

func newRepository(t *testing.T) *repository {
	if !*packages {
		t.Skip("it runs on request: -packages")
	}
	r := &repository{world: &world{T: t, project: t.TempDir(), environ: os.Environ()}}
	r.environ = append(r.environ, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_ALLOW_PROTOCOL=file", "GOFLAGS=-buildvcs=false")
	files := output(t, exec.Command("git", "-C", "../..", "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
	for name := range strings.SplitSeq(strings.TrimSuffix(files, "\x00"), "\x00") {
		data, err := os.ReadFile(filepath.Join("../..", name))
		if err == nil {
			r.write(filepath.Join(r.project, name), string(data))
		} else if !errors.Is(err, fs.ErrNotExist) {
			t.Fatal(err)
		}
	}
	r.do("git", "init", "--quiet")
	r.commitReadme("tagged")
	r.do("git", "tag", tag)
	return r
}

// do is like run, but has no time limit: a first build compiles every dependency.
func (r *repository) do(argv ...string) string {
	r.Helper()
	return output(r.T, r.command(r.Context(), argv...))
}

func (r *repository) commitReadme(text string) {
	r.write(filepath.Join(r.project, "README.md"), text)
	r.do("git", "add", ".")
	r.do("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message", text)
	r.commit = r.do("git", "rev-parse", "HEAD")[:12]
}

// release builds this machine's archive, checks it with the tools that people use, and returns its unpacked folder.
func (r *repository) release(version string) (folder, sums string) {
	r.Helper()
	out := r.TempDir()
	name := "mcp-subagents_" + version + "_linux_" + runtime.GOARCH
	r.do("go", "run", "./internal/release", "-out", out, "linux/"+runtime.GOARCH)
	r.has(r.do("env", "-C", out, "sha256sum", "--check", "SHA256SUMS"), name+".tar.gz: OK")
	r.do("tar", "-C", out, "-xzf", filepath.Join(out, name+".tar.gz"))
	return filepath.Join(out, name), r.do("cat", filepath.Join(out, "SHA256SUMS"))
}

func TestTheArchive(t *testing.T) {
	r := newRepository(t)
	folder, sums := r.release(tag)
	program := filepath.Join(folder, "mcp-subagents")
	r.has(r.do(program, "version"), "mcp-subagents "+tag+" (commit "+r.commit+", go")
	r.has(r.do("env", "-C", folder, "cat", "README.md", "LICENSE", "THIRD_PARTY_NOTICES"),
		"tagged"+r.do("cat", "LICENSE"), "==== github.com/mark3labs/mcp-go ", "==== Go: LICENSE")
	info, err := buildinfo.ReadFile(program)
	if err != nil {
		t.Fatal(err)
	}
	r.has(info.String(), "CGO_ENABLED=0", "-trimpath=true")
	if _, again := r.release(tag); again != sums {
		t.Errorf("one commit gave %s and then %s", sums, again)
	}

	r.write(filepath.Join(r.project, "README.md"), "not committed")
	folder, _ = r.release(tag + "+dirty")
	r.has(r.do(filepath.Join(folder, "mcp-subagents"), "version"), tag+"+dirty (commit "+r.commit+", modified, go")
	r.runsAlone(program, tag)
}

func TestGoInstall(t *testing.T) {
	r := newRepository(t)
	r.commitReadme("after the tag")
	// The module comes from the repository, and its dependencies from the usual cache, which learns nothing of this tag.
	downloads := filepath.Join(strings.TrimSpace(r.do("go", "env", "GOMODCACHE")), "cache", "download")
	bin := t.TempDir()
	r.environ = append(r.environ, "GOBIN="+bin, "GOMODCACHE="+t.TempDir(), "GOFLAGS=-buildvcs=false -modcacherw -trimpath", "CGO_ENABLED=0",
		"GOPROXY=file://"+downloads, "GONOPROXY="+module, "GOSUMDB=off",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+r.project+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	program := filepath.Join(bin, "mcp-subagents")
	r.do("go", "install", module+"/cmd/mcp-subagents@"+r.commit)
	r.has(r.do(program, "version"), "mcp-subagents "+tag+".0.", "-"+r.commit+" (commit "+r.commit+", go")
	r.do("go", "install", module+"/cmd/mcp-subagents@"+tag)
	r.has(r.do(program, "version"), "mcp-subagents "+tag+" (go")
	r.runsAlone(program, tag)
}

func TestInstallRefusesGoRun(t *testing.T) {
	r := newRepository(t)
	codex := t.TempDir()
	r.environ = append(r.environ, "CODEX_HOME="+codex, "MCP_SUBAGENTS_STATE_DIR="+t.TempDir(), "CGO_ENABLED=0")
	for range 2 { // The second time, it runs from the build cache.
		out, err := r.command(t.Context(), "go", "run", "-trimpath", "./cmd/mcp-subagents", "install", "codex").CombinedOutput()
		r.has(string(out), "go install")
		if written, _ := os.ReadDir(codex); err == nil || len(written) > 0 {
			t.Errorf("%v, and it wrote %v", err, written)
		}
	}
}

// runsAlone removes the source, and has program do the main job as a client would start it.
func (r *repository) runsAlone(program, version string) {
	if err := os.RemoveAll(r.project); err != nil {
		r.Fatal(err)
	}
	w := newWorld(r.T, program)
	j := w.job(readNote())
	server, err := leader.Start(w.command(w.Context(), program, "--model", "openai/scripted"))
	if err != nil {
		w.Fatal(err)
	}
	defer server.Kill()
	client, err := leader.Connect(w.Context(), server.Stdio(), leader.Options{})
	if err != nil {
		w.Fatal(err)
	}
	if told := client.InitializeResult().ServerInfo.Version; told != version {
		w.Errorf("clients are told the version %s", told)
	}
	report, err := client.Report(w.Context(), "AgentCreate", j.arguments)
	if scout, _ := report.Agent("scout"); err != nil || scout.State() != "done/completed" || !strings.Contains(scout.Response, j.word) {
		w.Errorf("%v: %s", err, report.Text)
	}
}
