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

// An entry edits the server's part of a document. After an error it does nothing more.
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
		e.offer(int64(callTimeout/c.timeoutUnit), c.timeoutKey)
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
	if e.oneList {
		arguments := e.words(child(e.focus, "command"))
		e.putWords(append([]string{s.program}, e.withFlags(arguments[min(1, len(arguments)):], s.flags)...), "command")
	} else {
		e.put(s.program, "command")
		e.putWords(e.withFlags(e.words(child(e.focus, "args")), s.flags), "args")
	}
	for _, name := range slices.Sorted(maps.Keys(s.env)) {
		e.put(s.env[name], e.env, name)
	}
	if e.withholds {
		e.pass(s.pass)
	}
	e.drop(e.remoteOnly)
}

// withFlags returns arguments with each flag's value changed or added, and the project named if nothing names one.
func (e *entry) withFlags(arguments []string, flags []flag) []string {
	for _, f := range flags {
		arguments = f.setIn(arguments)
	}
	named := slices.ContainsFunc(arguments, func(word string) bool { return strings.HasPrefix(word, "--workspace") })
	if e.project != "" && !named && e.get(child(e.focus, e.env, "MCP_SUBAGENTS_WORKSPACE")) == nil {
		return append(arguments, "--workspace", e.project)
	}
	return arguments
}

func (f flag) setIn(arguments []string) []string {
	name := "--" + f.name
	for i, word := range slices.Backward(arguments) { // The last one counts.
		if strings.HasPrefix(word, name+"=") || word == name && (f.isSwitch || i == len(arguments)-1) {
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

func (e *entry) pass(names []string) {
	listed := e.words(child(e.focus, e.passList))
	for _, name := range names {
		if e.passList == "" {
			e.offer(fmt.Sprintf(e.reference, name), e.env, name)
		} else if !slices.Contains(listed, name) {
			listed = append(listed, name)
			e.putWords(listed, e.passList)
		}
	}
}

func (e *entry) remote(address string) {
	if e.remoteType != "" {
		e.put(e.remoteType, "type")
	}
	e.put(address, "url")
	switch {
	case e.authorizes():
	case e.tokenKey != "":
		e.offer(tokenVariable, e.tokenKey)
	default:
		e.put("Bearer "+fmt.Sprintf(e.reference, tokenVariable), "headers", "Authorization")
	}
	e.drop(e.localOnly)
}

// authorizes reports whether the entry has an Authorization header already, in any of its tables and in any case.
func (e *entry) authorizes() bool {
	for _, key := range e.remoteOnly {
		headers, _ := e.get(child(e.focus, key)).(map[string]any)
		for name := range headers {
			if strings.EqualFold(name, "Authorization") {
				return true
			}
		}
	}
	return false
}

func (e *entry) put(value any, keys ...string) {
	if e.err == nil {
		e.err = e.set(child(e.focus, keys...), value)
	}
}

// offer sets a key only if it has no value.
func (e *entry) offer(value any, keys ...string) {
	if e.get(child(e.focus, keys...)) == nil {
		e.put(value, keys...)
	}
}

func (e *entry) putWords(words []string, key string) {
	if e.err == nil {
		e.err = e.setWords(child(e.focus, key), words)
	}
}

func (e *entry) drop(keys []string) {
	for _, key := range keys {
		if path := child(e.focus, key); e.err == nil && e.get(path) != nil {
			e.removed, e.err = append(e.removed, key), e.remove(path)
		}
	}
}
