package mcpclient

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// npmServer returns the settings for one of the reference servers, held to loopback.
func npmServer(t *testing.T, name string, args ...string) templates.MCPServer {
	if _, err := exec.LookPath("mcp-" + name); err != nil {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop("mcp-%s is not on PATH: npm install -g @modelcontextprotocol/%[1]s", name)
	}
	preload, _ := filepath.Abs("testdata/loopback.cjs")
	return templates.MCPServer{Command: "mcp-" + name, Args: args,
		Env: map[string]string{"NODE_OPTIONS": "--require " + strconv.Quote(preload)}}
}

func TestTheRealFilesystemServer(t *testing.T) {
	f := newFixture(t)
	if notes := f.connect("x", servers{"fs": npmServer(t, "server-filesystem", "${workspaceFolder}")}); notes != "" {
		t.Fatal(notes)
	}
	f.has(string(f.tools["fs__write_file"].Schema), `"required":["path","content"]`)
	for _, offered := range f.tools {
		readPortable(t, offered.Schema)
	}
	f.call("fs__write_file", `{"path": "a.txt", "content": "hullo"}`)
	f.call("fs__edit_file", `{"path": "a.txt", "edits": [{"oldText": "u", "newText": "é"}]}`)
	saved, err := os.ReadFile(filepath.Join(f.dir, "a.txt"))
	if got := f.call("fs__read_text_file", `{"path": "a.txt"}`); got.Text != "héllo" || string(saved) != "héllo" {
		t.Errorf("read %q, saved %q, %v", got.Text, saved, err)
	}
	if got := f.call("fs__read_text_file", `{"path": "absent"}`); !got.Failed {
		t.Errorf("got %+v", got)
	}
}

// listen starts a server that prints its address.
func (f *fixture) listen(server templates.MCPServer) string {
	output, stdout := io.Pipe()
	process, err := f.host.Start(f.Context(), proc.Command{
		Argv: append([]string{server.Command}, server.Args...), Env: []string{"NODE_OPTIONS=" + server.Env["NODE_OPTIONS"]}, Stdout: stdout,
	})
	if err != nil {
		f.Fatal(err)
	}
	go func() { _, _ = process.Wait(); _ = stdout.Close() }()
	f.Cleanup(func() { _, _ = process.Wait() })
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "http://127.0.0.1:") {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return lines.Text()
		}
	}
	f.Fatal("the server did not listen on loopback")
	return ""
}

// countProgress counts a server's reports of progress that name a call which is under way.
func (f *fixture) countProgress(alias string, server templates.MCPServer) *atomic.Int32 {
	conn, err := f.hold("x", alias, f.dir, server).connection(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	var reports atomic.Int32
	conn.client.OnNotification(func(report mcp.JSONRPCNotification) {
		if _, known := conn.progress.Load(report.Params.AdditionalFields["progressToken"]); known {
			reports.Add(1)
		}
	})
	return &reports
}

func TestTheRealEverythingServer(t *testing.T) {
	for _, kind := range []string{"stdio", "streamableHttp", "sse"} {
		t.Run(kind, func(t *testing.T) {
			f := newFixture(t)
			server := npmServer(t, "server-everything", kind)
			switch kind {
			case "streamableHttp":
				server = templates.MCPServer{Type: "http", URL: f.listen(server) + "/mcp"}
			case "sse":
				server = templates.MCPServer{Type: "sse", URL: f.listen(server) + "/sse"}
			}
			if notes := f.connect("x", servers{"all": server}); notes != "" {
				t.Fatal(notes)
			}
			for _, offered := range f.tools {
				readPortable(t, offered.Schema)
			}
			f.has(f.call("all__echo", `{"message": "ünï"}`).Text, "ünï")
			f.has(f.call("all__get-resource-links", `{"count": 1}`).Text, "[Resource ")
			if got := f.call("all__get-tiny-image", "").Images; len(got) != 1 || got[0].MediaType != "image/png" {
				t.Errorf("images %v", got)
			}
			if got := f.call("all__get-structured-content", `{"location": "Chicago"}`).Text; strings.Count(got, "temperature") != 1 {
				t.Errorf("got %q", got)
			}
			if got := f.call("all__get-sum", `{"a": "x"}`); !got.Failed {
				t.Errorf("got %+v", got)
			}
			reports := f.countProgress("all", server)
			f.has(f.call("all__trigger-long-running-operation", `{"duration": 0.2, "steps": 4}`).Text, "completed")
			if reports.Load() == 0 {
				t.Error("no report of progress reached the call")
			}
		})
	}
}
