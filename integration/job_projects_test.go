package integration

import (
	"archive/zip"
	"os/exec"
	"strings"
)

func nodeProject(w *world, r *registry) project {
	w.write(r.dir+"/package/package.json", `{"name": "greet", "version": "1.0.0"}`)
	w.write(r.dir+"/package/index.js", `module.exports = name => "Hello, " + name`)
	must(w.t, exec.Command("tar", "-C", r.dir, "-czf", r.dir+"/greet.tgz", "package").Run())
	w.write(r.dir+"/greet", `{"name": "greet", "dist-tags": {"latest": "1.0.0"},
		"versions": {"1.0.0": {"name": "greet", "version": "1.0.0", "dist": {"tarball": "http://`+r.address+`/greet.tgz"}}}}`)
	w.write(w.home+"/.npmrc", "registry=http://"+r.address+"\naudit=false\nupdate-notifier=false\n")

	w.write(".gitignore", "node_modules\n")
	w.write("package.json", `{"name": "site", "scripts": {"dev": "node server.js", "test": "node page.test.js"}}`)
	w.write("page.js", `module.exports = "Nothing yet"`)
	w.write("server.js", `const [host, port] = "`+devServer+`".split(":")
require("http").createServer((_, out) => out.end(require("./page"))).listen(port, host)
`)
	w.write("page.test.js", `console.log(require("./page"))
require("assert").match(require("./page"), /^Hello, /)
`)
	return project{
		host:     r.address,
		install:  "npm install greet",
		build:    "node --check page.js",
		serve:    "npm run dev",
		test:     "npm test",
		source:   "page.js",
		greeting: `module.exports = require("greet")("wrold")` + "\n",
		changed:  []string{"package-lock.json", "package.json", "page.js"},
	}
}

// goProject does without net/http, which would more than double the time of the workspace's first, cold build.
func goProject(w *world, r *registry) project {
	const module, manifest = "example.com/greet", "module example.com/greet\n"
	var archive strings.Builder
	zipper := zip.NewWriter(&archive)
	for name, content := range map[string]string{
		"go.mod":   manifest,
		"greet.go": "package greet\n\nfunc Hello(name string) string { return \"Hello, \" + name }\n",
	} {
		entry, err := zipper.Create(module + "@v1.0.0/" + name)
		must(w.t, err)
		_, err = entry.Write([]byte(content))
		must(w.t, err)
	}
	must(w.t, zipper.Close())
	versions := r.dir + "/" + module + "/@v/"
	w.write(versions+"list", "v1.0.0\n")
	w.write(versions+"v1.0.0.info", `{"Version": "v1.0.0"}`)
	w.write(versions+"v1.0.0.mod", manifest)
	w.write(versions+"v1.0.0.zip", archive.String())
	// Go sends no loopback address to a proxy, so its registry is a name that the user's own proxy answers for.
	w.env = append(w.env, "GOPROXY=http://modules.test", "HTTP_PROXY=http://"+r.address,
		"GOSUMDB=off", "GOFLAGS=-modcacherw", "CGO_ENABLED=0")

	w.write("go.mod", "module site\n\ngo 1.21\n")
	w.write("page.go", "package main\n\nvar page = \"Nothing yet\"\n")
	w.write("main.go", `package main

import "net"

func main() {
	listener, err := net.Listen("tcp", "`+devServer+`")
	for err == nil {
		var client net.Conn
		if client, err = listener.Accept(); err == nil {
			client.Read(make([]byte, 4096))
			client.Write([]byte("HTTP/1.0 200 OK\r\n\r\n" + page))
			client.Close()
		}
	}
	panic(err)
}
`)
	w.write("page_test.go", `package main

import "testing"

func TestPage(t *testing.T) {
	if t.Log(page); page[:7] != "Hello, " {
		t.Fail()
	}
}
`)
	return project{
		host:     "modules.test",
		install:  "go get " + module,
		build:    "go test -c -vet=off -o /dev/null",
		serve:    "go run .",
		test:     "go test -v -vet=off",
		source:   "page.go",
		greeting: "package main\n\nimport \"" + module + "\"\n\nvar page = greet.Hello(\"wrold\")\n",
		changed:  []string{"go.mod", "go.sum", "page.go"},
	}
}
