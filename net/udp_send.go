package net

import (
	"errors"
	"fmt"
	"net/netip"
	"syscall"

	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/queue"
	"github.com/gyre/gyre/internal/sys"
)

// ErrSendQueueFull refuses a datagram while the kernel has no room and UDPOptions.SendLimit is reached.
var ErrSendQueueFull = errors.New("gyre: the UDP socket's send queue is full")

const (
	// maxDatagramBytes is what IPv6 can carry. IPv4's limit is 20 bytes lower, and is the kernel's to apply.
	maxDatagramBytes = 65527
	// datagramOverhead is what a datagram counts for beyond its bytes, so that empty ones are bounded too.
	datagramOverhead = 64
	// udpBatchBytes is as much as is worth gathering. More leaves before the end of the turn.
	udpBatchBytes = 128 << 10
	// udpDirectBytes is the size from which a system call of its own costs less than a copy.
	udpDirectBytes = 8 << 10
	// errorsPerTurn bounds the errors that wait for OnError.
	errorsPerTurn = 1024
)

// sendQueue holds a socket's datagrams until the kernel takes them.
type sendQueue struct {
	datagrams []driver.Outgoing
	payload   []byte // their bytes, end to end
	// The front of both has left already.
	head, payloadHead int
	settled           uint64 // how many datagrams have ever left or failed

	awaited   queue.FIFO[completion] // of queued datagrams
	completed queue.FIFO[completion]

	// doubted stopped the first datagram once. The kernel gives what became of an earlier datagram to the next send,
	// so only a second error in a row is its own.
	doubted error

	flushQueued bool
	blocked     bool // the kernel has no room
}

// completion is the end of one send. With no callback it is an error for OnError.
type completion struct {
	number uint64
	done   func(error)
	scope  *loop.Scope
	err    error
}

// Send is SendTo for a connected socket's peer.
func (u *UDP) Send(b []byte) error { return u.SendThen(b, netip.AddrPort{}, nil) }

// SendTo copies b, which may be empty, into the send queue. All that a turn has queued leaves together, in order.
// A large datagram with none ahead of it may leave at once.
// An error means that this datagram was not queued, and leaves the socket open. A later failure goes to OnError.
func (u *UDP) SendTo(b []byte, to netip.AddrPort) error { return u.SendThen(b, to, nil) }

// SendThen is SendTo, or with the zero address Send, with a callback. Unless it returns an error,
// done runs once, in the caller's scope, when the kernel has taken the datagram or refused it.
func (u *UDP) SendThen(b []byte, to netip.AddrPort, done func(error)) error {
	u.handle.CheckOwner()
	if err := u.admit(len(b), to); err != nil {
		return err
	}
	if u.peer.IsValid() {
		to = netip.AddrPort{}
	}
	if len(b) >= udpDirectBytes && done == nil && u.sendDirect(b, to) {
		return nil
	}
	if done != nil {
		count, _ := u.Queued()
		u.awaited.Push(completion{number: u.settled + uint64(count), done: done, scope: u.core.Scope()})
	}
	u.datagrams = append(u.datagrams, driver.Outgoing{To: to, Size: len(b)})
	u.payload = append(u.payload, b...)
	if u.doubted != nil {
		u.flush() // at once, before a further complaint can come and be taken for its own
	}
	if !u.flushQueued {
		u.flushQueued = true
		u.core.BeforePoll((*udpFlush)(u))
	}
	return nil
}

// sendDirect reports whether b has left. If not it is queued for a second try.
func (u *UDP) sendDirect(b []byte, to netip.AddrPort) bool {
	socket, can := u.socket.(driver.LoneSender)
	if !can || len(u.datagrams) > 0 {
		return false
	}
	sent, err := socket.SendAlone(sys.Borrow(b), to)
	u.core.Metrics.Sends.Add(1)
	if u.doubted = err; sent {
		u.core.Metrics.BytesWritten.Add(int64(len(b)))
	}
	return sent
}

// Queued returns how many datagrams wait to be sent, and their size.
func (u *UDP) Queued() (datagrams, bytes int) {
	return len(u.datagrams) - u.head, len(u.payload) - u.payloadHead
}

func (u *UDP) weight() int {
	datagrams, bytes := u.Queued()
	return bytes + datagrams*datagramOverhead
}

func (u *UDP) admit(size int, to netip.AddrPort) error {
	weight := size + datagramOverhead
	if !u.blocked && u.weight()+weight > min(udpBatchBytes, u.options.SendLimit) {
		u.flush()
	}
	switch connected := u.peer.IsValid(); {
	case u.closing || u.handle.Closed():
		return ErrClosed
	case size > maxDatagramBytes:
		return u.sendError(to, syscall.EMSGSIZE)
	case !connected && !to.IsValid():
		return u.sendError(to, syscall.EDESTADDRREQ)
	case connected && to.IsValid() && unmapped(to) != u.peer:
		return u.sendError(to, syscall.EISCONN)
	case u.blocked && u.weight()+weight > u.options.SendLimit:
		return ErrSendQueueFull
	}
	return nil
}

