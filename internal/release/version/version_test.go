package version

import (
	"runtime/debug"
	"testing"
)

func TestABuildClaimsOnlyWhatWasRecordedOfThisModule(t *testing.T) {
	checkout := []debug.BuildSetting{{Key: "vcs.revision", Value: "abc123"}, {Key: "vcs.modified", Value: "true"}}
	ours := func(version string) debug.Module { return debug.Module{Path: module, Version: version} }
	host := func(replace *debug.Module) debug.BuildInfo {
		dependency := &debug.Module{Path: module, Version: "v1.0.0", Replace: replace}
		return debug.BuildInfo{Main: debug.Module{Path: "example.com/host", Version: "v9.0.0"}, Deps: []*debug.Module{dependency}, Settings: checkout}
	}
	const pseudo = "v1.0.1-0.20260102150405-0123456789ab"
	for _, row := range []struct {
		info debug.BuildInfo
		want Build
	}{
		{debug.BuildInfo{}, Build{Version: "(devel)"}},
		{debug.BuildInfo{Main: ours("v1.0.0+dirty"), Settings: checkout}, Build{"v1.0.0+dirty", "abc123", true}},
		{debug.BuildInfo{Main: ours("v1.0.0-release.candidate-2")}, Build{Version: "v1.0.0-release.candidate-2"}},
		{debug.BuildInfo{Main: ours(pseudo)}, Build{Version: pseudo, Commit: "0123456789ab"}},
		{host(nil), Build{Version: "v1.0.0"}},
		{host(&debug.Module{Path: "../fork"}), Build{Version: "(devel)"}},
	} {
		if got := buildOf(&row.info); got != row.want {
			t.Errorf("got %+v, want %+v", got, row.want)
		}
	}
}
