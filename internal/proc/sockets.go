package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// socketsInUse returns the Unix sockets that l shows and that a program holds. A read-only mount does not keep a command
// from connecting to one. A socket that an earlier command left behind is not among them, so that the next can replace it.
func (l layout) socketsInUse(found []string) []string {
	isOut := func(path string) bool {
		if a := l.at(fsx.RealPath(path)).access; a <= temporary || a == hidden {
			return true
		}
		info, err := os.Stat(path)
		return err != nil || info.Mode().Type() != fs.ModeSocket
	}
	sockets := slices.DeleteFunc(boundSockets(), isOut)
	for _, path := range found {
		if !isOut(path) && !slices.Contains(sockets, path) && !abandoned(path) {
			sockets = append(sockets, path)
		}
	}
	return sockets
}

// boundSockets returns the sockets that Linux lists with a full path. It does not list those of other network
// namespaces, and lists one that was bound by a relative path as that.
func boundSockets() []string {
	table, _ := os.ReadFile("/proc/net/unix") // other systems have none
	var paths []string
	for line := range strings.Lines(string(table)) {
		if start := strings.IndexAny(line, "/@"); start > 0 && line[start-1:start+1] == " /" {
			paths = append(paths, strings.TrimSuffix(line[start:], "\n"))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// abandoned reports whether no program holds the socket at path. It connects as for datagrams and sends none, which no
// server notices: the system refuses that for a stream socket, but with another error than for an abandoned one.
func abandoned(path string) bool {
	const longestAddress = 103
	if len(path) > longestAddress {
		dir, err := os.Open(filepath.Dir(path))
		if err != nil {
			return false
		}
		defer func() { _ = dir.Close() }()
		path = fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path))
	}
	conn, err := net.DialUnix("unixgram", nil, &net.UnixAddr{Name: path})
	if err == nil {
		_ = conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}
