package gyrenats

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/requests"
)

// closeTimeout bounds the wait for the server and for actors when a node closes.
const closeTimeout = 2 * time.Second

// Close refuses new messages, sends those that wait, withdraws the node's names and disconnects. What is left after 2 s,
// or at once if NATS is down, becomes dead letters. It returns when that is done or ctx ends, so it is not for a loop's
// goroutine. A node closes by itself when its group shuts down.
func (n *Node) Close(ctx context.Context) error {
	n.stop(ErrClosed)
	select {
	case <-n.closed:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (n *Node) stop(cause error) (first bool) {
	if first = n.out.close(cause); first {
		n.beginClose(cause)
		time.AfterFunc(closeTimeout, func() { n.abandon(cause) })
	}
	return first
}

// fail is for a connection that will not be tried again.
func (n *Node) fail(err error) {
	if n.stop(fmt.Errorf("%w: %w", ErrClosed, err)) {
		n.log.Error("the connection has ended for good", zap.Error(err))
	}
}

// spawnKeepers puts an idle actor on each loop. At shutdown a loop stops its actors newest first, so when the last
// keeper stops, the actors that used the node have said their last words. The group then waits for those to be sent.
func (n *Node) spawnKeepers() (all actor.Ref[struct{}], err error) {
	var left atomic.Int64
	left.Store(int64(len(n.group.Loops())))
	var keepers []actor.Ref[struct{}]
	for _, l := range n.group.Loops() {
		keeper, err := actor.Spawn(l, func(c *actor.Context[struct{}]) actor.Handler[struct{}] {
			c.OnStop(func(error) {
				if left.Add(-1) > 0 {
					return
				}
				n.stop(ErrClosed)
				l.InRoot(func() {
					requests.Go(context.Background(), l, func(ctx context.Context) (error, error) { return n.Close(ctx), nil }, func(_, _ error) {})
				})
			})
			return nil
		})
		if err != nil {
			return actor.RoundRobin(keepers...), err
		}
		keepers = append(keepers, keeper)
	}
	return actor.RoundRobin(keepers...), nil
}

// disconnect comes after the last of the outbox.
func (n *Node) disconnect() {
	n.subscriptions.Range(func(_, s any) bool {
		s.(*subscription).withdraw()
		return true
	})
	for n.conn.IsConnected() && n.abandoned.Err() == nil && !n.idle() {
		time.Sleep(time.Millisecond)
	}
	n.abandon(ErrClosed)
	for deadline := time.Now().Add(closeTimeout / 4); n.answering.Load() > 0 && time.Now().Before(deadline); {
		n.unanswered.failUpTo(n.forwarded.Load(), ErrClosed)
		time.Sleep(time.Millisecond) // the askers are being told
	}
	if n.conn.IsConnected() {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout/4)
		defer cancel()
		_ = n.confirm(ctx) // if it fails there is nothing more to try
	}
	n.writeOff(n.conn.Stats().OutMsgs)
	n.subscriptions.Range(func(key, s any) bool {
		s.(*subscription).discard(key.(*nats.Subscription))
		return true
	})
	n.conn.Close()
}

func (n *Node) idle() bool {
	idle := true
	n.subscriptions.Range(func(_, _ any) bool {
		idle = false
		return false
	})
	return idle && n.answering.Load() == 0
}
