package contracts

import (
	"bytes"
	"errors"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

// service is a server with no option or end callback set, whose framed requests are answered by an actor on any loop.
// Its clients send everything and half-close, so every answer is owed after the end of input.
func service(p *program, l *reactor.Loop) {
	type order struct {
		body  []byte
		reply net.Reply
	}
	worker, err := actor.Options[order]{Mailbox: pick(p, 0, 1, 3)}.Spawn(p.anyLoop(), func(c *actor.Context[order]) actor.Handler[order] {
		return func(o order) {
			defer p.enter("a worker's handler")()
			answer := func() { _ = o.reply.Send(append([]byte{0, 0, byte(len(o.body) >> 8), byte(len(o.body))}, o.body...)) }
			if p.oneIn(2) {
				answer()
			} else {
				p.soon(c.Loop(), answer)
			}
		}
	})
	p.must(err)
	serve := func(s *net.Stream) {
		p.awaitClose(s)
		s.OnFrame(net.Frames{Owned: true}, func(body []byte) {
			defer p.enter("OnFrame")()
			if err := worker.Feed(s, order{body, s.Reserve()}); err != nil {
				s.Abort()
			}
		})
	}
	if p.oneIn(2) {
		plain := serve
		serve = actor.PerConnection(func(_ *actor.Context[int], s *net.Stream) actor.Handler[int] {
			plain(s)
			return nil
		})
	}
	ln, err := net.Listen(p.group, "tcp", ":0", serve)
	p.must(err)
	clients := 1 + p.IntN(3)
	leave := func() {
		if clients--; clients == 0 {
			worker.Stop()
		}
	}
	for range clients {
		p.dial(l, net.DialOptions{}, loopback(ln.Addr()), func(s *net.Stream) { p.placeOrders(s, leave) }, leave)
	}
}

func (p *program) placeOrders(s *net.Stream, done func()) {
	var owed [][]byte
	closed := p.request("a client's close")
	s.OnFrame(net.Frames{}, func(body []byte) {
		defer p.enter("OnFrame")()
		if p.check(len(owed) > 0 && bytes.Equal(body, owed[0]), "wrong bytes in a reply, or replies out of order") {
			owed = owed[1:]
		}
	})
	s.OnClose(func(cause error) {
		defer closed.complete()()
		p.check(len(owed) == 0 && cause == nil || !p.undisturbed(), "lost at close: %d replies are owed, and the cause is %v", len(owed), cause)
		done()
	})
	p.repeat(s.Loop(), p.IntN(6), func() {
		for range 1 + p.IntN(5) {
			owed = append(owed, noiseAt(p.IntN(noiseBytes), p.size()%(1<<16)))
			s.WriteFrame(net.Frames{}, owed[len(owed)-1])
		}
	}, s.CloseWrite)
}

// broadcast publishes a count, with back-pressure, to a topic or straight to one slow actor, which stashes now and then.
func broadcast(p *program, l *reactor.Loop) {
	topic, total := actor.NewTopic[int](p.group), 1+p.IntN(60)
	to, listeners, mailbox := topic.Ref, 1+p.IntN(4), 0
	if p.oneIn(2) {
		listeners, mailbox = 1, 1+p.IntN(4)
	}
	for range listeners {
		next, heardAll := 0, p.expect("a broadcast's last message")
		ref, err := actor.Options[int]{Mailbox: mailbox}.Spawn(p.anyLoop(), func(c *actor.Context[int]) actor.Handler[int] {
			stashing := false
			return func(n int) {
				defer p.enter("a subscriber's handler")()
				if mailbox == 0 && !stashing && p.oneIn(8) {
					stashing = true
					p.after(c.Loop(), p.pause(), func() {
						stashing = false
						c.Unstash()
					})
				}
				if stashing {
					p.must(c.Stash(n))
					return
				}
				p.check(n == next || p.interrupted && n > next, "message %d came in place of %d", n, next)
				if next = n + 1; next == total {
					c.Stop()
					heardAll()
				}
			}
		})
		p.must(err)
		if topic.Subscribe(ref); mailbox > 0 {
			to = ref
		}
	}
	sent := 0
	var produce func()
	produce = func() {
		for ; sent < total; sent++ {
			if p.oneIn(16) {
				p.soon(l, produce)
				return
			}
			if err := to.TellOrWait(l, sent, p.callback("TellOrWait's retry", produce)); err != nil {
				p.check(errors.Is(err, actor.ErrMailboxFull) || p.interrupted, "TellOrWait: %v", err)
				return
			}
		}
	}
	produce()
}
