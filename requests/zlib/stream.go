package zlib

import (
	"bufio"
	"bytes"
	"io"
	"sync"

	"github.com/gyre/gyre/internal/flow"
	"github.com/gyre/gyre/internal/offload"
	"github.com/gyre/gyre/pool"
	"github.com/gyre/gyre/reactor"
)

// A Stream converts what is written to it, and delivers the result. It is both a handles.Sink
// and a handles.Source, so handles.Copy joins it to sockets and files with back-pressure. Its
// methods behave as those of handles.Stream, and belong to its loop.
//
// It closes itself after the end of its output, on an error, and with its scope.
type Stream interface {
	// Write takes a copy of all of b, or fails and takes nothing more.
	Write(b []byte) (int, error)
	// WriteString is Write for a string.
	WriteString(text string) (int, error)
	// Full reports whether a producer should wait.
	Full() bool
	// AfterSent runs done once all that was written so far has been converted, or with the error that prevented it.
	AfterSent(done func(error))
	// OnDrain sets a callback that runs whenever all that was written has been converted.
	OnDrain(fn func())
	// Flush makes a compressor deliver enough for a reader to recover all that was written so far.
	Flush()
	// CloseWrite ends the input. The output ends only after it.
	CloseWrite()

	// OnData sets the callback for output, which returns how many bytes it has consumed.
	// The bytes are valid only during the call, and what it leaves comes again.
	OnData(fn func(b []byte) int)
	// OnEnd sets the callback for the end of output. For a decompressor, the checksums have then passed.
	OnEnd(fn func(rest []byte))
	// Pause stops output, and soon makes the stream Full.
	Pause()
	// Resume undoes Pause.
	Resume()

	// Close stops the stream early, dropping what it holds. After the end it does nothing.
	// To finish the data instead, call CloseWrite.
	Close()
	// Abort is Close with the cause handles.ErrAborted.
	Abort()
	// OnClose adds a callback that runs last. The cause is nil after the end of output.
	OnClose(fn func(cause error))
}

// NewCompressor returns a stream that gives its input in format f.
func NewCompressor(l *reactor.Loop, f Format) Stream { return Options{}.NewCompressor(l, f) }

// NewDecompressor returns a stream that inflates input in format f, to at most 256 MiB in all.
func NewDecompressor(l *reactor.Loop, f Format) Stream { return Options{}.NewDecompressor(l, f) }

// NewCompressor is the function NewCompressor with these options.
func (o Options) NewCompressor(l *reactor.Loop, f Format) Stream {
	return o.stream(l, f, &compressor{format: f, level: o.level()})
}

// NewDecompressor is the function NewDecompressor with these options.
func (o Options) NewDecompressor(l *reactor.Loop, f Format) Stream {
	return o.stream(l, f, &decompressor{format: f, limit: o.limit()})
}

func (o Options) stream(l *reactor.Loop, f Format, stage flow.Stage) Stream {
	s := flow.New(l, flow.Config{Kind: pool.Compress, Input: true, Output: true}, stage)
	if err := o.check(f); err != nil {
		s.Stop(err)
	}
	return s
}

type compressor struct {
	format Format
	level  int
	*deflater
}

func (c *compressor) Step(s *flow.Step) (err error) {
	if c.deflater == nil {
		c.deflater = newDeflater(c.format, c.level)
	}
	*c.out = *bytes.NewBuffer(s.Out)
	defer func() { s.Out = c.take() }()
	if n := min(len(s.In), flow.Chunk); n > 0 {
		_, err = c.Write(s.In[:n])
		s.In = s.In[n:]
	}
	switch {
	case err != nil || len(s.In) > 0:
	case s.Last:
		if err = c.encoder.Close(); err == nil {
			err = io.EOF
		}
	case s.Flush:
		err = c.Flush()
	}
	return err
}

func (c *compressor) Close() error {
	if c.deflater != nil {
		c.home.Put(c.deflater)
	}
	return nil
}

func (*compressor) Hurry() {}

// A decompressor has input pushed at it, while the decoders pull theirs and cannot go on after
// running dry. So unless the first step brings all the input, the decoder has a goroutine, which runs only while a
// step waits for it: the pool's size still bounds the work, and a stream that waits for input holds no worker.
type decompressor struct {
	format Format
	limit  int64
	steps  chan *flow.Step // to the decoder; closed to end it
	yields chan error      // back; closed when it has ended

	// The rest is the decoder's.
	inflater *inflater
	scratch  *scratch
	step     *flow.Step // nil once the stream has closed
}

type scratch struct {
	in *bufio.Reader // the decoders have a fast path for this type
	// The decoder may wait for input in the middle of a Read, so it cannot be lent a step's buffer.
	out [32 << 10]byte
}

var scratches = sync.Pool{New: func() any { return &scratch{in: bufio.NewReader(nil)} }}

func (d *decompressor) Step(s *flow.Step) error {
	if d.scratch == nil {
		d.scratch = scratches.Get().(*scratch)
		d.scratch.in.Reset(d)
		if d.inflater = newInflater(d.format, d.scratch.in, d.limit); !s.Last {
			d.steps, d.yields = make(chan *flow.Step), make(chan error)
			go d.decode()
		}
	}
	if d.steps == nil {
		d.step = s
		return d.produce()
	}
	d.steps <- s
	return <-d.yields
}

func (d *decompressor) Close() error {
	if d.steps != nil {
		close(d.steps)
		<-d.yields
	}
	if d.scratch != nil {
		d.inflater.release()
		d.scratch.in.Reset(nil)
		scratches.Put(d.scratch)
	}
	return nil
}

func (*decompressor) Hurry() {}

func (d *decompressor) decode() {
	defer close(d.yields)
	for d.step = <-d.steps; d.step != nil; {
		if err := d.produce(); d.step != nil {
			d.yield(err)
		}
	}
}

// produce inflates until it has a step's worth, an error or the end.
func (d *decompressor) produce() error {
	for {
		n, err := d.inflater.Read(d.scratch.out[:])
		s := d.step
		if s == nil {
			return nil
		}
		if s.Out = append(offload.Grow(s.Out, n), d.scratch.out[:n]...); err != nil || len(s.Out) >= flow.Chunk {
			s.More = true
			return err
		}
	}
}

func (d *decompressor) yield(err error) {
	d.yields <- err
	d.step = <-d.steps
}

// Read gives the decoder input, and waits for a later step's if need be.
func (d *decompressor) Read(b []byte) (int, error) {
	for d.step != nil && len(d.step.In) == 0 && !d.step.Last {
		d.yield(nil)
	}
	if d.step == nil || len(d.step.In) == 0 {
		return 0, io.EOF
	}
	n := copy(b, d.step.In)
	d.step.In = d.step.In[n:]
	return n, nil
}
