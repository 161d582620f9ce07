package driver

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
)

const (
	// DatagramsPerTurn is how many messages one Receive takes. Linux may have merged many datagrams into each.
	DatagramsPerTurn = 32
	// slotBytes holds any message, and is no power of two, so that the slots do not share cache lines' sets.
	slotBytes = 64<<10 + 192
)

// DatagramSocket is a UDP socket. Its calls finish at once, and a Watch says when to make them.
type DatagramSocket interface {
	FD() FD
	LocalAddr() netip.AddrPort
	// Connect with the zero address disconnects.
	Connect(to netip.AddrPort) error
	// Receive returns what waits, perhaps nothing, valid until b's next Receive. An error concerns an earlier send.
	Receive(b *Batch) ([]Incoming, error)
	// Send sends datagrams whose bytes lie end to end in payload, and returns how many have left. An error is that
	// of the next, or one that the network has reported of an earlier one. With none sent and no error, the kernel has no room.
	Send(b *Batch, datagrams []Outgoing, payload []byte) (int, error)
	SetBroadcast(on bool) error
	SetTTL(hops int) error
	SetMulticastTTL(hops int) error
	SetMulticastLoop(on bool) error
	// SetMulticastInterface and SetMembership leave the choice to the system if link is nil.
	SetMulticastInterface(link *net.Interface) error
	// SetMembership takes any source if that is zero.
	SetMembership(join bool, group, source netip.Addr, link *net.Interface) error
	Close()
}

// LoneSender is a DatagramSocket that can send from the caller's slice, which may be on its stack.
type LoneSender interface {
	// SendAlone is Send for one datagram.
	SendAlone(b []byte, to netip.AddrPort) (sent bool, err error)
}

// DatagramOptions are the choices that are made before a UDP socket is bound.
type DatagramOptions struct {
	IPv6Only  bool
	SharePort bool
	// The kernel's buffers, in bytes. Zero is its default.
	ReceiveBuffer, SendBuffer int
}

// Incoming is a received datagram.
type Incoming struct {
	Data      []byte
	From      netip.AddrPort
	Truncated bool
}

// Outgoing is a datagram to send. To is zero on a connected socket.
type Outgoing struct {
	To   netip.AddrPort
	Size int
}

// Batch is the working memory that a loop's UDP sockets share. The zero value is ready.
type Batch struct {
	slots    []byte // only the pages that datagrams reach become resident
	incoming []Incoming
	headers  batchHeaders
}

func (b *Batch) reset() {
	if b.slots == nil {
		b.slots = make([]byte, DatagramsPerTurn*slotBytes)
	}
	b.incoming = b.incoming[:0]
}

type udpSocket struct {
	fd  FD
	is6 bool
	// follower is a socket of a set but the first. It leaves broadcasts, which each would get, to the first.
	follower bool
	offload  offload
	// The latest IPv6 zone, since looking a name up is slow.
	zone   string
	zoneID uint32
}

func (system) BindDatagrams(on netip.AddrPort, options DatagramOptions, count int) ([]DatagramSocket, error) {
	if !spreadsDatagrams {
		count = 1
	}
	sockets := make([]DatagramSocket, 0, count)
	for i := range count {
		fd, err := openDatagram(on.Addr().Is6())
		if err == nil {
			s := &udpSocket{fd: fd, is6: on.Addr().Is6(), follower: i > 0}
			sockets = append(sockets, s)
			err = s.bind(on, options, count > 1)
			on = netip.AddrPortFrom(on.Addr(), s.LocalAddr().Port())
		}
		if err != nil {
			for _, s := range sockets {
				s.Close()
			}
			return nil, err
		}
	}
	return sockets, nil
}

func (s *udpSocket) bind(on netip.AddrPort, options DatagramOptions, inSet bool) error {
	err := s.prepare(on.Addr(), options)
	if err == nil {
		err = s.sizeBuffers(options)
	}
	if err == nil && (options.SharePort || s.follower) {
		err = s.sharePort()
	}
	if err == nil {
		err = bind(s.fd, on)
	}
	if err == nil && inSet { // only now, so that the first finds a port that another set has "in use"
		err = s.sharePort()
	}
	return err
}

func (s *udpSocket) sizeBuffers(options DatagramOptions) (err error) {
	if options.ReceiveBuffer > 0 {
		err = setNumber(s.fd, syscall.SOL_SOCKET, syscall.SO_RCVBUF, options.ReceiveBuffer)
	}
	if err == nil && options.SendBuffer > 0 {
		err = setNumber(s.fd, syscall.SOL_SOCKET, syscall.SO_SNDBUF, options.SendBuffer)
	}
	return err
}

