//go:build darwin || freebsd || openbsd

package driver

import (
	"net/netip"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func (s *udpSocket) probeOffload() {}

// tune makes room for the largest datagram: these kernels refuse one that is over the send buffer, 9 KiB by default.
func (s *udpSocket) tune() error {
	_ = setNumber(s.fd, unix.SOL_SOCKET, unix.SO_SNDBUF, slotBytes)
	if size, _ := unix.GetsockoptInt(int(s.fd), unix.SOL_SOCKET, unix.SO_RCVBUF); size < 2*slotBytes {
		_ = setNumber(s.fd, unix.SOL_SOCKET, unix.SO_RCVBUF, 2*slotBytes)
	}
	return nil
}

// disconnect connects to port 0, which these kernels refuse only after they have let go of the peer.
func (s *udpSocket) disconnect() error {
	var nowhere unix.Sockaddr = new(unix.SockaddrInet4)
	if s.is6 {
		nowhere = new(unix.SockaddrInet6)
	}
	err := unix.Connect(int(s.fd), nowhere)
	if !(system{}).RemoteAddr(s.fd).IsValid() {
		return nil
	}
	return os.NewSyscallError("connect", err)
}

func (s *udpSocket) receiveOne(b []byte) (int, netip.AddrPort, error) {
	n, from, err := syscall.Recvfrom(int(s.fd), b, 0)
	return n, addrPort(from), err
}

func (s *udpSocket) sendOne(b []byte, to netip.AddrPort) (err error) {
	var address unix.Sockaddr
	if to.IsValid() {
		if address, err = s.sockaddr(to); err != nil {
			return err
		}
	}
	return unix.Sendto(int(s.fd), b, 0, address)
}
