package policy

import (
	"encoding/json"
	"strings"
	"testing"
)

func withDomains(line string, domains Hosts) Action {
	return Action{Tool: "Bash", Kind: Command, Target: line, Domains: domains}
}

func TestMalformedNetworkRules(t *testing.T) {
	for _, content := range []string{"https://go.dev", "go.dev/x", "a.com, b.com", "*go.dev", "go.*", "*.0.0.1", "10.0.0.0/8", "go.dev:x"} {
		if _, err := ParseRule("Network(" + content + ")"); err == nil || !strings.Contains(err.Error(), "HOST:PORT") {
			t.Errorf("%s: got %v", content, err)
		}
	}
}

func TestHosts(t *testing.T) {
	allow := func(text string) Context { return Context{Mode: AcceptEdits, Allow: rules(t, text)} }
	open := rules(t, "Network(*)")
	for _, test := range []struct {
		name    string
		chain   []Context
		granted Hosts
		host    string
		// unnamed is for a connection of a command with no domains, and named for a call that has the host there.
		unnamed, named Verdict
		private        bool // a command that names the host may reach it at a private address
	}{
		{"no rule", []Context{allow("")}, "", "go.dev:443", Ask, Ask, false},
		{"rules for other things", []Context{allow("* ; Bash ; WebFetch ; mcp__network")}, "", "go.dev:443", Ask, Ask, false},
		{"a name", []Context{allow("Network(Go.Dev.)")}, "", "go.dev:22", Allow, Allow, true},
		{"a name in WebFetch's form", []Context{allow("network(domain:go.dev:*)")}, "", "go.dev:22", Allow, Allow, true},
		{"not its subdomain", []Context{allow("Network(go.dev)")}, "", "a.go.dev:443", Ask, Ask, false},
		{"another port", []Context{allow("Network(go.dev:443)")}, "", "go.dev:22", Ask, Ask, false},
		{"a wildcard", []Context{allow("Network(*.go.dev)")}, "", "a.b.go.dev:443", Allow, Allow, false},
		{"not its apex", []Context{allow("Network(*.go.dev)")}, "", "go.dev:443", Ask, Ask, false},
		{"not a longer name", []Context{allow("Network(*.go.dev)")}, "", "a.go.dev.ago.dev:443", Ask, Ask, false},
		{"every host", []Context{allow("Network")}, "", "go.dev:443", Allow, Allow, false},
		{"but no private address", []Context{allow("Network ; Network(*:80)")}, "", "10.0.0.1:80", Ask, Ask, false},
		{"nor localhost", []Context{allow("Network(*)")}, "", "a.localhost:80", Ask, Ask, false},
		{"an IPv6 address", []Context{allow("Network([fd00:0::1]:80)")}, "", "[fd00::1]:80", Allow, Allow, true},
		{"a grant", []Context{allow("")}, "a.dev, go.dev", "go.dev:443", Allow, Allow, true},
		{"a deny rule, for subdomains too", []Context{{Mode: Bypass, Deny: rules(t, "Network(go.dev)")}}, "a.go.dev", "a.go.dev:1", Refuse, Refuse, false},
		{"an ask rule", []Context{{Mode: Bypass, Allow: open, Ask: rules(t, "Network(go.dev)")}}, "", "go.dev:1", Ask, Ask, false},
		{"bypass", []Context{{Mode: Bypass}}, "", "go.dev:443", Ask, Allow, true},
		{"dont_ask", []Context{{Mode: DontAsk}}, "", "go.dev:443", Refuse, Refuse, false},
		{"dont_ask with a rule", []Context{{Mode: DontAsk, Allow: open}}, "", "go.dev:443", Allow, Allow, false},
		{"explore", []Context{{Mode: Explore, Allow: open}}, "go.dev", "go.dev:443", Refuse, Refuse, false},
		{"a parent without the rule", []Context{allow("Network(go.dev)"), allow("")}, "", "go.dev:443", Ask, Ask, false},
		{"a parent with only a wildcard", []Context{allow("Network(go.dev)"), allow("Network(*)")}, "", "go.dev:443", Allow, Allow, false},
		{"a grant answers for a parent", []Context{allow(""), allow("")}, "go.dev", "go.dev:443", Allow, Allow, true},
		{"unless that refuses", []Context{allow(""), {Mode: DontAsk}}, "go.dev", "go.dev:443", Refuse, Refuse, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := inSandbox(newGuard(test.chain...)).WithGrants([]Grant{{Kind: Network, Hosts: test.granted}}, false, false)
			host := Hosts(test.host).list()[0]
			unnamed, _ := g.Connect(host, "")
			named := g.Decide(withDomains("pwd", JoinHosts(host)))
			_, private := g.Connect(host, JoinHosts(host))
			if unnamed.Verdict != test.unnamed || named.Verdict != test.named || private != test.private {
				t.Errorf("unnamed: %v; named: %v; private: %v", unnamed, named, private)
			}
		})
	}
}

