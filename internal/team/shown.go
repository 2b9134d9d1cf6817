package team

import "errors"

// ErrChanged refuses a person's request whose subject is no longer what that person was shown.
var ErrChanged = errors.New("that has changed since it was shown, so nothing was done: look at it again first")
