package proc

import (
	"fmt"
	"os"
)

// machineMemory returns the machine's bytes of memory. Only Linux bounds memory, so other systems need no true answer.
func machineMemory() int64 {
	kibibytes := int64(16 << 20)
	if info, err := os.ReadFile("/proc/meminfo"); err == nil {
		_, _ = fmt.Sscanf(string(info), "MemTotal: %d", &kibibytes)
	}
	return kibibytes << 10
}

// commandMemory returns the bytes that a sandboxed command may use, given the setting, which is 0 if there is none.
func commandMemory(setting int64) int64 {
	if setting > 0 {
		return setting
	}
	return machineMemory() / 4
}

// temporarySize returns the bytes that a sandbox's temporary files may have. They are kept in memory.
func temporarySize(setting int64) int64 {
	return min(commandMemory(setting), machineMemory()/8)
}
