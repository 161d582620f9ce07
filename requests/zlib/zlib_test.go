package zlib

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/flow"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

// sample is what Node 20 compressed into testdata, with its default settings.
func sample() (text []byte) {
	for i := range 3000 {
		text = fmt.Appendf(text, "line %d\n", i*i%977)
	}
	return text
}

var node = [formats]struct{ file, inflate string }{
	Gzip: {"node.gz", "gunzipSync"}, Zlib: {"node.zlib", "inflateSync"}, Deflate: {"node.deflate", "inflateRawSync"},
}

type conversion func(*reactor.Loop, Format, []byte, func([]byte, error)) requests.Request

func whole(t *looptest.Env, l *reactor.Loop, convert conversion, f Format, data []byte) (out []byte, err error) {
	convert(l, f, data, func(b []byte, e error) { out, err = b, e })
	t.Must(l.Run())
	return out, err
}

// streamed writes data in random pieces, some while the stream is at work.
func streamed(t *looptest.Env, l *reactor.Loop, s Stream, data []byte) (out []byte, err error) {
	err = errors.New("never closed")
	s.OnData(func(b []byte) int { out = append(out, b...); return len(b) })
	s.OnClose(func(cause error) { err = cause })
	for r := rand.New(rand.NewPCG(uint64(len(data)), 0)); len(data) > 0; {
		n := min(len(data), 1+r.IntN(1+len(data)>>r.IntN(8)))
		_, _ = s.Write(data[:n]) // a failure is the cause of the close
		if data = data[n:]; r.IntN(2) == 0 {
			t.Must(l.RunOnce())
		}
	}
	s.CloseWrite()
	t.Must(l.Run())
	return out, err
}

// inflated checks that both ways of decompressing give want, or wantErr.
func inflated(t *looptest.Env, l *reactor.Loop, o Options, f Format, data, want []byte, wantErr error) {
	t.Helper()
	a, errA := whole(t, l, o.Decompress, f, data)
	b, errB := streamed(t, l, o.NewDecompressor(l, f), data)
	t.WantError(errA, wantErr)
	t.WantError(errB, wantErr)
	if wantErr == nil && (!bytes.Equal(a, want) || !bytes.Equal(b, want)) {
		t.Errorf("format %d: %d bytes whole and %d streamed, want %d", f, len(a), len(b), len(want))
	}
}

func TestRoundTrips(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		for f := range formats {
			for i, data := range [][]byte{nil, {1}, sample(), looptest.Noise(1, 600_000), make([]byte, 1<<20)} {
				o := Options{Level: []int{0, Stored, BestCompression, HuffmanOnly, BestSpeed}[i]}
				a, err := whole(t, l, o.Compress, f, data)
				t.Must(err)
				b, err := streamed(t, l, o.NewCompressor(l, f), data)
				t.Must(err)
				inflated(t, l, o, f, a, data, nil)
				inflated(t, l, o, f, b, data, nil)
			}
		}
	})
}

func TestAgainstNode(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		for f := range formats {
			data, err := os.ReadFile("testdata/" + node[f].file)
			t.Must(err)
			inflated(t, l, Options{}, f, data, sample(), nil)
			if _, err := exec.LookPath("node"); err != nil {
				continue
			}
			ours, _ := whole(t, l, Compress, f, sample())
			cmd := exec.Command("node", "-e", "process.stdout.write(zlib."+node[f].inflate+"(fs.readFileSync(0)))")
			cmd.Stdin = bytes.NewReader(ours)
			if got, err := cmd.Output(); err != nil || !bytes.Equal(got, sample()) {
				t.Errorf("Node's %s: %v", node[f].inflate, err)
			}
		}
	})
}

func TestDamageAndLimits(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, text := t.Loop(), sample()
		for f := range formats {
			data, _ := whole(t, l, Compress, f, text)
			inflated(t, l, Options{Limit: int64(len(text))}, f, data, text, nil)
			inflated(t, l, Options{Limit: int64(len(text) - 1)}, f, data, nil, ErrTooLarge)
			inflated(t, l, Options{}, f, slices.Concat(data, make([]byte, 100)), text, nil)
			inflated(t, l, Options{}, f, slices.Concat(data, []byte("more")), nil, ErrTrailingData)
			for _, n := range []int{0, 1, len(data) / 2, len(data) - 1} {
				inflated(t, l, Options{}, f, data[:n], nil, io.ErrUnexpectedEOF)
			}
		}
		data, _ := whole(t, l, Compress, Gzip, text)
		inflated(t, l, Options{}, Gzip, slices.Concat(data, data), slices.Concat(text, text), nil)
		inflated(t, l, Options{Limit: int64(len(text) + 5)}, Gzip, slices.Concat(data, data), nil, ErrTooLarge)
		data[len(data)-5]++
		inflated(t, l, Options{}, Gzip, data, nil, gzip.ErrChecksum)
		_, errA := whole(t, l, Options{Level: 10}.Compress, Gzip, nil)
		_, errB := streamed(t, l, NewCompressor(l, formats), text)
		if errA == nil || errB == nil {
			t.Error("bad options were accepted")
		}
	})
}

