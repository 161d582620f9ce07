package fs

import (
	"errors"
	"math"
	"os"
	"time"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/offload"
	"github.com/gyre/gyre/internal/sys"
	"github.com/gyre/gyre/pool"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

// A File is an open file or folder. It belongs to the loop and scope that opened it,
// closes when that scope ends, and does not keep the loop alive.
//
// Its operations take effect in the order of the calls. Those that change nothing, not
// even the position (ReadAt, ReadvAt, Stat), run side by side.
type File struct {
	handle loop.Handle
	loop   *reactor.Loop
	os     *os.File
	lane   offload.Lane
	closed bool

	buffered       bool // reads go through the kernel's cache
	skips, backoff int  // of readCached
}

// Open opens a file or folder for reading.
func Open(l *reactor.Loop, name string, done func(*File, error)) requests.Request {
	return OpenFile(l, name, os.O_RDONLY, 0, done)
}

// Create opens a file for reading and writing, and empties or creates it.
func Create(l *reactor.Loop, name string, done func(*File, error)) requests.Request {
	return OpenFile(l, name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o666, done)
}

// OpenFile opens a file with the flags and permissions of os.OpenFile.
func OpenFile(l *reactor.Loop, name string, flag int, perm FileMode, done func(*File, error)) requests.Request {
	return open(l, flag, func() (*os.File, error) { return os.OpenFile(name, flag, perm) }, (*os.File).Close, done)
}

// CreateTemp creates and opens a file with a new name, as os.CreateTemp does.
func CreateTemp(l *reactor.Loop, dir, pattern string, done func(*File, error)) requests.Request {
	discard := func(f *os.File) error { return errors.Join(f.Close(), os.Remove(f.Name())) }
	return open(l, os.O_RDWR, func() (*os.File, error) { return os.CreateTemp(dir, pattern) }, discard, done)
}

func open(l *reactor.Loop, flag int, run func() (*os.File, error), release func(*os.File) error, done func(*File, error)) requests.Request {
	if done == nil {
		return offload.Acquire(l, query, run, release, nil)
	}
	return offload.Acquire(l, query, run, release, func(opened *os.File, err error) {
		if err != nil {
			done(nil, err)
			return
		}
		f := &File{loop: l, os: opened, buffered: flag&unbuffered == 0}
		f.handle.Init(loop.Of(l).Scope(), loop.KindFile, (*fileOwner)(f))
		f.handle.Enlist()
		done(f, nil)
	})
}

type fileOwner File

func (o *fileOwner) End(error) {
	f := (*File)(o)
	hurry(f.os)
	f.handle.Stop()
	if !f.closed {
		f.Close(nil)
	}
}

// hurry frees a worker that waits for a FIFO or terminal: from a read at once, and from a
// write after some grace. Other files have no deadlines, and no need.
func hurry(f *os.File) {
	_ = f.SetReadDeadline(time.Unix(1, 0))
	_ = f.SetWriteDeadline(time.Now().Add(5 * time.Second))
}

// Name returns the name that the file was opened by. Any goroutine may call it.
func (f *File) Name() string { return f.os.Name() }

// Close closes the file after the operations already asked for. Later ones, and a second
// Close, fail with ErrClosed. It cannot be cancelled.
func (f *File) Close(done func(error)) requests.Request {
	if f.closed {
		if done == nil {
			done = func(error) {}
		}
		return offload.Refuse(f.loop, f.errClosed("close"), done)
	}
	f.closed = true
	how := f.changing()
	how.Essential = true
	// The handle stays enlisted meanwhile, so that the scope's end can still interrupt a read.
	offload.Do(f.loop, how, f.os.Close, func(err error) {
		f.handle.Stop()
		offload.Report(f.loop, err, done)
	})
	return certain{}
}

// certain is a request that cannot be cancelled.
type certain struct{}

func (certain) Cancel() bool { return false }

func (f *File) errClosed(op string) error { return pathError(op, f.Name(), ErrClosed) }

func (f *File) looking() offload.How { return offload.How{Kind: pool.File, Among: &f.lane} }
func (f *File) moving() offload.How  { return offload.How{Kind: pool.File, Alone: &f.lane} }
func (f *File) changing() offload.How {
	return offload.How{Kind: pool.File, Alone: &f.lane, Commit: true}
}

func ask[T any](f *File, op string, how offload.How, run func() (T, error), done func(T, error)) requests.Request {
	if f.closed {
		return offload.Fail(f.loop, f.errClosed(op), done)
	}
	return offload.Run(f.loop, how, run, done)
}

func (f *File) alter(op string, run func() error, done func(error)) requests.Request {
	if f.closed {
		return offload.Refuse(f.loop, f.errClosed(op), done)
	}
	return offload.Do(f.loop, f.changing(), run, done)
}

// Read reads up to len(b) bytes at the file's position, or gives io.EOF at its end.
// b belongs to the request until done.
func (f *File) Read(b []byte, done func(int, error)) requests.Request {
	return ask(f, "read", f.moving(), func() (int, error) { return f.os.Read(b) }, done)
}

// ReadAt fills b from offset, or gives fewer bytes and an error such as io.EOF.
// b belongs to the request until done.
func (f *File) ReadAt(b []byte, offset int64, done func(int, error)) requests.Request {
	if f.readCached(b, offset) {
		return offload.Settle(f.loop, len(b), nil, done)
	}
	return ask(f, "read", f.looking(), func() (int, error) { return f.os.ReadAt(b, offset) }, done)
}

// smallTransfer is the most bytes that take less time to copy than a worker takes to wake.
const smallTransfer = 64 << 10

// readCached fills b on the loop if the kernel can without waiting. After a miss it lets ever more chances pass.
func (f *File) readCached(b []byte, offset int64) bool {
	if !f.buffered || f.closed || len(b) == 0 || len(b) > smallTransfer || offset < 0 || !f.lane.Shareable() || f.handle.Core().World != nil {
		return false
	}
	if f.skips > 0 {
		f.skips--
		return false
	}
	if sys.ReadCached(f.os, b, offset) == len(b) {
		f.backoff = 0
		return true
	}
	f.skips, f.backoff = f.backoff, min(2*f.backoff+1, 255)
	return false
}

// Readv is one Read into several buffers, in turn.
func (f *File) Readv(bufs [][]byte, done func(int, error)) requests.Request {
	return ask(f, "read", f.moving(), func() (int, error) { return scatter(bufs, f.os.Read) }, done)
}

// ReadvAt is one ReadAt into several buffers, in turn.
func (f *File) ReadvAt(bufs [][]byte, offset int64, done func(int, error)) requests.Request {
	read := func(b []byte) (int, error) { return f.os.ReadAt(b, offset) }
	return ask(f, "read", f.looking(), func() (int, error) { return scatter(bufs, read) }, done)
}

// Write writes all of data at the file's position, or gives the count written and an error.
func (f *File) Write(data []byte, done func(int, error)) requests.Request {
	return f.Writev([][]byte{data}, done)
}

// WriteAt is Write at offset. It leaves the position alone.
func (f *File) WriteAt(data []byte, offset int64, done func(int, error)) requests.Request {
	return f.WritevAt([][]byte{data}, offset, done)
}

// Writev is one Write of several buffers, in turn.
func (f *File) Writev(bufs [][]byte, done func(int, error)) requests.Request {
	return f.write(bufs, f.os.Write, done)
}

// WritevAt is one WriteAt of several buffers, in turn.
func (f *File) WritevAt(bufs [][]byte, offset int64, done func(int, error)) requests.Request {
	return f.write(bufs, func(data []byte) (int, error) { return f.os.WriteAt(data, offset) }, done)
}

func (f *File) write(bufs [][]byte, write func([]byte) (int, error), done func(int, error)) requests.Request {
	how := f.changing()
	how.Brief = offload.Length(bufs) <= smallTransfer
	return ask(f, "write", how, offload.OnCopy(write, bufs...), done)
}

// SetPosition moves the file's position as os.File.Seek does, and gives the new one.
func (f *File) SetPosition(offset int64, whence int, done func(int64, error)) requests.Request {
	how := f.changing() // accepted writes that follow depend on it
	return ask(f, "seek", how, func() (int64, error) { return f.os.Seek(offset, whence) }, done)
}

// Sendfile writes length bytes of src, from offset, at f's position, and gives the count, which
// is smaller if src ends first. A negative length means all the rest. On Linux the bytes
// stay in the kernel. Both files must be of one loop. For a socket, see [File.SendTo].
func (f *File) Sendfile(src *File, offset, length int64, done func(int64, error)) requests.Request {
	switch {
	case src.loop != f.loop || offset < 0:
		return offload.Fail(f.loop, pathError("sendfile", src.Name(), ErrInvalid), done)
	case src.closed:
		return offload.Fail(f.loop, src.errClosed("sendfile"), done)
	}
	how := f.changing()
	how.Among = &src.lane
	return ask(f, "sendfile", how, func() (int64, error) {
		// The size is fixed now, so that a file sent to its own end does not grow for ever.
		rest := math.MaxInt64 - offset
		if info, err := src.os.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			rest = max(info.Size()-offset, 0)
		}
		if length >= 0 {
			rest = min(rest, length)
		}
		return sendfile(f.os, src.os, offset, rest)
	}, done)
}

