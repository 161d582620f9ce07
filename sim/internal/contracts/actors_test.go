package contracts

import (
	"context"
	"errors"
	"time"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/reactor"
)

// letter is a message, and the record of what became of it.
type letter struct {
	sender, serial int
	reply          actor.Reply[int]
	fate           *fate
	// excused, if not nil, reports whether the actor that sent it is ending.
	excused func() bool
}

type fate struct {
	outcomes int // handled, or a dead letter
}

// member is an actor over all its incarnations.
type member struct {
	*program
	ref         actor.Ref[letter]
	alive       bool
	id, relayed int         // as a sender
	latest      map[int]int // serial, by sender
	children    []*member
	// everyone is the family's actors so far, and fragile says that they fail now and then.
	everyone *[]*member
	fragile  bool
}

// family is a tree of actors on any loops, and senders that tell, ask, watch and stop them.
func family(p *program, l *reactor.Loop) {
	var everyone []*member
	root := &member{program: p, everyone: &everyone, fragile: !p.oneIn(3)}
	if !root.spawn(nil, 2) {
		return
	}
	senders := 1 + p.IntN(3)
	for id := range senders {
		from, serial, done := p.anyLoop(), 0, p.expect("a sender's end")
		p.post(from, func() {
			p.repeat(from, p.IntN(10), func() {
				to := pick(p, everyone...)
				for range 1 + p.IntN(6) {
					serial++
					to.send(from, letter{sender: id, serial: serial, fate: new(fate)})
				}
			}, func() {
				if senders--; senders == 0 {
					p.soon(from, pick(p, root.ref.Stop, root.ref.Stop, root.ref.Kill))
				}
				done()
			})
		})
	}
	stopped := p.expect("a watch's report")
	reports := 0
	root.ref.Watch(l, func(error) {
		defer p.enter("a watch")()
		reports++
		p.check(reports == 1, "a watch reported twice")
		for _, m := range everyone {
			p.check(!m.alive || p.interrupted, "an actor outlived the top of its tree")
		}
		stopped()
	})
}

func (p *program) supervisor() actor.Supervisor {
	return actor.Supervisor{Strategy: pick(p, actor.OneForOne, actor.OneForAll, actor.RestForOne),
		MaxRestarts: pick(p, 0, 1), Backoff: pick(p, 0, 0, time.Millisecond)}
}

func (m *member) spawn(parent actor.Parent, depth int) bool {
	m.latest, m.id = map[int]int{}, -1-len(*m.everyone)
	options := actor.Options[letter]{Parent: parent, Mailbox: pick(m.program, 0, 0, 1, 4),
		Restart: pick(m.program, actor.Transient, actor.Permanent, actor.Temporary), OnDeadLetter: func(l letter) { m.settle(l) }}
	var err error
	if parent == nil {
		options.Supervisor = m.supervisor()
	}
	m.ref, err = options.Spawn(m.anyLoop(), func(c *actor.Context[letter]) actor.Handler[letter] { return m.start(c, depth) })
	if err != nil {
		m.check(m.interrupted || errors.Is(err, actor.ErrStopped), "Spawn: %v", err)
		return false
	}
	*m.everyone = append(*m.everyone, m)
	m.atEnd = append(m.atEnd, func() { m.check(!m.alive, "an actor's OnStop never ran") })
	return true
}

func (m *member) settle(l letter) {
	l.fate.outcomes++
	m.check(l.fate.outcomes == 1, "a message was delivered twice")
}

