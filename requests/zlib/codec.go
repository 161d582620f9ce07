package zlib

// This file adapts the codecs. All of it runs on workers.

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
)

// An encoder is the writer of any of the formats.
type encoder interface {
	io.WriteCloser
	Flush() error
	Reset(io.Writer)
}

// A deflater is an encoder with its output. Each holds about a megabyte of tables,
// which cost more to make than a small input does to compress, so they are reused.
type deflater struct {
	encoder
	out  *bytes.Buffer
	home *sync.Pool
}

var deflaters [formats][flate.BestCompression - flate.HuffmanOnly + 1]sync.Pool

func newDeflater(f Format, level int) *deflater {
	home := &deflaters[f][level-flate.HuffmanOnly]
	if d, ok := home.Get().(*deflater); ok {
		d.Reset(d.out)
		return d
	}
	d := &deflater{out: new(bytes.Buffer), home: home}
	// These fail only for a bad level, which Options.check has ruled out.
	switch f {
	case Gzip:
		d.encoder, _ = gzip.NewWriterLevel(d.out, level)
	case Zlib:
		d.encoder, _ = zlib.NewWriterLevel(d.out, level)
	default:
		d.encoder, _ = flate.NewWriter(d.out, level)
	}
	return d
}

// take hands over the output so far.
func (d *deflater) take() []byte {
	out := d.out.Bytes()
	*d.out = bytes.Buffer{}
	return out
}

// finish ends the data, returns the rest of the output and gives d up.
func (d *deflater) finish() ([]byte, error) {
	err := d.Close()
	out := d.take()
	d.home.Put(d)
	return out, err
}

func compress(f Format, level int, data []byte) ([]byte, error) {
	d := newDeflater(f, level)
	if _, err := d.Write(data); err != nil {
		return nil, err
	}
	return d.finish()
}

// An input is read exactly as far as the compressed data goes.
type input interface {
	io.Reader
	io.ByteScanner
}

// An inflater reads the decompressed form of in, up to a limit.
type inflater struct {
	format      Format
	in          input
	limit, made int64
	decoder     io.Reader // kept between uses
	inside      bool      // decoder is part of the way through a member
	members     int
}

var inflaters [formats]sync.Pool

func newInflater(f Format, in input, limit int64) *inflater {
	z, ok := inflaters[f].Get().(*inflater)
	if !ok {
		z = new(inflater)
	}
	*z = inflater{format: f, in: in, limit: limit, decoder: z.decoder}
	return z
}

func (z *inflater) release() { inflaters[z.format].Put(z) }

func (z *inflater) Read(b []byte) (int, error) {
	if !z.inside {
		if err := z.nextMember(); err != nil {
			return 0, err
		}
	}
	n, err := z.decoder.Read(b)
	if z.made += int64(n); z.made > z.limit {
		return 0, fmt.Errorf("%w: Options.Limit is %d bytes", ErrTooLarge, z.limit)
	}
	if errors.Is(err, io.EOF) {
		z.inside, err = false, nil
	}
	return n, err
}

// nextMember starts on the next member, or returns io.EOF. Only gzip has several.
func (z *inflater) nextMember() (err error) {
	if z.members > 0 {
		// Zeros after the data are padding, as tape and block devices leave it.
		for c := byte(0); c == 0; {
			if c, err = z.in.ReadByte(); err != nil {
				return err
			}
			if c != 0 && (z.format != Gzip || c != 0x1f) {
				return ErrTrailingData
			}
		}
		if err := z.in.UnreadByte(); err != nil {
			return err
		}
	}
	if err = z.reset(); errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	z.inside = err == nil
	z.members++
	return err
}

func (z *inflater) reset() (err error) {
	if z.format == Gzip {
		if z.decoder == nil {
			z.decoder = new(gzip.Reader)
		}
		r := z.decoder.(*gzip.Reader)
		defer r.Multistream(false)
		return r.Reset(z.in)
	}
	if r, ok := z.decoder.(flate.Resetter); ok {
		return r.Reset(z.in, nil)
	}
	if z.format == Zlib {
		z.decoder, err = zlib.NewReader(z.in)
		return err
	}
	z.decoder = flate.NewReader(z.in)
	return nil
}

func decompress(f Format, data []byte, limit int64) ([]byte, error) {
	in := bytes.NewReader(data)
	limit = min(limit, math.MaxInt-1)
	z := newInflater(f, in, limit)
	defer z.release()
	defer in.Reset(nil) // the idle decoder must not keep data alive
	out := make([]byte, 0, min(sizeHint(f, data), limit)+1)
	for {
		if have := int64(len(out)); len(out) == cap(out) {
			out = append(make([]byte, 0, have+min(have+512, limit+1-have)), out...)
		}
		n, err := z.Read(out[len(out):cap(out)])
		out = out[:len(out)+n]
		if errors.Is(err, io.EOF) {
			return out, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// sizeHint guesses the inflated size. gzip states it, but may lie.
func sizeHint(f Format, data []byte) int64 {
	n := int64(len(data))
	if f == Gzip && n > 4 {
		return min(int64(binary.LittleEndian.Uint32(data[n-4:])), 32*n)
	}
	return 3 * n
}
