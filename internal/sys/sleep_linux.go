package sys

import (
	"syscall"
	_ "unsafe" // for go:linkname
)

// The runtime promises to keep these two, with their signatures: see go.dev/issue/67401 and their comments in runtime/proc.go.

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

// Sleep makes a system call that may block. With handOver it gives up its P first, so that a goroutine which the caller
// has readied runs at once. Otherwise the runtime's monitor takes the P away later, and polls fast for as long as it has
// such work. That costs more than it saves unless goroutines are busy meanwhile.
//
//go:uintptrescapes
//go:nosplit
//go:norace
func Sleep(handOver bool, call, a1, a2, a3, a4, a5, a6 uintptr) (n uintptr, errno syscall.Errno) {
	if !handOver {
		n, _, errno = syscall.Syscall6(call, a1, a2, a3, a4, a5, a6)
		return n, errno
	}
	entersyscallblock() // the stack must not grow until exitsyscall
	n, _, errno = syscall.RawSyscall6(call, a1, a2, a3, a4, a5, a6)
	exitsyscall()
	return n, errno
}
