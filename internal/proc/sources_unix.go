//go:build unix

package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// openPath is Linux's O_PATH, which opens a file of any kind without reading it.
	openPath = 0x200000
	// firstExtraFD is the descriptor of a supervisor's first extra file, which comes after its control socket.
	firstExtraFD = 4
	// spareFDs is how many low descriptors are left free. The sources may go past a program's limit, but what it opens may not.
	spareFDs = 128
)

// bindByDescriptor has cmd, which runs bubblewrap, mount open files in place of paths. Otherwise a running command could put a
// link in a folder's place at the right moment, and have the next sandbox show what that leads to. It adds the files to
// cmd.ExtraFiles, and the caller must close them, also after an error.
func bindByDescriptor(cmd *exec.Cmd) (sources []*os.File, err error) {
	options := map[string]string{"--bind-try": "--bind-fd", "--ro-bind-try": "--ro-bind-fd"}
	cmd.ExtraFiles = append(cmd.ExtraFiles, make([]*os.File, spareFDs)...)
	var args []string
	for rest := cmd.Args; len(rest) > 0; rest = rest[1:] {
		option, isBind := options[rest[0]]
		if !isBind || len(rest) < 3 || rest[1] != rest[2] { // a link's target can be any text
			args = append(args, rest[0])
			continue
		}
		rest = rest[2:]
		source, err := openRealPath(rest[0])
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return sources, err
		}
		args = append(args, option, strconv.Itoa(firstExtraFD+len(cmd.ExtraFiles)), rest[0])
		sources = append(sources, source)
		cmd.ExtraFiles = append(cmd.ExtraFiles, source)
	}
	cmd.Args = args
	return sources, nil
}

// openRealPath opens an absolute path one name at a time, and fails if one of them is a link.
func openRealPath(path string) (*os.File, error) {
	file, err := os.OpenFile("/", openPath, 0)
	if err != nil {
		return nil, err
	}
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		fd, err := unix.Openat(int(file.Fd()), name, openPath|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		_ = file.Close()
		if err != nil {
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
		file = os.NewFile(uintptr(fd), path)
		if info, err := file.Stat(); err != nil || info.Mode().Type() == fs.ModeSymlink {
			_ = file.Close()
			return nil, fmt.Errorf("%s was moved or replaced meanwhile: run the command again", path)
		}
	}
	return file, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
