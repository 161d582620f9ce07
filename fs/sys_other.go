//go:build !linux

package fs

import "os"

func datasync(f *os.File) error { return f.Sync() }

// Only Linux has a sendfile whose destination may be a file.
func sendfile(dst, src *os.File, offset, length int64) (int64, error) {
	return copyRange(dst, src, offset, length)
}

// unbuffered matters only where reads are tried on the loop.
const unbuffered = 0
