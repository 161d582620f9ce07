package gyrenats

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// confirmEvery bounds the pings that a busy node sends, and with them how much is in doubt at a break.
const confirmEvery = 5 * time.Millisecond

// ledger knows how much of what nats.go has taken is sure to have reached a server: all that came before an answered ping.
type ledger struct {
	changed chan struct{} // wakes the confirmer

	mu         sync.Mutex
	settled    uint64 // of the connection's OutMsgs: confirmed, or written off
	reconnects uint64 // the connection's, at the last connection that the node has heard of
}

// confirm waits until the server has taken all that nats.go has.
func (n *Node) confirm(ctx context.Context) error {
	if _, ok := ctx.Deadline(); !ok { // nats.go wants one
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, 365*24*time.Hour)
		defer cancel()
	}
	sent := n.conn.Stats().OutMsgs
	if err := n.conn.FlushWithContext(ctx); err != nil {
		return err
	}
	reconnects := n.conn.Stats().Reconnects
	n.ledger.mu.Lock()
	defer n.ledger.mu.Unlock()
	if reconnects == n.ledger.reconnects { // or else a new connection has answered, and the break has yet to be written off
		n.ledger.settled = max(n.ledger.settled, sent)
	}
	return nil
}

// keepConfirming is a goroutine, which is idle while the node is.
func (n *Node) keepConfirming() {
	for {
		select {
		case <-n.ledger.changed:
		case <-n.abandoned.Done():
			return
		}
		if n.conn.IsConnected() {
			_ = n.confirm(n.abandoned) // a break is written off by its own callback
			time.Sleep(confirmEvery)
		}
	}
}

func (l *ledger) connected(reconnects uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reconnects = reconnects
	signal(l.changed)
}

// writeOff makes dead letters of the messages, up to so many in all, that no server has confirmed.
func (n *Node) writeOff(sent uint64) {
	n.ledger.mu.Lock()
	doubtful := sent - min(sent, n.ledger.settled)
	n.ledger.settled += doubtful
	n.ledger.mu.Unlock()
	if doubtful > 0 {
		n.loseMany("", int64(doubtful), fmt.Errorf("%w with %d messages on the wire", ErrDisconnected, doubtful))
	}
}
