//go:build unix

package llm

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// BenchmarkComplete is one model call with 16 tools, after steps that each thought a little and read a 2 KiB file.
// cpu-ms/op is the whole process's, so it includes the loopback connection, and a server that discards the request.
func BenchmarkComplete(b *testing.B) {
	file := strings.Repeat("    12\tif err := run(ctx, \"a line of source\"); err != nil {\n", 34)
	schema := `{"type":"object","properties":{"file_path":{"type":"string","description":"` + strings.Repeat("words ", 50) + `"}}}`
	for _, d := range dialects() {
		for _, steps := range []int{5, 100} {
			b.Run(fmt.Sprintf("%s/%d", d.api, steps), func(b *testing.B) {
				answer := d.stream(fakeReply{thinking: strings.Repeat("sig", 100), calls: []Call{{"c", "Read", `{"file_path":"a/b.go"}`}}})
				r := onLoopback(b, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
					_, _ = io.Copy(io.Discard, request.Body)
					_, _ = io.WriteString(w, answer)
				}), Provider{API: string(d.api)})
				request := Request{System: strings.Repeat("Be careful. ", 200), Messages: task().Messages, Session: &Session{}}
				for i := range 16 {
					request.Tools = append(request.Tools, tool.Definition{Name: fmt.Sprint("Tool", i), Description: strings.Repeat("It helps. ", 25), Schema: json.RawMessage(schema)})
				}
				for range steps {
					step(b, r, "lab/m", &request)
					request.Messages[len(request.Messages)-1].Text = file
				}
				b.ReportAllocs()
				before := cpuTime(b)
				for b.Loop() {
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
