package gyrenats

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gyre/gyre/actor"
)

const (
	// maxAnswering bounds the asks that wait for a node's actors, which may keep a Reply for as long as they like.
	maxAnswering = 1 << 16
	// foreignTimeout is for a request from a plain NATS client, which does not say how long it waits.
	foreignTimeout = time.Minute
	maxErrorText   = 512
)

func (in *intake[M]) ask(a *arrival[M]) error {
	n, replyTo, timeout := in.node, a.replyTo, a.stamp.timeout
	field := in.reply(&a.message, a.stamp.field)
	if field == nil {
		return fmt.Errorf("%w: this %T has no Reply field number %d", ErrCodec, a.message, a.stamp.field)
	}
	if n.answering.Add(1) > maxAnswering {
		n.answering.Add(-1)
		return fmt.Errorf("%w: %d asks wait on its node", actor.ErrMailboxFull, maxAnswering)
	}
	var timer atomic.Pointer[time.Timer]
	stopTimer := func() {
		if t := timer.Load(); t != nil {
			t.Stop()
		}
	}
	reply := actor.Forward(in.to, &a.message, field, timeout, func(value any, err error) {
		stopTimer()
		n.answer(replyTo, value, err)
	})
	n.unanswered.add(n.forwarded.Add(1), reply)
	if timeout > 0 {
		if timer.Store(time.AfterFunc(timeout, func() { reply.Fail(actor.ErrTimeout) })); !reply.Waiting() {
			stopTimer()
		}
	}
	return nil
}

// answer runs on the answerer's goroutine, and leaves the network to the writer.
func (n *Node) answer(replyTo string, value any, err error) {
	var data []byte
	if err == nil {
		data, err = n.encode(value)
	}
	publish := func() {
		defer n.answering.Add(-1)
		if err == nil {
			if err = n.conn.Publish(replyTo, data); errors.Is(err, nats.ErrMaxPayload) {
				err = tooLarge(len(data), n.conn.MaxPayload())
			}
		}
		if err != nil {
			n.refuse(replyTo, err)
		}
	}
	if n.out.put(letter{data: data, step: publish}) != nil {
		go publish() // the node is closing, and waits for it
	}
}

// refuse tells an asker why it gets no answer.
func (n *Node) refuse(replyTo string, why error) {
	text := why.Error()
	m := &nats.Msg{Subject: replyTo, Header: nats.Header{errorHeader: {codeOf(why)}}, Data: []byte(text[:min(len(text), maxErrorText)])}
	if err := n.conn.PublishMsg(m); err != nil {
		n.lose(replyTo, err)
	}
	signal(n.ledger.changed)
}
