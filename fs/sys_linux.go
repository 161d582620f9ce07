package fs

import (
	"cmp"
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// unbuffered is the flag under which a read waits for the device, whatever it was asked.
const unbuffered = unix.O_DIRECT

func futimens(fd uintptr, ts []unix.Timespec) error {
	// A null path names the descriptor itself, and x/sys has no way to pass one.
	if _, _, errno := unix.Syscall6(unix.SYS_UTIMENSAT, fd, 0, uintptr(unsafe.Pointer(&ts[0])), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func datasync(f *os.File) error {
	return control(f, "fdatasync", func(fd uintptr) error {
		return retry(func() error { return unix.Fdatasync(int(fd)) })
	})
}

func sendfile(dst, src *os.File, offset, length int64) (sent int64, err error) {
	out, err := dst.SyscallConn()
	if err != nil {
		return 0, err
	}
	err = control(src, "sendfile", func(in uintptr) (failed error) {
		waitErr := out.Write(func(out uintptr) bool {
			for sent < length {
				at := offset + sent
				n, err := unix.Sendfile(int(out), int(in), &at, int(min(length-sent, 1<<30)))
				switch {
				case errors.Is(err, unix.EINTR):
				case errors.Is(err, unix.EAGAIN):
					return false
				case err != nil || n == 0:
					failed = err
					return true
				default:
					sent += int64(n)
				}
			}
			return true
		})
		return cmp.Or(failed, waitErr)
	})
	// The kernel declines some pairs, such as a destination opened for appending.
	if sent == 0 && (errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported)) {
		return copyRange(dst, src, offset, length)
	}
	return sent, err
}

func statfs(name string) (VolumeInfo, error) {
	var s unix.Statfs_t
	err := retry(func() error { return unix.Statfs(name, &s) })
	return VolumeInfo{
		Type: uint32(s.Type), BlockSize: uint64(cmp.Or(s.Frsize, s.Bsize)),
		Blocks: s.Blocks, FreeBlocks: s.Bfree, AvailableBlocks: s.Bavail, Files: s.Files, FreeFiles: s.Ffree,
	}, err
}
