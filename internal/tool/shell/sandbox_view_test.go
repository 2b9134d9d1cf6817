//go:build linux

package shell

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/proc/landlock"
)

// usePath puts entries before the system's PATH, and adds variables. A ~ in either is the home directory.
func (w *world) usePath(entries string, variables ...string) {
	environ := append([]string{"PATH=" + entries + ":/usr/local/bin:/usr/bin:/bin", "HOME=~", "LC_ALL=C"}, variables...)
	for i := range environ {
		environ[i] = strings.ReplaceAll(environ[i], "~", w.home)
	}
	w.options.Host = proc.NewHost(environ, nil)
}

// inHome runs a line in the home directory, as the user. In it, `put FILE TEXT` makes a file, `script FILE LINE` a program
// and `link TARGET NAME` a link, each with its folders.
func (w *world) inHome(line string) {
	w.Helper()
	w.asUser(`put() { mkdir -p "$(dirname "$1")"; printf '%s\n' "$2" >> "$1"; }
		script() { put "$1" '#!/bin/sh'; put "$1" "$2"; chmod +x "$1"; }
		link() { mkdir -p "$(dirname "$2")"; ln -s "$1" "$2"; }
		cd; ` + line)
}

// showsNoSecret searches all that a command sees of the world.
func (w *world) showsNoSecret() {
	w.Helper()
	w.lacks(w.run("grep -Rs top- "+w.root+"; env; touch x"), secretText)
}

func TestWhateverIsOnPathRunsAndShowsNoMore(t *testing.T) {
	for _, test := range []struct{ name, path, setUp string }{
		{"a personal folder", "~/bin", "script bin/tool 'echo it-ran'; put bin/.env $S; put lib/notes $S"},
		{"the local folder", "~/.local/bin", "script .local/bin/tool 'echo it-ran'; put .local/share/history $S"},
		{"home itself", "~", "script tool 'echo it-ran'; put notes $S"},
		{"another project's programs", "~/other/bin", "script other/bin/tool 'echo it-ran'; put other/lib/a $S; put other/go.mod"},
		{"a project that looks like Go", "~/other/bin", "script other/bin/tool 'echo it-ran'; put other/pkg/tool/a $S; put other/go.mod"},
		{"a folder of projects", "~/code", "script code/tool 'echo it-ran'; put code/other/a $S; mkdir code/other/.git"},
		{"another project itself", "~/other", "script other/tool 'echo it-ran'; put other/a $S; mkdir other/.git"},
		{"a link to a script", "~/bin", "script notes/tool 'echo it-ran'; put notes/a $S; link ../notes/tool bin/tool"},
		{"a link that is no program", "~/bin", "script bin/tool 'echo it-ran'; link ../diary bin/a; link ../Documents bin/b"},
		{"a program with libraries", "~/apps/a/bin", "script apps/a/bin/tool 'cat ~/apps/a/share/x'; put apps/a/share/x it-ran"},
		{"a wrapper", "~/bin", `script bin/tool 'exec "$HOME/my apps/a/bin/a"'; script 'my apps/a/bin/a' 'echo it-ran'`},
		{"npm's global packages", "~/.npm-global/bin", "cd; m=lib/node_modules/a; script .npm-global/$m/cli 'cat ~/.npm-global/lib/*/a/x';" +
			"put .npm-global/$m/x it-ran; link ../$m/cli .npm-global/bin/tool; put .npm-global/etc/npmrc _authToken=$S"},
		{"fnm's chain of links", "~/.state/shells/1/bin", "script v/22/bin/tool 'cat ~/v/22/include/node'; put v/22/include/node it-ran;" +
			"link ../v/22 aliases/default; link ~/aliases/default .state/shells/1; put aliases/a $S"},
		{"shims", "~/.pyenv/shims", "script .pyenv/shims/tool 'cat ~/.pyenv/versions/3'; put .pyenv/versions/3 it-ran; mkdir .pyenv/.git"},
		{"mise's shims", "~/shims", "script .local/bin/mise 'cat ~/.local/share/mise/installs/a; grep -q node ~/.config/mise/config.toml';" +
			"put .local/share/mise/installs/a it-ran; link ~/.local/bin/mise shims/tool;" +
			`put .config/mise/config.toml "tools.node = '22'"; put .config/mise/config.toml "env.ODD = '$S'"`},
		{"pipx", "~/.local/bin", "script py/bin/python3 'cat ~/py/lib/python3.9/os.py'; put py/lib/python3.9/os.py it-ran;" +
			`put venvs/a/pyvenv.cfg "home = $HOME/py/bin"; link ~/py/bin/python3 venvs/a/bin/python; put venvs/notes $S;` +
			"script venvs/a/bin/tool ~/venvs/a/bin/python; link ~/venvs/a/bin/tool .local/bin/tool"},
		{"Cargo", "~/.cargo/bin", "script .cargo/bin/cargo 'cat ~/.rustup/a ~/.cargo/registry/b'; link cargo .cargo/bin/tool;" +
			`put .rustup/a it-ran; put .cargo/registry/b; put .cargo/credentials.toml $S; put .cargo/config.toml "registry.token = '$S'"`},
		{"Maven and Gradle", "~/bin", "script bin/java 'cat ~/.m2/repository/a && grep -q mirror ~/.m2/settings.xml'; link java bin/tool;" +
			`put .m2/repository/a it-ran; put .gradle/gradle.properties odd=$S;` +
			`put .m2/settings.xml "<settings><mirrors/><servers><server><password>$S</password></server></servers></settings>"`},
		{"registries", "~/bin", "script bin/tool 'grep -h registry= ~/.npmrc'; put .npmrc registry=https://it-ran.invalid;" +
			"put .npmrc //it-ran.invalid/:_authToken=$S; put .config/go/env GOPROXY=https://ada:$S@proxy.invalid;" +
			"put .pip/pip.conf index-url=https://proxy.invalid/t/$S/simple"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			w := newSandbox(t)
			w.inHome("S=" + secretText + "; put diary $S; put Documents/a $S; put ../neighbour/a $S; " + test.setUp)
			w.usePath(test.path)
			w.run("tool", "it-ran", "Exit code 0")
			w.showsNoSecret()
		})
	}
}

