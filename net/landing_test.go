package net_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/net"
)

// framedNoise returns messages of very mixed sizes, and the same each behind its length.
func framedNoise(seed uint64) (messages [][]byte, wire []byte) {
	random := rand.New(rand.NewPCG(seed, 0))
	for i := range 24 {
		message := looptest.Noise(byte(i), 1+random.IntN(1<<random.IntN(22)))
		messages, wire = append(messages, message), append(binary.BigEndian.AppendUint32(wire, uint32(len(message))), message...)
	}
	return messages, wire
}

// onBodies is OnFrame by way of ReadInto, with a pause after each piece.
func onBodies(c *net.Stream, fn func([]byte)) {
	c.OnData(func(b []byte) int {
		if len(b) < 4 {
			return 0
		}
		body, filled := make([]byte, binary.BigEndian.Uint32(b)), 0
		c.ReadInto(body, func(n int) {
			if filled += n; filled == len(body) {
				fn(body)
			} else if n%3 == 0 {
				c.Pause()
				c.Loop().SetImmediate(c.Resume)
			}
		})
		return 4
	})
}

func TestLargeMessagesLandWhole(t *testing.T) {
	readers := []func(*net.Stream, func([]byte)){onBodies, func(c *net.Stream, fn func([]byte)) { c.OnFrame(net.Frames{}, fn) }}
	looptest.Each(t, func(t *looptest.Env) {
		for seed := range 4 {
			messages, wire := framedNoise(uint64(seed))
			next := 0
			s := serveOne(t, net.StreamOptions{}, func(c *net.Stream) {
				readers[seed%2](c, func(message []byte) {
					if !bytes.Equal(message, messages[next]) {
						t.Errorf("seed %d: message %d, of %d bytes, is damaged", seed, next, len(message))
					}
					if next++; next == len(messages) {
						c.WriteString("all")
					}
				})
			})
			sendAll(s.client, wire)
			t.ExpectEnd(s.client, "all")
		}
	})
}

func TestReadIntoLetsGoOfItsBuffer(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		body := make([]byte, 1<<20)
		s := serveOne(t, net.StreamOptions{}, func(c *net.Stream) {
			echo(c)
			c.ReadInto(body, func(int) {
				c.ReadInto(nil, nil)
				c.WriteString("given up;")
			})
		})
		t.Send(s.client, "a")
		t.Expect(s.client, "given up;")
		sendAll(s.client, []byte("b"))
		t.ExpectEnd(s.client, "b")
		if s.wantCause(t, nil); string(body[:2]) != "a\x00" {
			t.Errorf("the buffer starts with %q", body[:2])
		}

		s = serveOne(t, net.StreamOptions{}, func(c *net.Stream) { c.ReadInto(body, func(int) {}) })
		sendAll(s.client, []byte("too little"))
		s.wantCause(t, io.ErrUnexpectedEOF)
	})
}

func TestAPromisedFrameEarnsNoMemory(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		s := serveOne(t, net.StreamOptions{}, func(c *net.Stream) { c.OnFrame(net.Frames{}, func([]byte) {}) })
		const sent = 10_000
		t.Send(s.client, "\x00\x40\x00\x00"+string(make([]byte, sent-4)))
		t.Eventually("it is held", func() bool { return s.Stats().BufferedBytes >= sent })
		if held := s.Stats().BufferedBytes; held > 8*sent {
			t.Errorf("%d bytes are held for %d", held, sent)
		}
	})
}

func TestReadIntoNeedsNoProgressCallback(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		s := serveOne(t, net.StreamOptions{}, func(c *net.Stream) {
			head := make([]byte, 4)
			c.ReadInto(head, nil)
			c.OnLine(net.Lines{}, func(line []byte) { c.Writev(line, head) })
		})
		sendAll(s.client, []byte("headline\n"))
		t.ExpectEnd(s.client, "linehead")
	})
}

func TestExpectSavesMoves(t *testing.T) {
	const size, piece = 1 << 20, 4 << 10
	looptest.Each(t, func(t *looptest.Env) {
		var held, places atomic.Int64
		s := serveOne(t, net.StreamOptions{}, func(c *net.Stream) {
			var place *byte
			c.OnData(func(b []byte) int {
				if place != &b[0] {
					place = &b[0]
					places.Add(1)
				}
				c.Expect(size)
				held.Store(int64(len(b)))
				return 0
			})
		})
		for sent := piece; sent <= size; sent *= 2 {
			t.Send(s.client, string(make([]byte, sent-int(held.Load()))))
			t.Eventually("it is held", func() bool { return held.Load() == int64(sent) })
		}
		// The driver's buffer, then 4, 16, 64, 256 and 1,024 KiB. Doubling takes nine.
		if places.Load() > 6 {
			t.Errorf("the message lay in %d places", places.Load())
		}
	})
}
