// Package landlock keeps sandboxed commands from Unix sockets that were opened outside, where Linux can do that.
//
// Landlock forbids mounting to a process whose access to files it restricts, so this has to happen between bubblewrap and the
// command. The running program does it: started again with Name as its first argument, it restricts itself and becomes the
// command. That happens while this package is initialized, so it works in a program that embeds the server too. The package
// imports so little that Go initializes it before the slow ones.
package landlock

// Name is the first argument that makes this program restrict itself and execute the other arguments.
const Name = "mcp-subagents-landlock"

// Self is the path by which a process that has this program as its file descriptor 4 executes it. Unlike the program's own
// path, it needs no mount and outlasts an upgrade.
const Self = "/proc/self/fd/4"
