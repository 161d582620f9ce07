// Package uring binds the part of io_uring that a loop needs. It takes Linux 6.1 or later.
//
// The ring has one issuer and defers its work, so the kernel touches the queues and buffers only
// while that thread is inside Enter.
package uring

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gyre/gyre/internal/queue"
	"github.com/gyre/gyre/internal/sys"
)

const (
	submissionEntries = 1024
	completionEntries = 8192 // past this the kernel keeps completions on a list of its own
)

// Ring is an io_uring instance.
type Ring struct {
	// HandsOver is passed to sys.Sleep.
	HandsOver bool

	fd       int
	mappings [][]byte

	submissions           *[submissionEntries]Submission
	sqHead, sqTail, flags *atomic.Uint32
	pushed                uint32
	overflow              queue.FIFO[Submission]

	completions    *[completionEntries]Completion
	cqHead, cqTail *atomic.Uint32

	wait    waitParams
	timeout timespec
}

// Open makes a ring that is bound to no thread yet.
func Open() (*Ring, error) {
	params := setupParams{
		cqEntries: completionEntries,
		flags:     setupCQSize | setupDisabled | setupSubmitAll | setupTaskRunFlag | setupSingleIssuer | setupDeferTaskRun,
	}
	fd, _, errno := syscall.Syscall(unix.SYS_IO_URING_SETUP, submissionEntries, uintptr(unsafe.Pointer(&params)), 0)
	if errno == unix.EINVAL {
		return nil, fmt.Errorf("it needs Linux 6.1 or later: %w", os.NewSyscallError("io_uring_setup", errno))
	}
	if errno != 0 {
		return nil, os.NewSyscallError("io_uring_setup", errno)
	}
	r := &Ring{fd: int(fd)}
	size := max(params.cq.entries+uint32(unsafe.Sizeof(*r.completions)), params.sq.array+4*submissionEntries)
	shared, err := r.mmap(r.fd, 0, int(size))
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	submissions, err := r.mmap(r.fd, submissionsOffset, int(unsafe.Sizeof(*r.submissions)))
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	word := func(offset uint32) *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(&shared[offset])) }
	r.sqHead, r.sqTail, r.flags = word(params.sq.head), word(params.sq.tail), word(params.sq.flags)
	r.cqHead, r.cqTail = word(params.cq.head), word(params.cq.tail)
	r.submissions = (*[submissionEntries]Submission)(unsafe.Pointer(&submissions[0]))
	r.completions = (*[completionEntries]Completion)(unsafe.Pointer(&shared[params.cq.entries]))
	for i := range uint32(submissionEntries) {
		word(params.sq.array + 4*i).Store(i)
	}
	return r, nil
}

// mmap maps part of the ring, or with fd -1 new memory, until Close.
func (r *Ring) mmap(fd int, offset int64, size int) ([]byte, error) {
	flags := unix.MAP_SHARED | unix.MAP_POPULATE
	if fd < 0 {
		flags = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS
	}
	memory, err := unix.Mmap(fd, offset, size, unix.PROT_READ|unix.PROT_WRITE, flags)
	if err == nil {
		r.mappings = append(r.mappings, memory)
	}
	return memory, os.NewSyscallError("mmap", err)
}

func (r *Ring) register(op uintptr, params unsafe.Pointer, count uintptr) error {
	if _, _, errno := syscall.Syscall6(unix.SYS_IO_URING_REGISTER, uintptr(r.fd), op, uintptr(params), count, 0, 0); errno != 0 {
		return os.NewSyscallError("io_uring_register", errno)
	}
	return nil
}

// Enable binds the ring to the calling thread for good.
func (r *Ring) Enable() error { return r.register(registerEnable, nil, 0) }

// Close releases the ring and its buffers.
func (r *Ring) Close() error {
	err := unix.Close(r.fd)
	for _, memory := range r.mappings {
		err = errors.Join(err, unix.Munmap(memory))
	}
	return err
}

// Push queues s for the next Enter. Memory that s points to must stay reachable until it completes.
func (r *Ring) Push(s Submission) {
	if r.overflow.Len() > 0 || r.unsubmitted() == submissionEntries {
		r.overflow.Push(s)
		return
	}
	r.put(s)
}

func (r *Ring) put(s Submission) {
	r.submissions[r.pushed%submissionEntries] = s
	r.pushed++
}

func (r *Ring) unsubmitted() uint32 { return r.pushed - r.sqHead.Load() }

// Ready reports whether completions wait.
func (r *Ring) Ready() bool { return r.cqHead.Load() != r.cqTail.Load() }

// Behind reports whether the kernel has work for the next Enter.
func (r *Ring) Behind() bool { return r.flags.Load()&ringHasTaskWork != 0 }

// Enter submits what was pushed and waits up to timeout, or with no limit if it is negative, for a completion.
// With no timeout and nothing to do, it makes no system call.
func (r *Ring) Enter(timeout time.Duration) error {
	for r.overflow.Len() > 0 {
		if err := r.enter(0, 0); err != nil || r.unsubmitted() == submissionEntries {
			return err
		}
		for range min(r.overflow.Len(), submissionEntries-int(r.unsubmitted())) {
			r.put(r.overflow.Pop())
		}
	}
	if timeout == 0 && r.unsubmitted() == 0 && r.flags.Load()&(ringHasTaskWork|ringOverflowed) == 0 {
		return nil
	}
	return r.enter(timeout, enterGetEvents)
}

func (r *Ring) enter(timeout time.Duration, flags uintptr) error {
	r.sqTail.Store(r.pushed)
	var errno syscall.Errno
	if timeout == 0 {
		_, _, errno = syscall.RawSyscall6(unix.SYS_IO_URING_ENTER, uintptr(r.fd), uintptr(r.unsubmitted()), 0, flags, 0, 0)
	} else {
		r.wait.timeout = 0
		if timeout > 0 {
			r.timeout = timespec{int64(timeout / time.Second), int64(timeout % time.Second)}
			r.wait.timeout = uint64(uintptr(unsafe.Pointer(&r.timeout)))
		}
		_, errno = sys.Sleep(r.HandsOver, unix.SYS_IO_URING_ENTER, uintptr(r.fd), uintptr(r.unsubmitted()), 1, flags|enterExtArg,
			uintptr(unsafe.Pointer(&r.wait)), unsafe.Sizeof(r.wait))
	}
	switch errno {
	case 0, unix.EINTR, unix.ETIME, unix.EAGAIN, unix.EBUSY: // what was not taken stays queued
		return nil
	}
	return os.NewSyscallError("io_uring_enter", errno)
}

// Completed returns completions that wait, in order: all of them, unless the ring wraps first.
// They stay valid until the next Enter.
func (r *Ring) Completed() []Completion {
	head := r.cqHead.Load()
	first := head % completionEntries
	n := min(r.cqTail.Load()-head, completionEntries-first)
	if n > 0 {
		r.cqHead.Store(head + n)
	}
	return r.completions[first : first+n]
}
