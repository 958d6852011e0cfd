//go:build !linux

package bolt

import "os"

// syncData puts a file's contents on disk.
func syncData(f *os.File) error { return f.Sync() }
