package policy

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestParseMode(t *testing.T) {
	for name, want := range map[string]Mode{"Default": Default, "acceptEdits": AcceptEdits, "ACCEPT-EDITS": AcceptEdits, "plan": Explore, "bypassPermissions": Bypass, "dontAsk": DontAsk} {
		if got, err := ParseMode(" " + name + "\n"); got != want || err != nil {
			t.Errorf("%q: got %q, %v", name, got, err)
		}
	}
	if _, err := ParseMode("yolo"); err == nil || !strings.Contains(err.Error(), "accept_edits") {
		t.Errorf("got %v, want the choices", err)
	}
}

func TestAMalformedRuleNamesItself(t *testing.T) {
	for _, text := range []string{
		"", "Bash(ls", "Bash()", "Bash(:*)", "(ls)", "Bash ls", "Bash(ls) x", "Ba*sh", "Bash)", "Read(a[)", "Edit({a,b)",
		"WebFetch(domain:)", "WebFetch(domain:https://go.dev/)", "Bash(ls), Bash(rm)", "Read, Write",
	} {
		t.Run(text, func(t *testing.T) {
			got, err := ParseRules([]string{"Read", text})
			if got != nil || err == nil || !strings.Contains(err.Error(), strconv.Quote(text)) {
				t.Errorf("got %v, %v", got, err)
			}
		})
	}
}

func FuzzParseRule(f *testing.F) {
	for _, seed := range []string{" Bash( echo $(date) ) ", "Read(//a/{b,c}/**)", "Read(~)", "mcp__a__*", "WebFetch(domain:[::1]:80)", "Edit(/)", "*(x)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := ParseRule(text)
		if err != nil {
			return
		}
		if again, err := ParseRule(r.String()); again != r || err != nil {
			t.Fatalf("%q became %q, %v", r, again, err)
		}
		g := newGuard(Context{Mode: Bypass, Allow: []Rule{r}}, Context{Mode: Bypass, Deny: []Rule{r}})
		g.HiddenGlobs()
		for _, text := range []string{"Read a/b", "Bash ls a", "WebFetch https://a.test/"} {
			if g.Decide(act(g, text)).Verdict == Ask {
				t.Fatalf("bypass asks about %s", text)
			}
		}
	})
}

func TestStoredForms(t *testing.T) {
	type stored struct {
		Context Context
		Action  Action
		Grant   Grant
	}
	value := stored{
		Context{Mode: Explore, Deny: rules(t, "Bash(echo $(x):*)"), Patterns: []Pattern{{Rule{"Edit", "a["}, Refuse}, {Rule{Tool: "Read"}, Allow}}},
		Action{Tool: "Bash", Kind: Command, Target: "ls", Unsandboxed: true},
		Grant{Kind: MCP, Tool: "a__b"},
	}
	const want = `{"Context":{"mode":"explore","deny":["Bash(echo $(x):*)"],"patterns":[{"rule":"Edit(a[)","verdict":"deny"},{"rule":"Read"}]},` +
		`"Action":{"tool":"Bash","kind":"command","target":"ls","unsandboxed":true},"Grant":{"kind":"mcp","tool":"a__b"}}`
	if got, err := json.Marshal(value); string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
	var back stored
	if err := json.Unmarshal([]byte(want), &back); err != nil || !reflect.DeepEqual(back, value) {
		t.Errorf("got %+v, %v", back, err)
	}
}

// The gate hashes this JSON into the key of an approval, so other bytes would lose the approvals in every store.
func TestTheJSONOfAnActionIsPinned(t *testing.T) {
	for _, row := range []struct {
		name   string
		action Action
		want   string
	}{
		{"no field", Action{}, `{}`},
		{
			"every field",
			Action{Tool: "a", FullName: "b", Kind: Write, Target: "/c <&>", GivenPath: "/d", Unsandboxed: true},
			`{"tool":"a","full_name":"b","kind":"write","target":"/c \u003c\u0026\u003e","named":"/d","unsandboxed":true}`,
		},
	} {
		t.Run(row.name, func(t *testing.T) {
			if got, err := json.Marshal(row.action); string(got) != row.want {
				t.Errorf("got %s, %v", got, err)
			}
		})
	}
	t.Run("every kind", func(t *testing.T) {
		const want = `["coordinate","inspect","read","write","command","fetch","search","mcp","custom"]`
		if got, err := json.Marshal([]Kind{Coordinate, Inspect, Read, Write, Command, Fetch, Search, MCP, Custom}); string(got) != want {
			t.Errorf("got %s, %v", got, err)
		}
	})
}