// ReadDir gives a folder's next entries, at most n and in the folder's own order, and
// io.EOF after the last. If n is not positive it gives all the rest, and no io.EOF.
func (f *File) ReadDir(n int, done func([]DirEntry, error)) requests.Request {
	return ask(f, "readdir", f.moving(), func() ([]DirEntry, error) { return f.os.ReadDir(n) }, done)
}

// Stat describes the file.
func (f *File) Stat(done func(FileInfo, error)) requests.Request {
	return ask(f, "stat", f.looking(), f.os.Stat, done)
}

// Sync waits until the file's data and metadata are on storage.
func (f *File) Sync(done func(error)) requests.Request { return f.alter("sync", f.os.Sync, done) }

// Datasync is Sync without the metadata that reading the data does not need. Off Linux it is Sync.
func (f *File) Datasync(done func(error)) requests.Request {
	return f.alter("fdatasync", func() error { return datasync(f.os) }, done)
}

// Truncate cuts or extends the file to size bytes.
func (f *File) Truncate(size int64, done func(error)) requests.Request {
	return f.alter("truncate", func() error { return f.os.Truncate(size) }, done)
}

// Chmod sets the file's permissions.
func (f *File) Chmod(mode FileMode, done func(error)) requests.Request {
	return f.alter("chmod", func() error { return f.os.Chmod(mode) }, done)
}

// Chown sets the file's owner and group; -1 keeps one. Windows does not support it.
func (f *File) Chown(uid, gid int, done func(error)) requests.Request {
	return f.alter("chown", func() error { return f.os.Chown(uid, gid) }, done)
}

// Chtimes sets the file's access and modification times; a zero time keeps one.
func (f *File) Chtimes(atime, mtime time.Time, done func(error)) requests.Request {
	set := func(fd uintptr) error { return fchtimes(fd, atime, mtime) }
	return f.alter("chtimes", func() error { return control(f.os, "chtimes", set) }, done)
}
