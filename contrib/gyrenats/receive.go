package gyrenats

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/reactor"
)

// A loop that is woken for each arrival spends more on waking than on messages. So those that have already come
// are decoded first, up to these limits, and then sent in a row.
const (
	batchMessages = 512
	largeBatch    = 16
	batchBytes    = 512 << 10
)

var (
	errOvertaken = errors.New("gyrenats: a later message from the same sender has already arrived")
	errSkipped   = errors.New("gyrenats: earlier messages from the same sender have not arrived")
)

// subscription is a name that a node listens on. nats.go gives each a goroutine and a bounded backlog.
type subscription struct {
	node *Node
	nats *nats.Subscription // the writer's

	mayDrop   atomic.Bool // the backlog has overflowed or is about to end, so its drops need watching
	discarded atomic.Bool
	mu        sync.Mutex
	counted   int // of nats.go's drops
	explained int // those of them that a gap has been put down to
}

func (r *route[M]) subscribe(queue string, to actor.Ref[M], loop *reactor.Loop) (*subscription, error) {
	n := r.node
	s := &subscription{node: n}
	in := &intake[M]{route: r, subscription: s, queued: queue != "", to: to, loop: loop}
	receive := func(m *nats.Msg) {
		if s.discarded.Load() {
			return
		}
		if in.receive(m); s.mayDrop.Load() {
			s.countDrops(m.Sub)
		}
	}
	return s, n.out.do(func() {
		sub, err := n.conn.QueueSubscribe(r.subject, queue, receive)
		if err != nil {
			n.fail(err) // the subject is valid, so the connection has closed
			return
		}
		s.nats = sub
		n.subscriptions.Store(sub, s)
		sub.SetClosedHandler(func(string) { // on the goroutine that called receive
			in.deliver()
			n.subscriptions.Delete(sub)
		})
		_ = sub.SetPendingLimits(n.options.Backlog, nats.DefaultSubPendingBytesLimit) // fails only once closed
	})
}

// countDrops makes dead letters of what nats.go has dropped. It reports only the first of a run of drops,
// so from then on each arrival looks for more.
func (s *subscription) countDrops(sub *nats.Subscription) {
	s.mayDrop.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	if dropped, _ := sub.Dropped(); dropped > s.counted {
		actor.CountDeadLetters(s.node.group, int64(dropped-s.counted))
		s.counted = dropped
	}
}

// unexplained returns how much of a gap is not due to the backlog's drops, which have a count of their own.
func (s *subscription) unexplained(sub *nats.Subscription, gap int64) int64 {
	s.countDrops(sub)
	s.mu.Lock()
	defer s.mu.Unlock()
	dropped := min(gap, int64(s.counted-s.explained))
	s.explained += int(dropped)
	return gap - dropped
}

func (s *subscription) withdrawSoon() {
	_ = s.node.out.do(s.withdraw) // a node that is closing withdraws them all
}

// withdraw still passes on what is in the backlog or on its way.
func (s *subscription) withdraw() {
	if s.nats != nil && !s.nats.IsDraining() {
		s.countDrops(s.nats)
		_ = s.nats.Drain() // fails only once closed
	}
}

// discard counts the backlog of a connection that is about to close.
func (s *subscription) discard(sub *nats.Subscription) {
	s.discarded.Store(true)
	s.countDrops(sub)
	pending, _, _ := sub.Pending()
	actor.CountDeadLetters(s.node.group, int64(pending))
}

// intake is the state of a subscription's goroutine.
type intake[M any] struct {
	*route[M]
	subscription *subscription
	queued       bool // it is in a queue group
	to           actor.Ref[M]
	loop         *reactor.Loop // to's, or for a topic the first; nil for a router or proxy
	order        order

	batch  []arrival[M]
	bytes  int
	coming int // more for this batch, which are known to be in the backlog
}

type arrival[M any] struct {
	message M
	stamp   stamp
	replyTo string
}

func (in *intake[M]) receive(m *nats.Msg) {
	if in.coming == 0 {
		pending, _, _ := m.Sub.Pending() // counts m
		in.coming = min(max(pending, 1), batchMessages)
	}
	s, stamped := parseStamp(m.Reply)
	if !stamped {
		s = stamp{isAsk: m.Reply != "" && len(in.replies) > 0, timeout: foreignTimeout}
	}
	last := len(in.batch)
	in.batch = append(in.batch, arrival[M]{stamp: s, replyTo: m.Reply})
	if stamped && !in.admit(m.Sub, &in.batch[last]) {
		in.batch = slices.Delete(in.batch, last, last+1)
	} else if err := in.node.decode(m.Data, &in.batch[last].message); err != nil {
		in.reject(&in.batch[last], err)
		in.batch = slices.Delete(in.batch, last, last+1)
	}
	in.bytes += len(m.Data)
	if in.coming--; in.coming == 0 || in.bytes >= batchBytes {
		in.deliver()
	}
}

// admit refuses a message that has been overtaken, and counts those that it has skipped.
func (in *intake[M]) admit(sub *nats.Subscription, a *arrival[M]) bool {
	breaks := in.node.breaks.Load()
	h := in.order.of(a.stamp.sender, breaks)
	skipped, ok := h.admit(a.stamp.sequence)
	switch {
	case !ok && h.missing > 0: // it has been counted
		if h.missing--; a.stamp.isAsk {
			in.node.refuse(a.replyTo, errOvertaken)
		}
	case !ok:
		in.reject(a, errOvertaken)
	case skipped > 0 && !h.shared:
		if skipped = in.subscription.unexplained(sub, skipped); skipped == 0 {
			break
		}
		if h.shared = in.queued && h.breaks == breaks; !h.shared {
			h.breaks, h.missing = breaks, h.missing+skipped
			in.node.loseMany(in.subject, skipped, errSkipped)
		}
	}
	return ok
}

// deliver waits for room for a plain message, so the backlog absorbs a burst.
func (in *intake[M]) deliver() {
	for i := in.tellFromLoop(); i < len(in.batch); i++ {
		var err error
		if a := &in.batch[i]; a.stamp.isAsk {
			err = in.ask(a)
		} else if err = in.to.SendWait(in.node.abandoned, a.message); countedByActor(err) {
			continue
		}
		if err != nil {
			in.reject(&in.batch[i], err)
		}
	}
	clear(in.batch)
	in.batch, in.bytes, in.coming = in.batch[:0], 0, 0
}

func countedByActor(err error) bool {
	return errors.Is(err, actor.ErrStopped) && !errors.Is(err, ErrClosed)
}

// tellFromLoop has a loop that waits for events send a large batch itself, and returns how many it sent. On a busy machine
// a loop that is woken displaces its waker, so it would otherwise take the messages one by one, sleeping in between.
func (in *intake[M]) tellFromLoop() int {
	if len(in.batch) < largeBatch || in.loop == nil || in.loop.Phase() != reactor.PhasePoll {
		return 0
	}
	sent := make(chan int, 1)
	err := in.loop.Post(func() {
		i := 0
		defer func() { sent <- i }()
		for ; i < len(in.batch) && !in.batch[i].stamp.isAsk; i++ {
			if err := in.to.TellOrWait(in.loop, in.batch[i].message, func() {}); err != nil && !countedByActor(err) {
				return
			}
		}
	})
	if err != nil {
		return 0
	}
	return <-sent
}

func (in *intake[M]) reject(a *arrival[M], why error) {
	if in.node.lose(in.subject, why); a.stamp.isAsk {
		in.node.refuse(a.replyTo, why)
	}
}
