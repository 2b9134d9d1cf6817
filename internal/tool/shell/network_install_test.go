//go:build linux

package shell

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

// serveRegistry serves the folder ../registry, and returns its HOST:PORT.
func (w *world) serveRegistry() string {
	w.asUser("mkdir -p ../registry")
	return w.serveOutside(http.FileServer(http.Dir(filepath.Join(w.root, "registry"))))
}

// installs checks that a line is refused with a hint for domains alone, and succeeds once a rule allows the host.
func (w *world) installs(host, line, want string) {
	w.Helper()
	w.lacks(w.run(line, "domains"), "unsandboxed")
	w.permit(policy.AcceptEdits, "Network("+host+")")
	w.lacks(w.run(line, want, "Exit code 0"), "The sandbox")
	w.permit(policy.AcceptEdits)
}

func TestNpmInstallsThroughTheProxy(t *testing.T) {
	t.Parallel()
	w := newSandbox(t, "npm_config_proxy=http://127.0.0.1:1")
	w.needProgram("npm")
	host := w.serveRegistry()
	w.write(`{"name": "dep", "version": "1.0.0"}`, "../registry/package/package.json")
	w.write("module.exports = 42", "../registry/package/index.js")
	w.write(`{"name": "dep", "dist-tags": {"latest": "1.0.0"},
		"versions": {"1.0.0": {"name": "dep", "version": "1.0.0", "dist": {"tarball": "http://`+host+`/dep.tgz"}}}}`, "../registry/dep")
	w.asUser("echo {} > package.json; cd ../registry; tar czf dep.tgz package")
	w.installs(host, "npm install --no-audit --registry http://"+host+` dep && node -p '"got " + require("dep")'`, "got 42")
}

func TestPipInstallsThroughTheProxy(t *testing.T) {
	t.Parallel()
	w := newSandbox(t, "PYENV_ROOT="+os.Getenv("PYENV_ROOT"))
	w.needProgram("pip3")
	host := w.serveRegistry()
	const info = "../registry/dep-1.0.dist-info/"
	w.write("answer = 42", "../registry/dep.py")
	w.write("Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n", info+"METADATA")
	w.write("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n", info+"WHEEL")
	w.write("", info+"RECORD")
	w.asUser("cd ../registry; mkdir dep; python3 -m zipfile -c dep/dep-1.0-py3-none-any.whl dep.py dep-1.0.dist-info")
	w.installs(host, "pip3 install -q --disable-pip-version-check --trusted-host 127.0.0.2 -i http://"+host+" -t lib dep && cat lib/dep.py", "answer = 42")
}

func TestGitClonesThroughTheProxy(t *testing.T) {
	t.Parallel()
	w := newSandbox(t)
	host := w.serveRegistry()
	w.asUser("cd ../registry; echo cloned > file; " + commitAll + "; git update-server-info")
	w.installs(host, `git clone -q http://`+host+`/.git "$TMPDIR/clone" && cat "$TMPDIR/clone/file"`, "cloned")
}

// Go sends no loopback address to a proxy, so its registry is a name that the user's own proxy answers for.
func TestGoDownloadsThroughTheProxyAndTheUsersOwn(t *testing.T) {
	w := newSandbox(t, "GOPROXY=http://modules.test", "GOSUMDB=off", "GOFLAGS=-modcacherw", "GOPRIVATE=example.com/Private",
		"HTTP_PROXY=http://ada:made-up-password@127.0.0.2:1")
	w.needProgram("python3")
	t.Setenv("http_proxy", "http://ada:made-up-password@"+w.serveRegistry())
	for folder, module := range map[string]string{"dep": "example.com/dep", "!private": "example.com/Private"} {
		versions := "../registry/example.com/" + folder + "/@v/"
		w.write("module "+module+"\n", versions+"v1.0.0.mod", versions+module+"@v1.0.0/go.mod")
		w.write(`{"Version": "v1.0.0"}`, versions+"v1.0.0.info")
		w.asUser("cd '" + versions + "'; python3 -c 'import sys, zipfile; zipfile.ZipFile(\"v1.0.0.zip\", \"w\").write(sys.argv[1])' " + module + "@v1.0.0/go.mod")
	}
	w.write("module app\ngo 1.21\nrequire example.com/dep v1.0.0\nrequire example.com/Private v1.0.0\n", "go.mod")
	w.asUser("go telemetry off; cd ..; GOFLAGS=-modcacherw GOPROXY=file://$PWD/registry GOSUMDB=off go mod download example.com/Private@v1.0.0")
	const line = "go mod download && cd $(go env GOMODCACHE)/example.com && cat dep@v1.0.0/go.mod ./!private@v1.0.0/go.mod"
	const want = "module example.com/dep\nmodule example.com/Private"
	w.installs("modules.test", line, want)
	w.run(line, want) // what was downloaded stays, with no host open
	w.lacks(w.run("env; cat /proc/*/environ", "NO_PROXY=localhost,127.0.0.1,::1"), "made-up-password")
}

func TestCargoFetchesThroughTheProxy(t *testing.T) {
	t.Parallel()
	rustup := cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(os.Getenv("HOME"), ".rustup"))
	w := newSandbox(t, "RUSTUP_HOME="+rustup)
	w.needProgram("cargo")
	host := w.serveRegistry()
	w.write(`{"dl": "http://`+host+`/{crate}.crate"}`, "../registry/config.json")
	for _, name := range []string{"old", "new"} {
		w.write(fmt.Sprintf("[package]\nname = %q\nversion = \"1.0.0\"\n", name), "../registry/"+name+"-1.0.0/Cargo.toml")
		w.write("", "../registry/"+name+"-1.0.0/src/lib.rs")
		archive := w.asUser("cd ../registry; tar cz " + name + "-1.0.0 | tee " + name + ".crate")
		const entry = `{"name": %q, "vers": "1.0.0", "deps": [], "features": {}, "cksum": "%x"}`
		w.write(fmt.Sprintf(entry, name, sha256.Sum256([]byte(archive))), "../registry/3/"+name[:1]+"/"+name)
	}
	w.write("[source.crates-io]\nreplace-with = 'own'\n[source.own]\nregistry = 'sparse+http://"+host+"/'\n", "../home/.cargo/config.toml")
	w.write("", "src/lib.rs")
	w.write("[package]\nname = 'app'\n[dependencies]\nold = '1'\n", "Cargo.toml")
	w.asUser("RUSTUP_HOME='" + rustup + "' cargo fetch")

	w.permit(policy.AcceptEdits, "Network(unrelated.test)")
	w.lacks(w.run("cargo tree", "old v1.0.0", "Exit code 0"), "The sandbox") // the user's crates need no host
	w.permit(policy.AcceptEdits)
	w.asUser(`echo "new = '1'" >> Cargo.toml`)
	w.installs(host, "cargo tree", "new v1.0.0")
	w.run("cargo tree", "new v1.0.0", "Exit code 0")
}

func TestGoFindsAToolchainThatTheUserDownloaded(t *testing.T) {
	w := newSandbox(t)
	w.write("#!/bin/sh\necho the newer go", "../home/go/pkg/mod/golang.org/toolchain@v0.0.1-go1.999.0.linux-"+runtime.GOARCH+"/bin/go")
	w.write("module app\ngo 1.999.0\n", "go.mod")
	w.permit(policy.AcceptEdits, "Network(unrelated.test)")
	w.run("GOTOOLCHAIN=auto GOPROXY=off go version", "the newer go")
}
