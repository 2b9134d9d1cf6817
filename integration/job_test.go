package integration

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

// A project is a web application in the workspace, whose page is to come from a package that only its registry has.
type project struct {
	host     string // the registry, as a worker names it in domains
	install  string // adds the dependency
	build    string // compiles all that serve and test need
	serve    string // starts the dev server on devServer
	test     string // prints the page, and passes only with the dependency
	source   string // the file that makes the page
	greeting string // a version of source that uses the dependency to greet "wrold"
	changed  []string
}

// devServer is on the worker's own loopback, so no other test can hold its port.
const devServer = "127.0.0.1:3000"

// coldBuild bounds the wait for a workspace's first build, in which Go compiles its standard library.
const coldBuild = 8 * patience

func TestAJobGoesFromANewDependencyToABranchWithOneApproval(t *testing.T) {
	t.Parallel()
	for program, create := range map[string]func(*world, *registry) project{"npm": nodeProject, "go": goProject} {
		t.Run(program, func(t *testing.T) {
			if _, err := exec.LookPath(program); err != nil {
				t.Skip(err)
			}
			w := newSandboxedWorld(t)
			packages := w.registry()
			p := create(w, packages)
			w.identify()
			w.commitFiles(map[string]string{"VERSION": "1"})
			ide := w.stdio()

			// The coder's one request is the only one that is answered, so any other would keep a worker from being done.
			job := w.script(
				call("Bash", args{"command": p.install, "domains": []string{p.host}}),
				read(p.source).And("Write", args{"file_path": p.source, "content": p.greeting}),
				call("Bash", args{"command": p.build, "timeout": coldBuild.Milliseconds()}),
				inBackground(p.serve),
				bash("curl -fsS --retry 30 --retry-delay 1 --retry-connrefused http://"+devServer),
				say("It greets."))
			// The check tells the registry which of the user's versions it has passed on.
			check := fmt.Sprintf(`%s && curl -fsS -d "version $(cat VERSION);" http://%s/passed`, p.test, p.host)
			ide.start("coder", job, as("coder"), args{"check": check})
			approval := ide.approval("coder")
			equal(t, "the request", approval.Summary, "[network: "+p.host+"] "+p.install)
			equal(t, "what was downloaded before the approval", packages.log.String(), "")
			ide.call("AgentApprove", with(verdict(approval, "always"), args{"wait_seconds": 0}))
			building, cancel := context.WithTimeout(t.Context(), coldBuild)
			defer cancel()
			served, err := job.Await(building, 5)
			must(t, err)
			omits(t, strings.Join(served.Results(), "\n"), "The sandbox")
			contains(t, served.Last().Text, "Hello, wrold")
			coder := is(t, ide.wait("coder"), done)
			equal(t, "the coder's files", coder.Evidence.FilesChanged, p.changed)
			equal(t, "tampered files", len(coder.Evidence.Check.Tampered), 0)

			inspect := bash("git diff").And("Bash", args{"command": p.test})
			review := w.script(inspect, say("A word is misspelt."), inspect, say("It is right."))
			is(t, ide.run("review", review, as("reviewer"), args{"depends_on": "coder"}), done)
			ide.steer("coder", replace(p.source, "wrold", "world"))
			equal(t, "the second verdict", is(t, ide.ask("review", "Look again."), done).Response, "It is right.")
			seen := w.last(review).Results()
			contains(t, seen[0], `"wrold"`)
			contains(t, seen[1], "Hello, wrold", "Exit code 0")
			contains(t, seen[2], `"world"`)
			contains(t, seen[3], "Hello, world", "Exit code 0")
			omits(t, seen[2], "background commands") // it never had any

			// The user has gone on meanwhile, so the check must run again, on their commit and without their uncommitted work.
			w.commitFiles(map[string]string{"VERSION": "2"})
			w.write("VERSION", "3")
			w.write("staged", "the user's\n")
			w.git("add", "staged")
			before := w.usersState()
			merged := ide.mergeChecked(args{"agents": []string{"coder"}, "branch": "greeting", "message": "Greet the world"})
			contains(t, merged.Text, "greeting")
			onceInOrder(t, packages.log.String(), "version 2;")
			equal(t, "the user's files, index and HEAD", w.usersState(), before)
			equal(t, "the branch's commits", w.git("log", "--format=%an: %s", "HEAD...greeting"), "Kim: Greet the world\n")
			equal(t, "the commit's files", strings.Fields(w.git("diff", "--name-only", "HEAD", "greeting")), p.changed)
			equal(t, "the source", w.git("show", "greeting:"+p.source), strings.ReplaceAll(p.greeting, "wrold", "world"))
			equal(t, "the coder's changes", ide.peek("coder").Changes, "merged")
			equal(t, "open approvals", len(ide.list().Approvals), 0)
		})
	}
}

// identify gives the user the name and address that a commit needs.
func (w *world) identify() {
	w.write(w.home+"/.gitconfig", "[user]\nname = Kim\nemail = kim@example.com\n")
}

// usersState describes HEAD, the index and the files, ignored ones included.
func (w *world) usersState() string {
	status := w.git("--no-optional-locks", "status", "--porcelain=2", "--branch", "--ignored")
	return status + w.git("diff-files", "--patch") + w.read(".git/index")
}

// A registry serves the files in dir where a sandboxed command can reach them only through its proxy.
type registry struct {
	dir, address string
	log          syncBuffer // each request's path and body
}

func (w *world) registry() *registry {
	if runtime.GOOS != "linux" {
		w.t.Skip("only Linux has a second loopback address")
	}
	listener, err := new(net.ListenConfig).Listen(w.t.Context(), "tcp", "127.0.0.2:0")
	must(w.t, err)
	r := &registry{dir: w.root + "/registry", address: listener.Addr().String()}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: r, ReadHeaderTimeout: patience}}
	server.Start()
	w.t.Cleanup(server.Close)
	return r
}

func (r *registry) ServeHTTP(out http.ResponseWriter, in *http.Request) {
	body, _ := io.ReadAll(in.Body) // a body that is cut short fails the test that looks for it
	fmt.Fprintf(&r.log, "%s %s\n", in.URL.Path, body)
	if in.Method == http.MethodGet {
		http.FileServer(http.Dir(r.dir)).ServeHTTP(out, in)
	}
}
