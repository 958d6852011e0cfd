package serve

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// maxUnsent is how much of an answer the kernel holds beyond what is on its way. By default it holds megabytes, and
// wakes the writer only when a third of them have gone, so a slow download would look like one that has stalled.
const maxUnsent = 64 << 10

// limitUnsent sets maxUnsent on a listening socket, whose connections inherit it.
func limitUnsent(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) {
		// Some sandboxes lack the option, and the service must run there too.
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent)
	})
}
