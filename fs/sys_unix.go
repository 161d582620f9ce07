//go:build unix

package fs

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A descriptor is a file opened for one ReadFile. It spares the system calls with
// which os.Open tries to add each file to Go's poller.
type descriptor struct {
	fd   int
	name string
}

// retry repeats a call that a signal interrupted.
func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func (d descriptor) Read(b []byte) (n int, err error) {
	const mostAtOnce = 1 << 30 // macOS refuses reads of 2 GiB
	if err := retry(func() error { n, err = unix.Read(d.fd, b[:min(len(b), mostAtOnce)]); return err }); err != nil {
		return 0, pathError("read", d.name, err)
	}
	if n == 0 {
		return 0, io.EOF
	}
	return n, nil
}

func (d descriptor) size() int64 {
	var st unix.Stat_t
	if unix.Fstat(d.fd, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		return 0
	}
	return st.Size
}

func readFile(r readRequest) (data []byte, err error) {
	d := descriptor{name: r.name}
	if err := retry(func() error { d.fd, err = unix.Open(r.name, unix.O_RDONLY|unix.O_CLOEXEC, 0); return err }); err != nil {
		return nil, pathError("open", r.name, err)
	}
	defer unix.Close(d.fd)
	return r.readAll(d.Read, d.size)
}

// openBriefly is os.OpenFile for a file that one job writes and closes, and that so has no use for Go's poller.
func openBriefly(name string, flag int, perm FileMode) (*os.File, error) {
	if perm&^ModePerm != 0 {
		return os.OpenFile(name, flag, perm) // which knows each system's way with the special bits
	}
	var fd int
	if err := retry(func() (err error) { fd, err = unix.Open(name, flag|unix.O_CLOEXEC, uint32(perm)); return err }); err != nil {
		return nil, pathError("open", name, err)
	}
	return os.NewFile(uintptr(fd), name), nil
}

func inodeOf(name string) uint64 {
	var st unix.Stat_t
	if unix.Stat(name, &st) != nil {
		return 0
	}
	return st.Ino
}

func access(name string, mode AccessMode) error {
	return retry(func() error { return unix.Access(name, uint32(mode)) })
}

func unlink(name string) error { return retry(func() error { return unix.Unlink(name) }) }
func rmdir(name string) error  { return retry(func() error { return unix.Rmdir(name) }) }

// absolute does not clean name: ".." after a symbolic link leads to the target's parent.
func absolute(name string) (string, error) {
	if name == "" {
		return "", pathError("realpath", name, unix.ENOENT)
	}
	if name[0] == '/' {
		return name, nil
	}
	dir, err := os.Getwd()
	return dir + "/" + name, err
}

// timespecs converts the times, keeping those in st in place of zero ones.
func timespecs(st *unix.Stat_t, atime, mtime time.Time) (ts []unix.Timespec, err error) {
	ts = []unix.Timespec{st.Atim, st.Mtim}
	for i, t := range []time.Time{atime, mtime} {
		if !t.IsZero() {
			if ts[i], err = unix.TimeToTimespec(t); err != nil {
				return nil, err
			}
		}
	}
	return ts, nil
}

func lchtimes(name string, atime, mtime time.Time) error {
	var st unix.Stat_t
	if err := unix.Lstat(name, &st); err != nil {
		return err
	}
	ts, err := timespecs(&st, atime, mtime)
	if err != nil {
		return err
	}
	return unix.UtimesNanoAt(unix.AT_FDCWD, name, ts, unix.AT_SYMLINK_NOFOLLOW)
}

func fchtimes(fd uintptr, atime, mtime time.Time) error {
	var st unix.Stat_t
	if err := unix.Fstat(int(fd), &st); err != nil {
		return err
	}
	ts, err := timespecs(&st, atime, mtime)
	if err != nil {
		return err
	}
	return futimens(fd, ts)
}
