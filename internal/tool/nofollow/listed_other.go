//go:build !linux

package nofollow

import "io"

// OpenListed is Open for a path that the listing of its folder has just shown to be a regular file. It also returns the size.
func OpenListed(path string) (_ io.ReadCloser, size int64, err error) { return openSized(path) }
