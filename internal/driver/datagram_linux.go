package driver

import (
	"encoding/binary"
	"net/netip"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// spreadsDatagrams says that the sockets that share a port each get some of its peers.
const spreadsDatagrams = true

const (
	messagesPerSend = 64
	// A run of datagrams of one size to one peer crosses the kernel as one message, within these bounds.
	maxSegments     = 64
	maxSegmentBytes = 1472
	maxRunBytes     = 65507
)

// offload is what a socket knows of segmentation.
type offload struct {
	segmentBytes int // the largest datagram that may be part of a run
}

// message is struct mmsghdr.
type message struct {
	unix.Msghdr
	size uint32
}

// messageParts are what a message points to.
type messageParts struct {
	vector  unix.Iovec
	control [8]uint64 // room for a segment size and a packet's addresses
	name    unix.RawSockaddrInet6
}

type batchHeaders struct {
	in       [DatagramsPerTurn]message
	inParts  [DatagramsPerTurn]messageParts
	clean    int // how many at the end of in are ready for the kernel
	out      [messagesPerSend]message
	outParts [messagesPerSend]messageParts
	runs     [messagesPerSend]int // the datagrams in each of out
}

func (s *udpSocket) probeOffload() {
	if _, err := unix.GetsockoptInt(int(s.fd), unix.IPPROTO_UDP, unix.UDP_SEGMENT); err == nil {
		s.offload.segmentBytes = maxSegmentBytes
	}
}

func (s *udpSocket) tune() error {
	// A kernel that lacks one of these is only slower, or passes on groups that other sockets joined.
	s.probeOffload()
	_ = setFlag(s.fd, unix.IPPROTO_UDP, unix.UDP_GRO, true)
	_ = setFlag(s.fd, unix.IPPROTO_IP, unix.IP_MULTICAST_ALL, false)
	if s.is6 {
		_ = setFlag(s.fd, unix.IPPROTO_IPV6, unix.IPV6_MULTICAST_ALL, false)
	}
	if s.follower {
		return setFlag(s.fd, unix.IPPROTO_IP, unix.IP_PKTINFO, true)
	}
	return nil
}

// disconnect binds again if it must: Linux takes back a port that it chose itself.
func (s *udpSocket) disconnect() error {
	port, nowhere := s.LocalAddr().Port(), unix.RawSockaddrInet6{Family: unix.AF_UNSPEC}
	if _, _, errno := syscall.RawSyscall(unix.SYS_CONNECT, uintptr(s.fd), uintptr(unsafe.Pointer(&nowhere)), unix.SizeofSockaddrInet6); errno != 0 {
		return os.NewSyscallError("connect", errno)
	}
	if local := s.LocalAddr(); local.Port() == 0 {
		address, err := s.sockaddr(netip.AddrPortFrom(local.Addr(), port))
		if err == nil {
			err = unix.Bind(int(s.fd), address)
		}
		return os.NewSyscallError("bind", err)
	}
	return nil
}

func (s *udpSocket) Receive(b *Batch) ([]Incoming, error) {
	b.reset()
	h := &b.headers
	for i := range DatagramsPerTurn - h.clean {
		m, parts := &h.in[i], &h.inParts[i]
		parts.point(m, b.slots[i*slotBytes:][:slotBytes], unix.SizeofSockaddrInet6, len(parts.control)*8)
	}
	h.clean = DatagramsPerTurn
	n, errno := exchange(unix.SYS_RECVMMSG, s.fd, h.in[:])
	if errno != 0 {
		return nil, datagramError("recvmmsg", errno)
	}
	h.clean -= n
	for i := range n {
		m, parts := &h.in[i], &h.inParts[i]
		segment, broadcast := parts.readControl(int(m.Controllen))
		if broadcast {
			continue
		}
		data, from := b.slots[i*slotBytes:][:m.size:m.size], parts.sender()
		for ; segment > 0 && len(data) > segment; data = data[segment:] {
			b.incoming = append(b.incoming, Incoming{Data: data[:segment:segment], From: from})
		}
		b.incoming = append(b.incoming, Incoming{data, from, m.Flags&unix.MSG_TRUNC != 0})
	}
	return b.incoming, nil
}

// exchange cannot block, so it bypasses the scheduler.
func exchange(call uintptr, fd FD, messages []message) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(&messages[0])), uintptr(len(messages)), 0, 0, 0)
	return int(n), errno
}

