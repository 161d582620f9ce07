// Package fs reads and writes files without blocking a loop. Each operation runs
// on the shared pool (but for a small ReadAt of cached data) and calls back on the loop that asked, exactly once and never
// inside the call. Errors are those of package os.
//
// Call everything here on the loop that is passed in or that opened the file. Data
// to write is copied, so the caller may reuse it at once. A callback may be nil,
// in which case an error is logged.
//
// Separate requests by path run side by side, in no set order: start one that
// depends on another from its callback. Operations on one File keep their order.
//
// When a scope ends, its requests complete with a cancellation error and its files
// close. Changes that were already accepted are still made.
package fs

import (
	"errors"
	iofs "io/fs"
	"os"
)

// These are Go's own types, named here so that one import suffices.
type (
	// FileInfo describes a file.
	FileInfo = iofs.FileInfo
	// FileMode holds a file's type and permissions.
	FileMode = iofs.FileMode
	// DirEntry is an entry of a folder.
	DirEntry = iofs.DirEntry
	// PathError is an error with the operation and path that caused it.
	PathError = iofs.PathError
)

// These are Go's own errors, for errors.Is.
var (
	ErrInvalid    = iofs.ErrInvalid
	ErrPermission = iofs.ErrPermission
	ErrExist      = iofs.ErrExist
	ErrNotExist   = iofs.ErrNotExist
	ErrClosed     = iofs.ErrClosed
)

// ErrTooLarge means that a file is longer than the limit for reading it whole.
var ErrTooLarge = errors.New("file too large")

// The types of file in a FileMode, and its permission bits.
const (
	ModeDir       = os.ModeDir
	ModeSymlink   = os.ModeSymlink
	ModeNamedPipe = os.ModeNamedPipe
	ModeSocket    = os.ModeSocket
	ModeDevice    = os.ModeDevice
	ModeType      = os.ModeType
	ModePerm      = os.ModePerm
)

// An AccessMode is what Access asks about. Combine modes with |.
type AccessMode uint32

// The modes of Access.
const (
	Exists     AccessMode = 0
	Executable AccessMode = 1
	Writable   AccessMode = 2
	Readable   AccessMode = 4
)

// VolumeInfo describes a file system. What a system does not report is zero.
type VolumeInfo struct {
	Type            uint32 // the system's number for the kind of file system
	BlockSize       uint64 // bytes in each of the blocks counted here
	Blocks          uint64
	FreeBlocks      uint64
	AvailableBlocks uint64 // free to an unprivileged user
	Files           uint64 // inodes
	FreeFiles       uint64
}
