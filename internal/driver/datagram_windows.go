package driver

import (
	"errors"
	"net/netip"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

func openDatagram(is6 bool) (FD, error) {
	family := int32(windows.AF_INET)
	if is6 {
		family = windows.AF_INET6
	}
	handle, err := windows.WSASocket(family, windows.SOCK_DGRAM, windows.IPPROTO_UDP, nil, 0,
		windows.WSA_FLAG_OVERLAPPED|windows.WSA_FLAG_NO_HANDLE_INHERIT)
	return FD(handle), callError("socket", err)
}

// AdoptDatagrams is for Unix alone.
func AdoptDatagrams(*os.File, DatagramOptions) (DatagramSocket, error) {
	return nil, errors.ErrUnsupported
}

func (s *udpSocket) prepare(_ netip.Addr, options DatagramOptions) error {
	err := control(s.fd, fionbio, uint32(1))
	if err == nil && s.is6 {
		err = setFlag(s.fd, windows.IPPROTO_IPV6, windows.IPV6_V6ONLY, options.IPv6Only)
	}
	if err == nil && !options.SharePort {
		err = setFlag(s.fd, windows.SOL_SOCKET, soExclusiveAddrUse, true)
	}
	s.reportRefusals(false)
	return err
}

// reportRefusals is on only while the socket is connected, as on Unix.
func (s *udpSocket) reportRefusals(on bool) {
	var value uint32
	if on {
		value = 1
	}
	_ = control(s.fd, windows.SIO_UDP_CONNRESET, value) // if refused, there are merely more errors to report
}

func (s *udpSocket) sharePort() error {
	return setFlag(s.fd, windows.SOL_SOCKET, windows.SO_REUSEADDR, true)
}

func (s *udpSocket) sockaddr(to netip.AddrPort) (windows.Sockaddr, error) {
	addr, zone, err := s.native(to.Addr())
	switch {
	case err != nil:
		return nil, err
	case s.is6:
		return &windows.SockaddrInet6{Port: int(to.Port()), Addr: addr.As16(), ZoneId: zone}, nil
	}
	return &windows.SockaddrInet4{Port: int(to.Port()), Addr: addr.As4()}, nil
}

func (s *udpSocket) Connect(to netip.AddrPort) error {
	connecting := to.IsValid()
	if !connecting { // an address of all zeros disconnects
		if to = netip.AddrPortFrom(netip.IPv4Unspecified(), 0); s.is6 {
			to = netip.AddrPortFrom(netip.IPv6Unspecified(), 0)
		}
	}
	address, err := s.sockaddr(to)
	if err == nil {
		err = windows.Connect(windows.Handle(s.fd), address)
	}
	if err == nil {
		s.reportRefusals(connecting)
	}
	return callError("connect", err)
}

func (s *udpSocket) receiveOne(b []byte) (int, netip.AddrPort, error) {
	n, from, err := windows.Recvfrom(windows.Handle(s.fd), b, 0)
	return n, addrPort(from, nil), err
}

func (s *udpSocket) sendOne(b []byte, to netip.AddrPort) (err error) {
	var address windows.Sockaddr
	if to.IsValid() {
		if address, err = s.sockaddr(to); err != nil {
			return err
		}
	}
	var n uint32
	return windows.WSASendto(windows.Handle(s.fd), &windows.WSABuf{Len: uint32(len(b)), Buf: unsafe.SliceData(b)}, 1, &n, 0, address, nil, nil)
}

func setOption(fd FD, level, option int, value []byte) error {
	return callError("setsockopt", windows.Setsockopt(windows.Handle(fd), int32(level), int32(option), &value[0], int32(len(value))))
}

func multicastNumber(n int) []byte { return cInt(n) }

// datagramError returns nil if the call should only be made again later.
func datagramError(call string, err error) error {
	switch {
	case errors.Is(err, windows.WSAEWOULDBLOCK):
		return nil
	case errors.Is(err, windows.WSAECONNRESET): // Winsock's name for "port unreachable"
		return os.NewSyscallError(call, socketError{syscall.ECONNREFUSED, windows.WSAECONNRESET})
	}
	return callError(call, err)
}