func TestANewProgramIsSeenAtOnce(t *testing.T) {
	w := newSandbox(t)
	w.inHome("mkdir bin; touch -t 200001010000 bin")
	w.usePath("~/bin")
	w.run("tool", "Exit code 127")
	w.inHome("script apps/tool 'echo it-ran'; link ../apps/tool bin/tool")
	w.run("tool", "it-ran")
}

func TestNoPlantedLinkWidensTheView(t *testing.T) {
	for name, plant := range map[string]string{
		"a plain link":        "ln -s ~/other docs",
		"a folder on PATH":    "ln -s ~/other bin",
		"a program on PATH":   "mkdir bin; ln -s ~/other/a bin/tool",
		"sandbox_readable":    "ln -s ~/other readable",
		"a skill":             "ln -s ~/other skill",
		"a virtual env":       `mkdir -p .venv/bin; ln -s ~/other/a .venv/bin/python; echo "home = $HOME/other" > .venv/pyvenv.cfg`,
		"a .git file":         `echo "gitdir: $HOME/other/.git" > .git`,
		"a .git link":         "ln -s ~/other/.git .git",
		"a common git folder": "mkdir .git; touch .git/HEAD; echo ~/other/.git > .git/commondir",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newSandbox(t)
			w.write(secretText, "../home/other/a", "../home/other/.git/HEAD")
			w.usePath(w.work + "/bin")
			w.options.Readable = []string{w.work + "/readable"}
			w.guard.Skills = []string{w.work + "/skill"}
			w.asUser(plant)
			w.showsNoSecret()
		})
	}
}

func TestAProjectsVirtualEnvironmentFindsItsPython(t *testing.T) {
	w := newSandbox(t)
	w.inHome("script py/3.9.1/bin/python3 'cat ~/py/3.9/lib/python3.9/os.py'; put py/3.9.1/lib/python3.9/os.py it-ran; link 3.9.1 py/3.9;" +
		`link ~/py/3.9/bin/python3 ../work/.venv/bin/python; put ../work/.venv/pyvenv.cfg "home = $HOME/py/3.9/bin"`)
	w.run(".venv/bin/python", "it-ran", "Exit code 0")
}

