package handles

import (
	"errors"
	"net/netip"
	"time"

	"github.com/gyre/gyre/internal/driver"
)

// wire is the part of a driver that a stream uses. For TCP it is the loop's driver itself.
// Other descriptors put something in between, so that the stream's own logic exists once.
type wire interface {
	Attach(s *driver.Socket) error
	Detach(s *driver.Socket)
	Receive(s *driver.Socket)
	Cancel(s *driver.Socket)
	Send(s *driver.Socket, b []byte)
	TrySend(s *driver.Socket, bufs [][]byte) (int, error)
}

// through returns a copy of the origin whose streams use another wire.
func (o *origin) through(w wire) *origin {
	c := *o
	c.wire = w
	return &c
}

// noSocket is the network of a descriptor that is no socket, or not ours to shut down.
type noSocket struct{ driver.Network }

func (noSocket) SetNoDelay(driver.FD, bool) error            { return errors.ErrUnsupported }
func (noSocket) SetKeepAlive(driver.FD, time.Duration) error { return errors.ErrUnsupported }
func (noSocket) ResetOnClose(driver.FD)                      {}
func (noSocket) CloseWrite(driver.FD) error                  { return nil }
func (noSocket) LocalAddr(driver.FD) netip.AddrPort          { return netip.AddrPort{} }
func (noSocket) RemoteAddr(driver.FD) netip.AddrPort         { return netip.AddrPort{} }
func (noSocket) Backlog(driver.FD) (int, int)                { return 0, 0 }

func (s *Stream) isSocket() bool {
	_, other := s.origin.network.(noSocket)
	return !other
}

// simulated returns the stream's network if that is in memory, so that no system call can be made on its descriptor.
func (s *Stream) simulated() driver.Simulated {
	if network, ok := s.origin.network.(driver.Simulated); ok && network.Owns(s.socket.FD) {
		return network
	}
	return nil
}
