//go:build unix

package driver

import (
	"errors"
	"math"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gyre/gyre/internal/sys"
)

// FD is a socket's descriptor.
type FD int32

// system is the operating system's Network.
type system struct{}

func (n system) Listen(on netip.AddrPort, options ListenOptions) (FD, netip.AddrPort, error) {
	fd, err := openSocket(on.Addr())
	if err != nil {
		return 0, netip.AddrPort{}, err
	}
	if err := n.listen(fd, on, options); err != nil {
		n.Close(fd)
		return 0, netip.AddrPort{}, err
	}
	return fd, n.LocalAddr(fd), nil
}

func (n system) listen(fd FD, on netip.AddrPort, options ListenOptions) error {
	err := errors.Join(setFlag(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, true),
		n.SetNoDelay(fd, options.NoDelay), n.SetKeepAlive(fd, options.KeepAlive))
	if err == nil && options.ReusePort {
		err = setFlag(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, true)
	}
	if err == nil && on.Addr().Is6() {
		err = setIPv6Only(fd, on.Addr(), options.IPv6Only)
	}
	if err == nil {
		err = bind(fd, on)
	}
	if err != nil {
		return err
	}
	// The kernel cuts the backlog down to its own limit.
	return os.NewSyscallError("listen", unix.Listen(int(fd), math.MaxUint16))
}

func (n system) Open(from netip.AddrPort, to netip.Addr) (FD, error) {
	fd, err := openSocket(to)
	if err != nil || !from.IsValid() {
		return fd, err
	}
	if from.Port() == 0 {
		sys.DeferPortChoice(int(fd))
	}
	if err := bind(fd, from); err != nil {
		n.Close(fd)
		return 0, err
	}
	return fd, nil
}

func setIPv6Only(fd FD, on netip.Addr, only bool) error {
	err := setFlag(fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, only)
	if errors.Is(err, unix.EINVAL) && !only { // OpenBSD has no socket for both families
		if err = nil; on.IsUnspecified() {
			err = os.NewSyscallError("setsockopt", unix.EAFNOSUPPORT)
		}
	}
	return err
}

func bind(fd FD, to netip.AddrPort) error {
	address, err := sockaddr(to)
	if err != nil {
		return err
	}
	return os.NewSyscallError("bind", unix.Bind(int(fd), address))
}

func openSocket(to netip.Addr) (FD, error) {
	family := unix.AF_INET
	if to.Is6() {
		family = unix.AF_INET6
	}
	fd, err := sys.Socket(family, unix.SOCK_STREAM)
	return FD(fd), os.NewSyscallError("socket", err)
}

func (system) SetNoDelay(fd FD, on bool) error {
	return setFlag(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, on)
}

func (system) SetKeepAlive(fd FD, period time.Duration) error {
	if err := setFlag(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, period > 0); err != nil || period <= 0 {
		return err
	}
	seconds := int(min((period-1)/time.Second+1, math.MaxInt32))
	return os.NewSyscallError("setsockopt", sys.SetKeepAliveTimes(int(fd), seconds))
}

func (system) ResetOnClose(fd FD) {
	// This fails only on a connection that is dead already.
	_ = unix.SetsockoptLinger(int(fd), unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
}

func (system) CloseWrite(fd FD) error {
	err := unix.Shutdown(int(fd), unix.SHUT_WR)
	if errors.Is(err, unix.ENOTCONN) {
		err = unix.ECONNRESET // nothing else disconnects an established socket
	}
	return os.NewSyscallError("shutdown", err)
}

func (system) LocalAddr(fd FD) netip.AddrPort {
	address, _ := syscall.Getsockname(int(fd))
	return addrPort(address)
}

func (system) RemoteAddr(fd FD) netip.AddrPort {
	address, _ := sys.PeerName(int(fd))
	return addrPort(address)
}

func (system) Backlog(fd FD) (unread, unacknowledged int) { return sys.Backlog(int(fd)) }

func (system) Close(fd FD) { sys.CloseSocket(int(fd)) }

func setFlag(fd FD, level, option int, on bool) error {
	value := 0
	if on {
		value = 1
	}
	return os.NewSyscallError("setsockopt", unix.SetsockoptInt(int(fd), level, option, value))
}

func sockaddr(a netip.AddrPort) (unix.Sockaddr, error) {
	if a.Addr().Is4() {
		return &unix.SockaddrInet4{Port: int(a.Port()), Addr: a.Addr().As4()}, nil
	}
	zone, err := zoneIndex(a.Addr().Zone())
	return &unix.SockaddrInet6{Port: int(a.Port()), Addr: a.Addr().As16(), ZoneId: zone}, err
}

// addrPort takes the standard library's addresses, since on Linux x/sys makes a further system call for each.
func addrPort(address syscall.Sockaddr) netip.AddrPort {
	switch a := address.(type) {
	case *syscall.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *syscall.SockaddrInet6:
		return addrPort6(a.Addr, a.ZoneId, a.Port)
	}
	return netip.AddrPort{}
}

// unixCalls is the part of a Driver that every Unix back end shares.
type unixCalls struct{}

func (unixCalls) Network() Network { return system{} }

func (unixCalls) TrySend(s *Socket, bufs [][]byte) (int, error) {
	n, errno := sys.SendVectors(int(s.FD), bufs)
	if errno == unix.EAGAIN || errno == unix.EINTR {
		return 0, nil
	}
	return sendResult(n, errno)
}

func sendResult(n int, errno syscall.Errno) (int, error) {
	if errno != 0 {
		return 0, os.NewSyscallError("send", errno)
	}
	return n, nil
}

// startConnect begins a connection. The socket turns writable when connectResult has the outcome.
func startConnect(fd FD, to netip.AddrPort) error {
	address, err := sockaddr(to)
	if err != nil {
		return err
	}
	err = unix.Connect(int(fd), address)
	if errors.Is(err, unix.EINPROGRESS) || errors.Is(err, unix.EINTR) {
		return nil
	}
	return os.NewSyscallError("connect", err)
}

func connectResult(fd FD) error {
	errno, err := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_ERROR)
	if err == nil && errno != 0 {
		err = syscall.Errno(errno)
	}
	return os.NewSyscallError("connect", err)
}

// lostOneConnection reports whether an accept error concerns only the connection at the head of the queue.
func lostOneConnection(errno syscall.Errno) bool {
	return errno == unix.ECONNABORTED || errno == unix.EINTR || errno == unix.EPROTO
}
