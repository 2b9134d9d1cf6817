package proc

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const sandboxExec = "/usr/bin/sandbox-exec"

// seatbeltBase refuses whatever an ordinary build does not need. Later rules beat earlier ones.
const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger"
  "com.apple.system.notification_center" "com.apple.bsd.dirhelper"))
(allow file-read* (literal "/") (subpath "/dev"))
(allow file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/ptmx" "/dev/dtracehelper") (subpath "/dev/fd"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
`

const seatbeltNetwork = `(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.SystemConfiguration.configd"
  "com.apple.SystemConfiguration.DNSConfiguration" "com.apple.networkd"))
`

// seatbeltRules has the rule for each access that occurs on macOS.
var seatbeltRules = [...]string{
	readable:  `(allow file-read* (subpath PATH))`,
	writable:  `(allow file-read* file-write* network-bind network-outbound (subpath PATH)) (deny file-write-unlink (literal PATH))`,
	protected: `(deny file-write* (subpath PATH))`,
	hidden:    `(deny file-read-data file-read-xattr file-write* network-outbound (subpath PATH))`,
}

// seatbelt is the sandboxer for macOS.
func seatbelt(c Command) (Command, func(), error) {
	s := c.Sandbox
	if err := os.MkdirAll(s.Scratch, 0o700); err != nil {
		return c, nil, err
	}
	temp, err := os.MkdirTemp(s.Scratch, "tmp")
	if err != nil {
		return c, nil, err
	}
	base := regions(readable, "/")
	if s.Confined {
		base = systemRegions(s, "/usr", "/bin", "/sbin", "/etc", "/opt", "/System/Library", "/System/Cryptexes/OS",
			"/Library", "/Applications", "/var/db/timezone", "/var/select")
		c.Env = append(slices.Clip(c.Env), "HOME="+temp)
	}
	l := buildLayout(s, slices.Concat(base, regions(writable, temp), regions(hidden, "/var/run")))
	// Unlike a mount, a rule can protect a path that does not exist yet.
	for _, path := range s.Protected {
		if _, err := os.Lstat(path); err != nil && l.at(path).access == writable {
			l = append(l, region{path: filepath.Clean(path), access: protected})
		}
	}
	c.Argv = append(seatbeltArguments(l, s.Network), c.Argv...)
	c.Env = append(slices.Clip(c.Env), "TMPDIR="+temp, "TMP="+temp, "TEMP="+temp)
	return c, func() { _ = os.RemoveAll(temp) }, nil
}

// seatbeltArguments passes paths as parameters, so that no name can be read as a part of the profile.
func seatbeltArguments(l layout, network bool) []string {
	argv := []string{sandboxExec}
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	for i, r := range l {
		name := fmt.Sprint("P", i)
		argv = append(argv, "-D", name+"="+r.path)
		profile.WriteString(strings.ReplaceAll(seatbeltRules[r.access], "PATH", `(param "`+name+`")`) + "\n")
	}
	if network {
		profile.WriteString(seatbeltNetwork)
	}
	return append(argv, "-p", profile.String(), "--")
}
