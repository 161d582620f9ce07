package net_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/net"
)

func TestRepliesLeaveInOrderAndHoldBackTheClose(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		replies, sent := make(chan net.Reply, 3), make(chan error, 1)
		s := serveOne(t, net.StreamOptions{}, func(c *net.Stream) {
			c.OnLine(net.Lines{}, func(line []byte) {
				replies <- c.Reserve()
				c.Write(line)
				if string(line) == "a" {
					c.AfterSent(func(err error) { sent <- err })
				}
			})
		})
		sendAll(s.client, []byte("a\nb\nc\n"))
		first, second, third := looptest.Await(t, replies), looptest.Await(t, replies), looptest.Await(t, replies)
		t.Must(third.Send([]byte("3")))
		if waitUntilStill(t, s.Running); len(sent) > 0 || len(s.closed) > 0 {
			t.Error("it did not wait for the first reply")
		}
		t.Must(first.Send([]byte("1")))
		t.Expect(s.client, "1a")
		t.Must(looptest.Await(t, sent))
		t.On(s.stream.Loop(), func() {
			_, err := first.Write([]byte("late"))
			t.WantError(err, net.ErrClosed)
			first.Finish()
			second.WriteString("2")
			second.Finish()
		})
		t.ExpectEnd(s.client, "2b3c")
		s.wantCause(t, nil)
	})
}

func TestFullRepliesPauseInput(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		replies := make(chan net.Reply, 100)
		s := serveOne(t, net.StreamOptions{MaxReplies: 4}, func(c *net.Stream) {
			c.OnLine(net.Lines{}, func([]byte) { replies <- c.Reserve() })
		})
		sendAll(s.client, []byte(strings.Repeat("\n", 100)))
		if waitUntilStill(t, s.Running); len(replies) != 4 {
			t.Errorf("%d were reserved", len(replies))
		}
		for i := range 100 {
			t.Must(looptest.Await(t, replies).Send(fmt.Append(nil, i)))
			t.Expect(s.client, fmt.Sprint(i))
		}
		t.ExpectEnd(s.client, "")

		serveOne(t, net.StreamOptions{MaxReplies: 4}, func(c *net.Stream) {
			for range 1000 {
				c.Reserve()
			}
		}).wantCause(t, handles.ErrWriteLimit)
	})
}
