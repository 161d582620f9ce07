package main

import (
	"bytes"
	"fmt"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/net"
)

const (
	// window is how many unanswered steps pause a connection.
	window = 256
	// A largeValue goes straight from the socket to where it is kept.
	largeValue = 16 << 10
	// trust is how many times what has arrived of a value may be set aside for it, since a size is only a promise.
	trust = 8
)

// client keeps a connection's steps in the order they were asked for, and writes each answer in its turn.
// An answer points to the stored value, which is copied only when the socket has room for it.
type client struct {
	*actor.Context[*step]
	stream *net.Stream
	store  actor.Ref[*step]
	parser parser

	first, last, spare *step
	waiting            int
	carried            int64 // from partial steps
	paused, ending     bool
	header             []byte
}

func startClient(self *actor.Context[*step], s *net.Stream, store actor.Ref[*step]) actor.Handler[*step] {
	c := &client{Context: self, stream: s, store: store}
	s.OnData(c.read)
	s.OnDrain(c.flush)
	s.OnEnd(func([]byte) { c.end() })
	s.OnShutdown(c.end)
	return func(answered *step) {
		answered.ready = true
		c.flush()
	}
}

func (c *client) read(input []byte) int {
	// Steps can hold large values, so none is added behind those that wait for the socket.
	if c.paused = c.ending || c.waiting >= window || c.waiting > 0 && c.stream.Full(); c.paused {
		c.stream.Pause()
		return 0
	}
	words, used, err := c.parser.parse(input)
	if err != nil {
		c.refuse(err)
	} else if len(words) > 0 {
		c.obey(words[0], words[1:])
	} else if used == 0 {
		return c.readLargeSet(input)
	}
	return used
}

func (c *client) readLargeSet(input []byte) (used int) {
	words, start, size := c.parser.awaited(input)
	if size < largeValue || size > trust*len(input) || len(words) != 2 || !bytes.EqualFold(words[0], []byte("set")) {
		return 0
	}
	key, value, arrived := string(words[1]), make([]byte, size+len(lineEnd)), 0
	c.parser.abandon()
	c.stream.ReadInto(value, func(n int) {
		switch arrived += n; {
		case arrived < len(value) || c.ending:
		case bytes.HasSuffix(value, lineEnd):
			c.send(step{operation: set, key: key, value: value[:size]})
		default:
			c.refuse(errEnd)
		}
	})
	return start
}

func (c *client) refuse(err error) {
	c.reply(failure("Protocol error: " + err.Error()))
	c.end()
}

// end closes the connection once every step so far is answered.
func (c *client) end() {
	c.ending = true
	c.flush()
}

func (c *client) obey(name []byte, args [][]byte) {
	is := func(command string) bool { return bytes.EqualFold(name, []byte(command)) }
	switch n := len(args); {
	case n == 1 && is("get"):
		c.send(step{operation: get, key: string(args[0])})
	case n == 2 && is("set"):
		c.send(step{operation: set, key: string(args[0]), value: bytes.Clone(args[1])})
	case n == 1 && is("incr"):
		c.send(step{operation: incr, key: string(args[0])})
	case n > 0 && is("del"):
		for i, key := range args {
			c.send(step{operation: del, key: string(key), partial: i < n-1})
		}
	case n > 0 && is("mget"):
		c.reply(array(n))
		for _, key := range args {
			c.send(step{operation: get, key: string(key)})
		}
	case n == 2 && is("expire"):
		if seconds, valid := parseInteger(args[1]); valid {
			c.send(step{operation: expire, key: string(args[0]), seconds: seconds})
		} else {
			c.reply(notAnInteger)
		}
	case n == 0 && is("ping"):
		c.reply(pong)
	case n == 1 && (is("ping") || is("echo")):
		c.reply(bulk(bytes.Clone(args[0])))
	case n == 2 && is("config") && bytes.EqualFold(args[0], []byte("get")): // redis-benchmark asks; no setting has a value
		c.reply(array(2))
		c.reply(bulk(bytes.Clone(args[1])))
		c.reply(bulk(nil))
	case is("quit"):
		c.reply(okay)
		c.end()
	default:
		c.reply(failure(fmt.Sprintf("unknown command %.32q, or not with %d arguments", name, n)))
	}
}

func (c *client) send(s step) {
	s.client = c.Self()
	if err := c.store.Feed(c.stream, c.queue(s)); err != nil {
		c.last.answer, c.last.ready = failure("the server is shutting down"), true
		c.end()
	}
}

func (c *client) reply(a answer) {
	c.queue(step{answer: a, ready: true})
	c.flush()
}

func (c *client) queue(s step) *step {
	place := c.spare
	if place == nil {
		place = new(step)
	}
	c.spare, *place = place.next, s
	if c.first == nil {
		c.first = place
	} else {
		c.last.next = place
	}
	c.last = place
	c.waiting++
	return place
}

func (c *client) flush() {
	for c.first != nil && c.first.ready && !c.stream.Full() {
		s := c.first
		if s.answer.number += c.carried; s.partial {
			c.carried = s.answer.number
		} else {
			c.carried = 0
			c.write(s.answer)
		}
		c.first, *s = s.next, step{}
		if c.waiting--; c.waiting < window {
			s.next, c.spare = c.spare, s
		}
	}
	if c.ending && c.first == nil {
		c.stream.Close()
	} else if c.paused && !c.ending && c.waiting <= window/2 {
		c.paused = false
		c.stream.Resume()
	}
}

func (c *client) write(a answer) {
	if c.header = a.appendHeader(c.header[:0]); a.isBulk() {
		c.stream.Writev(c.header, a.bytes, lineEnd)
	} else {
		c.stream.Write(c.header)
	}
}
