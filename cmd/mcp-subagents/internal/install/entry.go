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

// An entry edits the server's part of a document. Its keys are relative to that part. After an error it does nothing more.
type entry struct {
	Client
	*document
	removed []string
	err     error
}

// edit returns source with an entry for s, and the keys of an earlier entry that had to go.
func (c Client) edit(source string, s Server) (edited string, removed []string, err error) {
	if s.url != "" && c.noRemote != "" {
		return "", nil, fmt.Errorf("the configuration of %s holds only local servers: %s", c.Title, c.noRemote)
	}
	body, marked := strings.CutPrefix(source, "\ufeff")
	e := &entry{Client: c}
	e.document, e.err = parseDocument(c.syntax, body, []string{c.servers, entryName})
	if s.url != "" {
		e.remote(s.url)
	} else {
		e.local(s)
	}
	if c.timeoutKey != "" {
		e.putDefault(literal(int64(callTimeout/c.timeoutUnit)), c.timeoutKey)
	}
	if marked {
		return "\ufeff" + e.source, e.removed, e.err
	}
	return e.source, e.removed, e.err
}

func (e *entry) local(s Server) {
	if e.localType != "" {
		e.put(e.localType, "type")
	}
	if e.argsInCommand {
		arguments := e.stringsAt(e.at("command"))
		e.putStrings(append([]string{s.program}, e.withFlags(arguments[min(1, len(arguments)):], s.flags)...), "command")
	} else {
		e.put(s.program, "command")
		e.putStrings(e.withFlags(e.stringsAt(e.at("args")), s.flags), "args")
	}
	for _, name := range slices.Sorted(maps.Keys(s.env)) {
		e.put(s.env[name], e.env, name)
	}
	if e.filtersEnv {
		e.passVariables(s.pass)
	}
	e.drop(e.remoteOnly)
}

// withFlags returns arguments with each flag's value changed or added, and the project named if nothing names one.
func (e *entry) withFlags(arguments []string, flags []flag) []string {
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
func (e *entry) passVariables(names []string) {
	listed := e.stringsAt(e.at(e.passList))
	for _, name := range names {
		if e.passList == "" {
			e.putDefault(literal(fmt.Sprintf(e.reference, name)), e.env, name)
		} else if !slices.Contains(listed, name) {
			listed = append(listed, name)
			e.putStrings(listed, e.passList)
		}
	}
}

func (e *entry) remote(address string) {
	if e.remoteType != "" {
		e.put(e.remoteType, "type")
	}
	e.put(address, "url")
	switch {
	case e.hasAuthorization():
	case e.tokenKey != "":
		e.putDefault(literal(tokenVariable), e.tokenKey)
	default:
		e.put("Bearer "+fmt.Sprintf(e.reference, tokenVariable), "headers", "Authorization")
	}
	e.drop(e.localOnly)
}

// hasAuthorization reports whether the entry has an Authorization header, in any of its tables and in any letter case.
func (e *entry) hasAuthorization() bool {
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

func (e *entry) at(keys ...string) []string { return child(e.entryPath, keys...) }

func (e *entry) put(value string, keys ...string) {
	if e.err == nil {
		e.err = e.setString(e.at(keys...), value)
	}
}

// putDefault sets a key that has no value. value is already JSON or TOML text.
func (e *entry) putDefault(value string, keys ...string) {
	if e.err == nil && e.get(e.at(keys...)) == nil {
		e.err = e.write(e.at(keys...), value)
	}
}

func (e *entry) putStrings(words []string, key string) {
	if e.err == nil {
		e.err = e.setStrings(e.at(key), words)
	}
}

func (e *entry) drop(keys []string) {
	for _, key := range keys {
		if path := e.at(key); e.err == nil && e.get(path) != nil {
			e.removed = append(e.removed, key)
			e.err = e.remove(path)
		}
	}
}
