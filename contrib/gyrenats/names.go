package gyrenats

import (
	"context"
	"fmt"

	"github.com/gyre/gyre/actor"
)

// Export lets any node reach an actor by a name of 1 to 255 bytes, until the actor stops or the node closes.
// Actors that are exported under one name, by any nodes, form a queue group: each message goes to one of them.
// The name takes effect soon; [Node.Flush] waits for that.
func Export[M any](n *Node, name string, ref actor.Ref[M]) error {
	r, err := newRoute[M](n, actorSubjects, name)
	if err != nil {
		return err
	}
	if ref.Stopped() {
		return actor.ErrStopped
	}
	s, err := r.subscribe("gyre", ref, ref.Loop())
	if err == nil {
		go afterStop(n, ref, s.withdrawSoon)
	}
	return err
}

// Import returns a Ref to whatever is exported under a name, now or later. While nothing is, an ask fails at once
// with [actor.ErrNotFound] and any message is a dead letter.
//
// To be asked, M is a struct, or a pointer to one, with [actor.Reply] fields. Sending may also fail with [ErrCodec],
// [ErrTooLarge] or [ErrClosed]. Stop and Watch concern this Ref alone, not the actor behind it. It needs no Stop.
func Import[M any](n *Node, name string) (actor.Ref[M], error) {
	r, err := newRoute[M](n, actorSubjects, name)
	if err != nil {
		return actor.Ref[M]{}, err
	}
	return r.proxy(), nil
}

// membership is a node's part in a topic.
type membership struct {
	local        any // an actor.Topic
	subscription *subscription
	joins        int
}

// Join returns a topic that spans all the nodes which have joined its name. A message goes through the server, reaches
// each of them once, this one included, and fans out there. A node's joins of one name share their subscribers, and must
// agree on M or get [actor.ErrWrongType]. The node leaves when each of the topics that it got has had its Stop.
func Join[M any](n *Node, name string) (topic actor.Topic[M], err error) {
	r, err := newRoute[M](n, topicSubjects, name)
	if err != nil {
		return topic, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	member := n.topics[name]
	if member == nil {
		local := actor.NewTopic[M](n.group)
		s, err := r.subscribe("", local.Ref, n.group.Loops()[0])
		if err != nil {
			return topic, err
		}
		member = &membership{local: local, subscription: s}
		n.topics[name] = member
	}
	topic, ok := member.local.(actor.Topic[M])
	if !ok {
		return topic, fmt.Errorf("%w: %q is joined as %T", actor.ErrWrongType, name, member.local)
	}
	member.joins++
	topic.Ref = r.proxy()
	go afterStop(n, topic.Ref, func() { n.leave(name, member) })
	return topic, nil
}

func (n *Node) leave(name string, member *membership) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if member.joins--; member.joins == 0 {
		delete(n.topics, name)
		member.subscription.withdrawSoon()
	}
}

// afterStop calls fn once ref has stopped or the node is closing.
func afterStop[M any](n *Node, ref actor.Ref[M], fn func()) {
	_ = ref.Wait(n.closing) // whatever the cause
	fn()
}

// route is a subject and the type of its messages.
type route[M any] struct {
	shape[M]
	node    *Node
	subject string
}

func newRoute[M any](n *Node, prefix, name string) (r *route[M], err error) {
	if err := context.Cause(n.closing); err != nil {
		return nil, err
	}
	r = &route[M]{node: n}
	if r.subject, err = subjectOf(prefix, name); err == nil {
		r.shape, err = shapeOf[M](n.options.Codec)
	}
	return r, err
}

func (r *route[M]) proxy() actor.Ref[M] { return actor.GatedProxy(&r.node.out.gate, r.send) }

func (r *route[M]) send(m M) (err error) {
	n, l := r.node, letter{subject: r.subject}
	if l.ask, err = r.question(&m); err != nil {
		return err
	}
	if l.data, err = n.encode(&m); err != nil {
		return err
	}
	if limit := n.maxPayload.Load(); limit > 0 && int64(len(l.data)) > limit { // zero until the first connection
		return tooLarge(len(l.data), limit)
	}
	if err = n.out.put(l); err != nil {
		actor.CountDeadLetters(n.group, 1) // as for any actor that has stopped
	}
	return err
}