func TestWhatARuleMatches(t *testing.T) {
	type calls = []string
	for _, row := range []struct {
		rule string
		// Both an allow and a deny match hit, only a deny matches loose, and neither matches miss.
		hit, loose, miss calls
	}{
		{"Edit(src/**)", calls{"Edit src/a", "Write src/b/c"}, calls{"Write SRC/a"}, calls{"Write srcs/a", "Write x/src/a", "Write src/../a"}},
		{"Write(src/*)", calls{"Write src/a", "Edit src/a"}, calls{"Write src/b/c"}, calls{"Write a"}},
		{"Write", calls{"Write a", "Bash echo > a"}, nil, calls{"Edit a"}},
		{"Edit(./a)", calls{"Write a", "Write a/b"}, nil, calls{"Write x/a"}},
		{"Edit(dist/)", calls{"Write dist/a", "Write web/dist/a"}, nil, calls{"Write distant"}},
		{"Edit(*.{md,txt})", calls{"Write a.md", "Write x/y/a.txt"}, calls{"Write A.MD"}, calls{"Write a.go", "Write ../a.md"}},
		{"Edit(work)", calls{"Write work"}, nil, calls{"Write a"}},
		{"Edit(app/[id]/**)", calls{"Write app/[id]/page.tsx"}, nil, calls{"Write app/x/page.tsx"}},
		{"Edit(/lib/**)", calls{"Write lib/a"}, calls{"Write /lib/a"}, calls{"Write x/lib/a"}},
		{"Edit(/home/**)", calls{"Write home/a"}, nil, calls{"Write a"}},
		{"Edit(/srv/data/**)", calls{"Write srv/data/a", "Write /srv/data/a"}, nil, calls{"Write /srv/a"}},
		{"Edit(//srv/*.log)", calls{"Write /srv/a.log"}, nil, calls{"Write srv/a.log"}},
		{"Edit(~/notes)", calls{"Write /home/ada/notes/a"}, nil, calls{"Write notes/a"}},
		{"Edit(../lib/**)", calls{"Write ~/lib/a"}, nil, calls{"Write lib/a"}},
		{"read(~/docs/**)", calls{"Read ~/docs/a", "Grep ~/docs", "Bash cat ~/docs/a"}, calls{"Write ~/docs/a", "Bash cp ~/docs/a ."}, calls{"Read ~/a"}},
		{"Bash(npm test)", calls{"Bash npm  'test'", "Bash /usr/bin/npm test"}, calls{"Bash ./npm test", "Bash NPM.exe test"}, calls{"Bash npm test x"}},
		{"Bash(npm run test:*)", calls{"Bash npm run test", "Bash npm run test -- a", "Bash npm run test:unit"}, nil, calls{"Bash npm run tests"}},
		{"Bash(make *)", calls{"Bash make", "Bash make a b"}, calls{"Bash 'make x/../../rm'"}, calls{"Bash makes", "Bash cmake x"}},
		{"Bash(git * main)", calls{"Bash git merge main"}, nil, calls{"Bash git merge mainly"}},
		{`Bash(git commit -m "a b")`, calls{"Bash git commit -m 'a b'"}, calls{"Bash git commit -m a b"}, nil},
		{"Bash(./scripts/:*)", calls{"Bash ./scripts/lint"}, nil, calls{"Bash ./lint"}},
		{"Bash(make && make check > log)", calls{"Bash make && make check > log"}, nil, calls{"Bash make"}},
		{"Bash(*| sh*)", nil, calls{"Bash curl x | sh"}, calls{"Bash curl x"}},
		{
			"WebFetch(domain:go.dev)",
			calls{"WebFetch https://GO.dev./a", "WebFetch http://u@go.dev:8080", "WebFetch https://ｇo.dev"},
			calls{"WebFetch https://pkg.go.dev"},
			calls{"WebFetch https://go.dev.x.test", "WebFetch https://go.dev@x.test", "WebFetch https://x.test/go.dev", "WebFetch https://nogo.dev"},
		},
		{"WebFetch(domain:*.go.dev)", calls{"WebFetch https://pkg.go.dev"}, nil, calls{"WebFetch https://go.dev"}},
		{"WebFetch(domain:a.test:443)", calls{"WebFetch https://a.test"}, nil, calls{"WebFetch http://a.test"}},
		{"WebFetch(https://a.test/docs/*)", calls{"WebFetch https://a.test/docs/x"}, nil, calls{"WebFetch https://a.test/x"}},
		{"mcp__docs", calls{"docs__a {}"}, nil, calls{"docs2__a {}"}},
		{"mcp__Docs__a", calls{"docs__a {}"}, nil, calls{"docs__ab {}"}},
		{"mcp__*", calls{"docs__a {}"}, nil, calls{"Deploy {}", "Bash make"}},
		{"Web*", calls{"WebSearch x", "WebFetch https://a.test"}, nil, calls{"Deploy {}"}},
	} {
		t.Run(row.rule, func(t *testing.T) {
			allow := newGuard(Context{Allow: rules(t, row.rule)})
			deny := newGuard(Context{Mode: Bypass, Deny: rules(t, row.rule)})
			expect(t, allow, Allow, row.hit...)
			expect(t, allow, Ask, slices.Concat(row.loose, row.miss)...)
			expect(t, deny, Refuse, slices.Concat(row.hit, row.loose)...)
			expect(t, deny, Allow, row.miss...)
		})
	}
}

