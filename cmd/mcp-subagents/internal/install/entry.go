package install

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const entryName = "mcp-subagents"

// tokenVariable holds a remote server's token, in the client's environment.
const tokenVariable = "SUBAGENTS_TOKEN"

// edit returns source with an entry for s, and the keys of an earlier entry that had to go.
func (c Client) edit(source string, s Server) (edited string, removed []string, err error) {
	if s.url != "" && c.noRemote != "" {
		return "", nil, fmt.Errorf("the configuration of %s holds only local servers: %s", c.Title, c.noRemote)
	}
	body := strings.TrimPrefix(source, "\ufeff")
	byteOrderMark := strings.TrimSuffix(source, body)
	d := parseDocument(c.syntax, body, []string{c.servers, entryName})
	otherKind := c.remoteOnly
	if s.url != "" {
		c.writeRemote(d, s.url)
		otherKind = c.localOnly
	} else {
		c.writeLocal(d, s)
	}
	for _, key := range otherKind {
		if d.get(d.at(key)) != nil {
			removed = append(removed, key)
			d.remove(d.at(key))
		}
	}
	if c.timeoutKey != "" {
		d.setDefault(d.at(c.timeoutKey), literal(int64(callTimeout/c.timeoutUnit)))
	}
	return byteOrderMark + d.source, removed, d.err
}

func (c Client) writeLocal(d *document, s Server) {
	if c.localType != "" {
		d.setString(d.at("type"), c.localType)
	}
	if c.argsInCommand {
		command := d.stringsAt(d.at("command"))
		arguments := c.withFlags(d, command[min(1, len(command)):], s.flags)
		d.setStrings(d.at("command"), append([]string{s.program}, arguments...))
	} else {
		d.setString(d.at("command"), s.program)
		d.setStrings(d.at("args"), c.withFlags(d, d.stringsAt(d.at("args")), s.flags))
	}
	for _, name := range slices.Sorted(maps.Keys(s.env)) {
		d.setString(d.at(c.env, name), s.env[name])
	}
	if c.filtersEnv {
		c.passVariables(d, s.pass)
	}
}

// withFlags returns arguments with each flag's value changed or added, and the project named if nothing names one.
func (c Client) withFlags(d *document, arguments []string, flags []flag) []string {
	for _, f := range flags {
		arguments = f.setIn(arguments)
	}
	named := slices.ContainsFunc(arguments, func(word string) bool { return strings.HasPrefix(word, "--workspace") })
	if c.project != "" && !named && d.get(d.at(c.env, "MCP_SUBAGENTS_WORKSPACE")) == nil {
		return append(arguments, "--workspace", c.project)
	}
	return arguments
}

func (f flag) setIn(arguments []string) []string {
	name := "--" + f.name
	for i, word := range slices.Backward(arguments) { // The last one counts.
		if strings.HasPrefix(word, name+"=") || (word == name && (f.isSwitch || i == len(arguments)-1)) {
			arguments[i] = name + "=" + f.value
			return arguments
		}
		if word == name {
			arguments[i+1] = f.value
			return arguments
		}
	}
	if f.isSwitch {
		return append(arguments, name+"="+f.value)
	}
	return append(arguments, name, f.value)
}

// passVariables makes the client hand these variables to the server, without their values being in the file.
func (c Client) passVariables(d *document, names []string) {
	listed := d.stringsAt(d.at(c.passList))
	for _, name := range names {
		if c.passList == "" {
			d.setDefault(d.at(c.env, name), literal(fmt.Sprintf(c.reference, name)))
		} else if !slices.Contains(listed, name) {
			listed = append(listed, name)
			d.setStrings(d.at(c.passList), listed)
		}
	}
}

func (c Client) writeRemote(d *document, address string) {
	if c.remoteType != "" {
		d.setString(d.at("type"), c.remoteType)
	}
	d.setString(d.at("url"), address)
	switch {
	case c.hasAuthorization(d):
	case c.tokenKey != "":
		d.setDefault(d.at(c.tokenKey), literal(tokenVariable))
	default:
		d.setString(d.at("headers", "Authorization"), "Bearer "+fmt.Sprintf(c.reference, tokenVariable))
	}
}

// hasAuthorization reports whether the entry has an Authorization header, in any of its tables and in any letter case.
func (c Client) hasAuthorization(d *document) bool {
	for _, key := range c.remoteOnly {
		headers, _ := d.get(d.at(key)).(object)
		for name := range headers {
			if strings.EqualFold(name, "Authorization") {
				return true
			}
		}
	}
	return false
}
