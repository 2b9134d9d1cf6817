package supervisor

import (
	"os"
	"strings"
	"syscall"
)

// A session may always have one of so many parts of a job's Files. So an ordinary build goes on beside greedy ones, and where
// a database or the graphics hold much shared memory, which Linux counts as files.
const fileShares = 32

// temporaryBytes returns how much the session's temporary files take.
func temporaryBytes() int64 {
	var system syscall.Statfs_t
	_ = syscall.Statfs(SharedDir, &system)                         // every sandbox has it
	return int64(system.Blocks-system.Bfree) * int64(system.Bsize) //nolint:gosec,unconvert // it fits; the type differs between processors
}

// addsTooManyFiles reports whether the session's temporary files have grown since the last look, although the machine has all the
// files in memory that the job allows. The size of each session's file system does not bound their sum. The machine's own count
// does, and it covers the sessions of other servers too. Linux does not say who wrote a file, so this holds for all of a session's jobs.
func (j *job) addsTooManyFiles() bool {
	before := j.filesSeen
	j.filesSeen = temporaryBytes()
	if j.Files == 0 || j.filesSeen <= max(before, j.Files/fileShares) {
		return false
	}
	info, err := os.ReadFile("/proc/meminfo")
	exitIfBlind(err)
	_, rest, _ := strings.Cut(string(info), "\nShmem:")
	kibibytes, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	return int64(number(kibibytes))<<10 > j.Files
}