func TestFlushReachesTheReader(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, got := t.Loop(), ""
		in, out := NewCompressor(l, Gzip), NewDecompressor(l, Gzip)
		handles.Copy(out, in, func(err error) { t.WantError(err, nil); out.CloseWrite() })
		out.OnData(func(b []byte) int { got += string(b); return len(b) })
		out.OnClose(func(err error) { t.WantError(err, nil); got += "." })
		for i := range 5 {
			_, _ = in.WriteString("ab")
			in.Flush()
			if t.Must(l.Run()); got != strings.Repeat("ab", i+1) {
				t.Fatal(got)
			}
		}
		in.CloseWrite()
		if t.Must(l.Run()); got != "ababababab." {
			t.Error(got)
		}
	})
}

func TestPausedBombStaysSmallAndEndsWithTheLoop(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		member, _ := whole(t, l, Compress, Gzip, make([]byte, 1<<20))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		s := NewDecompressor(l, Gzip)
		var cause, unsent error
		s.OnClose(func(err error) { cause = err })
		_, _ = s.Write(bytes.Repeat(member, 300))
		s.AfterSent(func(err error) { unsent = err })
		t.Must(l.Run())
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 40*flow.Chunk || !s.Full() {
			t.Errorf("allocated %d bytes; full: %v", after.TotalAlloc-before.TotalAlloc, s.Full())
		}
		t.Must(l.Close())
		t.WantError(cause, reactor.ErrClosed)
		t.WantError(unsent, reactor.ErrClosed)
		t.Eventually("the decoder has ended", func() bool {
			stacks := make([]byte, 1<<20)
			return !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("(*decompressor).decode"))
		})
	})
}

// The two ways of decompressing must agree on any input.
func FuzzDecompress(f *testing.F) {
	for format := range formats {
		data, _ := compress(format, BestSpeed, []byte("hello hello hello"))
		f.Add(uint8(format), uint8(3), slices.Concat(data, data))
		f.Add(uint8(format), uint8(0), data)
	}
	f.Fuzz(func(t *testing.T, format, piece uint8, data []byte) {
		const limit = 1 << 16
		want, wantErr := decompress(Format(format)%formats, data, limit)
		d := &decompressor{format: Format(format) % formats, limit: limit}
		defer d.Close()
		var s flow.Step
		var err error
		for err == nil {
			if len(s.In) == 0 {
				n := min(len(data), int(piece)+1)
				s.In, data, s.Last = data[:n], data[n:], n == len(data)
			}
			err = d.Step(&s)
		}
		if errors.Is(err, io.EOF) != (wantErr == nil) || wantErr == nil && !bytes.Equal(s.Out, want) || len(s.Out) > limit {
			t.Fatalf("whole: %d bytes, %v; streamed: %d bytes, %v", len(want), wantErr, len(s.Out), err)
		}
	})
}

func TestCloseStopsAStreamThatWaitsForInput(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, trace := t.Loop(), t.Trace()
		for _, s := range []Stream{NewCompressor(l, Gzip), NewDecompressor(l, Gzip)} {
			s.OnEnd(func([]byte) { trace.Add("end") })
			s.OnClose(func(cause error) { trace.Add(fmt.Sprint(cause)) })
			_, err := s.WriteString("\x1f")
			t.Must(errors.Join(err, l.Run()))
			s.Close()
			t.Must(l.Run())
		}
		trace.Want("<nil> <nil>")
	})
}

func TestDecompressorDeliversAllOfAnInputThatEndedBeforeItsFirstStep(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, data := t.Loop(), bytes.Repeat(sample(), 40)
		packed, err := whole(t, l, Compress, Gzip, data)
		t.Must(err)
		var got []byte
		s := NewDecompressor(l, Gzip)
		s.OnData(func(b []byte) int { got = append(got, b...); return len(b) })
		_, err = s.Write(packed)
		s.CloseWrite()
		if t.Must(errors.Join(err, l.Run())); !bytes.Equal(got, data) {
			t.Errorf("%d bytes of %d", len(got), len(data))
		}
	})
}
