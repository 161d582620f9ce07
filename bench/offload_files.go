package bench

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gyre/gyre/fs"
	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/reactor"
)

type nothing = struct{}

// valueless adapts a callback to a request that gives only an error.
func valueless(done func(nothing, error)) func(error) {
	return func(err error) { done(nothing{}, err) }
}

func statJob(loops int) handOff[fs.FileInfo] {
	return handOff[fs.FileInfo]{
		loops:  loops,
		gyre:   func(l *reactor.Loop, f *fixture, done func(fs.FileInfo, error)) { fs.Stat(l, f.name, done) },
		direct: func(f *fixture) (fs.FileInfo, error) { return os.Stat(f.name) },
		node:   "fs.stat(name, done)",
	}
}

var fileJobs = gather("",
	statJob(1).in(
		variant{"stat", "stat, one at a time", 1, 0},
		variant{"stat-4", "stat, a few in flight", 4, 0},
		variant{"stat-64", "stat, many in flight", 64, 0},
		variant{"stat-640", "stat, ten times as many in flight", 640, 0}),
	statJob(2).in(variant{"stat-two-loops", "stat, from two loops that share the pool", 128, 0}),
	handOff[[]byte]{
		gyre:   func(l *reactor.Loop, f *fixture, done func([]byte, error)) { fs.ReadFile(l, f.name, done) },
		direct: func(f *fixture) ([]byte, error) { return os.ReadFile(f.name) },
		node:   "fs.readFile(name, done)",
	}.in(
		variant{"readfile-4kib", "small whole files, many in flight", 64, 4 << 10},
		variant{"readfile-40kib", "whole files of ten times that size", 64, 40 << 10},
		variant{"readfile-64mib", "a large whole file", 1, 64 << 20},
		variant{"readfile-640mib", "a whole file of ten times that size", 1, 640 << 20}),
	handOff[nothing]{
		prepare: (*fixture).load,
		gyre: func(l *reactor.Loop, f *fixture, done func(nothing, error)) {
			fs.WriteFile(l, f.output, f.data, 0o600, valueless(done))
		},
		direct: func(f *fixture) (nothing, error) { return nothing{}, os.WriteFile(f.output, f.data, 0o600) },
		node:   "fs.writeFile(output, data, done)",
		slow:   true,
	}.in(
		variant{"writefile-4kib", "replace a small file", 1, 4 << 10},
		variant{"writefile-16mib", "replace a large file", 1, 16 << 20}),
	handOff[nothing]{
		prepare: (*fixture).load,
		gyre: func(l *reactor.Loop, f *fixture, done func(nothing, error)) {
			fs.AppendFile(l, f.output, f.data, 0o600, valueless(done))
		},
		direct: func(f *fixture) (nothing, error) {
			file, err := os.OpenFile(f.output, appending, 0o600)
			if err != nil {
				return nothing{}, err
			}
			_, err = file.Write(f.data)
			return nothing{}, errors.Join(err, file.Close())
		},
		node: "fs.appendFile(output, data, done)",
	}.in(variant{"appendfile", "add a line to a file by its name", 1, 128}),
	handOff[int]{
		prepare: func(f *fixture) error { return errors.Join(f.load(), f.keepOpen(f.output, appending)) },
		gyre:    func(_ *reactor.Loop, f *fixture, done func(int, error)) { f.loopFile.Write(f.data, done) },
		direct:  func(f *fixture) (int, error) { return f.file.Write(f.data) },
		node:    "fs.write(log, data, done)",
	}.in(
		variant{"append", "add a line to an open file, one at a time", 1, 128},
		variant{"append-64", "the same, many in flight; only Gyre keeps their order", 64, 128},
		variant{"append-1mib", "add large blocks to an open file", 1, 1 << 20}),
	handOff[int]{
		prepare: func(f *fixture) error { return errors.Join(f.load(), f.keepOpen(f.name, os.O_RDONLY)) },
		gyre:    func(_ *reactor.Loop, f *fixture, done func(int, error)) { f.loopFile.ReadAt(f.data, 0, done) },
		direct:  func(f *fixture) (int, error) { return f.file.ReadAt(f.data, 0) },
		node:    "fs.read(input, room, 0, room.length, 0, done)",
	}.in(
		variant{"readat", "read a page of an open file, one at a time", 1, 4 << 10},
		variant{"readat-64", "the same, many in flight, all into one buffer", 64, 4 << 10},
		variant{"readat-1mib", "read large blocks of an open file", 1, 1 << 20}),
	handOff[[]fs.DirEntry]{
		prepare: (*fixture).becomeFolder,
		gyre:    func(l *reactor.Loop, f *fixture, done func([]fs.DirEntry, error)) { fs.ReadDir(l, f.name, done) },
		direct:  func(f *fixture) ([]fs.DirEntry, error) { return os.ReadDir(f.name) },
		node:    "fs.readdir(name, {withFileTypes: true}, done)",
		slow:    true,
	}.in(variant{"readdir", "list a folder; the size is its entries", 1, 20_000}),
	handOff[nothing]{
		gyre: func(l *reactor.Loop, f *fixture, done func(nothing, error)) {
			fs.CopyFile(l, f.name, f.output, valueless(done))
		},
		direct: directCopy,
		node:   "fs.copyFile(name, output, done)",
		slow:   true,
	}.in(
		variant{"copyfile-4kib", "copy a small file", 1, 4 << 10},
		variant{"copyfile-16mib", "copy a large file", 1, 16 << 20}),
)

