package actor

import (
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/gyre/gyre/internal/debug"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

// A ring's tail is the next position to claim, and once no more may be claimed there, the reason.
const (
	outgrown = 1 << (63 - iota) // a larger ring follows
	retired                     // the inlet was idle, and the next sender makes a new one
	sealed                      // the actor is stopping

	positionMask = sealed - 1
)

const (
	firstRingSize = 4
	// A ring of up to crampedBytes grows if it is in steady use, even if it never fills.
	crampedBytes = 512
	// warmSlots is how many a sender fetches at a time.
	warmSlots = 128
	// An actor that runs dry after streamLength messages looks again after streamPause, and only then asks for a wake-up.
	// Chasing its senders message by message would take from them, each time, the cache lines that they are writing.
	streamLength = 16
	streamPause  = 5 * time.Microsecond
	// maxPausePasses ends a pause where the clock moves only every few milliseconds, as on Windows.
	maxPausePasses = 256
)

type cacheLine [64]byte

// inlet is a lock-free queue from any goroutine to one actor. A sender claims a position, fills its slot and then
// marks it, so a sender that is preempted holds up later messages to this actor, and never a loop.
type inlet[M any] struct {
	newest atomic.Pointer[ring[M]]
	awake  atomic.Bool // the parcel has been sent, and the owner has yet to run dry
	cell   *cell[M]
	_      cacheLine
	freed  atomic.Uint64 // trails taken. Senders read it only when they seem to be out of room.
	_      cacheLine

	// The rest is the owner's.
	oldest   *ring[M]
	taken    uint64
	stride   uint64        // how far freed may trail
	swept    uint64        // taken, at the last sweep
	lastDry  uint64        // taken, when it last ran dry
	resumeAt time.Duration // zero unless it is pausing
	passes   int           // of the pending phase, in this pause
	reported int64         // its share of Metrics.Mailbox
	notified bool          // the parcel has arrived, and may be sent again
	listed   bool          // for a sweep
	parcel   loop.Parcel
	_        cacheLine
}

type ring[M any] struct {
	slots []slot[M] // their number is a power of two
	base  uint64    // its first position
	next  atomic.Pointer[ring[M]]
	_     cacheLine
	tail  atomic.Uint64
	freed atomic.Uint64 // the inlet's, when a sender last had to look
	_     cacheLine
}

type slot[M any] struct {
	filled uint32 // the mark of its position; atomic, except in a burst
	warmth uint32 // never read
	letter[M]
}

func newRing[M any](base uint64, size int) *ring[M] {
	r := &ring[M]{slots: make([]slot[M], size), base: base}
	r.tail.Store(base)
	return r
}

func (r *ring[M]) at(position uint64) *slot[M] { return &r.slots[position&uint64(len(r.slots)-1)] }

// mark differs from what the position's slot held before.
func (r *ring[M]) mark(position uint64) uint32 { return uint32(position - r.base + 1) }

func (r *ring[M]) fill(position uint64, m *M, ask *call) {
	s := r.at(position)
	s.message = *m
	s.ask = ask
	atomic.StoreUint32(&s.filled, r.mark(position))
}

// cramped reports whether a small ring is in steady use. Its senders would have to read the inlet's freed too often.
func (r *ring[M]) cramped(tail uint64) bool {
	return uintptr(len(r.slots))*unsafe.Sizeof(r.slots[0]) <= crampedBytes && tail-r.base >= 4*uint64(len(r.slots))
}

// warm brings the cache lines of some free slots to this core, all at once. The atomic write that marks a slot
// would wait for each in turn.
func (r *ring[M]) warm(from uint64) {
	for position := from; position != from+warmSlots; position++ {
		r.at(position).warmth = 0
	}
}

func (a *cell[M]) openInlet() {
	in := &inlet[M]{cell: a, oldest: newRing[M](0, firstRingSize), stride: uint64(min(a.limit/16, stepsPerTurn))}
	in.parcel.Task = in
	in.newest.Store(in.oldest)
	a.inlet.CompareAndSwap(nil, in)
}

// end returns the newest ring and its tail. Whoever finds a ring outgrown makes the next, so nobody waits for another.
func (in *inlet[M]) end() (*ring[M], uint64) {
	for {
		r := in.newest.Load()
		tail := r.tail.Load()
		if tail&outgrown == 0 {
			return r, tail
		}
		if r.next.Load() == nil {
			r.next.CompareAndSwap(nil, newRing[M](tail&positionMask, 2*len(r.slots)))
		}
		in.newest.CompareAndSwap(r, r.next.Load())
	}
}

func (a *cell[M]) putInInlet(from *reactor.Loop, m *M, ask *call, pastLimit bool) (crowded *process, err error) {
	for {
		// In this order: if the actor is not stopping yet, its loop will find this inlet when it comes to seal it.
		in := a.inlet.Load()
		if a.is(stopping) {
			return nil, ErrStopped
		}
		if in == nil {
			a.openInlet()
			continue
		}
		r := in.newest.Load()
		tail := r.tail.Load()
		if tail > positionMask {
			if in.end(); tail&retired != 0 {
				a.inlet.CompareAndSwap(in, nil)
			}
			continue
		}
		freed := r.freed.Load() // may have passed a stale tail, hence the signed differences
		if int64(tail-freed)+a.queued.Load() >= int64(min(int(a.limit), len(r.slots))) {
			if latest := in.freed.Load(); latest != freed {
				freed = latest
				r.freed.Store(latest)
			}
		}
		if crowded = nil; int64(tail-freed)+a.queued.Load() >= int64(a.limit) {
			if crowded = &a.process; !pastLimit {
				return crowded, ErrMailboxFull
			}
		}
		if room := int64(len(r.slots)) - int64(tail-max(freed, r.base)); room <= 0 || r.cramped(tail) {
			r.tail.CompareAndSwap(tail, tail|outgrown)
		} else if r.tail.CompareAndSwap(tail, tail+1) {
			if from != nil && from != a.loop {
				in.fillFrom(hubs.Get(from), r, tail, m, ask)
				return crowded, nil
			}
			if tail%warmSlots == 0 && room > warmSlots && !debug.Enabled {
				r.warm(tail + 1)
			}
			if r.fill(tail, m, ask); from == nil {
				in.wake()
			} else {
				in.arrive()
			}
			return crowded, nil
		} else {
			standBack()
		}
	}
}

// standBack lets the sender that won a claim make many more, for a microsecond or so. If they took turns,
// each claim would wait for the tail to move between their cores.
func standBack() {
	for range 4096 { //nolint:revive // the time that it takes is the point
	}
}

// wake sends the parcel, unless the owner is sure to look again. A loop's news does without the flag,
// which would move between the cores with each message.
func (in *inlet[M]) wake() {
	if !in.awake.Load() && in.awake.CompareAndSwap(false, true) && !loop.Of(in.cell.loop).Deliver(&in.parcel) {
		in.miss()
	}
}

// miss is for a topic's branch, which alone outlives its loop.
func (in *inlet[M]) miss() { in.cell.state.Or(stopping) }

// Run is the arrival of the parcel.
func (in *inlet[M]) Run() {
	in.notified = true
	in.arrive()
}

func (in *inlet[M]) arrive() {
	a := in.cell
	if a.attach(); !in.listed {
		in.listed = true
		a.hub.sweepLater(in)
	}
	a.schedule()
}

// empty is for the owner. A position that is claimed and not yet filled counts as a message.
func (in *inlet[M]) empty() bool {
	if in == nil {
		return true
	}
	_, tail := in.end()
	return tail&positionMask == in.taken
}

// front returns the next slot, if it is filled.
func (in *inlet[M]) front() *slot[M] {
	for {
		if s := in.oldest.at(in.taken); atomic.LoadUint32(&s.filled) == in.oldest.mark(in.taken) {
			return s
		}
		next := in.oldest.next.Load()
		if next == nil || next.base != in.taken {
			return nil
		}
		in.oldest = next
	}
}

// release frees the slot that front gave.
func (in *inlet[M]) release(s *slot[M]) {
	// Writing to a line makes its way back to the sender quicker, but clearing a large message costs more than that saves.
	if unsafe.Sizeof(*s) <= 1024 || s.ask != nil || !in.cell.nodes.plain {
		s.letter = letter[M]{}
	}
	if in.taken++; in.taken-in.freed.Load() > in.stride {
		in.freed.Store(in.taken)
	}
}

// settle ends the actor's turn. To rest after a parcel, it asks senders for a wake-up and then reads the tail:
// either they see the flag after their claim, or this sees the claim.
func (in *inlet[M]) settle() {
	a := in.cell
	if in.freed.Load() != in.taken {
		in.freed.Store(in.taken)
	}
	taking := a.phase == running || a.phase == dying
	ready := taking && in.front() != nil
	streaming := taking && in.taken-in.lastDry >= streamLength
	resting := !ready && !streaming
	var waiting int64
	if in.notified || !taking || !resting { // otherwise each sender will say so, and the tail can stay on its core
		if in.notified && resting {
			in.notified = false
			in.awake.Store(false)
		}
		_, tail := in.end()
		waiting = int64(tail&positionMask - in.taken)
	}
	a.hub.core.Metrics.Mailbox.Add(waiting - in.reported)
	if in.reported = waiting; ready {
		a.schedule()
	} else if in.lastDry = in.taken; streaming || taking && waiting > 0 {
		in.pause()
	}
}

// pause gives the actor another turn shortly, while its loop goes on with other things.
func (in *inlet[M]) pause() {
	if core := in.cell.hub.core; in.resumeAt == 0 {
		in.resumeAt = core.Clock() + streamPause
		core.Defer((*pausedInlet[M])(in))
	}
}

type pausedInlet[M any] inlet[M]

func (in *pausedInlet[M]) Run() {
	if core := in.cell.hub.core; core.World == nil && core.Now < in.resumeAt && in.passes < maxPausePasses {
		in.passes++
		core.Defer(in)
	} else {
		in.resumeAt, in.passes = 0, 0
		in.cell.schedule()
	}
}

func (in *inlet[M]) seal() {
	for in != nil {
		if r, tail := in.end(); tail > positionMask || r.tail.CompareAndSwap(tail, tail|sealed) {
			return
		}
	}
}

// sweep lets go of an inlet that is empty, and has used little of its ring since the last sweep.
func (in *inlet[M]) sweep() (again bool) {
	r, tail := in.end()
	idle := in.taken-in.swept <= uint64(len(r.slots)/16) && in.reported == 0 && tail&positionMask == in.taken
	if in.swept = in.taken; !idle || !r.tail.CompareAndSwap(tail, tail|retired) {
		return true
	}
	in.cell.inlet.CompareAndSwap(in, nil)
	return false
}
