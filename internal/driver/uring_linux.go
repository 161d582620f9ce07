package driver

import (
	"errors"
	"io"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gyre/gyre/internal/debug"
	"github.com/gyre/gyre/internal/queue"
	"github.com/gyre/gyre/internal/sys"
	"github.com/gyre/gyre/internal/uring"
)

// Socket.state under io_uring. The low bits are the operations in the kernel, and are also the top byte of their tags.
const (
	recvOp uint32 = 1 << iota
	sendOp
	connectOp
	wakeOp

	hasWatch // in ringDriver.watched
	wantsInput
	recvCancelled
	// inBulk is a fast sender. A multishot receive would let it take every buffer, and go on after a pause,
	// and the buffers it went through would not fit the cache. So until its messages are small again, the ring
	// only says when it is readable, and it gets one read a turn into a buffer that stays warm.
	inBulk
	awaitsReadable // its recvOp is that poll
	pollsRoom      // its sendOp is a poll
	starved        // in ringDriver.starved
	detaching

	anyOp = recvOp | sendOp | connectOp
)

const (
	bulkAboveBytes = 32 << 10 // received in one go
	bulkBelowBytes = 4 << 10

	awayPerEnter   = 50 * time.Microsecond
	maxExtraEnters = 12 // about as many sockets as a turn of epoll
)

type ringDriver struct {
	unixCalls
	registry
	watches
	watchSet ringWatches
	ring     *uring.Ring
	buffers  *uring.Buffers
	bulk     readBuffer
	watched  map[*Socket]*Watch
	waker    eventFD
	starved  queue.FIFO[*Socket] // their receive found no buffer
	// The latest socket to receive, and how much it has in a row.
	streak      key
	streakBytes int
	behindSince time.Time // when Dispatch ended, if sockets were waiting then
}

func openUring(shareBuffers bool) (Driver, error) {
	ring, err := uring.Open()
	if err != nil {
		return nil, err
	}
	d := &ringDriver{ring: ring, watched: map[*Socket]*Watch{}}
	if d.buffers, err = ring.ProvideBuffers(shareBuffers); err == nil {
		err = d.waker.open()
	}
	if err != nil {
		return nil, errors.Join(err, ring.Close())
	}
	if err := d.watchSet.open(&d.watches, ring); err != nil {
		return nil, errors.Join(err, ring.Close(), d.waker.close())
	}
	d.watchWaker()
	return d, nil
}

func (d *ringDriver) Start() error     { return d.ring.Enable() }
func (d *ringDriver) Wake()            { d.waker.wake() }
func (d *ringDriver) HandOver(on bool) { d.ring.HandsOver = on }
func (d *ringDriver) Close() error {
	return errors.Join(d.ring.Close(), d.waker.close(), d.watchSet.close())
}

func tag(op uint32, k key) uint64 { return uint64(op)<<56 | uint64(k.generation)<<32 | uint64(k.slot) }

func (d *ringDriver) watchWaker() {
	d.ring.Push(uring.Submission{Op: uring.OpPoll, FD: int32(d.waker.fd), Len: uring.PollMultishot,
		OpFlags: uring.PollEvents(unix.POLLIN), Tag: tag(wakeOp, key{})})
}

func pollOnce(events uint16) uring.Submission {
	return uring.Submission{Op: uring.OpPoll, OpFlags: uring.PollEvents(events)}
}

func (d *ringDriver) submit(s *Socket, op uint32, entry uring.Submission) {
	s.state |= op
	entry.FD, entry.Tag = int32(s.FD), tag(op, s.key)
	d.ring.Push(entry)
}

func (d *ringDriver) cancel(s *Socket, op uint32) {
	d.ring.Push(uring.Submission{Op: uring.OpCancel, Flags: uring.SkipSuccess, Addr: tag(op, s.key)})
}

func (d *ringDriver) Attach(s *Socket) error {
	d.add(s)
	return nil
}

// Detach closes only once nothing is in the kernel: closing cancels nothing, and a queued entry names the descriptor by number.
func (d *ringDriver) Detach(s *Socket) {
	d.stopWatch(s)
	s.state = s.state&anyOp | detaching
	for op := recvOp; op <= connectOp; op <<= 1 {
		if s.state&op != 0 {
			d.cancel(s, op)
		}
	}
	if s.state&anyOp == 0 {
		d.retire(s)
	}
}

func (d *ringDriver) Connect(s *Socket, to netip.AddrPort) error {
	err := startConnect(s.FD, to)
	if err == nil {
		d.submit(s, connectOp, pollOnce(unix.POLLOUT))
	}
	return err
}

func (d *ringDriver) Receive(s *Socket) {
	s.state |= wantsInput
	d.armReceive(s)
}

