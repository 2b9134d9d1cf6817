package shell

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/scan"
)

// maxPathsTried bounds the work for an output that reports many missing files.
const maxPathsTried = 200

// signs returns a function that finds any of some phrases as whole words, so that ENOTFOUND is not seen in FileNotFoundError.
func signs(phrases ...string) func(string) bool {
	pattern := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)\b(` + strings.Join(phrases, "|") + `)\b`) })
	return func(output string) bool {
		lower := strings.ToLower(output)
		// Most outputs have none of them, which a plain search shows much sooner.
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(lower, p) }) && pattern().MatchString(output)
	}
}

var (
	showsRefusedWrite = signs("read-only file system", "erofs", "resource busy", "ebusy", "failed to install artifact")
	showsNotPermitted = signs("operation not permitted", "eperm")
	showsNoRoute      = signs("network is unreachable", "enetunreach", "eai_again", "enotfound", "could not resolve host",
		"couldn't resolve host", "could not resolve proxy", "name resolution", "no such host", "name or service not known",
		"nodename nor servname", "unknownhostexception", "unknown host", "dns error")
	showsNoListener = signs("connection refused", "econnrefused", "failed to connect", "couldn't connect to server")
	showsMissing    = signs("no such file", "enoent", "not found", "does not exist", "cannot find", "can't open", "cannot open",
		"can't cd", "directory nonexistent", "not a git repository", "cannot connect", "unable to access")
	showsCreation = signs("cannot create", "cannot touch")

	portPattern = text.Regexp(`(?:[\w\]]:|port[ =]|\.\d+/)(\d{2,5})\b`)
)

// hint names the hosts that were refused since it was last called, and explains an error in the output that the sandbox has
// caused, since programs blame the disk or the network.
func (c *connection) hint(output string, code int) string {
	if c == nil {
		return ""
	}
	notes := c.proxyNotes()
	if c.box.readOnly && code == 0 { // a successful grep may well print such words
		return strings.Join(notes, "\n")
	}
	explained := len(notes) > 0 // programs word the proxy's answer like any other failure of the network
	lines := slices.Collect(strings.Lines(output))
	if rest := slices.DeleteFunc(slices.Clone(lines), c.isFailedDownload); len(rest) < len(lines) {
		output = strings.Join(rest, "")
		if !explained && code != 0 {
			notes = append(notes, c.explainOffline())
		}
	}
	var causes []string
	switch refused := showsRefusedWrite(output) || (runtime.GOOS == "darwin" && showsNotPermitted(output)); {
	case !refused:
	case c.box.readOnly && !explores(c.box.guard) && !c.box.guard.ReadsOnly(c.action.Target):
		notes = append(notes, "The sandbox refuses writes, as your commands are read-only: write to $TMPDIR, and report what should change.")
	default:
		causes = append(causes, "The sandbox refuses writes outside your working directories and to protected paths such as .git.")
	}
	if !c.box.Network && !explained && (showsNoRoute(output) || refusedByLoopback(output)) {
		causes = append(causes, "The sandbox refuses connections to anything that your commands did not start, unless they go through $HTTP_PROXY.")
	}
	if cause := c.box.explainMissing(output); cause != "" {
		causes = append(causes, cause)
	}
	if len(causes) > 0 {
		notes = append(notes, strings.Join(append(causes, c.remedy()), " "))
	}
	return strings.Join(notes, "\n")
}

// remedy says what the model can do about a refusal. It names unsandboxed only where that can be allowed.
func (c *connection) remedy() string {
	lifted := policy.Action{Kind: policy.Command, Target: c.action.Target, Dir: c.action.Dir, Unsandboxed: true}
	switch verdict := c.box.guard.Decide(lifted).Verdict; {
	case explores(c.box.guard):
		return "In mode explore you can only read."
	case verdict == policy.Refuse || c.call.IsCheck():
		return "It is required here: do without, or report what you need."
	case verdict == policy.Allow:
		return "If the task needs that, run the command again with unsandboxed: true."
	}
	return "If the task needs that, run the command again with unsandboxed: true, which asks for approval."
}

// refusedByLoopback reports whether a connection was refused that may have been accepted outside the sandbox. That is
// not so if the output names ports, and nothing listens on them there either.
func refusedByLoopback(output string) bool {
	if runtime.GOOS != "linux" || !showsNoListener(output) { // only there does a command have a loopback of its own
		return false
	}
	var ports []int
	for line := range strings.Lines(output) {
		if !showsNoListener(line) {
			continue
		}
		for _, match := range portPattern().FindAllStringSubmatch(line, -1) {
			port, _ := strconv.Atoi(match[1]) // it is all digits
			ports = append(ports, port)
		}
		if strings.Contains(strings.ToLower(line), "failed to connect to") && !strings.Contains(line, "127.0.0.1") &&
			!strings.Contains(line, "localhost") {
			return true // curl words an unreachable address in this way too
		}
	}
	return len(ports) == 0 || slices.ContainsFunc(listeningPorts(), func(port int) bool { return slices.Contains(ports, port) })
}

// listeningPorts returns the TCP ports that are open on the machine.
func listeningPorts() (ports []int) {
	const listening = "0A"
	for _, file := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, _ := os.ReadFile(file) // IPv6 may be off
		for line := range strings.Lines(string(table)) {
			if fields := strings.Fields(line); len(fields) > 3 && fields[3] == listening {
				_, hex, _ := strings.Cut(fields[1], ":")
				port, _ := strconv.ParseUint(hex, 16, 16) // the kernel has written it
				ports = append(ports, int(port))
			}
		}
	}
	return ports
}

// explainMissing names the first path that the output reports as missing, and that is there outside the sandbox.
// It tells nothing of other users' files or of those that Read refuses.
func (box *sandbox) explainMissing(output string) string {
	g := box.guard
	if g.Confined || !showsMissing(output) {
		return ""
	}
	sees := sync.OnceValue(box.Sees)
	tried := 0
	for line := range strings.Lines(output) {
		if !showsMissing(line) {
			continue
		}
		for _, word := range pathsIn(line) {
			if tried++; tried > maxPathsTried {
				return ""
			}
			named := fsx.Abs(g.CommandDir(), word)
			path := fsx.RealPath(named)
			if fsx.Within(g.Dir(), filepath.Clean(named)) && fsx.Exists(path) && sees()(path) {
				path = fsx.RealPath(filepath.Dir(named)) // a link may lead out and back, as a linked .venv does to its Python
			}
			if showsCreation(line) || strings.Contains(line, ": line ") { // bash reports a failed redirection in that way
				path = existingPart(path)
			}
			info, err := os.Stat(path)
			switch {
			case err != nil || path == "/" || path == "/tmp" || sees()(path) || scan.Hides(g, path, info.IsDir()):
			case fsx.Within(g.Worktrees, path):
			case g.Worktree != "" && fsx.Within(g.Workspace, path):
				return fmt.Sprintf("The sandbox shows your worktree, %s, in place of %s.", g.Worktree, g.Workspace)
			case info.Mode().Type() == os.ModeSocket:
				return "The sandbox refuses connections to Unix sockets from outside."
			default:
				return fmt.Sprintf("The sandbox does not show %s; the user can add it to sandbox_readable.", path)
			}
		}
	}
	return ""
}

// pathsIn returns the words and the quoted parts of an error message that have a slash in them.
func pathsIn(line string) []string {
	quoted := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune("'\"`‘’:\n", r) })
	words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune("'\"`‘’:\n ,;()[]", r) })
	var paths []string
	for _, word := range slices.Concat(quoted, words) {
		if word = strings.TrimRight(strings.TrimSpace(word), "."); strings.Contains(word, "/") {
			paths = append(paths, word)
		}
	}
	return paths
}

// existingPart returns path if it exists, and else its folder.
func existingPart(path string) string {
	if _, err := os.Stat(path); err == nil {
		return path
	}
	return filepath.Dir(path)
}
