package tool

import "strings"

// Agent returns the id of the worker that makes the call, with which its key starts.
func (c Call) Agent() string {
	agent, _, _ := strings.Cut(c.Key, ":")
	return agent
}

// IsCheck reports whether the server makes the call to check the worker's work. Its key then goes on with ":check".
func (c Call) IsCheck() bool { return strings.HasPrefix(c.Key, c.Agent()+":check") }
