//go:build unix

package llm

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// answerVariable makes the test binary a provider that gives this answer to every request.
const answerVariable = "LLM_TEST_ANSWER"

func TestMain(m *testing.M) {
	answer := os.Getenv(answerVariable)
	if answer == "" {
		m.Run()
		return
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		_, _ = io.WriteString(w, answer)
	}))
	fmt.Println(server.URL)
	_, _ = io.Copy(io.Discard, os.Stdin) // until the benchmark has ended
}

// providerProcess returns the URL of a provider in another process, whose CPU time is not this one's.
func providerProcess(b *testing.B, answer string) string {
	child := exec.CommandContext(b.Context(), os.Args[0])
	child.Env = append(os.Environ(), answerVariable+"="+answer)
	_, inErr := child.StdinPipe()
	output, outErr := child.StdoutPipe()
	if err := errors.Join(inErr, outErr, child.Start()); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = child.Wait() })
	url, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		b.Fatal(err)
	}
	return url
}

// BenchmarkComplete is one streamed model call with 16 tools, after steps that each thought a little and read a 2 KiB file.
// The last step is new to each call, as in a real conversation. cpu-ms/op includes the kernel's share of the connection.
func BenchmarkComplete(b *testing.B) {
	file := strings.Repeat("    12\tif err := run(ctx, \"a line of source\"); err != nil {\n", 34)
	schema := `{"type":"object","properties":{"file_path":{"type":"string","description":"` + strings.Repeat("words ", 50) + `"}}}`
	for _, d := range dialects() {
		for _, steps := range []int{5, 100} {
			b.Run(fmt.Sprintf("%s/%d", d.api, steps), func(b *testing.B) {
				answer := d.stream(fakeReply{thinking: strings.Repeat("sig", 100), calls: []Call{{"c", "Read", `{"file_path":"a/b.go"}`}}})
				r := New(Config{Providers: map[string]Provider{"lab": {API: string(d.api), BaseURL: providerProcess(b, answer)}}}, Options{})
				b.Cleanup(r.Close)
				request := Request{System: strings.Repeat("Be careful. ", 200), Messages: task().Messages, Session: &Session{}}
				for i := range 16 {
					request.Tools = append(request.Tools, tool.Definition{
						Name: fmt.Sprint("Tool", i), Description: strings.Repeat("It helps. ", 25), Schema: json.RawMessage(schema),
					})
				}
				for range steps {
					step(b, r, "lab/m", &request)
					request.Messages[len(request.Messages)-1].Text = file
				}
				results := []string{file + "a", file + "b"}
				b.ReportAllocs()
				before := cpuTime(b)
				for i := 0; b.Loop(); i++ {
					request.Messages = slices.Clone(request.Messages)
					request.Messages[len(request.Messages)-1].Text = results[i%2]
					if _, err := r.Complete(b.Context(), []string{"lab/m"}, request); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric((cpuTime(b)-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
			})
		}
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
