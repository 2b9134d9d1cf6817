//go:build unix && !linux

package supervisor

import (
	"errors"
	"time"
)

// Only on Linux is the supervisor itself in a sandbox.

func handOver() error { return errors.ErrUnsupported }

func enterSandbox([]string) error { return errors.ErrUnsupported }

func (*supervisor) census() (func(*job) bool, time.Duration) { return nil, 0 }

func temporaryBytes() int64 { return 0 }
