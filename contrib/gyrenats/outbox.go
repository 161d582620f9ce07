package gyrenats

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/nats-io/nats.go"

	"github.com/gyre/gyre/actor"
)

// outbox stands between the senders and one writer goroutine, since any call to nats.go may wait for the network.
type outbox struct {
	gate   actor.Gate
	limit  int
	filled chan struct{} // wakes the writer

	mu          sync.Mutex
	first, last *page
	bytes       int // of the letters in those pages, and in the one in the writer's hands
	shut        bool
	refusal     error // once closed

	_         [64]byte      // keeps the writer's words off the senders' cache line
	published atomic.Uint64 // the serial of the latest ask that may have reached nats.go
	sequences sequences
}

// page is a run of letters. A queue of them grows without copying, and gives back the memory of a burst.
type page struct {
	letters      [256]letter
	count, bytes int
	next         *page
}

var pages = sync.Pool{New: func() any { return new(page) }}

// letter is a message, or else a step that keeps its place among them.
type letter struct {
	subject string
	data    []byte
	ask     *question
	step    func()
}

// question is the Reply in a message, and which of the message's fields it is.
type question struct {
	reply actor.AnyReply
	field int
}

func (l *letter) size() int { return len(l.data) + int(unsafe.Sizeof(*l)) }

func (o *outbox) do(step func()) error { return o.put(letter{step: step}) }

func (o *outbox) put(l letter) error {
	o.mu.Lock()
	if o.refusal != nil {
		defer o.mu.Unlock()
		return o.refusal
	}
	first := o.first == nil
	if first {
		o.first = pages.Get().(*page)
		o.last = o.first
	} else if o.last.count == len(o.last.letters) {
		o.last.next = pages.Get().(*page)
		o.last = o.last.next
	}
	p := o.last
	p.letters[p.count] = l
	p.count, p.bytes = p.count+1, p.bytes+l.size()
	if o.bytes += l.size(); o.bytes >= o.limit && !o.shut {
		o.shut = true
		o.gate.Shut()
	}
	o.mu.Unlock()
	if first {
		signal(o.filled)
	}
	return nil
}

// take waits for a page. It returns nil once the outbox has closed and is empty.
func (o *outbox) take() (p *page) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.first == nil && o.refusal == nil {
		o.mu.Unlock()
		<-o.filled
		o.mu.Lock()
	}
	if p = o.first; p != nil {
		if o.first = p.next; o.first == nil {
			o.last = nil
		}
	}
	return p
}

// release opens the gate at half the limit, so that a sender is woken once for many messages.
func (o *outbox) release(p *page) {
	o.mu.Lock()
	if o.bytes -= p.bytes; o.shut && o.bytes <= o.limit/2 {
		o.shut = false
		o.gate.Open()
	}
	o.mu.Unlock()
	clear(p.letters[:p.count])
	p.count, p.bytes, p.next = 0, 0, nil
	pages.Put(p)
}

func (o *outbox) close(cause error) (first bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.refusal != nil {
		return false
	}
	o.refusal = cause
	o.gate.Open()
	signal(o.filled)
	return true
}

// run is the writer.
func (n *Node) run(settings nats.Options) {
	defer close(n.closed)
	var err error
	if n.conn, err = settings.Connect(); err == nil {
		n.maxPayload.Store(n.conn.MaxPayload())
		err = n.listenForAnswers()
		go n.keepConfirming()
	}
	if err != nil {
		n.fail(err)
	}
	var scratch []byte
	for p := n.out.take(); p != nil; p = n.out.take() {
		for i := range p.count {
			if l := &p.letters[i]; l.step == nil {
				scratch = n.publish(l, scratch)
			} else if n.conn != nil {
				l.step()
			}
		}
		n.out.release(p)
		signal(n.ledger.changed)
	}
	if n.conn != nil {
		n.disconnect()
	}
	n.asks.failUpTo(n.out.published.Load(), context.Cause(n.closing))
}

// publish waits for a connection if there is none. Only a message that nats.go has not taken is tried again.
func (n *Node) publish(l *letter, scratch []byte) []byte {
	latest := n.out.sequences.of(l.subject)
	s := stamp{sender: n.inbox, sequence: *latest + 1}
	if l.ask != nil {
		s.serial = n.out.published.Add(1) // counted first, or a break could miss it
		s.isAsk, s.field, s.timeout = true, l.ask.field, l.ask.reply.Timeout()
		n.asks.add(s.serial, l.ask.reply)
	}
	scratch = s.append(scratch[:0])
	replyTo := unsafe.String(&scratch[0], len(scratch)) // nats.go copies it
	err := n.conn.PublishRequest(l.subject, replyTo, l.data)
	for errors.Is(err, nats.ErrReconnectBufExceeded) && n.awaitConnection() {
		err = n.conn.PublishRequest(l.subject, replyTo, l.data)
	}
	if err == nil {
		*latest++
		return scratch
	}
	switch {
	case errors.Is(err, nats.ErrMaxPayload):
		err = tooLarge(len(l.data), n.conn.MaxPayload())
	case n.closing.Err() != nil:
		err = context.Cause(n.closing)
	default:
		err = errors.Join(ErrDisconnected, err)
	}
	if n.lose(l.subject, err); l.ask != nil {
		n.asks.take(s.serial).Fail(err)
	}
	return scratch
}

// awaitConnection is for the writer. It gives up when the node begins to close.
func (n *Node) awaitConnection() bool {
	for !n.conn.IsConnected() {
		select {
		case <-n.connected:
		case <-n.closing.Done():
			return false
		}
	}
	return true
}
