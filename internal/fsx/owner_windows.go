package fsx

import (
	"io/fs"
	"os"
)

// keepOwner does nothing on Windows, where a new file inherits its folder's access rules.
func keepOwner(*os.File, fs.FileInfo) error { return nil }
