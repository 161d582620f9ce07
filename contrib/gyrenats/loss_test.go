package gyrenats_test

import (
	"net"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/contrib/gyrenats"
	"github.com/gyre/gyre/contrib/internal/broker"
	"github.com/gyre/gyre/internal/looptest"
)

// cable is a dialer whose latest connection can swallow what passes, in both directions, and then break.
type cable struct{ latest atomic.Pointer[leakyConn] }

type leakyConn struct {
	net.Conn
	leaking   atomic.Bool
	swallowed atomic.Int64 // messages, each of which holds one '@'
}

func (c *cable) Dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address)
	if err != nil {
		return nil, err
	}
	c.latest.Store(&leakyConn{Conn: conn})
	return c.latest.Load(), nil
}

func (c *leakyConn) swallow(b []byte) bool {
	leaking := c.leaking.Load()
	for _, char := range b {
		if leaking && char == '@' {
			c.swallowed.Add(1)
		}
	}
	return leaking
}

func (c *leakyConn) Write(b []byte) (int, error) {
	if c.swallow(b) {
		return len(b), nil
	}
	return c.Conn.Write(b)
}

func (c *leakyConn) Read(b []byte) (n int, err error) {
	for n, err = c.Conn.Read(b); err == nil && c.swallow(b[:n]); {
		n, err = c.Conn.Read(b)
	}
	return n, err
}

// lose has p's connection swallow what send sends, so many messages, and returns once p has another.
func (c *cable) lose(p peer, count int, send func()) {
	conn := c.latest.Load()
	conn.leaking.Store(true)
	for range count {
		send()
	}
	p.t.Eventually("the messages are swallowed", func() bool { return conn.swallowed.Load() == int64(count) })
	connections := p.t.Logs.FilterMessage("connected").Len()
	conn.Close()
	p.t.Eventually("a new connection", func() bool { return p.t.Logs.FilterMessage("connected").Len() > connections })
	p.flush()
}

func cabled(t *looptest.Env, s *server.Server) (peer, *cable) {
	c := new(cable)
	p := startPeer(t, gyrenats.Options{NATS: []nats.Option{nats.SetCustomDialer(c), nats.ReconnectWait(0), nats.ReconnectJitter(0, 0)}}, s.ClientURL())
	p.flush()
	return p, c
}

func awaitConnections(t *looptest.Env, s *server.Server, count int) {
	t.Eventually("the connections", func() bool { return s.NumClients() == count && t.Logs.FilterMessage("connected").Len() >= count })
}

func TestSenderCountsWhatWasOnTheWire(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		s := startServer(t, broker.Options{})
		sender, cable := cabled(t, s)
		receiver := connected(t, s)
		awaitConnections(t, s, 2)
		var got record[string]
		export(receiver, "sink", got.add)
		ref := must(gyrenats.Import[string](sender.Node, "sink"))
		for round := 1; round <= 2; round++ {
			t.Must(ref.Send("safe"))
			sender.flush()
			cable.lose(sender, 7, func() { t.Must(ref.Send("@")) })
			sender.wantDeadLetters(7 * round)
		}
		got.await(t, 2)
		t.Must(sender.Close(patient(t)))
		sender.wantDeadLetters(14)
	})
}

func TestReceiverCountsWhatItMissed(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		s := startServer(t, broker.Options{})
		receiver, cable := cabled(t, s)
		sender := connected(t, s)
		awaitConnections(t, s, 2)
		var got record[string]
		must(gyrenats.Join[string](receiver.Node, "news")).Subscribe(export(receiver, "sink", got.add))
		receiver.flush()
		refs := []actor.Ref[string]{must(gyrenats.Import[string](sender.Node, "sink")), must(gyrenats.Join[string](sender.Node, "news")).Ref}
		for i, ref := range refs {
			t.Must(ref.Send("before"))
			got.await(t, 2*i+1)
			cable.lose(receiver, 5, func() { t.Must(ref.Send("@")) })
			t.Eventually("the old connection is gone", func() bool { return s.NumClients() == 2 })
			t.Must(ref.Send("after"))
			got.await(t, 2*i+2)
			receiver.wantDeadLetters(5 * (i + 1))
		}
		sender.wantDeadLetters(0)
	})
}

func TestForbiddenMessagesAreCounted(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		user := &server.User{Username: "u", Password: "p", Permissions: &server.Permissions{Publish: &server.SubjectPermission{Deny: []string{"gyre.>"}}}}
		s := startServer(t, broker.Options{Users: []*server.User{user}})
		p := startPeer(t, gyrenats.Options{NATS: []nats.Option{nats.UserInfo("u", "p")}}, s.ClientURL())
		ref := must(gyrenats.Import[int](p.Node, "sink"))
		for n := range 3 {
			t.Must(ref.Send(n))
		}
		p.wantDeadLetters(3)
	})
}
