package fs

import (
	"io"
	"math"
	"os"
	"sync/atomic"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/flow"
	"github.com/gyre/gyre/internal/offload"
	"github.com/gyre/gyre/pool"
	"github.com/gyre/gyre/reactor"
)

// A ReadStream delivers a file's bytes, reading a little ahead of its consumer. Give it to
// [handles.Copy] to send them to a socket with back-pressure. Its methods behave as those of
// [handles.Stream], and belong to its loop.
//
// It closes itself, and its file, after the end or an error, which OnClose reports.
type ReadStream interface {
	handles.Source
	// Close stops the stream early. After the end it does nothing.
	Close()
}

// A WriteStream writes to a file in order, merging small writes. Give it to [handles.Copy] to
// fill it from a socket with back-pressure. Its methods behave as those of [handles.Stream], and
// belong to its loop. What it has accepted is written even if its scope ends.
type WriteStream interface {
	handles.Sink
	// WriteString is Write for a string.
	WriteString(text string) (int, error)
	// Queued returns how many accepted bytes are not yet in the file.
	Queued() int
	// OnDrain sets a callback that runs whenever all that was accepted is in the file.
	OnDrain(fn func())
	// Flush puts all that was accepted so far on storage, as File.Sync does. AfterSent tells when.
	Flush()
	// Close writes what was accepted and closes the file. A second call does nothing.
	Close()
	// OnClose adds a callback that runs last. The cause is nil if every write and the close succeeded.
	OnClose(fn func(cause error))
}

// NewReadStream opens a file and streams all of it.
func NewReadStream(l *reactor.Loop, name string) ReadStream {
	r := &reader{left: math.MaxInt64}
	r.open = func() (*os.File, error) { return os.Open(name) }
	return flow.New(l, flow.Config{Kind: pool.File, Output: true}, r)
}

// NewWriteStream empties or creates a file, with perm (before the umask), and streams to it.
// To append, use [OpenFile] and [File.WriteStream].
func NewWriteStream(l *reactor.Loop, name string, perm FileMode) WriteStream {
	w := new(writer)
	w.open = func() (*os.File, error) { return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, perm) }
	return flow.New(l, flow.Config{Kind: pool.File, Input: true}, w)
}

// ReadStream streams at most length bytes from the file's position; a negative length means all.
// The stream takes the file over, after the operations already asked for: f then counts as closed.
func (f *File) ReadStream(length int64) ReadStream {
	r := &reader{left: length}
	if length < 0 {
		r.left = math.MaxInt64
	}
	f.handOver(&r.streamed)
	return flow.New(f.loop, flow.Config{Kind: pool.File, Lane: &f.lane, Output: true}, r)
}

// WriteStream streams to the file's position. The stream takes the file over, after the operations
// already asked for: f then counts as closed.
func (f *File) WriteStream() WriteStream {
	w := new(writer)
	f.handOver(&w.streamed)
	return flow.New(f.loop, flow.Config{Kind: pool.File, Lane: &f.lane, Input: true}, w)
}

func (f *File) handOver(to *streamed) {
	if f.closed {
		to.open = func() (*os.File, error) { return nil, f.errClosed("stream") }
		return
	}
	f.closed = true
	f.handle.Stop()
	to.file.Store(f.os)
}

// streamed is the file behind a stream, which its first step opens if need be.
type streamed struct {
	open    func() (*os.File, error)
	file    atomic.Pointer[os.File]
	hurried atomic.Bool
}

func (s *streamed) get() (f *os.File, err error) {
	if f = s.file.Load(); f != nil {
		return f, nil
	}
	if f, err = s.open(); err == nil {
		if s.file.Store(f); s.hurried.Load() {
			hurry(f)
		}
	}
	return f, err
}

func (s *streamed) Hurry() {
	s.hurried.Store(true)
	if f := s.file.Load(); f != nil {
		hurry(f)
	}
}

func (s *streamed) Close() error {
	if f := s.file.Load(); f != nil {
		return f.Close()
	}
	return nil
}

type reader struct {
	streamed
	asked bool
	left  int64
	size  int // of the next read: it grows while reads fill it, so that small files take little memory
}

func (r *reader) Step(s *flow.Step) error {
	f, err := r.get()
	if err != nil {
		return err
	}
	r.size = max(r.size, 16<<10)
	s.Out, s.More = offload.Grow(s.Out, r.size), true
	err = r.read(f, s)
	if len(s.Out) == r.size {
		r.size = min(4*r.size, flow.Chunk)
	} else if err == nil && r.neverWaits(f) {
		err = r.read(f, s) // most likely the end, which is not worth a step of its own
	}
	return err
}

func (r *reader) read(f *os.File, s *flow.Step) error {
	room := s.Out[len(s.Out):r.size]
	n, err := f.Read(room[:min(int64(len(room)), r.left)])
	if s.Out, r.left = s.Out[:len(s.Out)+n], r.left-int64(n); err == nil && r.left == 0 {
		return io.EOF
	}
	return err
}

// neverWaits reports, the first time that it is asked, whether f is a file on disk rather than a FIFO or the like.
func (r *reader) neverWaits(f *os.File) bool {
	if r.asked {
		return false
	}
	r.asked = true
	info, err := f.Stat()
	return err == nil && info.Mode().IsRegular() && info.Size() > 0 // those of /proc have no size, and some do wait
}

type writer struct{ streamed }

func (w *writer) Step(s *flow.Step) error {
	f, err := w.get()
	if err == nil && len(s.In) > 0 {
		_, err = f.Write(s.In)
		s.In = nil
	}
	if err == nil && s.Flush {
		err = f.Sync()
	}
	if err == nil && s.Last {
		return io.EOF
	}
	return err
}
