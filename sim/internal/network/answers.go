package network

import (
	"bytes"
	"hash/crc32"

	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/sim/internal/chance"
)

// answer queues an answer that a Detach in the meantime suppresses.
func (a *attachment) answer(fn func(driver.Handler)) {
	a.backend.answers.Push(func() {
		if !a.detached {
			fn(a.socket.Handler)
		}
	})
}

func (a *attachment) checkOutput() {
	a.backend.net.require(a.output == nil || crc32.ChecksumIEEE(a.output) == a.outputSum, "the bytes of a Send changed while they were the driver's")
}

func (a *attachment) send() {
	if c := a.conn; c.state == established && c.out.Len() == c.capacity {
		return
	}
	a.checkOutput()
	n, err := a.conn.write(a.output)
	a.output = nil
	a.backend.sent.Push(func() {
		if a.sending = false; !a.detached {
			a.socket.Handler.Sent(n, err)
		}
	})
}

// progress does what the socket waits for, as far as it can.
func (a *attachment) progress() {
	n, c := a.backend.net, a.conn
	if c == nil {
		if a.accepting && a.due == 0 && a.listener.waiting.Len() > 0 {
			a.due++
			a.answer(a.accept)
		}
		return
	}
	if a.output != nil {
		a.send()
	}
	if a.connecting && c.state != unconnected {
		a.connecting = false
		a.answer(a.connected)
	}
	cancelling := a.cancelling
	switch a.cancelling = false; {
	case a.due > 0 || !c.readable() || !a.receiving && !cancelling:
	case n.Strikes(chance.LateData):
		for more := true; more; {
			more = a.readAhead() && c.readable() && n.IntN(4) != 0
		}
	case a.receiving && n.Strikes(chance.FullBuffers): // the ring had no buffer
		n.After(n.Lag(), a.touch)
	case a.receiving:
		a.due++
		a.answer(a.readNow)
	}
}

func (a *attachment) connected(h driver.Handler) {
	n := a.backend.net
	if fault := a.conn.takeFault(); fault != 0 {
		h.Connected(n.failure(a.file, "connect", fault))
		return
	}
	n.record(a.file, "is connected", nil)
	h.Connected(nil)
}

func (a *attachment) accept(h driver.Handler) {
	a.due--
	for range a.backend.net.Cut(min(a.listener.waiting.Len(), acceptsPerTurn)) {
		if a.accepting && !a.detached {
			fd, err := a.listener.accept()
			a.accepting = err == nil
			h.Accepted(fd, err)
		}
	}
	a.touch()
}

// A socket's share of a turn, as in the real back ends.
const (
	acceptsPerTurn = 64
	readBytes      = 256 << 10
)

// readNow is a read that the loop makes itself, perhaps into its handler's own memory.
func (a *attachment) readNow(h driver.Handler) {
	a.due--
	if !a.receiving || !a.conn.readable() {
		return
	}
	n := a.backend.net
	if l, ok := h.(driver.Lander); ok && a.conn.in.Len() > 0 && n.IntN(4) != 0 {
		if place := l.Landing(); len(place) > 0 {
			b, _ := a.conn.read(min(len(place), readBytes))
			size := copy(place, b)
			h.Received(place[:size:size], nil)
			a.touch()
			return
		}
	}
	b, err := a.conn.read(readBytes)
	n.scratch = append(n.scratch[:0], b...)
	a.lend(n.scratch, err)
}

// readAhead is a read that the kernel makes, whose answer no Cancel can stop. It reports whether it brought bytes.
func (a *attachment) readAhead() bool {
	b, err := a.conn.read(readBytes)
	b = bytes.Clone(b)
	a.due++
	a.backend.answers.Push(func() {
		if a.due--; !a.detached || a.released {
			a.lend(b, err)
		}
	})
	return err == nil
}

func (a *attachment) lend(b []byte, err error) {
	if err != nil {
		a.receiving, a.cancelling = false, false
		a.socket.Handler.Received(nil, err)
		return
	}
	a.socket.Handler.Received(b[:len(b):len(b)], nil)
	clear(b) // in every build, so that a callback that kept the bytes is found out
	a.touch()
}
