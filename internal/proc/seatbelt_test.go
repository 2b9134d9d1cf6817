//go:build unix

package proc

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// These check the profile's text on any system. Only a run on macOS shows whether Seatbelt accepts it.

func TestSeatbeltOpensOnlyTheToolsFilesInVarFolders(t *testing.T) {
	_, rule, _ := strings.Cut(seatbeltBase, "(allow file-read* file-write* (regex ")
	var patterns []string
	for _, match := range regexp.MustCompile(`#"([^"]+)"`).FindAllStringSubmatch(rule, -1) {
		patterns = append(patterns, match[1])
	}
	allowed := regexp.MustCompile(strings.Join(patterns, "|"))
	for name, want := range map[string]bool{
		"T/tmp.Ab12/file": true, "T/xcrun_db-Ab12": true, "C/clang/ModuleCache/x": true, "C/com.apple.DeveloperTools/x": true,
		"T": false, "T/ssh-Ab12/agent.1": false, "T/editor/tmp.1": false, "C/com.apple.Safari/x": false,
	} {
		if allowed.MatchString("/private/var/folders/ab/cd0000gn/"+name) != want {
			t.Errorf("%s should be allowed: %v", name, want)
		}
	}
}

func TestSeatbeltKeepsACommandToWhatIsItsOwn(t *testing.T) {
	c, _ := underSeatbelt(Command{Argv: []string{"true"}, Sandbox: &Sandbox{}}, t.TempDir())
	profile := c.Argv[slices.Index(c.Argv, "-p")+1]
	for name, rules := range map[string][]string{ // Later rules beat earlier ones.
		"processes":    {"(deny process-info*)", "(allow signal process-info* mach-priv-task-port (target same-sandbox))"},
		"environments": {" sysctl-read ", `(deny sysctl-read (sysctl-name-regex #"procargs"))`},
		"terminals":    {`(subpath "/dev")`, `(deny file-read* (regex #"^/dev/ttys`, `(extension "com.apple.sandbox.pty")`},
		"sockets":      {"(allow system-socket (socket-domain AF_UNIX))", "file-write* network* (subpath "},
	} {
		rest := profile
		for _, rule := range rules {
			var found bool
			if _, rest, found = strings.Cut(rest, rule); !found {
				t.Errorf("%s: %s is missing, or too early in\n%s", name, rule, profile)
			}
		}
	}
}

func TestSeatbeltOpensTheServicesForTLSOnlyWithTheNetwork(t *testing.T) {
	for _, network := range []bool{false, true} {
		profile := strings.Join(seatbeltArguments(seatbeltBase, nil, nil, network), " ")
		for _, service := range []string{"com.apple.trustd.agent", "com.apple.SecurityServer", "com.apple.securityd.xpc"} {
			if strings.Contains(profile, service) != network {
				t.Errorf("%s should be allowed: %v", service, network)
			}
		}
	}
}

func TestJavaUnderSeatbeltReachesTheLoopback(t *testing.T) {
	temp := t.TempDir()
	c, _ := underSeatbelt(Command{Env: []string{"JAVA_TOOL_OPTIONS=-Xmx1g"}, Sandbox: &Sandbox{}}, temp)
	if got, want := Lookup(c.Env, "JAVA_TOOL_OPTIONS"), "-Djava.net.preferIPv4Stack=true -Djava.io.tmpdir="+temp+" -Xmx1g"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnOpenSeatbeltDeniesOnlyWhatIsAbsent(t *testing.T) {
	at := folders(t, "work/tool", "data/own", "home")
	c, _, err := seatbelt{}.wrap(Command{Argv: []string{"true"}, Sandbox: &Sandbox{
		Open: true, Absent: []string{at("work"), at("data")},
		Readable: []string{at("work/tool"), at("home")}, Writable: []string{at("data/own")},
	}})
	check(t, err)
	profile := c.Argv[slices.Index(c.Argv, "-p")+1]
	if !strings.HasPrefix(profile, "(version 1)\n(allow default)") || strings.Contains(strings.Join(c.Argv, " "), at("home")) {
		t.Errorf("the rest of the machine is not left as it is: %q", c.Argv)
	}
	for _, want := range []region{
		{path: "data", access: absent}, {path: "data/own", access: writable},
		{path: "work", access: absent}, {path: "work/tool", access: readable},
	} {
		i := slices.IndexFunc(c.Argv, func(argument string) bool { return strings.HasSuffix(argument, "="+at(want.path)) })
		name, _, _ := strings.Cut(c.Argv[max(i, 0)], "=")
		var found bool
		if _, profile, found = strings.Cut(profile, strings.ReplaceAll(seatbeltRules[want.access], "PATH", `(param "`+name+`")`)); !found {
			t.Fatalf("the rule for %s is missing, or comes too early", want.path)
		}
	}
}
