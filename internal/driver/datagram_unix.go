//go:build unix

package driver

import (
	"errors"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"github.com/gyre/gyre/internal/sys"
)

func openDatagram(is6 bool) (FD, error) {
	family := unix.AF_INET
	if is6 {
		family = unix.AF_INET6
	}
	fd, err := sys.Socket(family, unix.SOCK_DGRAM)
	return FD(fd), os.NewSyscallError("socket", err)
}

// AdoptDatagrams takes over a bound UDP socket. Others may share it, so it keeps the options that change what they would receive.
func AdoptDatagrams(f *os.File, options DatagramOptions) (DatagramSocket, error) {
	s := new(udpSocket)
	err := sys.Surrender(f, func(fd int) error {
		kind, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
		address, _ := unix.Getsockname(fd)
		_, is4 := address.(*unix.SockaddrInet4)
		if _, s.is6 = address.(*unix.SockaddrInet6); kind != unix.SOCK_DGRAM || !is4 && !s.is6 {
			return errors.New("not a UDP socket")
		}
		if s.fd = FD(fd); s.LocalAddr().Port() == 0 {
			return errors.New("the socket is not bound")
		}
		if err := errors.Join(s.sizeBuffers(options), os.NewSyscallError("fcntl", unix.SetNonblock(fd, true))); err != nil {
			return err
		}
		fd, err := sys.Duplicate(fd)
		s.fd = FD(fd)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.probeOffload()
	return s, nil
}

func (s *udpSocket) prepare(on netip.Addr, options DatagramOptions) error {
	if s.is6 {
		if err := setIPv6Only(s.fd, on, options.IPv6Only); err != nil {
			return err
		}
	}
	return s.tune()
}

func (s *udpSocket) sharePort() error { return setFlag(s.fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, true) }

func (s *udpSocket) sockaddr(to netip.AddrPort) (unix.Sockaddr, error) {
	addr, zone, err := s.native(to.Addr())
	switch {
	case err != nil:
		return nil, err
	case s.is6:
		return &unix.SockaddrInet6{Port: int(to.Port()), Addr: addr.As16(), ZoneId: zone}, nil
	}
	return &unix.SockaddrInet4{Port: int(to.Port()), Addr: addr.As4()}, nil
}

func (s *udpSocket) Connect(to netip.AddrPort) error {
	if !to.IsValid() {
		return s.disconnect()
	}
	address, err := s.sockaddr(to)
	if err == nil {
		err = unix.Connect(int(s.fd), address)
	}
	return os.NewSyscallError("connect", err)
}

func setOption(fd FD, level, option int, value []byte) error {
	return os.NewSyscallError("setsockopt", unix.SetsockoptString(int(fd), level, option, string(value)))
}

// multicastNumber is a byte, the one size that every Unix takes for IPv4's multicast options.
func multicastNumber(n int) []byte { return []byte{byte(n)} }

// datagramError returns nil if the call should only be made again later.
func datagramError(call string, err error) error {
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
		return nil
	}
	return os.NewSyscallError(call, err)
}