func (s *udpSocket) FD() FD                    { return s.fd }
func (s *udpSocket) LocalAddr() netip.AddrPort { return system{}.LocalAddr(s.fd) }
func (s *udpSocket) Close()                    { system{}.Close(s.fd) }

// native returns an address in the socket's own family, with its zone as a number.
func (s *udpSocket) native(to netip.Addr) (_ netip.Addr, zone uint32, err error) {
	if !s.is6 {
		if to = to.Unmap(); !to.Is4() {
			err = syscall.EAFNOSUPPORT
		}
		return to, 0, err
	}
	if name := to.Zone(); name != s.zone {
		if zone, err = zoneIndex(name); err != nil {
			return to, 0, err
		}
		s.zone, s.zoneID = name, zone
	}
	return netip.AddrFrom16(to.As16()), s.zoneID, nil
}

func (s *udpSocket) SetBroadcast(on bool) error {
	return setFlag(s.fd, syscall.SOL_SOCKET, syscall.SO_BROADCAST, on)
}

func (s *udpSocket) SetTTL(hops int) error {
	return s.setForBoth(syscall.IP_TTL, cInt(hops), syscall.IPV6_UNICAST_HOPS, hops)
}

func (s *udpSocket) SetMulticastTTL(hops int) error {
	return s.setForBoth(syscall.IP_MULTICAST_TTL, multicastNumber(hops), syscall.IPV6_MULTICAST_HOPS, hops)
}

func (s *udpSocket) SetMulticastLoop(on bool) error {
	value := 0
	if on {
		value = 1
	}
	return s.setForBoth(syscall.IP_MULTICAST_LOOP, multicastNumber(value), syscall.IPV6_MULTICAST_LOOP, value)
}

func (s *udpSocket) SetMulticastInterface(link *net.Interface) error {
	addr, err := firstIPv4(link)
	if err != nil && !s.is6 {
		return err
	}
	return s.setForBoth(syscall.IP_MULTICAST_IF, addr[:], syscall.IPV6_MULTICAST_IF, indexOf(link))
}

// setForBoth also sets IPv4's option on an IPv6 socket, for its IPv4 traffic, where the kernel has that.
func (s *udpSocket) setForBoth(option4 int, value4 []byte, option6, value6 int) error {
	err := setOption(s.fd, syscall.IPPROTO_IP, option4, value4)
	if s.is6 {
		err = setNumber(s.fd, syscall.IPPROTO_IPV6, option6, value6)
	}
	return err
}

func (s *udpSocket) SetMembership(join bool, group, source netip.Addr, link *net.Interface) error {
	if source.IsValid() {
		return s.setSourceMembership(join, group, source, indexOf(link))
	}
	if group.Is6() {
		option := syscall.IPV6_LEAVE_GROUP
		if join {
			option = syscall.IPV6_JOIN_GROUP
		}
		return setOption(s.fd, syscall.IPPROTO_IPV6, option, append(group.AsSlice(), cInt(indexOf(link))...))
	}
	option := syscall.IP_DROP_MEMBERSHIP
	if join {
		option = syscall.IP_ADD_MEMBERSHIP
	}
	addr, err := firstIPv4(link)
	if err != nil {
		return err
	}
	return setOption(s.fd, syscall.IPPROTO_IP, option, append(group.AsSlice(), addr[:]...))
}

func indexOf(link *net.Interface) int {
	if link == nil {
		return 0
	}
	return link.Index
}

// firstIPv4 returns the address by which IPv4's options name an interface.
func firstIPv4(link *net.Interface) (ip [4]byte, _ error) {
	if link == nil {
		return ip, nil
	}
	addrs, err := link.Addrs()
	for _, addr := range addrs {
		if prefix, ok := addr.(*net.IPNet); ok && prefix.IP.To4() != nil {
			return [4]byte(prefix.IP.To4()), nil
		}
	}
	return ip, errors.Join(fmt.Errorf("interface %q has no IPv4 address", link.Name), err)
}

func cInt(n int) []byte { return binary.NativeEndian.AppendUint32(nil, uint32(min(n, 1<<31-1))) }

func setNumber(fd FD, level, option, n int) error { return setOption(fd, level, option, cInt(n)) }
