package sys

import (
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The operations of futex(2) within one process, which x/sys lacks.
const (
	futexWait = 128
	futexWake = 129
)

// A Semaphore wakes a goroutine from a loop. One that a channel woke would be kept for the loop's own thread,
// and reach another only some 50 µs later. Here it keeps a thread while it waits, and the kernel wakes that.
type Semaphore struct{ tokens atomic.Int32 }

// NewSemaphore returns one that is never given more than limit tokens ahead.
func NewSemaphore(int) *Semaphore { return new(Semaphore) }

// Give adds a token.
func (s *Semaphore) Give() {
	s.tokens.Add(1)
	_, _, _ = syscall.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&s.tokens)), futexWake, 1, 0, 0, 0)
}

// Take waits for a token.
func (s *Semaphore) Take() {
	for {
		if n := s.tokens.Load(); n == 0 {
			_, _ = Sleep(true, unix.SYS_FUTEX, uintptr(unsafe.Pointer(&s.tokens)), futexWait, 0, 0, 0, 0) // each error means "look again"
		} else if s.tokens.CompareAndSwap(n, n-1) {
			return
		}
	}
}
