// Command release builds the release archives and their checksums. Run it at the top of a git checkout:
//
//	go run ./internal/release [-out dist] [OS/ARCH ...]
//
// The version is the one that Go reads from git, so tag the commit first.
package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
)

const program = "mcp-subagents"

func allTargets() []string {
	return []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}
}

func main() {
	out := flag.String("out", "dist", "the `folder` for the archives")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: go run ./internal/release [-out folder] [target ...]")
		fmt.Fprintf(os.Stderr, "targets: %s (default: all)\n", strings.Join(allTargets(), " "))
	}
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := release(ctx, os.Stdout, *out, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

// release writes nothing until every target is built: a new file in the checkout would mark the later ones as modified.
func release(ctx context.Context, log io.Writer, out string, targets []string) error {
	if len(targets) == 0 {
		targets = allTargets()
	}
	for _, target := range targets {
		if !slices.Contains(allTargets(), target) {
			return fmt.Errorf("%q is no target: choose from %s, and put -out before them", target, strings.Join(allTargets(), ", "))
		}
	}
	documents, err := readDocuments()
	if err != nil {
		return err
	}
	var archives []file
	var version string // that of the first binary
	for _, target := range slices.Compact(slices.Sorted(slices.Values(targets))) {
		fmt.Fprintln(log, "building", target)
		built, err := build(ctx, target)
		if err != nil {
			return err
		}
		if version = cmp.Or(version, built.version); built.version != version {
			return fmt.Errorf("the checkout went from %s to %s meanwhile: run this again", version, built.version)
		}
		archive, err := pack(built, documents)
		if err != nil {
			return err
		}
		archives = append(archives, archive)
	}
	if strings.HasSuffix(version, "+dirty") {
		fmt.Fprintln(log, "warning: the checkout has changes that are not committed, and the binaries say so")
	}
	return write(log, out, append(archives, checksums(archives)))
}

func readDocuments() (documents []file, err error) {
	for _, name := range []string{"LICENSE", "README.md"} {
		data, err := os.ReadFile(name)
		if err != nil {
			return nil, fmt.Errorf("%w: run this at the top of the checkout", err)
		}
		documents = append(documents, file{name, data, 0o644})
	}
	return documents, nil
}

// checksums returns the file that `sha256sum --check` reads.
func checksums(archives []file) file {
	sums := file{name: "SHA256SUMS", mode: 0o644}
	for _, archive := range archives {
		sums.data = fmt.Appendf(sums.data, "%x  %s\n", sha256.Sum256(archive.data), archive.name)
	}
	return sums
}

func write(log io.Writer, out string, files []file) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	for _, f := range files {
		path := filepath.Join(out, f.name)
		if err := os.WriteFile(path, f.data, f.mode); err != nil {
			return err
		}
		fmt.Fprintln(log, "wrote", path)
	}
	return nil
}
