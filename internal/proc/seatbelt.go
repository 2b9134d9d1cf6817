package proc

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const sandboxExec = "/usr/bin/sandbox-exec"

// seatbeltBase refuses whatever an ordinary build does not need. Later rules beat earlier ones. Its last rule is for
// mktemp and Apple's developer tools, which write to the user's folders in /var/folders whatever TMPDIR says. It names
// their files, because the rest of those folders holds other programs' data and sockets.
//
// Two things would show the environment of the user's other processes, keys included: process-info, which the default
// rule does not cover, and the sysctl kern.procargs2. A command may open only the terminals that it has made.
const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm pseudo-tty iokit-get-properties)
(deny sysctl-read (sysctl-name-regex #"procargs"))
(deny process-info*)
(allow process-info* (target self))
(allow signal process-info* mach-priv-task-port (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.opendirectoryd.membership"
  "com.apple.system.logger" "com.apple.logd" "com.apple.system.notification_center" "com.apple.bsd.dirhelper"))
(allow file-read* (literal "/") (subpath "/dev"))
(allow file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/ptmx" "/dev/dtracehelper" "/dev/tty")
  (subpath "/dev/fd"))
(allow file-ioctl (literal "/dev/random" "/dev/urandom"))
(deny file-read* (regex #"^/dev/ttys[0-9]+$"))
(allow file-read* file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow system-socket (socket-domain AF_UNIX))
(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
(allow file-read* file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/T/(tmp\.|xcrun_db)"
  #"^/private/var/folders/[^/]+/[^/]+/C/(clang|org\.llvm\.clang|com\.apple\.DeveloperTools)"))
`

// seatbeltNetwork is only for a command with the whole network. The services for TLS stay closed to one behind the proxy,
// because trustd fetches any address that a certificate names, and the others serve the keychain.
const seatbeltNetwork = `(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.SecurityServer" "com.apple.securityd.xpc"
  "com.apple.SystemConfiguration.configd"
  "com.apple.SystemConfiguration.DNSConfiguration" "com.apple.networkd"))
`

// seatbeltOpen starts the profile of an Open sandbox. Like seatbeltBase, it hides the environment of other processes.
const seatbeltOpen = `(version 1)
(allow default)
(deny sysctl-read (sysctl-name-regex #"procargs"))
(deny process-info*)
(allow process-info* (target self) (target same-sandbox))
`

// seatbeltRules has the rule for each access that occurs on macOS. An absent folder refuses metadata too, since programs
// skip a file of settings that they cannot find, and fail on one that they cannot read.
var seatbeltRules = [...]string{
	absent:    `(deny file-read* file-read-metadata file-write* network* (subpath PATH))`,
	readable:  `(allow file-read* file-read-metadata (subpath PATH))`,
	writable:  `(allow file-read* file-read-metadata file-write* network* (subpath PATH)) (deny file-write-unlink (literal PATH))`,
	protected: `(deny file-write* (subpath PATH))`,
	hidden:    `(deny file-read-data file-read-xattr file-write* network-outbound (subpath PATH))`,
}

// darwinSystem returns the system's paths, which every command sees.
func darwinSystem(*Sandbox) []string {
	return strings.Fields("/usr /bin /sbin /etc /opt /nix/store /System/Library /System/Cryptexes/OS /Library /Applications " +
		"/var/db/timezone /var/db/xcode_select_link /var/select")
}

// seatbelt makes the sandboxes of macOS.
type seatbelt struct{}

func (seatbelt) wrap(c Command) (Command, func(), error) {
	if s := c.Sandbox; s.Open {
		l := openLayout(s, darwinSystem(s))
		c.Argv = append(seatbeltArguments(seatbeltOpen, l, l.approaches(slices.Concat(s.Writable, s.Readable)), false), c.Argv...)
		return c, func() {}, nil
	}
	temp, err := makeTemporaryFolder(temporaryParent())
	if err != nil {
		return c, nil, err
	}
	c, _ = underSeatbelt(c, temp.path)
	return c, temp.remove, nil
}

// underSeatbelt returns c as it runs with the temporary folder temp, and what it can touch there.
func underSeatbelt(c Command, temp string) (Command, layout) {
	s := c.Sandbox
	l := buildLayout(s, append(systemRegions(s, darwinSystem(s)...), regions(writable, temp)...))
	// Unlike a mount, a rule can protect a path that does not exist yet.
	for _, path := range s.Protected {
		if _, err := os.Lstat(path); err != nil && l.at(path).access == writable {
			l = append(l, region{path: filepath.Clean(path), access: protected})
		}
	}
	c.Argv = append(seatbeltArguments(seatbeltBase, l, l.approaches(slices.Concat(s.Writable, s.Readable)), s.Network), c.Argv...)
	c.Env = slices.Concat(c.Env, temporaryVariables(temp, s))
	// Java reaches the loopback as ::ffff:127.0.0.1, which Seatbelt does not take for localhost, and it ignores TMPDIR.
	java := "-Djava.net.preferIPv4Stack=true -Djava.io.tmpdir=" + temp + " " + Lookup(c.Env, "JAVA_TOOL_OPTIONS")
	c.Env = append(c.Env, "JAVA_TOOL_OPTIONS="+strings.TrimSpace(java))
	return c, l
}

// approaches returns the links and folders that lead to paths and are not visible themselves.
func (l layout) approaches(paths []string) []string {
	ends := l.missingLinks(paths)
	for _, r := range l {
		if r.access == readable || r.access == writable {
			ends = append(ends, filepath.Dir(r.path))
		}
	}
	var all []string
	for _, path := range ends {
		for ; path != filepath.Dir(path) && l.at(path).access == absent; path = filepath.Dir(path) {
			all = append(all, path)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// seatbeltArguments passes paths as parameters, so that no name can be read as a part of the profile.
func seatbeltArguments(base string, l layout, approaches []string, network bool) []string {
	argv := []string{sandboxExec}
	var profile strings.Builder
	profile.WriteString(base)
	add := func(rule, path string) {
		name := fmt.Sprint("P", len(argv)/2)
		argv = append(argv, "-D", name+"="+path)
		profile.WriteString(strings.ReplaceAll(rule, "PATH", `(param "`+name+`")`) + "\n")
	}
	for _, r := range l {
		if r.access == hidden && l.at(filepath.Dir(r.path)).access == absent {
			r.access = absent
		}
		add(seatbeltRules[r.access], r.path)
	}
	for _, path := range approaches {
		add(`(allow file-read-metadata (literal PATH))`, path)
	}
	if network {
		profile.WriteString(seatbeltNetwork)
	}
	return append(argv, "-p", profile.String(), "--")
}
