package bench

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	stdnet "net"
	"net/netip"
	"os"
	"slices"
	"sync"

	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
	"github.com/gyre/gyre/requests/crypto"
	"github.com/gyre/gyre/requests/zlib"
)

func doNothing(context.Context) (nothing, error) { return nothing{}, nil }

func emptyJob(loops int, submit func(context.Context, *reactor.Loop, func(context.Context) (nothing, error), func(nothing, error)) requests.Request) handOff[nothing] {
	return handOff[nothing]{
		loops: loops,
		gyre: func(l *reactor.Loop, _ *fixture, done func(nothing, error)) {
			submit(context.Background(), l, doNothing, done)
		},
		direct: func(*fixture) (nothing, error) { return doNothing(context.Background()) },
	}
}

var workJobs = gather("",
	emptyJob(1, requests.Work[nothing]).in(
		variant{"work", "an empty job, one at a time", 1, 0},
		variant{"work-64", "empty jobs, many in flight", 64, 0},
		variant{"work-10k", "empty jobs, very many in flight", 10_000, 0}),
	emptyJob(2, requests.Work[nothing]).in(variant{"work-two-loops", "empty jobs, from two loops that share the pool", 128, 0}),
	emptyJob(1, requests.Go[nothing]).in(
		variant{"go", "an empty requests.Go, one at a time", 1, 0},
		variant{"go-640", "the same, many in flight", 640, 0}),
	handOff[[]netip.AddrPort]{
		gyre: func(l *reactor.Loop, _ *fixture, done func([]netip.AddrPort, error)) {
			net.GetAddrInfo(l, "localhost", "", done)
		},
		direct: func(*fixture) ([]netip.AddrPort, error) {
			_, err := stdnet.DefaultResolver.LookupNetIP(context.Background(), "ip", "localhost")
			return nil, err
		},
		node: `dns.lookup("localhost", {all: true}, done)`,
	}.in(
		variant{"dns", "look up localhost, one at a time", 1, 0},
		variant{"dns-64", "the same, many in flight", 64, 0}),
)

var cryptoJobs = gather("",
	handOff[[]byte]{
		gyre:   func(l *reactor.Loop, _ *fixture, done func([]byte, error)) { gyreDeriveKey(l, done) },
		direct: func(*fixture) ([]byte, error) { return deriveKey(slowIterations) },
		node:   fmt.Sprintf(`crypto.pbkdf2("password", "salt", %d, 32, "sha256", done)`, slowIterations),
		slow:   true,
	}.in(variant{"pbkdf2", "PBKDF2 with SHA-256 and 100,000 iterations", 1, 0}),
	handOff[[]byte]{
		gyre: func(l *reactor.Loop, f *fixture, done func([]byte, error)) { crypto.RandomBytes(l, f.size, done) },
		direct: func(f *fixture) ([]byte, error) {
			b := make([]byte, f.size)
			_, err := rand.Read(b)
			return b, err
		},
		node: "crypto.randomBytes(room.length, done)",
	}.in(
		variant{"random", "random bytes for a key", 1, 32},
		variant{"random-1mib", "many random bytes", 1, 1 << 20}),
	handOff[[]byte]{
		prepare: (*fixture).load,
		gyre:    func(l *reactor.Loop, f *fixture, done func([]byte, error)) { crypto.Hash(l, sha256.New, f.data, done) },
		direct: func(f *fixture) ([]byte, error) {
			sum := sha256.Sum256(f.data)
			return sum[:], nil
		},
		node: `crypto.subtle.digest("SHA-256", data).then(() => done(), done)`,
	}.in(
		variant{"hash", "SHA-256 of a small message", 1, 1 << 10},
		variant{"hash-16mib", "SHA-256 of a large one", 1, 16 << 20}),
)

