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

// An entry edits the server's part of a document.
type entry struct {
	Client
	*document
}

// edit returns source with an entry for s, and the keys of an earlier entry that had to go.
func (c Client) edit(source string, s Server) (edited string, removed []string, err error) {
	if s.url != "" && c.noRemote != "" {
		return "", nil, fmt.Errorf("the configuration of %s holds only local servers: %s", c.Title, c.noRemote)
	}
	body := strings.TrimPrefix(source, "\ufeff")
	byteOrderMark := strings.TrimSuffix(source, body)
	e := entry{c, parseDocument(c.syntax, body, []string{c.servers, entryName})}
	if s.url != "" {
		e.remote(s.url)
		removed = e.drop(c.localOnly)
	} else {
		e.local(s)
		removed = e.drop(c.remoteOnly)
	}
	if c.timeoutKey != "" {
		e.setDefault(e.at(c.timeoutKey), literal(int64(callTimeout/c.timeoutUnit)))
	}
	return byteOrderMark + e.source, removed, e.err
}

func (e entry) local(s Server) {
	if e.localType != "" {
		e.setString(e.at("type"), e.localType)
	}
	if e.argsInCommand {
		arguments := e.stringsAt(e.at("command"))
		e.setStrings(e.at("command"), append([]string{s.program}, e.withFlags(arguments[min(1, len(arguments)):], s.flags)...))
	} else {
		e.setString(e.at("command"), s.program)
		e.setStrings(e.at("args"), e.withFlags(e.stringsAt(e.at("args")), s.flags))
	}
	for _, name := range slices.Sorted(maps.Keys(s.env)) {
		e.setString(e.at(e.env, name), s.env[name])
	}
	if e.filtersEnv {
		e.passVariables(s.pass)
	}
}

// withFlags returns arguments with each flag's value changed or added, and the project named if nothing names one.
func (e entry) withFlags(arguments []string, flags []flag) []string {
	for _, f := range flags {
		arguments = f.setIn(arguments)
	}
	named := slices.ContainsFunc(arguments, func(word string) bool { return strings.HasPrefix(word, "--workspace") })
	if e.project != "" && !named && e.get(e.at(e.env, "MCP_SUBAGENTS_WORKSPACE")) == nil {
		return append(arguments, "--workspace", e.project)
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
func (e entry) passVariables(names []string) {
	listed := e.stringsAt(e.at(e.passList))
	for _, name := range names {
		if e.passList == "" {
			e.setDefault(e.at(e.env, name), literal(fmt.Sprintf(e.reference, name)))
		} else if !slices.Contains(listed, name) {
			listed = append(listed, name)
			e.setStrings(e.at(e.passList), listed)
		}
	}
}

func (e entry) remote(address string) {
	if e.remoteType != "" {
		e.setString(e.at("type"), e.remoteType)
	}
	e.setString(e.at("url"), address)
	switch {
	case e.hasAuthorization():
	case e.tokenKey != "":
		e.setDefault(e.at(e.tokenKey), literal(tokenVariable))
	default:
		e.setString(e.at("headers", "Authorization"), "Bearer "+fmt.Sprintf(e.reference, tokenVariable))
	}
}

// hasAuthorization reports whether the entry has an Authorization header, in any of its tables and in any letter case.
func (e entry) hasAuthorization() bool {
	for _, key := range e.remoteOnly {
		headers, _ := e.get(e.at(key)).(object)
		for name := range headers {
			if strings.EqualFold(name, "Authorization") {
				return true
			}
		}
	}
	return false
}

// drop removes those of the keys that the entry has, and returns them.
func (e entry) drop(keys []string) (removed []string) {
	for _, key := range keys {
		if path := e.at(key); e.get(path) != nil {
			removed = append(removed, key)
			e.remove(path)
		}
	}
	return removed
}
