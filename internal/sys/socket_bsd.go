//go:build darwin || freebsd || openbsd

package sys

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// fionread is FIONREAD, which x/sys lacks on these systems.
const fionread = 0x4004667f

// Backlog returns how many bytes the kernel has received that were not read, and sent that were not acknowledged.
func Backlog(fd int) (unread, unacknowledged int) { return ioctlCount(fd, fionread), sendQueue(fd) }

// ioctlCount returns zero if the kernel will not tell. The answer is a C int.
func ioctlCount(fd int, request uint) int {
	n, _ := unix.IoctlGetInt(fd, request)
	return int(int32(n))
}

// PeerName returns the peer's address. These kernels forget it at a reset.
func PeerName(fd int) (syscall.Sockaddr, error) { return syscall.Getpeername(fd) }

// DeferPortChoice does nothing: here a socket gets its port when it is bound.
func DeferPortChoice(int) {}