var zlibJobs = gather("",
	handOff[[]byte]{
		prepare: (*fixture).load,
		gyre:    func(l *reactor.Loop, f *fixture, done func([]byte, error)) { zlib.Compress(l, zlib.Gzip, f.data, done) },
		direct: func(f *fixture) ([]byte, error) {
			var out bytes.Buffer
			err := directGzip(&out, f.data, len(f.data), false)
			return out.Bytes(), err
		},
		node: "zlib.gzip(data, done)",
		slow: true,
	}.in(
		variant{"gzip", "gzip of text", 1, 1 << 20},
		variant{"gzip-1kib", "gzip of small texts, many in flight", 64, 1 << 10},
		variant{"gzip-10mib", "gzip of a large text", 1, 10 << 20}),
	handOff[[]byte]{
		prepare: (*fixture).compress,
		gyre: func(l *reactor.Loop, f *fixture, done func([]byte, error)) {
			zlib.Decompress(l, zlib.Gzip, f.data, done)
		},
		direct: func(f *fixture) ([]byte, error) {
			return directGunzip(f, io.ReadAll)
		},
		node: "zlib.gunzip(data, done)",
		slow: true,
	}.in(
		variant{"gunzip", "gunzip of text", 1, 1 << 20},
		variant{"gunzip-1kib", "gunzip of small texts, many in flight", 64, 1 << 10}),
	handOff[nothing]{
		prepare: (*fixture).load,
		gyre: func(l *reactor.Loop, f *fixture, done func(nothing, error)) {
			s := zlib.NewCompressor(l, zlib.Gzip)
			consume(s, 1, done)
			feed(s, f.data, lineSize, s.CloseWrite)
		},
		direct: func(f *fixture) (nothing, error) { return nothing{}, directGzip(io.Discard, f.data, lineSize, false) },
		node:   fmt.Sprintf(`feed(zlib.createGzip(), %d).on("close", done).resume()`, lineSize),
		slow:   true,
	}.in(variant{"gzip-stream", "gzip of text that comes in lines", 1, 1 << 20}),
	handOff[nothing]{
		prepare: (*fixture).load,
		gyre:    gyreFlushedGzip,
		direct:  func(f *fixture) (nothing, error) { return nothing{}, directGzip(io.Discard, f.data, lineSize, true) },
		node:    fmt.Sprintf(`const z = zlib.createGzip(); feed(z, %d, next => z.flush(zlib.constants.Z_SYNC_FLUSH, next)).on("close", done).resume()`, lineSize),
		slow:    true,
	}.in(variant{"gzip-flushed", "the same, waiting for a flush after each line", 1, 64 << 10}),
	handOff[nothing]{
		prepare: (*fixture).compress,
		gyre: func(l *reactor.Loop, f *fixture, done func(nothing, error)) {
			s := zlib.NewDecompressor(l, zlib.Gzip)
			consume(s, f.size, done)
			feed(s, f.data, lineSize, s.CloseWrite)
		},
		direct: func(f *fixture) (nothing, error) { return directGunzip(f, discard) },
		node:   fmt.Sprintf(`feed(zlib.createGunzip(), %d).on("close", done).resume()`, lineSize),
		slow:   true,
	}.in(
		variant{"gunzip-stream", "gunzip of data that comes in small pieces", 1, 1 << 20},
		variant{"gunzip-stream-1kib", "the same with small texts, many at a time", 64, 1 << 10}),
)

func (f *fixture) compress() error {
	var out bytes.Buffer
	err := errors.Join(f.load(), directGzip(&out, f.data, len(f.data), false))
	f.data = out.Bytes()
	return errors.Join(err, os.WriteFile(f.name, f.data, 0o600))
}

// The direct calls reuse their codecs, as a careful program would.
var (
	gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
)

func directGzip(out io.Writer, data []byte, piece int, flush bool) error {
	w := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(w)
	w.Reset(out)
	for b := range slices.Chunk(data, piece) {
		if _, _ = w.Write(b); flush { // Close reports their errors
			_ = w.Flush()
		}
	}
	return w.Close()
}

func directGunzip[T any](f *fixture, read func(io.Reader) (T, error)) (result T, err error) {
	r := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(r)
	if err := r.Reset(bytes.NewReader(f.data)); err != nil {
		return result, err
	}
	return read(r)
}

func gyreFlushedGzip(l *reactor.Loop, f *fixture, done func(nothing, error)) {
	s, rest := zlib.NewCompressor(l, zlib.Gzip), f.data
	consume(s, 1, done)
	next := func() {
		if len(rest) == 0 {
			s.CloseWrite()
			return
		}
		n := min(lineSize, len(rest))
		_, _ = s.Write(rest[:n]) // OnClose reports it
		rest = rest[n:]
		s.Flush()
	}
	s.OnDrain(next)
	next()
}
