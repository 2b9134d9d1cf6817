package shell

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

var showsOffline = signs("you're using offline mode", "offline was specified", "in the offline mode")

// proxyNotes names each host that the proxy did not connect to since it was last called, with what can be done about it.
func (c *connection) proxyNotes() (notes []string) {
	if c.proxy == nil {
		return nil
	}
	var askable []string
	for _, failure := range c.proxy.TakeFailures() {
		switch failure.Verdict {
		case policy.Ask:
			askable = append(askable, failure.Target)
		case policy.Refuse:
			notes = append(notes, fmt.Sprintf("The sandbox refused the connection to %s: %s.", failure.Target, failure.Reason))
		case policy.Allow:
			notes = append(notes, fmt.Sprintf("%s is allowed, but could not be reached: %s.", failure.Target, failure.Reason))
		}
	}
	if len(askable) == 0 {
		return notes
	}
	slices.Sort(askable)
	list, _ := json.Marshal(askable) // strings cannot fail
	return append(notes, "The sandbox refused connections to "+strings.Join(askable, ", ")+". "+c.askForHosts("domains: "+string(list)))
}

// askForHosts says how to get hosts that an approval would open. with is what the next call should have.
func (c *connection) askForHosts(with string) string {
	if c.call.IsCheck() {
		return "A check reaches only the hosts that Network(…) rules and grants allow: first install what it needs with a command of your own."
	}
	return "If the task needs that, run the command again with " + with + "."
}

// isFailedDownload reports whether a line says that a tool wanted a package which the user's read-only cache lacks.
func (c *connection) isFailedDownload(line string) bool {
	if !c.offline {
		return false
	}
	inCache := func(cache string) bool { return strings.Contains(line, cache+"/") }
	return showsOffline(line) ||
		(showsRefusedWrite(line) && (inCache(c.user.GoModules()) || inCache(c.user.Path("~/.yarn/berry/cache")))) ||
		(inCache(c.user.MavenRepository()) && strings.Contains(line, "tracking file"))
}

// explainOffline is the note for a failed download by a command to which no host is open.
func (c *connection) explainOffline() string {
	const cause = "The sandbox has only the packages that the user has downloaded, since no host is open to this command. "
	if explores(c.box.guard) || c.box.guard.AskFor("").Verdict == policy.Refuse {
		return cause + "Do without, or report what you need."
	}
	goHosts := cmp.Or(strings.Join(c.user.GoHosts(), " and "), "those of the modules")
	return cause + c.askForHosts("its registry's hosts in domains (for Go, "+goHosts+"; for crates.io, index.crates.io and static.crates.io)")
}
