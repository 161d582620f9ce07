// Package gyrenats lets actors and topics in different processes reach each other through NATS.
//
//	node, err := gyrenats.Connect(g, "nats://127.0.0.1:4222")
//	err = gyrenats.Export(node, "counter", counter)      // in one process
//	counter, err := gyrenats.Import[Add](node, "counter") // in another: an actor.Ref[Add]
//	news, err := gyrenats.Join[string](node, "news")      // in each: an actor.Topic[string]
//
// A message arrives at most once, and one sender's messages to one name arrive in order. One that is refused, or cannot
// be decoded, is an error or a dead letter. So is what no server had confirmed when the connection broke.
//
// Any goroutine may call anything here, and only what takes a context blocks.
package gyrenats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/reactor"
)

// Options configure a node. The zero value is the default.
type Options struct {
	// Codec encodes messages and answers. Nodes that talk must agree on it. The default is [JSON].
	Codec Codec
	// Buffer is how many bytes may wait to be sent, as while NATS is down. Past it, every remote Ref is a full mailbox.
	// The default is 8 MiB.
	Buffer int
	// Backlog is how many arrivals may wait for room in the mailbox behind one name, up to 64 MiB of them.
	// Past it they are dead letters. The default is 500,000.
	Backlog int
	// NATS has the connection's own options, such as credentials and TLS.
	NATS []nats.Option
}

// Node is one process's connection to NATS. It keeps its loops alive, and closes when they shut down,
// after the actors that were spawned later than it.
type Node struct {
	options Options
	group   *reactor.Group
	log     *zap.Logger
	inbox   string // begins the reply subject of all that the node sends
	out     outbox
	asks    askTable // from this node
	ledger  ledger
	breaks  atomic.Uint64 // of the connection

	unanswered askTable // to this node, numbered by forwarded
	forwarded  atomic.Uint64
	answering  atomic.Int64 // how many of those have yet to have an answer sent

	conn       *nats.Conn // set by the writer before anything else that uses it starts
	maxPayload atomic.Int64
	connected  chan struct{} // wakes the writer
	quietUntil atomic.Int64  // for the log, in Unix nanoseconds

	// closing ends when the node takes no more messages, and abandoned when it stops waiting for those that it has.
	closing, abandoned  context.Context
	beginClose, abandon context.CancelCauseFunc
	closed              chan struct{}

	subscriptions sync.Map // a *subscription for each *nats.Subscription
	mu            sync.Mutex
	topics        map[string]*membership
}

// Connect is Options{}.Connect.
func Connect(on reactor.Host, urls string) (*Node, error) { return Options{}.Connect(on, urls) }

// Connect returns a node for a group, or a loop's group. Urls is one server's, or several with commas between them.
// It does not wait: the node connects in the background, tries for ever, and logs its failures. See [Node.Flush].
func (o Options) Connect(on reactor.Host, urls string) (*Node, error) {
	if o.Buffer < 0 || o.Backlog < 0 {
		return nil, errors.New("gyrenats: Buffer and Backlog cannot be negative")
	}
	if o.Codec == nil {
		o.Codec = JSON{}
	}
	o.Buffer, o.Backlog = cmp.Or(o.Buffer, 8<<20), cmp.Or(o.Backlog, nats.DefaultSubPendingMsgsLimit)
	n := &Node{options: o, inbox: newInbox(), connected: make(chan struct{}, 1), closed: make(chan struct{}), topics: map[string]*membership{}}
	if l, ok := on.(*reactor.Loop); ok {
		on = l.Group()
	}
	n.group = on.(*reactor.Group)
	n.log = n.group.Loops()[0].Logger().Named("nats")
	n.out.limit, n.out.filled = o.Buffer, make(chan struct{}, 1)
	n.ledger.changed = make(chan struct{}, 1)
	n.closing, n.beginClose = context.WithCancelCause(context.Background())
	n.abandoned, n.abandon = context.WithCancelCause(context.Background())

	settings, err := n.settings(urls)
	if err != nil {
		return nil, err
	}
	keepers, err := n.spawnKeepers()
	if err != nil {
		keepers.Stop()
		return nil, err
	}
	go func() {
		defer keepers.Stop()
		n.run(settings)
	}()
	return n, nil
}

