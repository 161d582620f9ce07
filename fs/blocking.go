package fs

// This file holds the blocking operations that os lacks. They run on workers.

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"github.com/gyre/gyre/internal/offload"
)

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &PathError{Op: op, Path: name, Err: err}
}

// control makes a system call on f's descriptor.
func control(f *os.File, op string, call func(fd uintptr) error) error {
	var callErr error
	raw, err := f.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { callErr = call(fd) })
	}
	return pathError(op, f.Name(), cmp.Or(err, callErr))
}

// closeAfter closes f, and returns err or else the error of closing.
func closeAfter(f *os.File, err error) error { return cmp.Or(err, f.Close()) }

type readRequest struct {
	name  string
	limit int64
}

// readAll reads to the end. Most files fit the scratch buffer, and then need neither
// a stat nor a buffer of the wrong size. size returns 0 if it does not know.
func (r readRequest) readAll(read func([]byte) (int, error), size func() int64) ([]byte, error) {
	scratch := scratches.Get().(*[scratchSize]byte)
	defer scratches.Put(scratch)
	limit := min(r.limit, math.MaxInt-1)
	for data := scratch[:0]; ; {
		n, err := read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		switch have := int64(len(data)); {
		case have > limit:
			return nil, r.tooLarge()
		case errors.Is(err, io.EOF) && cap(data) == scratchSize:
			return bytes.Clone(data), nil
		case errors.Is(err, io.EOF):
			return slices.Clip(data), nil // what lies beyond was never cleared
		case err != nil:
			return nil, err
		case len(data) == cap(data):
			want := size()
			if want > limit {
				return nil, r.tooLarge()
			}
			if want < have || have > scratchSize {
				want = max(want, have+min(have, limit-have))
			}
			// The spare byte is room for the read that finds the end.
			data = append(uncleared(int(want+1)), data...)
		}
	}
}

// uncleared returns an empty slice with room for size bytes, which hold whatever the heap held. Clearing a
// large buffer takes half as long as reading into it, and a Builder is the one way to have Go not do so.
func uncleared(size int) []byte {
	var b strings.Builder
	b.Grow(size)
	b.WriteByte(0)                                               // an empty string has no address
	return unsafe.Slice(unsafe.StringData(b.String()), size)[:0] //nolint:gosec // the string is dropped here
}

const scratchSize = 64 << 10

var scratches = sync.Pool{New: func() any { return new([scratchSize]byte) }}

func (r readRequest) tooLarge() error {
	return pathError("read", r.name, fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, r.limit))
}

func realpath(name string) (string, error) {
	name, err := absolute(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
}

// copyFile copies contents and permissions. flag is os.O_EXCL or 0.
func copyFile(from, to string, flag int) error {
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	info, err := src.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		return pathError("copy", from, syscall.EISDIR)
	}
	// Not O_TRUNC: the two names may be one file.
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|flag, info.Mode().Perm())
	if err != nil {
		return err
	}
	return closeAfter(dst, overwrite(dst, src, info))
}

func overwrite(dst, src *os.File, srcInfo FileInfo) error {
	info, err := dst.Stat()
	if err != nil || os.SameFile(info, srcInfo) {
		return err
	}
	if info.Mode().IsRegular() {
		if perm := srcInfo.Mode().Perm(); perm != info.Mode().Perm() {
			if err := dst.Chmod(perm); err != nil {
				return err
			}
		}
		if info.Size() > 0 {
			if err := dst.Truncate(0); err != nil {
				return err
			}
		}
	}
	_, err = io.Copy(dst, src)
	return err
}

func copyRange(dst, src *os.File, offset, length int64) (int64, error) {
	return io.Copy(dst, io.NewSectionReader(src, offset, length))
}

// scatter fills bufs in turn from a single read, which no other reader can split.
func scatter(bufs [][]byte, read func([]byte) (int, error)) (int, error) {
	joined := make([]byte, offload.Length(bufs))
	n, err := read(joined)
	joined = joined[:n]
	for _, b := range bufs {
		joined = joined[copy(b, joined):]
	}
	return n, err
}