func (p *messageParts) point(m *message, data []byte, nameBytes uint32, controlBytes int) {
	p.vector.Base = unsafe.SliceData(data)
	p.vector.SetLen(len(data))
	m.Iov, m.Iovlen, m.Name, m.Namelen = &p.vector, 1, nil, nameBytes
	if nameBytes > 0 {
		m.Name = (*byte)(unsafe.Pointer(&p.name))
	}
	m.Control = (*byte)(unsafe.Pointer(&p.control))
	m.SetControllen(controlBytes)
}

// readControl returns the size of the datagrams that the kernel merged, if it did, and whether they were broadcast.
func (p *messageParts) readControl(size int) (segment int, broadcast bool) {
	for at := 0; at+unix.SizeofCmsghdr < size; {
		header := (*unix.Cmsghdr)(unsafe.Add(unsafe.Pointer(&p.control), at))
		switch data := unsafe.Add(unsafe.Pointer(header), unix.SizeofCmsghdr); {
		case header.Level == unix.IPPROTO_UDP && header.Type == unix.UDP_GRO:
			segment = int(*(*int32)(data))
		case header.Level == unix.IPPROTO_IP && header.Type == unix.IP_PKTINFO:
			// Spec_dst is an address of this host.
			info := (*unix.Inet4Pktinfo)(data)
			broadcast = info.Addr != info.Spec_dst && info.Spec_dst != [4]byte{} && !netip.AddrFrom4(info.Addr).IsMulticast()
		}
		at += unix.CmsgSpace(int(header.Len) - unix.SizeofCmsghdr)
	}
	return segment, broadcast
}

func portOf(name *unix.RawSockaddrInet6) []byte { return (*[2]byte)(unsafe.Pointer(&name.Port))[:] }

func (p *messageParts) sender() netip.AddrPort {
	port := binary.BigEndian.Uint16(portOf(&p.name))
	if p.name.Family == unix.AF_INET {
		return netip.AddrPortFrom(netip.AddrFrom4((*unix.RawSockaddrInet4)(unsafe.Pointer(&p.name)).Addr), port)
	}
	return addrPort6(p.name.Addr, p.name.Scope_id, int(port))
}

// putName fills in a struct sockaddr of either family, and returns its size.
func putName(name *unix.RawSockaddrInet6, addr netip.Addr, port uint16, zone uint32) (size uint32) {
	if addr.Is4() {
		*(*unix.RawSockaddrInet4)(unsafe.Pointer(name)), size = unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: addr.As4()}, unix.SizeofSockaddrInet4
	} else {
		*name, size = unix.RawSockaddrInet6{Family: unix.AF_INET6, Addr: addr.As16(), Scope_id: zone}, unix.SizeofSockaddrInet6
	}
	binary.BigEndian.PutUint16(portOf(name), port)
	return size
}

func (s *udpSocket) Send(b *Batch, datagrams []Outgoing, payload []byte) (int, error) {
	h := &b.headers
	count, err := s.pack(h, datagrams, payload)
	if count == 0 {
		return 0, os.NewSyscallError("sendmmsg", err)
	}
	n, errno := exchange(unix.SYS_SENDMMSG, s.fd, h.out[:count])
	if errno == 0 {
		sent := 0
		for _, run := range h.runs[:n] {
			sent += run
		}
		return sent, nil
	}
	if h.runs[0] == 1 || errno == unix.EAGAIN || errno == unix.ECONNREFUSED {
		return 0, datagramError("sendmmsg", errno)
	}
	// If the first can leave alone, the fault was the run's: the path is too narrow for it, or cannot segment at all.
	sent, err := s.Send(b, datagrams[:1], payload)
	if sent == 1 && errno == unix.EIO {
		s.offload.segmentBytes = 0
	} else if sent == 1 && (errno == unix.EINVAL || errno == unix.EMSGSIZE) {
		s.offload.segmentBytes = datagrams[0].Size - 1
	}
	return sent, err
}

