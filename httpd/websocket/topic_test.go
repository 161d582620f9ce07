package websocket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/gyre/gyre/internal/looptest"
)

func numbered(n, size int) string { return fmt.Sprintf("%0*d", size, n) }

func TestMembersOnAllLoopsSeeOneOrder(t *testing.T) {
	const members, publishers, each, size = 400, 4, 50, 8 // more members than one turn visits
	looptest.Each(t, func(t *looptest.Env) {
		var topic Topic
		s := serve(t, Options{}, func(c *Conn) { topic.Join(c); topic.Join(c) })
		t.Must(topic.Publish(Text, []byte("to nobody")))
		var peers []peer
		for range members {
			p, _ := s.connect()
			peers = append(peers, p)
		}
		if topic.Len() != members {
			t.Errorf("%d members", topic.Len())
		}
		t.WantError(topic.Publish(Text, []byte{0xff}), ErrInvalidText)
		var publishing sync.WaitGroup
		for who := range publishers {
			publishing.Go(func() {
				for i := range each {
					t.WantError(topic.Publish(Text, []byte(numbered(who*each+i, size))), nil)
				}
			})
		}
		for _, p := range peers[:members/4] { // these leave in the middle of passes
			p.socket.Close()
		}
		publishing.Wait()
		first := make([]byte, publishers*each*(2+size))
		_, err := io.ReadFull(peers[members/4], first)
		t.Must(err)
		for n, before := 0, 0; n < publishers*each; n++ {
			at := strings.Index(string(first), unmasked(wholeText, numbered(n, size)))
			if at < 0 || n%each > 0 && at < before {
				t.Fatalf("message %d is at %d, and the one before at %d", n, at, before)
			}
			before = at
		}
		for _, p := range peers[members/4+1:] {
			t.Expect(p, string(first))
			p.socket.Close()
		}
		t.Eventually("the closed members are gone", func() bool { return topic.Len() == 1 })
	})
}

func TestSendLeaveAndCloseKeepTheirPlace(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		var topic Topic
		publish := func(text string) { t.WantError(topic.Publish(Text, []byte(text)), nil) }
		s := serve(t, Options{}, func(c *Conn) {
			topic.Join(c)
			publish("1")
			c.SendText("2")
			publish("3")
			topic.Leave(c)
			publish("missed")
			topic.Join(c)
			publish("4")
			c.Close(Normal, "")
			topic.Join(c)
		})
		p, _ := s.connect()
		for _, text := range []string{"1", "2", "3", "4"} {
			t.Expect(p, unmasked(wholeText, text))
		}
		t.Expect(p, unmasked(closeFrame, code(Normal)))
		if topic.Len() != 0 {
			t.Errorf("%d members are left", topic.Len())
		}
	})
}

func TestASlowReaderIsClosedAndDelaysNobody(t *testing.T) {
	const messages, size = 1000, 16 << 10
	looptest.Each(t, func(t *looptest.Env) {
		topic := Topic{Backlog: 1 << 20}
		s := serve(t, Options{}, topic.Join)
		fast, _ := s.connect()
		s.connect() // on the other loop
		slow, _ := s.connect()
		published := make(chan error, 1)
		go func() {
			var err error
			for n := 0; n < messages && err == nil; n++ {
				err = topic.PublishWait(t.Context(), Binary, []byte(numbered(n, size)))
			}
			published <- err
		}()
		for n := range messages {
			t.Expect(fast, unmasked(wholeBinary, numbered(n, size)))
		}
		t.Must(looptest.Await(t, published))
		if held := s.group.Stats().BufferedBytes; topic.Len() != 1 || held > 2<<20 {
			t.Errorf("%d members, %d bytes held", topic.Len(), held)
		}
		// It gets an unbroken beginning, and then the reason.
		for n := 0; ; n++ {
			next, err := slow.Peek(1)
			if t.Must(err); next[0] == closeFrame {
				break
			}
			t.Expect(slow, unmasked(wholeBinary, numbered(n, size)))
		}
		t.ExpectEnd(slow, unmasked(closeFrame, code(PolicyViolation)))
		slow.socket.Close()
		s.wantStatus(Status{Code: PolicyViolation, Err: ErrSlowReader})
	})
}

func TestAPublisherThatOutrunsEveryoneIsTold(t *testing.T) {
	const size = 1000
	looptest.Each(t, func(t *looptest.Env) {
		var topic Topic
		s := serve(t, Options{}, topic.Join)
		p, c := s.connect()
		accepted := 0
		t.On(c.Stream().Loop(), func() { // so the loop can send nothing meanwhile
			for ; accepted < defaultBacklog/size; accepted++ {
				if errors.Is(topic.Publish(Text, []byte(numbered(accepted, size))), ErrTopicFull) {
					break
				}
			}
			ctx, cancel := context.WithTimeout(t.Context(), 1e6)
			defer cancel()
			t.WantError(topic.PublishWait(ctx, Text, nil), context.DeadlineExceeded)
		})
		if accepted*size > defaultBacklog/2 || accepted*size < defaultBacklog/4 {
			t.Fatalf("%d messages were accepted", accepted)
		}
		for n := range accepted {
			t.Expect(p, unmasked(wholeText, numbered(n, size)))
		}
		t.Must(topic.PublishWait(t.Context(), Text, []byte("more")))
		t.Expect(p, unmasked(wholeText, "more"))
	})
}