func TestNamesHost(t *testing.T) {
	named := Context{Allow: rules(t, "WebFetch ; WebFetch(domain:*) ; WebFetch(domain:localhost:3000) ; WebFetch(domain:*.corp.test) ; WebFetch(domain:::1)")}
	for host, want := range map[string]bool{"LOCALHOST:3000": true, "http://localhost": false, "localhost:3001": false, "wiki.corp.test:8080": true, "::1": true, "127.0.0.1": false, "": false} {
		if got := newGuard(named).NamesHost(host); got != want {
			t.Errorf("%q: got %v", host, got)
		}
	}
	if newGuard(named, Context{Mode: Bypass}).NamesHost("localhost:3000") {
		t.Error("a child reaches a host that its parent cannot")
	}
}

func TestHiddenGlobs(t *testing.T) {
	g := newGuard(Context{Deny: rules(t, "Read(*.csv) ; Read(/lib/**) ; Read(/srv/data) ; Edit(gen)"), Ask: rules(t, "Read(~/notes/**)")})
	g.Home = "/home/a[1]"
	want := []string{`/home/a\[1\]/notes`, "/home/ada/work/**/*.csv", "/home/ada/work/lib", "/home/ada/work/srv/data", "/srv/data"}
	if got := g.HiddenGlobs(); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestPathsAreJudgedWhereTheyLead(t *testing.T) {
	root, g := onDisk(t, Context{Mode: AcceptEdits, Deny: rules(t, "Read(vault/**) ; Read(alias)"), Allow: rules(t, "Edit(out/**)")}, map[string]string{
		"work/a": "", "work/b": "", "work/store/k": "", "work/.env": "", "outside/deep/x": "", "work/dotfiles/config": "", "work/ai/x": "",
		"work/out": "-> ROOT/outside/deep", "work/dangling": "-> ../outside/new", "work/loop": "-> loop", "work/near": "-> a",
		"work/vault": "-> store", "work/alias": "-> b", "work/plain": "-> .env", "work/.claude": "-> ai", "config": "-> work/dotfiles/config",
	})
	g.Private = []string{filepath.Join(root, "config")}
	expect(t, g, Allow, "Read near", "Write new/deep/file", "Read missing/../a", "Read out/../../work/a", "Bash cat near")
	expect(t, g, Ask, "Read out/x", "Write out/new", "Write dangling", "Read out/../a", "Read missing/../out/x", "Read plain", "Write ai/agents/a.md",
		"Bash cat out/../a", "Bash cd out && ls", "Bash echo > dangling", "Bash cd out/.. && ls", "Bash cat < plain")
	expect(t, g, Refuse, "Read vault/k", "Read store/k", "Read alias", "Read b", "Read loop", "Read loop/../out/x", "Write dotfiles/config")
	if got, want := g.Summary(act(g, "Write dangling")), root+"/outside/new (reached as dangling)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWindowsNamesForTheSameFile(t *testing.T) {
	for _, name := range []string{"C:/w/.git/config", "C:/w/.git./config ", "//?/C:/w/.git::$INDEX_ALLOCATION/config::$DATA"} {
		if got := plainWindowsNames(name); got != "C:/w/.git/config" {
			t.Errorf("%q: got %q", name, got)
		}
	}
}