func unmapped(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }

func (u *UDP) sendError(to netip.AddrPort, err error) error {
	if !to.IsValid() {
		if to = u.peer; !to.IsValid() {
			return fmt.Errorf("send udp: %w", err)
		}
	}
	return opError("send", "udp", to.String(), err)
}

// flush gives the kernel what it will take, and finishes a Close if that is everything. It runs no callback.
func (u *UDP) flush() {
	if u.closed {
		return
	}
	for u.head < len(u.datagrams) {
		n, err := u.socket.Send(u.batch, u.datagrams[u.head:], u.payload[u.payloadHead:])
		u.core.Metrics.Sends.Add(1)
		if u.doubted != nil && u.resolveDoubt(n, err) {
			continue
		}
		u.core.Metrics.BytesWritten.Add(int64(u.settle(n, nil)))
		if u.doubted = err; n == 0 && err == nil {
			break
		}
	}
	u.compact()
	if u.setBlocked(len(u.datagrams) > 0); u.closing && !u.blocked {
		u.abort(ErrClosed)
	}
}

// resolveDoubt takes the result of a second try, and reports whether the datagram has failed for good.
func (u *UDP) resolveDoubt(sent int, err error) (failed bool) {
	to, first := u.datagrams[u.head].To, u.doubted
	if u.doubted = nil; sent > 0 || err == nil {
		u.complete(completion{err: u.sendError(to, first)})
		return false
	}
	if err = u.sendError(to, err); u.awaited.Len() == 0 || u.awaited.At(0).number != u.settled {
		u.complete(completion{err: err})
	}
	u.settle(1, err)
	return true
}

// settle takes n datagrams out of the queue, and returns their size.
func (u *UDP) settle(n int, err error) (size int) {
	for _, d := range u.datagrams[u.head:][:n] {
		size += d.Size
	}
	u.head, u.payloadHead, u.settled = u.head+n, u.payloadHead+size, u.settled+uint64(n)
	for u.awaited.Len() > 0 && u.awaited.At(0).number < u.settled {
		c := u.awaited.Pop()
		c.err = err
		u.complete(c)
	}
	return size
}

// compact moves the queue to the front of its memory when that costs no more than what has left.
func (u *UDP) compact() {
	if u.payloadHead+u.head*datagramOverhead < u.weight() {
		return
	}
	u.datagrams = u.datagrams[:copy(u.datagrams, u.datagrams[u.head:])]
	u.payload = u.payload[:copy(u.payload, u.payload[u.payloadHead:])]
	u.head, u.payloadHead = 0, 0
	if len(u.datagrams) == 0 && cap(u.payload)+cap(u.datagrams)*datagramOverhead > 4*udpBatchBytes {
		u.datagrams, u.payload = nil, nil
	}
}

// setBlocked has the loop, and its shutdown, wait for datagrams that wait for the kernel.
func (u *UDP) setBlocked(on bool) {
	if on == u.blocked {
		return
	}
	if u.blocked = on; on {
		u.core.Hold(loop.KindWrite, 1)
	} else {
		u.core.Hold(loop.KindWrite, -1)
	}
	u.update()
}

func (u *UDP) cancelSends(cause error) {
	count, _ := u.Queued()
	if count > u.awaited.Len() {
		u.complete(completion{err: fmt.Errorf("send udp: %d queued datagrams were dropped: %w", count, cause)})
	}
	u.settle(count, cause)
	u.compact()
	u.setBlocked(false)
}

func (u *UDP) complete(c completion) {
	if c.done == nil && u.completed.Len() >= errorsPerTurn {
		return
	}
	if u.completed.Push(c); u.completed.Len() == 1 {
		u.core.Defer((*udpCompletions)(u))
	}
}

type udpFlush UDP

func (e *udpFlush) Run() {
	if e.flushQueued = false; !e.blocked {
		(*UDP)(e).flush()
	}
}

type udpCompletions UDP

func (e *udpCompletions) Run() {
	u := (*UDP)(e)
	for range u.completed.Len() {
		// It stays in the queue during its callback, so that what that completes does not ask for another Run.
		if c := *u.completed.At(0); c.done == nil {
			u.report(c.err)
		} else {
			u.core.Call(c.scope, func() { c.done(c.err) })
		}
		u.completed.Pop()
	}
	if u.completed.Len() > 0 {
		u.core.Defer(e)
	} else if u.closed {
		u.handle.Close()
	}
}