func TestWithSeveralUsersOnlyARuleOpensAPrivateAddress(t *testing.T) {
	g := inSandbox(newGuard(Context{Mode: Bypass, Allow: rules(t, "Network(10.0.0.2)")}))
	g.Confined, g.Grants = true, []Grant{{Kind: Network, Hosts: "10.0.0.1, go.dev"}}
	for domains, want := range map[Hosts]Verdict{"10.0.0.1": Refuse, "10.0.0.2": Allow, "go.dev": Allow} {
		if got := g.Decide(withDomains("make", domains)); got.Verdict != want {
			t.Errorf("%s: got %v", domains, got)
		}
	}
	if _, private := g.Connect(Host{"go.dev", "443"}, "go.dev"); private {
		t.Error("a granted name may lead to a private address")
	}
}

func TestWhatAlwaysGrantsForDomains(t *testing.T) {
	install := withDomains("npm install", "a.dev:443, b.dev")
	for _, test := range []struct {
		mode Mode
		kind Kind
	}{{AcceptEdits, Network}, {Default, Command}} {
		t.Run(string(test.mode), func(t *testing.T) {
			g := inSandbox(newGuard(Context{Mode: test.mode}))
			if got := g.Summary(install); got != "[network: a.dev:443, b.dev] npm install" {
				t.Errorf("the summary is %q", got)
			}
			grant := g.Grant(install)
			if grant.Kind != test.kind || !strings.Contains(grant.Reach(), "a.dev:443, b.dev") {
				t.Errorf("the grant is %+v, to %s", grant, grant.Reach())
			}
			g = g.WithGrants([]Grant{grant}, false, false)
			for action, want := range map[Action]Verdict{
				install: Allow, withDomains("npm install", ""): Allow, withDomains("pwd", "a.dev, b.dev:80"): Allow,
				withDomains("npm install", "a.dev:22"): Ask, withDomains("npm install", "b.dev, c.dev"): Ask,
			} {
				if got := g.Decide(action); got.Verdict != want {
					t.Errorf("%+v: got %v", action, got)
				}
			}
			if d, _ := g.Connect(Host{"a.dev", "22"}, "a.dev"); d.Verdict != Ask {
				t.Errorf("naming a host without its port opened another port: %v", d)
			}
		})
	}
}

func TestTheStoredFormsOfOtherCallsHaveNoNewField(t *testing.T) {
	action := withDomains("make", "")
	stored, _ := json.Marshal([]any{action, newGuard(Context{}).Grant(action)})
	if want := `[{"tool":"Bash","kind":"command","target":"make"},{"kind":"command","target":"make"}]`; string(stored) != want {
		t.Errorf("got %s", stored)
	}
}

func TestACommandIsJudgedWhereItStarts(t *testing.T) {
	g := newGuard(Context{Deny: rules(t, "Read(sub/notes.txt)")})
	in := func(dir, line string) Action { return Action{Tool: "Bash", Kind: Command, Target: line, Dir: dir} }
	const sub = "/home/ada/work/sub"
	g.Grants = []Grant{g.Grant(in(sub, "make clean"))}
	for action, want := range map[Action]Verdict{
		in("", "cat notes.txt"): Allow, in(sub, "cat notes.txt"): Refuse, in("", "cat ../a"): Ask, in(sub, "cat ../a"): Allow,
		in("/home/ada", "git log"): Ask, in(sub, "make clean"): Allow, in("", "make clean"): Ask,
	} {
		if got := g.Decide(action); got.Verdict != want {
			t.Errorf("%+v: got %v", action, got)
		}
	}
	if got := g.Summary(in(sub, "make")); got != "(in sub) make" {
		t.Errorf("the summary is %q", got)
	}
}

func FuzzAHostReadsBackAsItself(f *testing.F) {
	for _, given := range []string{"Example.COM.:443", "[::ffff:10.0.0.1]:80", "bücher.example", "127.1", "fd00::5"} {
		f.Add(given)
	}
	f.Fuzz(func(t *testing.T, given string) {
		host, err := ParseHost(given)
		if err != nil {
			return
		}
		if again, err := ParseHost(host.String()); err != nil || again != host {
			t.Errorf("%q is %v, which reads back as %v (%v)", given, host, again, err)
		}
	})
}