const appending = os.O_WRONLY | os.O_CREATE | os.O_APPEND

func (f *fixture) keepOpen(name string, flag int) (err error) {
	f.open = func(l *reactor.Loop, done func(*fs.File, error)) { fs.OpenFile(l, name, flag, 0o600, done) }
	f.file, err = os.OpenFile(name, flag, 0o600)
	return err
}

func (f *fixture) becomeFolder() error {
	err := errors.Join(os.Remove(f.name), os.Mkdir(f.name, 0o700))
	for i := 0; i < f.size && err == nil; i++ {
		err = os.WriteFile(filepath.Join(f.name, fmt.Sprint("entry-", i)), nil, 0o600)
	}
	return err
}

func directCopy(f *fixture) (nothing, error) {
	from, err := os.Open(f.name)
	if err != nil {
		return nothing{}, err
	}
	defer from.Close()
	to, err := os.Create(f.output)
	if err != nil {
		return nothing{}, err
	}
	_, err = io.Copy(to, from)
	return nothing{}, errors.Join(err, to.Close())
}

const (
	lineSize   = 128
	streamRoom = 256 << 10 // what Gyre's streams buffer, and so what the others are given
)

var streamRooms = sync.Pool{New: func() any { return new([streamRoom]byte) }}

var fileStreamJobs = gather("",
	handOff[nothing]{
		gyre: func(l *reactor.Loop, f *fixture, done func(nothing, error)) {
			consume(fs.NewReadStream(l, f.name), f.size, done)
		},
		direct: func(f *fixture) (nothing, error) {
			file, err := os.Open(f.name)
			if err != nil {
				return nothing{}, err
			}
			defer file.Close()
			return discard(file)
		},
		node: fmt.Sprintf(`fs.createReadStream(name, {highWaterMark: %d}).on("close", done).resume()`, streamRoom),
	}.in(
		variant{"readstream-4kib", "stream small files, many at a time", 64, 4 << 10},
		variant{"readstream-64mib", "stream a large file", 1, 64 << 20}),
	writeStreamJob(lineSize).in(variant{"writestream-lines", "stream lines to a file", 1, 16 << 20}),
	writeStreamJob(64<<10).in(variant{"writestream-blocks", "stream blocks of 64 KiB to a file", 1, 16 << 20}),
)

func writeStreamJob(piece int) handOff[nothing] {
	return handOff[nothing]{
		prepare: (*fixture).load,
		gyre: func(l *reactor.Loop, f *fixture, done func(nothing, error)) {
			s := fs.NewWriteStream(l, f.output, 0o600)
			s.OnClose(valueless(done))
			feed(s, f.data, piece, s.Close)
		},
		direct: func(f *fixture) (nothing, error) {
			file, err := os.Create(f.output)
			if err != nil {
				return nothing{}, err
			}
			w := bufio.NewWriterSize(file, streamRoom)
			for b := range slices.Chunk(f.data, piece) {
				_, _ = w.Write(b) // Flush reports it
			}
			return nothing{}, errors.Join(w.Flush(), file.Close())
		},
		node: fmt.Sprintf(`feed(fs.createWriteStream(output, {highWaterMark: %d}), %d).on("close", done)`, streamRoom, piece),
	}
}

// feed writes data in pieces, with back-pressure, and then ends it.
func feed(s interface {
	handles.Sink
	OnDrain(func())
}, data []byte, piece int, end func()) {
	more := func() {
		for len(data) > 0 && !s.Full() {
			n := min(piece, len(data))
			_, _ = s.Write(data[:n]) // OnClose reports it
			data = data[n:]
		}
		if len(data) == 0 {
			end()
		}
	}
	s.OnDrain(more)
	more()
}

// consume reads a source to its close, and fails if it gave fewer than least bytes.
func consume(s handles.Source, least int, done func(nothing, error)) {
	s.OnData(func(b []byte) int { least -= len(b); return len(b) })
	s.OnClose(func(err error) {
		if err == nil && least > 0 {
			err = fmt.Errorf("the stream ended %d bytes short", least)
		}
		done(nothing{}, err)
	})
}

func discard(r io.Reader) (nothing, error) {
	room := streamRooms.Get().(*[streamRoom]byte)
	defer streamRooms.Put(room)
	_, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{r}, room[:])
	return nothing{}, err
}
