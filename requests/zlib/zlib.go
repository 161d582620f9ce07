// Package zlib compresses and decompresses gzip, zlib and raw deflate data on the
// shared pool, whole or as a stream, with the codecs of github.com/klauspost/compress.
//
// Call everything here on the loop that is passed in. Inputs are copied, so the
// caller may reuse them at once. Damaged input gives the errors of compress/gzip,
// compress/zlib and compress/flate, and truncated input io.ErrUnexpectedEOF.
package zlib

import (
	"cmp"
	"compress/flate"
	"errors"
	"fmt"

	"github.com/gyre/gyre/internal/offload"
	"github.com/gyre/gyre/pool"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

// A Format is a wrapping of deflate data.
type Format uint8

// The formats.
const (
	Gzip    Format = iota // RFC 1952
	Zlib                  // RFC 1950, which HTTP and Node call "deflate"
	Deflate               // RFC 1951 with no wrapping, which Node calls "deflateRaw"
	formats
)

// Levels of compression. Those between BestSpeed and BestCompression are valid too.
const (
	BestSpeed       = flate.BestSpeed
	BestCompression = flate.BestCompression
	HuffmanOnly     = flate.HuffmanOnly
	Stored          = -3 // no compression
)

const (
	defaultLevel = 7
	defaultLimit = 256 << 20
)

var (
	// ErrTooLarge means that the inflated data passed Options.Limit.
	ErrTooLarge = errors.New("zlib: inflated data is too large")
	// ErrTrailingData means that something other than zeros follows the compressed data.
	ErrTrailingData = errors.New("zlib: unexpected bytes after the compressed data")
)

// Options adjusts compression and decompression. The zero value gives the defaults.
type Options struct {
	// Level is the effort of compression. Zero means 7, whose output is nearest in size to that of zlib's default.
	Level int
	// Limit is the most bytes that decompression may give. Zero means 256 MiB.
	Limit int64
}

var how = offload.How{Kind: pool.Compress}

func (o Options) check(f Format) error {
	switch {
	case f >= formats:
		return fmt.Errorf("zlib: unknown format %d", f)
	case o.Level < Stored || o.Level > BestCompression:
		return fmt.Errorf("zlib: level %d is not between %d and %d", o.Level, Stored, BestCompression)
	case o.Limit < 0:
		return fmt.Errorf("zlib: limit %d is negative", o.Limit)
	}
	return nil
}

func (o Options) level() int {
	if o.Level == Stored {
		return flate.NoCompression
	}
	return cmp.Or(o.Level, defaultLevel)
}

func (o Options) limit() int64 { return cmp.Or(o.Limit, defaultLimit) }

// Compress gives data in format f. The result is the callback's to keep.
func Compress(l *reactor.Loop, f Format, data []byte, done func([]byte, error)) requests.Request {
	return Options{}.Compress(l, f, data, done)
}

// Decompress inflates data, which is in format f, to at most 256 MiB.
// The result is the callback's to keep.
func Decompress(l *reactor.Loop, f Format, data []byte, done func([]byte, error)) requests.Request {
	return Options{}.Decompress(l, f, data, done)
}

// Compress is the function Compress with these options.
func (o Options) Compress(l *reactor.Loop, f Format, data []byte, done func([]byte, error)) requests.Request {
	return o.whole(l, f, data, func(data []byte) ([]byte, error) { return compress(f, o.level(), data) }, done)
}

// Decompress is the function Decompress with these options.
func (o Options) Decompress(l *reactor.Loop, f Format, data []byte, done func([]byte, error)) requests.Request {
	return o.whole(l, f, data, func(data []byte) ([]byte, error) { return decompress(f, data, o.limit()) }, done)
}

func (o Options) whole(l *reactor.Loop, f Format, data []byte, run func([]byte) ([]byte, error), done func([]byte, error)) requests.Request {
	if err := o.check(f); err != nil {
		return offload.Fail(l, err, done)
	}
	return offload.Run(l, how, offload.OnCopy(run, data), done)
}
