package fs

import (
	"os"
	"time"

	"github.com/gyre/gyre/internal/offload"
	"github.com/gyre/gyre/pool"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

const defaultReadLimit = 1 << 30

var (
	query  = offload.How{Kind: pool.File}
	change = offload.How{Kind: pool.File, Commit: true}
)

// ReadFile reads a whole file, of at most 1 GiB. The slice is the
// callback's to keep.
func ReadFile(l *reactor.Loop, name string, done func([]byte, error)) requests.Request {
	return ReadFileLimit(l, name, defaultReadLimit, done)
}

// ReadFileLimit is ReadFile with a limit in bytes, past which it fails with ErrTooLarge.
func ReadFileLimit(l *reactor.Loop, name string, limit int64, done func([]byte, error)) requests.Request {
	return offload.Call(l, query, readRequest{name, limit}, readFile, done)
}

// WriteFile replaces a file's contents, or creates it with perm (before the umask).
func WriteFile(l *reactor.Loop, name string, data []byte, perm FileMode, done func(error)) requests.Request {
	return put(l, name, os.O_TRUNC, data, perm, done)
}

// AppendFile adds to a file's end, or creates it with perm (before the umask). For
// appends that keep their order, use a File opened with os.O_APPEND.
func AppendFile(l *reactor.Loop, name string, data []byte, perm FileMode, done func(error)) requests.Request {
	return put(l, name, os.O_APPEND, data, perm, done)
}

func put(l *reactor.Loop, name string, flag int, data []byte, perm FileMode, done func(error)) requests.Request {
	write := offload.OnCopy(func(data []byte) (int, error) {
		f, err := openBriefly(name, os.O_WRONLY|os.O_CREATE|flag, perm)
		if err != nil {
			return 0, err
		}
		n, err := f.Write(data)
		return n, closeAfter(f, err)
	}, data)
	return offload.Do(l, change, func() error {
		_, err := write()
		return err
	}, done)
}

// CopyFile copies a file's contents and permissions, replacing those of to. If both
// names are one file it is left alone.
func CopyFile(l *reactor.Loop, from, to string, done func(error)) requests.Request {
	return offload.Do(l, change, func() error { return copyFile(from, to, 0) }, done)
}

// CopyFileExclusive is CopyFile, but fails with ErrExist if to exists.
func CopyFileExclusive(l *reactor.Loop, from, to string, done func(error)) requests.Request {
	return offload.Do(l, change, func() error { return copyFile(from, to, os.O_EXCL) }, done)
}

// Stat describes a file, following symbolic links.
func Stat(l *reactor.Loop, name string, done func(FileInfo, error)) requests.Request {
	return offload.Call(l, query, name, os.Stat, done)
}

// Lstat describes a file or symbolic link.
func Lstat(l *reactor.Loop, name string, done func(FileInfo, error)) requests.Request {
	return offload.Call(l, query, name, os.Lstat, done)
}

// Statfs describes the file system that holds name.
func Statfs(l *reactor.Loop, name string, done func(VolumeInfo, error)) requests.Request {
	return offload.Call(l, query, name, func(name string) (VolumeInfo, error) {
		v, err := statfs(name)
		return v, pathError("statfs", name, err)
	}, done)
}

// Access reports nil if the user may use name in the given ways.
func Access(l *reactor.Loop, name string, mode AccessMode, done func(error)) requests.Request {
	return offload.Do(l, query, func() error { return pathError("access", name, access(name, mode)) }, done)
}

// ReadDir lists a whole folder, sorted by name. File.ReadDir reads one in batches.
func ReadDir(l *reactor.Loop, name string, done func([]DirEntry, error)) requests.Request {
	return offload.Call(l, query, name, os.ReadDir, done)
}

// Readlink gives a symbolic link's target.
func Readlink(l *reactor.Loop, name string, done func(string, error)) requests.Request {
	return offload.Call(l, query, name, os.Readlink, done)
}

// Realpath gives a file's absolute path, with every symbolic link resolved.
func Realpath(l *reactor.Loop, name string, done func(string, error)) requests.Request {
	return offload.Call(l, query, name, realpath, done)
}

// Truncate cuts or extends a file to size bytes.
func Truncate(l *reactor.Loop, name string, size int64, done func(error)) requests.Request {
	return offload.Do(l, change, func() error { return os.Truncate(name, size) }, done)
}

// Chmod sets a file's permissions.
func Chmod(l *reactor.Loop, name string, mode FileMode, done func(error)) requests.Request {
	return offload.Do(l, change, func() error { return os.Chmod(name, mode) }, done)
}

// Chown sets a file's owner and group; -1 keeps one. Windows does not support it.
func Chown(l *reactor.Loop, name string, uid, gid int, done func(error)) requests.Request {
	return offload.Do(l, change, func() error { return os.Chown(name, uid, gid) }, done)
}

// Lchown is Chown for a symbolic link itself.
func Lchown(l *reactor.Loop, name string, uid, gid int, done func(error)) requests.Request {
	return offload.Do(l, change, func() error { return os.Lchown(name, uid, gid) }, done)
}

// Chtimes sets a file's access and modification times; a zero time keeps one.
func Chtimes(l *reactor.Loop, name string, atime, mtime time.Time, done func(error)) requests.Request {
	return offload.Do(l, change, func() error { return os.Chtimes(name, atime, mtime) }, done)
}

// Lchtimes is Chtimes for a symbolic link itself.
func Lchtimes(l *reactor.Loop, name string, atime, mtime time.Time, done func(error)) requests.Request {
	return offload.Do(l, change, func() error { return pathError("lchtimes", name, lchtimes(name, atime, mtime)) }, done)
}

// Unlink removes a file or symbolic link, but not a folder.
func Unlink(l *reactor.Loop, name string, done func(error)) requests.Request {
	return offload.Do(l, change, func() error { return pathError("unlink", name, unlink(name)) }, done)
}

// Rmdir removes an empty folder.
func Rmdir(l *reactor.Loop, name string, done func(error)) requests.Request {
	return offload.Do(l, change, func() error { return pathError("rmdir", name, rmdir(name)) }, done)
}

// RemoveAll removes name and all that it holds. A missing name is no error.
func RemoveAll(l *reactor.Loop, name string, done func(error)) requests.Request {
	return offload.Do(l, change, func() error { return os.RemoveAll(name) }, done)
}

// Mkdir creates a folder with perm (before the umask).
func Mkdir(l *reactor.Loop, name string, perm FileMode, done func(error)) requests.Request {
	return offload.Do(l, change, func() error { return os.Mkdir(name, perm) }, done)
}

// MkdirAll creates a folder and any missing parents. An existing folder is no error.
func MkdirAll(l *reactor.Loop, name string, perm FileMode, done func(error)) requests.Request {
	return offload.Do(l, change, func() error { return os.MkdirAll(name, perm) }, done)
}

// MkdirTemp creates a folder with a new name, as os.MkdirTemp does, and gives its path.
func MkdirTemp(l *reactor.Loop, dir, pattern string, done func(string, error)) requests.Request {
	return offload.Acquire(l, query, func() (string, error) { return os.MkdirTemp(dir, pattern) }, os.Remove, done)
}

// Rename moves a file or folder, replacing a file at to.
func Rename(l *reactor.Loop, from, to string, done func(error)) requests.Request {
	return offload.Do(l, change, func() error { return os.Rename(from, to) }, done)
}

// Link makes name a hard link to target.
func Link(l *reactor.Loop, target, name string, done func(error)) requests.Request {
	return offload.Do(l, change, func() error { return os.Link(target, name) }, done)
}

// Symlink makes name a symbolic link to target.
func Symlink(l *reactor.Loop, target, name string, done func(error)) requests.Request {
	return offload.Do(l, change, func() error { return os.Symlink(target, name) }, done)
}
