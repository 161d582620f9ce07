package net_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/sim"
)

// frame sends input in pieces of the given size, each received by itself, and returns the messages and the cause of the close.
func frame(t *looptest.Env, l *reactor.Loop, input []byte, piece int, listen func(*net.Stream, func([]byte))) (messages []string, cause error) {
	client, server := pair(t, l)
	closed := false
	listen(server, func(message []byte) { messages = append(messages, string(message)) })
	server.OnClose(func(err error) { cause, closed = err, true })
	for b := range slices.Chunk(input, piece) {
		client.Write(b)
		for want := l.Stats().BytesRead + int64(len(b)); l.Stats().BytesRead < want && !closed && l.Alive(); {
			t.Must(l.RunOnce())
		}
	}
	client.Close()
	t.Must(l.Run())
	return messages, cause
}

func fuzzFramer(f *testing.F, listen func(*net.Stream, func([]byte)), model func([]byte) ([]string, error)) {
	f.Fuzz(func(t *testing.T, input []byte, piece byte) {
		env := &looptest.Env{T: t, Options: sim.New().Options()} // real sockets would allow only a few inputs a second
		got, cause := frame(env, env.Loop(), input, int(piece)+1, listen)
		if want, wantCause := model(input); !slices.Equal(got, want) || !errors.Is(cause, wantCause) {
			t.Errorf("got %q and %v, want %q and %v", got, cause, want, wantCause)
		}
	})
}

func FuzzLines(f *testing.F) {
	for _, input := range []string{"a\nb\r\n\n\r\n", "12345678\r\n", "ok\n123456789\nno\n", "cut\nshort", "a\rb\r\r\n", "123456789"} {
		f.Add([]byte(input), byte(0))
		f.Add([]byte(input), byte(99))
	}
	fuzzFramer(f, func(c *net.Stream, fn func([]byte)) { c.OnLine(net.Lines{Limit: 8}, fn) }, func(input []byte) (lines []string, _ error) {
		for line := range strings.Lines(string(input)) {
			line, whole := strings.CutSuffix(line, "\n")
			if line = strings.TrimSuffix(line, "\r"); len(line) > 8 {
				return lines, handles.ErrReadLimit
			}
			if !whole {
				return lines, io.ErrUnexpectedEOF
			}
			lines = append(lines, line)
		}
		return lines, nil
	})
}

func FuzzFrames(f *testing.F) {
	for _, input := range []string{"\x00\x01a\x00\x00\x00\x02bc", "\x00\x01a\x00\x09", "\x01\x00", "\x00\x03ab", "\x00"} {
		f.Add([]byte(input), byte(0))
		f.Add([]byte(input), byte(99))
	}
	fuzzFramer(f, func(c *net.Stream, fn func([]byte)) { c.OnFrame(net.Frames{Prefix: 2, Limit: 8}, fn) }, func(input []byte) (messages []string, _ error) {
		for len(input) > 0 {
			switch {
			case len(input) > 1 && (input[0] > 0 || input[1] > 8):
				return messages, handles.ErrReadLimit
			case len(input) == 1 || len(input) < 2+int(input[1]):
				return messages, io.ErrUnexpectedEOF
			}
			end := 2 + input[1]
			messages, input = append(messages, string(input[2:end])), input[end:]
		}
		return messages, nil
	})
}

func TestFramesOfEachFormat(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		message := string(looptest.Noise(7, 0x0102))
		for prefix, format := range map[string]net.Frames{
			"\x00\x00\x01\x02":                 {},
			"\x02\x01\x00":                     {Prefix: 3, LittleEndian: true},
			"\x00\x00\x00\x00\x00\x00\x01\x02": {Prefix: 8},
		} {
			s := serveOne(t, net.StreamOptions{ReadLimit: 4}, func(c *net.Stream) { // the framer's own limit stands
				c.OnFrame(format, func(b []byte) { c.WriteFrame(format, b) })
			})
			t.Send(s.client, prefix+message[:100])
			t.Eventually("a part has arrived", func() bool { return s.Stats().BytesRead > 100 })
			sendAll(s.client, []byte(message[100:]))
			t.ExpectEnd(s.client, prefix+message)
		}
		serveOne(t, net.StreamOptions{}, func(c *net.Stream) {
			t.WantError(c.WriteFrame(net.Frames{Prefix: 1}, bytes.Repeat([]byte("x"), 256)), handles.ErrWriteLimit)
		}).wantCause(t, handles.ErrWriteLimit)
	})
}
