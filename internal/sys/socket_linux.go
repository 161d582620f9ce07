package sys

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const keepAliveIdle = unix.TCP_KEEPIDLE

// DeferPortChoice has a socket that is bound to port 0 get its port when it connects, when the kernel knows
// that it may share one with connections to other peers. Failing only makes ports run out sooner.
func DeferPortChoice(fd int) {
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1)
}

// Backlog returns how many bytes the kernel has received that were not read, and sent that were not acknowledged.
func Backlog(fd int) (unread, unacknowledged int) {
	in, _ := unix.IoctlGetUint32(fd, unix.SIOCINQ)
	out, _ := unix.IoctlGetUint32(fd, unix.SIOCOUTQ)
	return int(in), int(out)
}

// PeerName returns the peer's address, even after a reset, when getpeername no longer does.
func PeerName(fd int) (syscall.Sockaddr, error) {
	address, err := syscall.Getpeername(fd)
	if err == nil {
		return address, nil
	}
	// SO_PEERNAME refuses a buffer that is longer than the address.
	var v6 unix.RawSockaddrInet6
	for _, size := range []uint32{unix.SizeofSockaddrInet6, unix.SizeofSockaddrInet4} {
		_, _, errno := syscall.RawSyscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_PEERNAME,
			uintptr(unsafe.Pointer(&v6)), uintptr(unsafe.Pointer(&size)), 0)
		port := (*[2]byte)(unsafe.Pointer(&v6.Port))
		switch number := int(port[0])<<8 | int(port[1]); {
		case errno != 0:
		case v6.Family == unix.AF_INET6:
			return &syscall.SockaddrInet6{Port: number, Addr: v6.Addr, ZoneId: v6.Scope_id}, nil
		case v6.Family == unix.AF_INET:
			return &syscall.SockaddrInet4{Port: number, Addr: (*unix.RawSockaddrInet4)(unsafe.Pointer(&v6)).Addr}, nil
		}
	}
	return nil, err
}
