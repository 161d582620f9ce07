// Package link is the contract between the stream, in package handles, and what opens or encrypts streams, in package net.
// Everything here belongs to the stream's loop.
package link

import (
	"net/netip"
	"os"

	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/internal/loop"
)

// Opener makes streams, of type S, that share one set of options. It calls no user's callback.
type Opener[S any] interface {
	// Accept makes a stream, in a scope of its own, of a listener's new descriptor, which it closes if it fails.
	Accept(fd driver.FD) (S, *loop.Scope, error)
	// Adopt is Accept for a local or shared connection, which belongs to owner unless that is the root.
	Adopt(owner *loop.Scope, fd driver.FD) (S, *loop.Scope, error)
	// Connect starts a connection that belongs to owner, or if that is the root, to a scope of its own.
	// Unless it fails at once, done follows as a Task does, with that scope. Aborting the stream cancels it.
	// The system chooses the local address if from is zero.
	Connect(owner *loop.Scope, from, to netip.AddrPort, done func(*loop.Scope, error)) (S, error)
}

// Plumbing is what packages net and fs may do to a stream, and users may not.
type Plumbing interface {
	// Interpose puts t in front of the socket. What was written so far leaves as it is,
	// and what has not been consumed when the current callback returns goes to t.
	Interpose(t Transform) (Link, error)
	// Transform returns what was interposed, or nil.
	Transform() Transform
	// Conceal keeps an accepted stream from users' sight, and from its idle timeout, while its listener greets it.
	Conceal()
	// Reveal undoes Conceal and forgets the greeting's callbacks.
	Reveal()
	// MarkDialled has an adopted stream outlast the accepted ones at shutdown.
	MarkDialled()
	// ReserveFile is SendFile for a file that is supplied later, once, or else the reason why there is none.
	ReserveFile(offset, length int64, done func(error)) (supply func(*os.File, error))
	// SetClient replaces the stream's remote address.
	SetClient(addr netip.AddrPort)
	// Lend offers the socket to goroutines, and reports whether Granted will follow, as a Task does.
	// It refuses unless the stream holds no bytes, and always on Windows and in a simulation.
	Lend(to Borrower) bool
	// BeforeOutputEnds has flush called once, inside a Close or CloseWrite, while it can still write what it has taken
	// from others. It is given the error for later writes, and may call no user's code.
	BeforeOutputEnds(flush func(refusal error))
	// Abort resets the connection, with a cause.
	Abort(cause error)
	// Finished reports whether all I/O has ended.
	Finished() bool
	// EndReported reports whether the end of input has been delivered.
	EndReported() bool
	// HighWater is the most that a stream that is not Full is sure to take.
	HighWater() int
	// Scope returns the scope of the stream's callbacks.
	Scope() *loop.Scope
}

// Transform stands between a stream's callbacks and its socket, as TLS does. It answers through a [Link].
// It may keep none of the slices that it is given.
type Transform interface {
	// Decode takes bytes from the socket, first those that the stream had not consumed. It is called as a Task is.
	Decode(wire []byte)
	// DecodeEnd says that the socket's input has ended. It is called as a Task is, and leads to End or Fail.
	DecodeEnd()
	// Encode takes what was written, merged into large pieces, and transmits it before it returns.
	// It is called only after Ready, perhaps from inside a callback.
	Encode(plain []byte)
	// EncodeEnd transmits whatever must come before the FIN. It is called only after Ready.
	EncodeEnd()
	// Release says that the stream has closed. It is called as a Task is, before the close callbacks.
	Release(cause error)
}

// Link is a stream as its Transform sees it. After the stream has closed, the methods do nothing.
type Link interface {
	// Transmit copies or sends bytes for the socket. It always accepts them.
	Transmit(wire []byte)
	// Ready lets the stream's output flow. Until then it is held, and so is a Close.
	Ready()
	// Hold stops Decode and DecodeEnd, and slows the peer down. It may be called only before the first Deliver.
	Hold()
	// Resume undoes Hold, with unread put back in front of what has arrived since. It may be called only as a Task is.
	Resume(unread []byte)
	// Deliver passes input to the stream's callback, which may run at once, so it may be called only as a Task is.
	Deliver(plain []byte)
	// End reports the orderly end of input, on the same terms.
	End()
	// Fail drops the stream's unencoded output and closes it with an error, once what was transmitted has left.
	Fail(err error)
}