func TestALinkedVirtualEnvironmentRunsWholeOrNotAtAll(t *testing.T) {
	w := newSandbox(t)
	w.inHome("script py/bin/python3 'echo it-ran'; put py/lib/python3.9/os.py; link ~/py/bin/python3 envs/a/bin/python;" +
		`put envs/a/pyvenv.cfg "home = $HOME/py/bin"; link ~/envs/a ../work/.venv`)
	w.run(".venv/bin/python", "does not show "+w.home+"/envs/a", "Exit code 127")
	w.options.Readable = []string{w.home + "/envs/a"}
	w.tool.Prepare = nil
	w.run(".venv/bin/python", "it-ran")
}

func TestReadableFoldersAreShownWithoutTheirSecrets(t *testing.T) {
	w := newSandbox(t)
	w.write("shown\n", "../home/lib/a", "../home/skill/a")
	w.write(secretText, "../home/lib/.env", "../home/denied/inner/a")
	w.deny("Read(~/denied/**)")
	w.options.Readable = []string{w.home + "/lib", w.home + "/denied/inner"}
	w.guard.Skills = []string{w.home + "/skill"}
	w.run("cat ~/lib/a ~/skill/a; touch ~/lib/b", "shown\nshown\n", "Read-only")
	w.showsNoSecret()
}

func TestAWorkingDirectoryKeepsItsGivenName(t *testing.T) {
	w := newSandbox(t)
	w.inHome("put real/a shown; link real given")
	w.guard.Chain[0].Directories = []string{w.work, w.home + "/given"}
	w.run("cat ~/given/a", "shown")
}

func TestGitKeepsTheUsersIdentityAndIgnoreRules(t *testing.T) {
	w := newSandbox(t)
	w.inHome("put dotfiles/ignore '*.swp'; link dotfiles/git .gitconfig; put dotfiles/git;" +
		`git config -f dotfiles/more user.name 'Ada "L"'; git config --global include.path ~/dotfiles/more;` +
		"git config --global core.excludesFile '~/dotfiles/ignore'; git config --global odd.name " + secretText)
	w.asUser("git init -q; touch a.swp b")
	w.lacks(w.run("git config user.name; git status --short", `Ada "L"`, "?? b", "Exit code 0"), "a.swp")
	w.showsNoSecret()
}

func TestGitWorksWhereItsFolderLiesOutside(t *testing.T) {
	for name, setUp := range map[string]string{
		"a subfolder":       "cd ..; mkdir all; mv work all; cd all; " + commitAll + "; echo $S > notes",
		"a linked worktree": "cd ..; mv work main; cd main; " + commitAll + "; git worktree add -q ../all/work; echo $S > notes",
		"a submodule": commitAll + "; mkdir ../all; cd ../all; git init -q; echo $S > notes;" +
			"git -c protocol.file.allow=always submodule -q add ../work work",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newSandbox(t)
			w.write("old\n", "a")
			w.asUser("S=" + secretText + "; " + setUp)
			w.work = filepath.Join(w.root, "all", "work")
			w.guard = w.newGuard()
			w.run("echo new > a; git log --oneline && git diff a", "Start", "-old\n+new", "Exit code 0")
			w.showsNoSecret()
		})
	}
}

func TestAWorktreeWorkerSeesNoOtherFiles(t *testing.T) {
	for _, path := range []string{"", "/bin"} {
		t.Run("PATH in the original: "+path, func(t *testing.T) {
			w := newSandbox(t)
			w.write("a\n", "a")
			tree := w.enterWorktree()
			w.guard.Worktrees = filepath.Dir(tree)
			w.write("#!/bin/sh\necho it-ran", "bin/tool")
			w.write(secretText, ".env")
			w.asUser("echo " + secretText + " > " + w.guard.Worktrees + "/other")
			if path == "" {
				w.run("cat "+w.work+"/a", "shows your worktree", "Exit code 1")
			} else {
				w.usePath(w.work + path)
				w.run("tool", "it-ran")
			}
			w.lacks(w.run("git log --oneline; cat ../other", "Start"), secretText)
			w.showsNoSecret()
		})
	}
}

func (w *world) needPython() {
	w.Helper()
	_, err := exec.LookPath("python3")
	w.need(err)
}

// listen serves a Unix socket until the test ends.
func (w *world) listen(address string) {
	w.Helper()
	listener, err := new(net.ListenConfig).Listen(w.Context(), "unix", address)
	w.check(err)
	w.Cleanup(func() { _ = listener.Close() })
}

