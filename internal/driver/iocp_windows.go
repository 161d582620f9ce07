package driver

import (
	"errors"
	"io"
	"net/netip"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/gyre/gyre/internal/queue"
	"github.com/gyre/gyre/internal/sys"
)

// sendBytes bounds one send. Windows takes a send whole, however large, which would defeat back-pressure.
const sendBytes = 256 << 10

// Socket.state under IOCP.
const (
	receiving uint32 = 1 << iota
	probing          // a receive of no bytes is outstanding
	accepting
	gone
)

var backends = []Backend{{"iocp", openIOCP}}

type operationKind uint8

const (
	kindProbe operationKind = iota
	kindSend
	kindConnect
	kindWatch  // the operation is the start of an afdPoll
	kindAccept // the operation is the start of a pendingAccept
)

// operation is one overlapped call. From its start to its completion it is the kernel's, and its record keeps it alive.
type operation struct {
	overlapped windows.Overlapped // first, so that the port's pointer to it points to the whole
	record     *record
	refusal    error // of a call that failed at once, and so never reaches the port
	bytes      uint32
	kind       operationKind
}

// record is what IOCP needs of a socket beyond Socket.
type record struct {
	socket      *Socket
	input       operation // the probe
	output      operation // a send, or the connect
	sending     *byte     // keeps the bytes alive
	listener    *listener
	outstanding int
}

// iocp waits for input with a receive of no bytes, and then reads without blocking, so an idle socket holds no buffer.
// A call that succeeds at once is answered through the port like any other.
type iocp struct {
	registry
	watches
	afd     afdWatches
	port    port
	records []*record // by slot
	done    queue.FIFO[*operation]
	buffer  readBuffer
}

func openIOCP() (Driver, error) {
	d := &iocp{buffer: make([]byte, readBytes)}
	if err := d.port.open(); err != nil {
		return nil, err
	}
	d.afd.watches, d.afd.port, d.kernel = &d.watches, &d.port, &d.afd
	return d, nil
}

func (d *iocp) Start() error     { return nil }
func (d *iocp) Wake()            { d.port.wake() }
func (d *iocp) Close() error     { return errors.Join(d.afd.close(&d.done), d.port.close()) }
func (d *iocp) Network() Network { return system{} }

func (d *iocp) Attach(s *Socket) error {
	// Overlapped calls ignore the non-blocking mode. It is for the reads after a probe, and for TrySend.
	if err := control(s.FD, fionbio, uint32(1)); err != nil {
		return err
	}
	if err := d.port.add(s.FD); err != nil {
		return err
	}
	d.add(s)
	if int(s.key.slot) == len(d.records) {
		d.records = append(d.records, nil)
	}
	d.records[s.key.slot] = &record{socket: s}
	return nil
}

// Detach closes only once the calls have come back, since closing under a receive can turn the FIN into a reset.
func (d *iocp) Detach(s *Socket) {
	s.state = gone
	if r := d.records[s.key.slot]; r.outstanding == 0 {
		d.release(r)
	} else {
		_ = windows.CancelIoEx(windows.Handle(s.FD), nil) // fails if they have all completed meanwhile
	}
}

func (d *iocp) release(r *record) {
	if r.listener != nil {
		r.listener.close()
	}
	d.records[r.socket.key.slot] = nil
	d.retire(r.socket)
}

// prepare readies an operation for a call, whose result must go to started.
func (r *record) prepare(op *operation, kind operationKind) *windows.Overlapped {
	*op = operation{record: r, kind: kind}
	r.outstanding++
	return &op.overlapped
}

func (d *iocp) started(op *operation, err error) {
	if err != nil && !errors.Is(err, windows.ERROR_IO_PENDING) {
		op.refusal = err
		d.done.Push(op)
	}
}

// result returns the bare error of an operation that is done.
func (op *operation) result() error {
	if op.refusal != nil || op.overlapped.Internal == uintptr(windows.STATUS_SUCCESS) {
		return op.refusal
	}
	var bytes, flags uint32
	return windows.WSAGetOverlappedResult(windows.Handle(op.record.socket.FD), &op.overlapped, &bytes, false, &flags)
}

func (d *iocp) Connect(s *Socket, to netip.AddrPort) error {
	address, err := prepareConnect(s.FD, to)
	if err != nil {
		return err
	}
	r := d.records[s.key.slot]
	d.started(&r.output, windows.ConnectEx(windows.Handle(s.FD), address, nil, 0, &r.output.bytes, r.prepare(&r.output, kindConnect)))
	return nil
}

