// Package driver is the seam between a loop and the operating system.
//
// The seam is shaped like completion, so that stream logic exists once for every back end:
//
//   - An operation is submitted by a method of [Driver] and answered by a method of [Handler].
//     Answers come only from inside Dispatch, never from the call that submitted.
//   - Accept and Receive repeat until they answer with an error. Connect and Send answer once.
//     A socket has at most one Send outstanding, and its bytes are the driver's until the answer.
//   - The driver chooses the receive buffer and lends it for one answer.
//   - After Cancel, what the kernel had already received may still be delivered, the end of input included.
//   - After Detach the only answer is Detached. By then the descriptor is closed and the kernel has let go
//     of all the socket's memory.
//   - The kernel knows a socket by a slot and a generation, so a late event cannot reach a newer one.
//
// Wake and the methods of [Network] may be called from any goroutine. All else belongs to the loop.
package driver

import (
	"net/netip"
	"time"

	"github.com/gyre/gyre/internal/shrink"
	"github.com/gyre/gyre/internal/slots"
)

// Forever makes Poll wait with no limit.
const Forever time.Duration = -1

// Driver is one loop's back end.
type Driver interface {
	// Start readies the driver on the thread that will call Poll from now on.
	Start() error
	// Attach takes over s.FD. If it fails, the descriptor is still the caller's.
	Attach(s *Socket) error
	// Detach cancels what is outstanding and closes the descriptor.
	Detach(s *Socket)
	Accept(s *Socket)
	// Connect returns an error only if it failed at once, and then there is no answer.
	Connect(s *Socket, to netip.AddrPort) error
	Receive(s *Socket)
	// Cancel suspends Receive until it is called again.
	Cancel(s *Socket)
	// Send sends some of b, starting no later than the next Poll. If it has had to wait for room, it may answer that none has gone.
	Send(s *Socket, b []byte)
	// TrySend sends what fits now, perhaps nothing, of up to sys.MaxVectors slices. No Send may be outstanding.
	// The slices may be on the caller's stack: no pointer to them may be stored in the heap.
	TrySend(s *Socket, bufs [][]byte) (int, error)
	// Watch answers in every Dispatch while one of the events holds, in place of those asked for before.
	// No events, or an error, stop it: then there is no further answer, and the descriptor may be closed at once.
	Watch(w *Watch, events Events) error
	// Poll hands over what was submitted, waits up to timeout, and reports whether Dispatch has work.
	// It may return early. With a timeout of zero it does not involve Go's scheduler.
	Poll(timeout time.Duration) (ready bool, err error)
	// Dispatch delivers what Poll found, a bounded share for each socket, and returns the number of answers.
	Dispatch() int
	// Wake ends the current or the next Poll. It is harmless after Close.
	Wake()
	// Close releases the driver. Every socket must have been detached, and every watch stopped.
	Close() error
	Network() Network
}

// Sharer is a Driver that can make way for goroutines.
type Sharer interface {
	// HandOver says whether a Poll that waits should first give its P to Go's scheduler.
	HandOver(on bool)
}

// Handler takes the answers for one socket.
type Handler interface {
	// Accepted passes on ownership of a new descriptor.
	Accepted(fd FD, err error)
	Connected(err error)
	// Received has either bytes or an error, which is io.EOF at the end of input.
	Received(b []byte, err error)
	Sent(n int, err error)
	Detached()
}

// Owner is a Handler whose descriptor may belong to an os.File, which alone may close it.
type Owner interface {
	// CloseOwned is called in place of closing the descriptor, and reports whether it has.
	CloseOwned() bool
}

// Network makes the socket calls that finish at once.
type Network interface {
	// Listen opens a listener, whose connections inherit its options, and returns the address it was given.
	Listen(on netip.AddrPort, options ListenOptions) (FD, netip.AddrPort, error)
	// Open makes a socket that can connect to the given address, bound to from unless that is zero.
	Open(from netip.AddrPort, to netip.Addr) (FD, error)
	// BindDatagrams opens UDP sockets on one port: count of them where the kernel spreads a port's peers, or else one.
	BindDatagrams(on netip.AddrPort, options DatagramOptions, count int) ([]DatagramSocket, error)
	SetNoDelay(fd FD, on bool) error
	// SetKeepAlive turns probes off if period is not positive.
	SetKeepAlive(fd FD, period time.Duration) error
	// ResetOnClose makes closing discard unsent bytes and reset the peer.
	ResetOnClose(fd FD)
	CloseWrite(fd FD) error
	LocalAddr(fd FD) netip.AddrPort
	RemoteAddr(fd FD) netip.AddrPort
	// Backlog returns the bytes that the kernel holds in each direction, or zero where it will not tell.
	Backlog(fd FD) (unread, unacknowledged int)
	// Close closes a descriptor that is not attached.
	Close(fd FD)
}

// ListenOptions are the choices that must be made before a socket listens.
type ListenOptions struct {
	IPv6Only  bool
	ReusePort bool
	NoDelay   bool
	KeepAlive time.Duration
}

// Socket is a driver's record of one descriptor. Its owner embeds it and sets the exported fields.
type Socket struct {
	Handler Handler
	FD      FD
	key     key
	state   uint32 // each back end has its own bits
}

// key is what the kernel knows a socket by. Generations start at 1, which leaves the zero key for wake-ups.
type key struct{ slot, generation uint32 }

// generationMask leaves a back end the top byte of a 64-bit tag.
const generationMask = 1<<24 - 1

// registry keeps attached sockets reachable, and finds them by key.
type registry struct {
	table      slots.Table[Socket]
	generation uint32
	detached   []*Socket // closed, and waiting for their last answer
}

func (r *registry) add(s *Socket) {
	r.generation = r.generation%generationMask + 1
	s.key = key{r.table.Add(s), r.generation}
}

// find returns nil for a socket that has gone.
func (r *registry) find(k key) *Socket {
	if k.generation == 0 {
		return nil
	}
	if s := r.table.Get(k.slot); s != nil && s.key == k {
		return s
	}
	return nil
}

// retire closes a socket that the kernel has finished with.
func (r *registry) retire(s *Socket) {
	if owner, ok := s.Handler.(Owner); !ok || !owner.CloseOwned() {
		system{}.Close(s.FD)
	}
	r.table.Remove(s.key.slot)
	r.detached = append(r.detached, s)
}

func (r *registry) dispatchDetached() {
	for i := 0; i < len(r.detached); i++ {
		r.detached[i].Handler.Detached()
		r.detached[i] = nil
	}
	r.detached = shrink.Slice(r.detached[:0])
}