const connectScript = `import socket, sys
for address in sys.argv[1:]:
    client = socket.socket(socket.AF_UNIX)
    print("refused" if client.connect_ex(address.replace("@", "\0")) else "reached " + address)
`

func TestUnixSocketsFromOutsideAreOutOfReach(t *testing.T) {
	w := newSandbox(t)
	w.needPython()
	w.write(connectScript, "connect.py")
	w.write("", "node_modules/a")
	w.asUser("git init -q")
	t.Chdir(w.work) // Linux lists a socket by the path that it was bound with, which for these is relative
	sockets := []string{"server.sock", ".git/fsmonitor--daemon.ipc", w.work + "/node_modules/s", w.home + "/s"}
	for _, address := range sockets {
		w.listen(address)
	}
	w.lacks(w.run("python3 connect.py "+strings.Join(sockets, " "), "Exit code 0"), "reached")
	w.run("for s in "+strings.Join(sockets, " ")+"; do test ! -S $s || exit; done", "Exit code 0") // they are hidden too, which is all that an older kernel allows

	// The second run finds the file that the first has left, and must be able to replace it.
	const own = `rm -f own.sock && python3 -c 'import os, socket; s = socket.socket(socket.AF_UNIX); s.bind("own.sock"); s.listen()
os.system("python3 connect.py own.sock")'`
	w.run(own, "reached own.sock")
	w.run(own, "reached own.sock")
}

func TestASocketThatCannotBeHiddenIsOutOfReach(t *testing.T) {
	if !landlock.RestrictsSocketFiles() {
		t.Skip("this kernel's Landlock cannot keep socket files apart")
	}
	w := newSandbox(t)
	w.needPython()
	w.write(connectScript, "connect.py", "node_modules/a")
	w.asUser("mkfifo started opened")
	t.Chdir(w.work)
	w.listen("node_modules/relative")
	go func() {
		_, _ = os.ReadFile("started")
		w.listen("late")
		_ = os.WriteFile("opened", nil, 0)
	}()
	w.run(": > started; cat opened; python3 connect.py late node_modules/relative", "refused\nrefused\n")
	w.run("mkdir a b; touch a/f; ln a/f b/link && test ! -e /proc/self/fd/4", "Exit code 0")
}

func TestAPackageOfAMonorepoSeesWhatItsBuildNeeds(t *testing.T) {
	for _, test := range []struct{ name, setUp, line, want string }{
		{"hoisted packages", "put package.json; link ../lib node_modules/lib", "cat ../node_modules/lib/a", "sibling"},
		{"a Go workspace", "put go.work", "cat ../lib/a", "sibling"},
		{"paths in manifests", "put work/go.mod 'replace a => ../mid'; put mid/go.mod 'replace b => ../lib'; put lib/go.mod; put other/a $S",
			"cat ../lib/a", "sibling"},
		{"a path out of the repository", "put work/go.mod 'replace a => ../../far'; put ../far/go.mod $S; link ../far near;" +
			"put work/go.mod 'replace b => ../near'", "cat go.mod", "replace"},
		{"a Cargo workspace", "put Cargo.toml [workspace]", "mkdir -p $CARGO_TARGET_DIR && cat ../lib/a", "sibling"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			w := newSandbox(t)
			w.inHome("S=" + secretText + "; mkdir -p all/work; cd all; git init -q; put lib/a sibling; put lib/.env $S; " + test.setUp)
			w.work = filepath.Join(w.home, "all", "work")
			w.guard = w.newGuard()
			w.run(test.line, test.want, "Exit code 0")
			w.run("touch ../lib/b", "Exit code 1")
			w.showsNoSecret()
		})
	}
}

func TestCargoCanUnpackACrateOffline(t *testing.T) {
	w := newSandbox(t)
	w.inHome("script bin/cargo; put .cargo/registry/cache/r/a-1.crate archive; mkdir -p .cargo/registry/src/r/a-1")
	w.usePath("~/bin")
	w.run("echo ${CARGO_HOME:-as it was}", "as it was")
	w.inHome("rmdir .cargo/registry/src/r/a-1")
	w.run("cd $CARGO_HOME/registry && mkdir -p src/r/a-1 && cat cache/r/a-1.crate", "archive", "Exit code 0")
}

