package bolt

import (
	"os"
	"syscall"
)

// syncData puts a file's contents on disk, and spares the write of its times.
func syncData(f *os.File) error { return syscall.Fdatasync(int(f.Fd())) }
