// Command bench measures what the server itself costs, on a scripted model. It reads /proc, so it needs Linux.
//
//	go run ./integration/bench [-peer DOCKER_AGENT] [-only cost,scale,crowd,batch,restart,latency,idle]
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
)

// bench holds the programs to measure.
type bench struct {
	ours, peer string
	rounds     int
	crowdSize  int
	ownFiles   bool
}

func main() {
	var b bench
	flag.StringVar(&b.ours, "binary", "", "the `path` of a binary to measure, in place of building one")
	flag.StringVar(&b.peer, "peer", "", "the `path` of a docker-agent binary to measure beside it")
	flag.IntVar(&b.rounds, "rounds", 3, "how many runs each figure of cost is the median of")
	flag.IntVar(&b.crowdSize, "crowd", 10_000, "how many workers the crowd has")
	flag.BoolVar(&b.ownFiles, "own-files", false, "give each worker of the crowd files of its own, so that no two share a result")
	only := flag.String("only", "cost,scale,crowd,batch,restart,latency,idle", "the parts to run")
	flag.Parse()
	log.SetFlags(0)
	if err := b.run(context.Background(), strings.Split(*only, ",")); err != nil {
		log.Fatal(err)
	}
}

func (b bench) run(ctx context.Context, only []string) error {
	if b.ours == "" {
		dir, err := os.MkdirTemp("", "bench-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		root, err := leader.ModuleRoot(ctx)
		if err != nil {
			return err
		}
		if err := os.Setenv("CGO_ENABLED", "0"); err != nil { // as it is released
			return err
		}
		if b.ours, err = leader.Build(ctx, root, dir); err != nil {
			return err
		}
	}
	for _, path := range []*string{&b.ours, &b.peer} {
		if absolute, err := filepath.Abs(*path); err == nil && *path != "" {
			*path = absolute
		}
	}
	parts := []struct {
		name string
		run  func(context.Context) error
	}{
		{"cost", b.cost}, {"scale", b.scale}, {"crowd", b.crowd}, {"batch", b.batch},
		{"restart", b.restart}, {"latency", b.latency}, {"idle", b.idle},
	}
	for _, part := range parts {
		if slices.Contains(only, part.name) {
			fmt.Printf("\n## %s\n\n", part.name)
			if err := part.run(ctx); err != nil {
				return fmt.Errorf("%s: %w", part.name, err)
			}
		}
	}
	return nil
}

// row prints a row of a Markdown table.
func row(cells ...string) {
	fmt.Println("| " + strings.Join(cells, " | ") + " |")
}

func heading(cells ...string) {
	row(cells...)
	row(slices.Repeat([]string{"---"}, len(cells))...)
}

func figure(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
