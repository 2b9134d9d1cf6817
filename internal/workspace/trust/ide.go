package trust

import (
	"slices"
	"strings"
)

// serverKey starts the key of the part for one server of .mcp.json. The server's alias follows it.
const serverKey = "mcpServers."

// ServerPart returns the part for a server in a .mcp.json, given its settings as JSON.
func ServerPart(file, alias, settings string) Part {
	return Part{File: file, Key: serverKey + alias, Value: settings}
}

// ideParts returns what needs trust in the IDE's own files, as a review and a digest name it.
func (d *Decision) ideParts() []Part {
	parts := slices.Clone(d.request.IDE)
	for i := range parts {
		parts[i].File = d.Fence.Relative(parts[i].File)
	}
	return parts
}

// approveIDE trusts the IDE's files. The servers of .mcp.json then count as those of the trusted configuration do.
func (d *Decision) approveIDE() {
	d.IDEApproved = true
	for _, part := range d.request.IDE {
		if alias, isServer := strings.CutPrefix(part.Key, serverKey); isServer {
			d.Settings.Servers = append(slices.Clip(d.Settings.Servers), alias)
		}
	}
}

// missedServers returns the servers of .mcp.json that lack approval and that a tools list names. That file is written
// for the IDE, so no worker misses the others.
func (d *Decision) missedServers() []Part {
	if d.IDEApproved || len(d.request.IDE) == 0 {
		return nil
	}
	bounds := d.request.Bounds
	tools := slices.Concat(bounds.Tools, d.Settings.Tools)
	for _, entry := range slices.Concat(d.request.Inline, d.Templates().Entries) {
		tools = append(tools, entry.Template.Tools...)
	}
	for _, t := range bounds.Templates() {
		tools = append(tools, t.Tools...)
	}
	return slices.DeleteFunc(d.ideParts(), func(part Part) bool {
		alias, isServer := strings.CutPrefix(part.Key, serverKey)
		namesServer := func(tool string) bool {
			server, _, _ := strings.Cut(strings.TrimPrefix(tool, "mcp__"), "__")
			return strings.EqualFold(server, alias) || tool == "mcp__*"
		}
		return !isServer || hasName(bounds.Servers, alias) || !slices.ContainsFunc(tools, namesServer)
	})
}