func (s *udpSocket) SendAlone(b []byte, to netip.AddrPort) (bool, error) {
	var name unix.RawSockaddrInet6
	var named *unix.RawSockaddrInet6
	var nameBytes uint32
	if to.IsValid() {
		addr, zone, err := s.native(to.Addr())
		if err != nil {
			return false, err
		}
		named, nameBytes = &name, putName(&name, addr, to.Port(), zone)
	}
	_, _, errno := syscall.RawSyscall6(unix.SYS_SENDTO, uintptr(s.fd), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)), 0,
		uintptr(unsafe.Pointer(named)), uintptr(nameBytes))
	if errno != 0 {
		return false, datagramError("sendto", errno)
	}
	return true, nil
}

// pack makes messages of the leading datagrams. An error is that of the one that it stopped at.
func (s *udpSocket) pack(h *batchHeaders, datagrams []Outgoing, payload []byte) (count int, _ error) {
	for ; count < messagesPerSend && len(datagrams) > 0; count++ {
		parts, first := &h.outParts[count], datagrams[0]
		nameBytes, controlBytes := uint32(0), 0
		if first.To.IsValid() {
			addr, zone, err := s.native(first.To.Addr())
			if err != nil {
				return count, err
			}
			nameBytes = putName(&parts.name, addr, first.To.Port(), zone)
		}
		run, size := s.leadingRun(datagrams)
		if run > 1 {
			header := (*unix.Cmsghdr)(unsafe.Pointer(&parts.control))
			header.Level, header.Type = unix.IPPROTO_UDP, unix.UDP_SEGMENT
			header.SetLen(unix.CmsgLen(2))
			*(*uint16)(unsafe.Add(unsafe.Pointer(header), unix.SizeofCmsghdr)) = uint16(first.Size)
			controlBytes = unix.CmsgSpace(2)
		}
		parts.point(&h.out[count], payload[:size], nameBytes, controlBytes)
		h.runs[count], datagrams, payload = run, datagrams[run:], payload[size:]
	}
	return count, nil
}

// leadingRun measures the datagrams that the kernel can cut from one message: all of one size, but that the last may be shorter.
func (s *udpSocket) leadingRun(datagrams []Outgoing) (run, size int) {
	first := datagrams[0]
	run, size = 1, first.Size
	if first.Size > s.offload.segmentBytes {
		return run, size
	}
	for _, d := range datagrams[1:min(len(datagrams), maxSegments)] {
		if d.To != first.To || d.Size == 0 || d.Size > first.Size || size+d.Size > maxRunBytes {
			break
		}
		if run, size = run+1, size+d.Size; d.Size < first.Size {
			break
		}
	}
	return run, size
}

func (s *udpSocket) setSourceMembership(join bool, group, source netip.Addr, link int) error {
	type storage struct { // struct sockaddr_storage
		_    [0]uintptr
		name unix.RawSockaddrInet6
		_    [128 - unix.SizeofSockaddrInet6]byte
	}
	request := struct { // struct group_source_req
		link          uint32
		group, source storage
	}{link: uint32(link)}
	putName(&request.group.name, group, 0, 0)
	putName(&request.source.name, source, 0, 0)
	level, option := unix.IPPROTO_IP, unix.MCAST_LEAVE_SOURCE_GROUP
	if group.Is6() {
		level = unix.IPPROTO_IPV6
	}
	if join {
		option = unix.MCAST_JOIN_SOURCE_GROUP
	}
	return setOption(s.fd, level, option, unsafe.Slice((*byte)(unsafe.Pointer(&request)), unsafe.Sizeof(request)))
}
