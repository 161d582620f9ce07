package sys

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// DiscardsPages says whether DiscardPages does anything.
const DiscardsPages = true

// DiscardPages zeroes the whole pages within b, which take no memory until they are next touched.
func DiscardPages(b []byte) {
	page := os.Getpagesize()
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(b))) & uintptr(page-1))
	if size := (len(b) - skip) / page * page; size > 0 {
		_ = unix.Madvise(b[skip:][:size], unix.MADV_DONTNEED) // refused for locked memory, which then stays
	}
}