func (d *iocp) connected(s *Socket, err error) {
	if err == nil { // without this, shutdown and getpeername fail
		err = windows.Setsockopt(windows.Handle(s.FD), windows.SOL_SOCKET, windows.SO_UPDATE_CONNECT_CONTEXT, nil, 0)
	}
	s.Handler.Connected(callError("connect", err))
}

func (d *iocp) Receive(s *Socket) {
	s.state |= receiving
	d.probe(s)
}

// Cancel leaves the probe outstanding, since that takes no bytes.
func (d *iocp) Cancel(s *Socket) { s.state &^= receiving }

func (d *iocp) probe(s *Socket) {
	if s.state&(receiving|probing) != receiving {
		return
	}
	s.state |= probing
	r := d.records[s.key.slot]
	var flags uint32
	d.started(&r.input, windows.WSARecv(windows.Handle(s.FD), &windows.WSABuf{Buf: &d.buffer[0]}, 1, nil, &flags, r.prepare(&r.input, kindProbe), nil))
}

func (d *iocp) probed(s *Socket, err error) {
	s.state &^= probing
	var n, flags uint32
	var place []byte
	if err == nil {
		if s.state&receiving == 0 {
			return
		}
		place = d.buffer.place(s)
		err = windows.WSARecv(windows.Handle(s.FD), &windows.WSABuf{Len: uint32(len(place)), Buf: &place[0]}, 1, &n, &flags, nil, nil)
	}
	switch {
	case errors.Is(err, windows.WSAEWOULDBLOCK):
	case err != nil:
		s.state &^= receiving
		s.Handler.Received(nil, callError("recv", err))
	case n == 0:
		s.state &^= receiving
		s.Handler.Received(nil, io.EOF)
	default:
		d.buffer.deliver(s, place[:n])
	}
	d.probe(s)
}

func (d *iocp) Send(s *Socket, b []byte) {
	r := d.records[s.key.slot]
	r.sending = unsafe.SliceData(b)
	vector := windows.WSABuf{Len: uint32(min(len(b), sendBytes)), Buf: r.sending}
	d.started(&r.output, windows.WSASend(windows.Handle(s.FD), &vector, 1, nil, 0, r.prepare(&r.output, kindSend), nil))
}

func (d *iocp) TrySend(s *Socket, bufs [][]byte) (int, error) {
	var vectors [sys.MaxVectors]windows.WSABuf
	room := sendBytes
	for i, b := range bufs {
		size := min(len(b), room)
		vectors[i] = windows.WSABuf{Len: uint32(size), Buf: unsafe.SliceData(b)}
		room -= size
	}
	var n uint32
	err := windows.WSASend(windows.Handle(s.FD), &vectors[0], uint32(len(bufs)), &n, 0, nil, nil)
	if err == nil {
		return int(n), nil
	}
	if errors.Is(err, windows.WSAEWOULDBLOCK) {
		return 0, nil
	}
	return 0, callError("send", err)
}

func (d *iocp) Poll(timeout time.Duration) (bool, error) {
	if d.hasWork() {
		timeout = 0
	}
	entries, err := d.port.wait(timeout)
	for _, entry := range entries {
		if op := entry.operation; op != nil {
			op.bytes = entry.bytes
			d.done.Push(op)
		}
	}
	clear(entries)
	return d.hasWork(), err
}

func (d *iocp) hasWork() bool { return d.done.Len()+len(d.detached) > 0 }

func (d *iocp) Dispatch() int {
	count := d.done.Len()
	for range count {
		d.complete(d.done.Pop())
	}
	d.dispatchWatches()
	d.dispatchDetached()
	return count
}

func (d *iocp) complete(op *operation) {
	if op.kind == kindWatch {
		d.afd.completed(op)
		return
	}
	r := op.record
	r.outstanding--
	switch s := r.socket; {
	case s.state&gone != 0: // whatever the status: a cancelled call does not always say so
		if r.outstanding == 0 {
			d.release(r)
		}
	case op.kind == kindProbe:
		d.probed(s, op.result())
	case op.kind == kindSend:
		r.sending = nil
		if err := op.result(); err != nil {
			s.Handler.Sent(0, callError("send", err))
		} else {
			s.Handler.Sent(int(op.bytes), nil)
		}
	case op.kind == kindConnect:
		d.connected(s, op.result())
	default:
		d.accepted((*pendingAccept)(unsafe.Pointer(op)))
	}
}
