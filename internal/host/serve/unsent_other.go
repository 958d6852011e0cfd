//go:build !linux

package serve

import "syscall"

func limitUnsent(string, string, syscall.RawConn) error { return nil }