func (m *member) start(c *actor.Context[letter], depth int) actor.Handler[letter] {
	defer m.enter("an actor's start")()
	m.check(!m.alive, "two incarnations of an actor are alive")
	m.alive, m.children = true, nil
	l, ending, ended := c.Loop(), false, false
	c.OnStop(func(error) {
		defer m.enter("OnStop")()
		m.check(!ended, "OnStop ran twice")
		m.alive, ended = false, true
		for _, child := range m.children {
			m.check(!child.alive || m.interrupted, "an actor stopped before its child")
		}
	})
	c.Supervise(m.supervisor())
	for range m.IntN(depth + 1) {
		if child := (&member{program: m.program, everyone: m.everyone, fragile: m.fragile}); child.spawn(c, depth-1) {
			m.children = append(m.children, child)
		}
	}
	fail := func() {
		if !m.fragile {
			return
		}
		if ending = true; m.oneIn(2) {
			panic(errPlanned)
		}
		c.Fail(pick(m.program, nil, errPlanned))
	}
	return func(message letter) {
		defer m.enter("an actor's handler")()
		m.check(!ended, "an actor got a message after it had stopped")
		m.check(message.serial > m.latest[message.sender], "a sender's messages arrived out of order")
		m.latest[message.sender] = message.serial
		m.settle(message)
		switch m.IntN(16) {
		case 0:
			fail()
		case 1:
			m.startRequest(l, func() bool { return ending || ended })
		case 2, 3:
			m.after(l, m.pause(), func() {
				m.check(!ended, "a timer outlived its actor")
				message.reply.Tell(l, message.serial)
				if m.oneIn(8) {
					fail()
				}
			})
			return
		case 4:
			message.reply.Send(message.serial)
		case 5:
			timeout, set := time.Millisecond+m.pause(), m.world.Elapsed()
			c.SetReceiveTimeout(timeout, m.callback("a receive timeout", func() {
				m.check(!ended && m.world.Elapsed()-set >= timeout, "a receive timeout came early, or outlived its actor")
				c.SetReceiveTimeout(0, nil)
			}))
		case 6:
			other, reports := pick(m.program, *m.everyone...), 0
			other.ref.Watch(l, func(error) {
				defer m.enter("an actor's watch")()
				reports++
				m.check(reports == 1 && !ended && !other.alive, "a watch reported twice, too soon, or after its actor had stopped")
			})
		case 7:
			m.relayed++
			pick(m.program, *m.everyone...).send(l, letter{sender: m.id, serial: m.relayed, fate: new(fate), excused: func() bool { return ending || ended }})
		}
		message.reply.Tell(l, message.serial)
	}
}

func (m *member) send(from *reactor.Loop, message letter) {
	var err error
	switch m.IntN(8) {
	case 0, 1, 2:
		m.ask(from, message)
		return
	case 3:
		err = m.ref.Send(message)
	case 4:
		if m.fragile && m.oneIn(8) {
			pick(m.program, m.ref.Stop, m.ref.Kill)()
		}
		fallthrough
	default:
		err = m.ref.Tell(from, message)
	}
	m.atEnd = append(m.atEnd, func() {
		m.check(err != nil || message.fate.outcomes == 1, "an accepted message was neither handled nor a dead letter")
		m.check(err == nil || message.fate.outcomes == 0, "a message was delivered that was refused with %v", err)
	})
}

func (m *member) ask(from *reactor.Loop, message letter) {
	r, cancelled, began := m.request("an ask"), false, m.world.Elapsed()
	timeout := pick(m.program, -1, time.Minute, 1+m.pause())
	attempt := actor.Ask(from, m.ref, timeout, func(reply actor.Reply[int]) letter {
		message.reply = reply
		return message
	}, func(got int, err error) {
		defer r.complete()()
		switch {
		case err != nil && message.excused != nil && message.excused():
		case cancelled:
			m.check(errors.Is(err, context.Canceled), "a cancelled ask gave %v", err)
		case err == nil:
			m.check(got == message.serial, "an ask got another's answer")
		case errors.Is(err, actor.ErrTimeout):
			m.check(timeout > 0 && m.world.Elapsed()-began >= timeout, "an ask timed out early")
			m.check(timeout < time.Minute, "an ask was neither answered nor failed")
		default:
			m.check(errors.Is(err, actor.ErrStopped) || errors.Is(err, actor.ErrMailboxFull) || m.interrupted, "an ask gave %v", err)
		}
	})
	m.cancelSometimes(from, r, attempt, &cancelled)
}