func TestMavenFindsARepositoryThatWasMoved(t *testing.T) {
	w := newSandbox(t)
	w.inHome(`script bin/java; put jars/a cached; put .m2/settings.xml '<!-- <localRepository>/a</localRepository> -->
		<localRepository>${user.home}/jars</localRepository>'`)
	w.usePath("~/bin")
	w.run("cat ~/jars/a; echo $MAVEN_OPTS", "cached", "-Duser.home="+w.home)
}

func TestTheNetworkBringsNoAbstractSockets(t *testing.T) {
	const firstWithScopes = 6
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 || version < firstWithScopes {
		t.Skip("this kernel's Landlock cannot keep abstract sockets apart")
	}
	w := newSandbox(t)
	w.needPython()
	w.options.Network = true
	w.write(connectScript, "connect.py")
	address := fmt.Sprint("@sandbox-test-", os.Getpid())
	w.listen(address)
	w.run("python3 connect.py "+address, "refused")
	if got := w.asUser("python3 connect.py " + address); !strings.Contains(got, "reached") {
		t.Errorf("the restriction has spread to other processes: %s", got)
	}
}

func TestBuildToolsGetWritableHomes(t *testing.T) {
	w := newSandbox(t)
	w.inHome("script bin/java; script bin/cargo; d=.gradle/wrapper/dists/g/1; put $d/g/jar unpacked; put $d/g.zip.lck;" +
		"put .gradle/caches/modules-2/a cached; put .cargo/config.toml 'build.jobs = 3'; put .m2/repository/a")
	w.usePath("~/bin")
	w.options.Network = true
	w.run(`cd $GRADLE_USER_HOME/wrapper/dists/g/1 && touch g.zip.lck $CARGO_HOME/.package-cache &&
		cat g/jar $GRADLE_RO_DEP_CACHE/modules-2/a $CARGO_HOME/config.toml; echo $MAVEN_OPTS`,
		"unpacked\ncached\n", "jobs = 3", "local="+w.options.CacheDir, "local.tail="+w.home)
	w.run("touch ~/.m2/repository/a", "Read-only")
}

func TestHints(t *testing.T) {
	closed, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	w := newSandbox(t)
	w.check(err)
	w.check(closed.Close())
	w.write("", "../home/lib/a", "../home/.ssh/id_rsa")
	w.asUser("ln -s ~/lib/a link; mkdir docs; ln -s ~/lib/a docs/link")
	for _, test := range []struct{ name, line, want string }{
		{"a missing module", "echo ModuleNotFoundError FileNotFoundError; exit 1", ""},
		{"a missing file", "cat nothing ~/lib/nothing /nowhere/a", ""},
		{"a missing program", "no-such-program", ""},
		{"a secret file", "cat ~/.ssh/id_rsa", ""},
		{"a port that is closed outside too", "exec 3<>/dev/tcp/" + strings.Replace(closed.Addr().String(), ":", "/", 1), ""},
		{"a file that is not shown", "cat ~/lib/a", "sandbox_readable"},
		{"a link to one", "cat docs/link", "sandbox_readable"},
		{"a write to a folder that is not shown", "echo > ~/lib/new", "unsandboxed: true"},
		{"a name that is not resolved", "sh -c 'echo getaddrinfo ENOTFOUND example.invalid; exit 1'", "unsandboxed: true"},
	} {
		t.Run(test.name, func(t *testing.T) {
			got := w.call(input{Command: test.line}).Text
			if hinted := strings.Contains(got, "The sandbox"); hinted != (test.want != "") || !strings.Contains(got, test.want) {
				t.Errorf("want a hint with %q, got:\n%s", test.want, got)
			}
		})
	}
	w.guard = w.newGuard()
	w.guard.Chain[0].Mode = policy.DontAsk
	w.lacks(w.run("touch ~/a", "The sandbox refuses writes"), "unsandboxed")
}

func TestDiagnoseNamesAToolThatStartsOnlyOutside(t *testing.T) {
	w := newSandbox(t)
	w.inHome("put data/a; script bin/ruby 'cd; cat data/a'")
	w.usePath("~/bin")
	got, err := Diagnose(t.Context(), w.options, w.guard)
	w.check(err)
	if broken := strings.Join(got.Broken, "\n"); !strings.Contains(broken, "ruby: cat: data/a") || got.Working[0] != "git" {
		t.Errorf("got %+v", got)
	}
}
