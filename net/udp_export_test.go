package net

import (
	"bytes"
	"net/netip"

	"github.com/gyre/gyre/internal/driver"
)

// narrowSocket stands for a busy link: on loopback the kernel always has room.
type narrowSocket struct {
	driver.DatagramSocket
	room func() int
}

func (s narrowSocket) Send(b *driver.Batch, datagrams []driver.Outgoing, payload []byte) (int, error) {
	if n := min(s.room(), len(datagrams)); n > 0 {
		return s.DatagramSocket.Send(b, datagrams[:n], payload)
	}
	return 0, nil
}

// Narrow has each send take no more datagrams than room returns.
func Narrow(u *UDP, room func() int) { u.socket = narrowSocket{u.socket, room} }

// warnedSocket stands for one that a router has sent a complaint to, which loopback never does.
type warnedSocket struct {
	driver.DatagramSocket
	complaint error
}

func (s *warnedSocket) Send(b *driver.Batch, datagrams []driver.Outgoing, payload []byte) (n int, err error) {
	if err, s.complaint = s.complaint, nil; err != nil {
		return 0, err
	}
	return s.DatagramSocket.Send(b, datagrams, payload)
}

func (s *warnedSocket) SendAlone(b []byte, to netip.AddrPort) (bool, error) {
	n, err := s.Send(new(driver.Batch), []driver.Outgoing{{To: to, Size: len(b)}}, bytes.Clone(b))
	return n == 1, err
}

// Warn has the next send fail with the complaint.
func Warn(u *UDP, complaint error) { u.socket = &warnedSocket{u.socket, complaint} }

// DescriptorOf returns the socket's descriptor.
func DescriptorOf(u *UDP) int { return int(u.socket.FD()) }
