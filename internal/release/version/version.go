// Package version tells which version of this module the running program was built from.
package version

import (
	"cmp"
	"runtime/debug"
	"strings"
	"time"
)

const module = "github.com/mcpsubagents/mcp-subagents"

// Build is what the Go toolchain recorded of this module's source. Nothing is set by hand, so no build can misstate it.
type Build struct {
	Version  string // a tag or a pseudo-version; "(devel)" if none was recorded
	Commit   string // "" if none was recorded, as by `go install` of a tag
	Modified bool   // the checkout differed from the commit
}

// Read describes the running program.
func Read() Build {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{}
	}
	return buildOf(info)
}

func buildOf(info *debug.BuildInfo) Build {
	var b Build
	if info.Main.Path == module { // In another program, the settings describe that program's checkout.
		b.Version = info.Main.Version
		for _, setting := range info.Settings {
			switch setting.Key {
			case "vcs.revision":
				b.Commit = setting.Value
			case "vcs.modified":
				b.Modified = setting.Value == "true"
			}
		}
	}
	for _, dependency := range info.Deps {
		if dependency.Path == module {
			b.Version = cmp.Or(dependency.Replace, dependency).Version
		}
	}
	b.Commit = cmp.Or(b.Commit, commitIn(b.Version))
	b.Version = cmp.Or(b.Version, "(devel)")
	return b
}

// commitIn returns the commit that a pseudo-version such as v0.0.0-20260102150405-0123456789ab ends with.
func commitIn(version string) string {
	const stamp = "20060102150405"
	dash := strings.LastIndexByte(version, '-')
	if dash < len(stamp) {
		return ""
	}
	if _, err := time.Parse(stamp, version[dash-len(stamp):dash]); err != nil {
		return ""
	}
	return version[dash+1:]
}