func (n *Node) settings(urls string) (s nats.Options, err error) {
	s = nats.GetDefaultOptions()
	for i, server := range strings.Split(urls, ",") {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		u, err := url.Parse(server)
		if err != nil || u.Hostname() == "" || !strings.Contains(" nats tls ws wss ", " "+u.Scheme+" ") {
			// The text is left out, since it may hold a password.
			return s, fmt.Errorf("gyrenats: server URL %d is not of the form nats://host:port (or tls, ws or wss)", i+1)
		}
		s.Servers = append(s.Servers, u.String())
	}
	s.RetryOnFailedConnect, s.MaxReconnect, s.ReconnectWait = true, -1, 250*time.Millisecond
	s.PingInterval, s.FlusherTimeout, s.ReconnectOnFlusherError = 5*time.Second, 10*time.Second, true
	for _, option := range n.options.NATS {
		if err := option(&s); err != nil {
			return s, fmt.Errorf("gyrenats: %w", err)
		}
	}
	if s.NoEcho {
		return s, errors.New("gyrenats: with NoEcho a node could not reach its own actors and topics")
	}
	s.ReconnectBufSize = -1 // messages wait in the outbox instead, where they can be counted
	s.SkipSubjectValidation = true
	n.listen(&s)
	return s, nil
}

// listen puts the node's callbacks ahead of the user's.
func (n *Node) listen(s *nats.Options) {
	up := func(c *nats.Conn) {
		n.maxPayload.Store(c.MaxPayload())
		n.ledger.connected(c.Stats().Reconnects)
		n.log.Info("connected", zap.String("server", c.ConnectedUrlRedacted()))
		signal(n.connected)
	}
	s.ConnectedCB, s.ReconnectedCB = both(up, s.ConnectedCB), both(up, s.ReconnectedCB)
	s.ClosedCB = both(func(c *nats.Conn) { n.fail(cmp.Or(c.LastError(), nats.ErrConnectionClosed)) }, s.ClosedCB)
	s.ReconnectErrCB = bothWithError(func(_ *nats.Conn, err error) { n.warn("cannot connect", err) }, s.ReconnectErrCB)
	s.DisconnectedErrCB = bothWithError(func(c *nats.Conn, err error) {
		n.breaks.Add(1)
		n.writeOff(c.Stats().OutMsgs)
		if n.closing.Err() == nil {
			n.log.Warn("disconnected", zap.Error(err))
			n.asks.failUpTo(n.out.published.Load(), ErrDisconnected)
		}
	}, s.DisconnectedErrCB)
	theirs := s.AsyncErrorCB
	s.AsyncErrorCB = func(c *nats.Conn, about *nats.Subscription, err error) {
		if sub, ok := n.subscriptions.Load(about); ok {
			sub.(*subscription).countDrops(about)
		}
		if errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), " for Publish ") { // one for each message
			actor.CountDeadLetters(n.group, 1)
		}
		if n.warn("error from NATS", err); theirs != nil {
			theirs(c, about, err)
		}
	}
}

func both(ours, theirs nats.ConnHandler) nats.ConnHandler {
	return func(c *nats.Conn) {
		if ours(c); theirs != nil {
			theirs(c)
		}
	}
}

func bothWithError(ours, theirs nats.ConnErrHandler) nats.ConnErrHandler {
	return func(c *nats.Conn, err error) {
		if ours(c, err); theirs != nil {
			theirs(c, err)
		}
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Flush waits until the server has taken all that was sent, exported and joined before the call, or until ctx ends.
// It is not for a loop's goroutine.
func (n *Node) Flush(ctx context.Context) error {
	reached := make(chan struct{})
	err := n.out.do(func() {
		if n.awaitConnection() {
			close(reached)
		}
	})
	if err != nil {
		return err
	}
	select {
	case <-reached:
		return n.confirm(ctx)
	case <-n.closed:
		return context.Cause(n.closing)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// lose counts a dead letter.
func (n *Node) lose(subject string, why error) { n.loseMany(subject, 1, why) }

func (n *Node) loseMany(subject string, count int64, why error) {
	actor.CountDeadLetters(n.group, count)
	n.warn("dead letter", why, zap.String("subject", subject))
}

// warn logs at most once a second.
func (n *Node) warn(what string, err error, fields ...zap.Field) {
	now, quiet := time.Now(), n.quietUntil.Load()
	if now.UnixNano() >= quiet && n.quietUntil.CompareAndSwap(quiet, now.Add(time.Second).UnixNano()) {
		n.log.Warn(what, append(fields, zap.Error(err))...)
	}
}