func (d *ringDriver) armReceive(s *Socket) {
	if s.state&(wantsInput|recvOp|starved) != wantsInput {
		return
	}
	s.state &^= recvCancelled | awaitsReadable
	entry := uring.Submission{Op: uring.OpRecv, Flags: uring.SelectBuffer, Modifiers: uring.RecvMultishot}
	if s.state&inBulk != 0 {
		s.state |= awaitsReadable
		entry = pollOnce(unix.POLLIN)
	} else if s.state&oneShot != 0 {
		entry.Modifiers = 0
	}
	d.submit(s, recvOp, entry)
}

func (d *ringDriver) Cancel(s *Socket) {
	s.state &^= wantsInput
	d.cancelReceive(s)
}

func (d *ringDriver) cancelReceive(s *Socket) {
	if s.state&(recvOp|recvCancelled) == recvOp {
		s.state |= recvCancelled
		d.cancel(s, recvOp)
	}
}

func (d *ringDriver) Poll(timeout time.Duration) (bool, error) {
	// Re-arming more than the buffers can serve would only starve the rest again.
	for range min(d.starved.Len(), uring.Receives) {
		s := d.starved.Pop()
		s.state &^= starved
		d.armReceive(s)
	}
	if len(d.detached)+d.starved.Len()+d.fired.Len() > 0 {
		timeout = 0
	}
	extra := d.extraEnters()
	err := d.ring.Enter(timeout)
	for ; extra > 0 && err == nil && d.ring.Behind(); extra-- {
		err = d.ring.Enter(0)
	}
	return d.ring.Ready() || len(d.detached)+d.fired.Len() > 0, err
}

// extraEnters gives waiting sockets their share of a turn that has spent long on other things. From Linux 6.13
// one enter serves only 20, which is otherwise best: the peers work on their answers meanwhile.
func (d *ringDriver) extraEnters() (count int) {
	if !d.behindSince.IsZero() {
		count, d.behindSince = int(min(time.Since(d.behindSince)/awayPerEnter, maxExtraEnters)), time.Time{}
	}
	return count
}

func (d *ringDriver) Dispatch() (count int) {
	d.streak = key{}
	for d.ring.Ready() {
		for _, c := range d.ring.Completed() {
			count += d.complete(c)
		}
	}
	d.dispatchDetached()
	if count += d.dispatchWatches(); d.ring.Behind() {
		d.behindSince = time.Now()
	}
	return count
}

func (d *ringDriver) complete(c uring.Completion) (answers int) {
	op, last := uint32(c.Tag>>56), c.Flags&uring.More == 0
	s := d.find(key{uint32(c.Tag), uint32(c.Tag>>32) & generationMask})
	if s == nil {
		if op == wakeOp && last {
			d.watchWaker()
		} else if c.Tag == watchTag {
			d.watchSet.collect()
		}
		return 0
	}
	if last {
		s.state &^= op
	}
	b, errno := d.buffers.Take(c), syscall.Errno(max(-c.Result, 0))
	if s.state&(pollsInput|pollsEnd|released) != 0 && d.completeLocal(s, op, c.Result, b) {
		return 1
	}
	if s.state&detaching != 0 {
		if s.state&anyOp == 0 {
			d.retire(s)
		}
		return 0
	}
	switch op {
	case recvOp:
		if s.state&awaitsReadable != 0 && errno == 0 {
			d.readBulk(s)
		} else {
			d.received(s, b, errno)
			debug.Poison(b)
		}
	case sendOp:
		d.sent(s, c.Result, errno)
	case connectOp:
		if errno != 0 {
			s.Handler.Connected(os.NewSyscallError("poll", errno))
		} else {
			s.Handler.Connected(connectResult(s.FD))
		}
	}
	return 1
}

func (d *ringDriver) received(s *Socket, b []byte, errno syscall.Errno) {
	switch {
	case len(b) > 0:
		d.gaugeRate(s, len(b))
		d.bulk.deliver(s, b)
	case errno == unix.ENOBUFS:
		s.state |= starved
		d.starved.Push(s)
	case errno == unix.ECANCELED, errno == unix.EINTR, errno == unix.EAGAIN:
	case errno != 0:
		s.state &^= wantsInput
		s.Handler.Received(nil, os.NewSyscallError("recv", errno))
	default:
		s.state &^= wantsInput
		s.Handler.Received(nil, io.EOF)
	}
	d.armReceive(s)
}

func (d *ringDriver) readBulk(s *Socket) {
	if s.state&wantsInput == 0 {
		return
	}
	place := d.bulk.place(s)
	if n, errno := sys.Receive(int(s.FD), place); errno != 0 {
		d.received(s, nil, errno)
	} else {
		d.received(s, place[:n], 0)
	}
}

// gaugeRate moves a socket into and out of bulk.
func (d *ringDriver) gaugeRate(s *Socket, n int) {
	if d.streak != s.key {
		d.streak, d.streakBytes = s.key, 0
	}
	d.streakBytes += n
	if d.streakBytes < bulkBelowBytes {
		s.state &^= inBulk
	} else if d.streakBytes > bulkAboveBytes {
		s.state |= inBulk
		d.cancelReceive(s)
	}
}
