package supervisor

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// fastestGrowth is more bytes than a command can fill in a second. The less room one has left, the sooner it is looked at again.
const fastestGrowth = 8 << 30

// process is what /proc says of one.
type process struct {
	pid, parent, session int
	resident             int64 // in bytes, with the pages that it shares
}

// census finds each job's processes, and kills them if the job is to die or is over a bound. It returns a function that
// reports whether a job has any, and when to look again.
func (s *supervisor) census() (alive func(*job) bool, next time.Duration) {
	next = maxInterval
	members := s.members(processes())
	for j, list := range members {
		var resident int64
		for _, p := range list {
			resident += p.resident
		}
		if j.Memory > 0 && resident > j.Memory { // it counts shared pages many times, but is far cheaper to read
			resident = proportionalSize(list)
		}
		switch {
		case j.killed:
		case len(list) > MaxProcesses:
			j.killed = true
			j.tell(OverProcess, 0)
		case j.Memory > 0 && resident > j.Memory:
			j.killed = true
			j.tell(OverMemory, 0)
		case j.addsTooManyFiles():
			j.killed = true
			j.tell(OverFiles, 0)
		case j.Memory > 0:
			room := float64(j.Memory - resident)
			next = min(next, max(2*minInterval, time.Duration(room/fastestGrowth*float64(time.Second))))
		}
		if j.killed {
			for _, p := range list {
				_ = syscall.Kill(p.pid, syscall.SIGKILL) // it may have ended
			}
		}
	}
	// A process that forks during the count can be missed. The oldest job stands for it then, so that none runs unaccounted for.
	var fallback *job
	if len(members) == 0 && len(s.jobs) > 0 {
		fallback = s.jobs[0]
		next = minInterval
	}
	return func(j *job) bool { return len(members[j]) > 0 || j == fallback }, next
}

// members sorts processes by job. A process belongs to the job that has its session, or else to its parent's. A daemon,
// which has left both, belongs to the newest job.
func (s *supervisor) members(all map[int]process) map[*job][]process {
	members := map[*job][]process{}
	if len(s.jobs) == 0 {
		return members
	}
	jobOf := func(p process) *job {
		for range len(all) { // /proc is not read in one moment, so its parents may form a circle
			if i := slices.IndexFunc(s.jobs, func(j *job) bool { return slices.Contains(j.sessions, p.session) }); i >= 0 {
				return s.jobs[i]
			}
			parent, known := all[p.parent]
			if !known {
				break
			}
			p = parent
		}
		return s.jobs[len(s.jobs)-1]
	}
	for _, p := range all {
		j := jobOf(p)
		members[j] = append(members[j], p)
	}
	for _, j := range s.jobs {
		j.sessions = []int{j.pid}
		for _, p := range members[j] {
			if !slices.Contains(j.sessions, p.session) {
				j.sessions = append(j.sessions, p.session)
			}
		}
	}
	return members
}

// processes returns the sandbox's processes by their id, but for the supervisor.
func processes() map[int]process {
	const parentField, sessionField, residentField = 1, 3, 21 // counted from after the name, which may hold anything
	all := map[int]process{}
	entries, err := os.ReadDir("/proc")
	exitIfBlind(err)
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == 1 {
			continue
		}
		stat, err := os.ReadFile("/proc/" + entry.Name() + "/stat") // it may have ended
		exitIfBlind(err)
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) > residentField {
			all[pid] = process{
				pid: pid, parent: number(fields[parentField]), session: number(fields[sessionField]),
				resident: int64(number(fields[residentField])) * int64(os.Getpagesize()),
			}
		}
	}
	return all
}

// proportionalSize returns the bytes of memory that processes use, with each shared page counted once, and without the
// pages of files on disk, which the kernel can drop.
func proportionalSize(list []process) (size int64) {
	for _, p := range list {
		rollup, err := os.ReadFile("/proc/" + strconv.Itoa(p.pid) + "/smaps_rollup")
		exitIfBlind(err)
		if os.IsPermission(err) {
			size += p.resident
		}
		for line := range strings.Lines(string(rollup)) {
			switch fields := strings.Fields(line); fields[0] {
			case "Pss:", "SwapPss:":
				size += int64(number(fields[1])) << 10
			case "Pss_File:":
				size -= int64(number(fields[1])) << 10
			}
		}
	}
	return size
}

// exitIfBlind ends the sandbox if the supervisor can open no file, and so could keep no bound. A command can bring that about,
// since it may lower the limits of any process of its user.
func exitIfBlind(err error) {
	if errors.Is(err, syscall.EMFILE) {
		os.Exit(1)
	}
}

func number(field string) int {
	n, _ := strconv.Atoi(field) // the kernel has written it
	return n
}
