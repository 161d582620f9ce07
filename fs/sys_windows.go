package fs

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

func readFile(r readRequest) ([]byte, error) {
	f, err := os.Open(r.name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return r.readAll(f.Read, func() int64 {
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size()
		}
		return 0
	})
}

func openBriefly(name string, flag int, perm FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, perm)
}

func inodeOf(string) uint64 { return 0 }

// access looks at the read-only attribute alone, not at access control lists.
func access(name string, mode AccessMode) error {
	info, err := os.Stat(name)
	if err != nil {
		return errors.Unwrap(err)
	}
	if mode&Writable != 0 && !info.IsDir() && info.Mode()&0o200 == 0 {
		return windows.ERROR_ACCESS_DENIED
	}
	return nil
}

func unlink(name string) error {
	if info, err := os.Lstat(name); err == nil && info.IsDir() {
		return syscall.EISDIR
	}
	return errors.Unwrap(os.Remove(name)) // which also takes read-only files and links to folders
}

func rmdir(name string) error { return syscall.Rmdir(name) }

func absolute(name string) (string, error) { return filepath.Abs(name) }

func fchtimes(fd uintptr, atime, mtime time.Time) error {
	filetime := func(t time.Time) *windows.Filetime {
		if t.IsZero() {
			return nil
		}
		ft := windows.NsecToFiletime(t.UnixNano())
		return &ft
	}
	return windows.SetFileTime(windows.Handle(fd), nil, filetime(atime), filetime(mtime))
}

func lchtimes(name string, atime, mtime time.Time) error {
	path, err := windows.UTF16PtrFromString(name)
	if err != nil {
		return err
	}
	const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	h, err := windows.CreateFile(path, windows.FILE_WRITE_ATTRIBUTES, share, nil, windows.OPEN_EXISTING,
		windows.FILE_FLAG_BACKUP_SEMANTICS|windows.FILE_FLAG_OPEN_REPARSE_POINT, 0)
	if err != nil {
		return err
	}
	defer windows.Close(h)
	return fchtimes(uintptr(h), atime, mtime)
}

// statfs counts in bytes, as Windows does.
func statfs(name string) (VolumeInfo, error) {
	info, err := os.Stat(name)
	if err != nil {
		return VolumeInfo{}, errors.Unwrap(err)
	}
	if !info.IsDir() {
		name = filepath.Dir(name)
	}
	dir, err := windows.UTF16PtrFromString(name + `\`)
	if err != nil {
		return VolumeInfo{}, err
	}
	v := VolumeInfo{BlockSize: 1}
	err = windows.GetDiskFreeSpaceEx(dir, &v.AvailableBlocks, &v.Blocks, &v.FreeBlocks)
	return v, err
}
