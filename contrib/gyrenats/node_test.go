package gyrenats_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/contrib/gyrenats"
	"github.com/gyre/gyre/contrib/internal/broker"
	"github.com/gyre/gyre/internal/looptest"
)

func TestBurstArrivesOnceAndInOrder(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		s := startServer(t, broker.Options{})
		a, b := startPeer(t, gyrenats.Options{Buffer: 4096}, s.ClientURL()), connected(t, s)
		var got record[int]
		export(b, "sink", got.add)
		ref, ctx := must(gyrenats.Import[int](a.Node, "sink")), patient(t)
		const n = 20_000 // more than the mailbox and the buffer hold
		for i := range n {
			t.Must(ref.SendWait(ctx, i))
		}
		wantCount(t, got.await(t, n), n)
		b.wantDeadLetters(0)
	})
}

func TestAsks(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		s := startServer(t, broker.Options{MaxPayload: 1024})
		a, b := connected(t, s), connected(t, s)
		timeouts := make(chan time.Duration, 1)
		local := export(b, "echo", func(q query) {
			switch q.Text {
			case "fail":
				q.Echo.Fail(errors.New("no\r\nway"))
			case "ignore":
				timeouts <- q.Echo.Timeout()
			case "grow":
				q.Echo.Send(strings.Repeat("x", 2000))
			case "panic":
				panic("asked to")
			default:
				answer(q)
			}
		})
		ref := must(gyrenats.Import[query](a.Node, "echo"))
		if got, err := askEcho(t, ref, "hi"); got != "hi" || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
		if got, err := actor.AskWait(patient(t), ref, func(r actor.Reply[int]) query { return query{Text: "four", length: r} }); got != 4 || err != nil {
			t.Errorf("got %d, %v", got, err)
		}
		if _, err := askEcho(t, ref, "fail"); err == nil || err.Error() != "no\r\nway" {
			t.Errorf("got %v", err)
		}
		for text, want := range map[string]error{"grow": gyrenats.ErrTooLarge, strings.Repeat("x", 2000): gyrenats.ErrTooLarge, "panic": actor.ErrStopped} {
			_, err := askEcho(t, ref, text)
			t.WantError(err, want)
		}
		t.WantPanics(1)

		l, failed := a.Loops()[1], make(chan error, 1)
		t.On(l, func() {
			actor.Ask(l, ref, 30*time.Millisecond, func(r actor.Reply[string]) query { return query{Text: "ignore", Echo: r} }, func(_ string, err error) { failed <- err })
		})
		t.WantError(looptest.Await(t, failed), actor.ErrTimeout)
		if got := looptest.Await(t, timeouts); got != 30*time.Millisecond {
			t.Errorf("the actor saw a timeout of %v", got)
		}

		plain := must(nats.Connect(s.ClientURL()))
		defer plain.Close()
		if got := must(plain.Request("gyre.actor.echo", []byte(`{"Text":"abc"}`), looptest.Patience)); string(got.Data) != "3" {
			t.Errorf("a plain client got %q", got.Data)
		}

		local.Stop()
		t.Eventually("the name to go", func() bool {
			_, err := askEcho(t, ref, "hi")
			return errors.Is(err, actor.ErrNotFound)
		})
	})
}

func TestPointerMessagesAndAnotherCodec(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		p := startPeer(t, gyrenats.Options{Codec: textCodec{}}, startServer(t, broker.Options{}).ClientURL())
		export(p, "upper", func(w *word) { w.upper.Send(strings.ToUpper(w.text)) })
		ask := func(text string) (string, error) {
			return actor.AskWait(patient(t), must(gyrenats.Import[*word](p.Node, "upper")), func(r actor.Reply[string]) *word { return &word{text, r} })
		}
		if got, err := ask("abc"); got != "ABC" || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
		_, err := ask("") // the codec panics
		t.WantError(err, gyrenats.ErrCodec)
	})
}

type word struct {
	text  string
	upper actor.Reply[string]
}

type textCodec struct{}

func (textCodec) Marshal(value any) ([]byte, error) {
	if w, ok := value.(**word); ok {
		return []byte((*w).text), nil
	}
	return []byte(*value.(*string)), nil
}

func (textCodec) Unmarshal(data []byte, into any) error {
	_ = data[0]
	switch into := into.(type) {
	case **word:
		*into = &word{text: string(data)}
	case *string:
		*into = string(data)
	}
	return nil
}

func TestLossesAreErrorsOrDeadLetters(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		s := startServer(t, broker.Options{})
		a, b := connected(t, s), connected(t, s)
		absent := must(gyrenats.Import[query](a.Node, "absent"))
		_, err := askEcho(t, absent, "hi")
		t.WantError(err, actor.ErrNotFound)
		t.Must(absent.Send(query{}))
		a.wantDeadLetters(2)

		export(b, "numbers", func(n int) { t.Errorf("got %d", n) })
		wrong := must(gyrenats.Import[query](a.Node, "numbers"))
		t.Must(wrong.Send(query{}))
		_, err = askEcho(t, wrong, "hi")
		t.WantError(err, gyrenats.ErrCodec)
		b.wantDeadLetters(2)

		t.WantError(must(gyrenats.Import[any](a.Node, "numbers")).Send(func() {}), gyrenats.ErrCodec)
		t.Must(a.Close(patient(t)))
		t.WantError(wrong.Send(query{}), gyrenats.ErrClosed)
		t.WantError(a.Flush(patient(t)), gyrenats.ErrClosed)
		t.Eventually("the node to let its loops go", func() bool { return a.Stats().Actors == 0 })
	})
}

func TestFullMailboxAndBacklog(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		p := startPeer(t, gyrenats.Options{Backlog: 10}, startServer(t, broker.Options{}).ClientURL())
		var gate actor.Gate // a mailbox that stays full
		var got record[query]
		gate.Shut()
		t.Must(gyrenats.Export(p.Node, "slow", actor.GatedProxy(&gate, func(q query) error { got.add(q); return nil })))
		ref := must(gyrenats.Import[query](p.Node, "slow"))
		_, err := askEcho(t, ref, "hi")
		t.WantError(err, actor.ErrMailboxFull)
		const n = 1000
		for range n {
			t.Must(ref.Send(query{}))
		}
		p.flush()
		gate.Open()
		t.Eventually("each message to be handled or counted", func() bool { return len(got.all())+int(p.Stats().DeadLetters) == n })
		if len(got.all()) > 20 { // a batch may be in hand too
			t.Errorf("%d messages fitted a backlog of 10", len(got.all()))
		}
	})
}

func TestQueueGroupSharesWork(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		s := startServer(t, broker.Options{})
		a, b := connected(t, s), connected(t, s)
		var first, second record[int]
		export(a, "work", first.add)
		export(b, "work", second.add)
		ref := must(gyrenats.Import[int](a.Node, "work"))
		const n = 500
		for i := range n {
			t.Must(ref.Send(i))
		}
		t.Eventually("the work", func() bool { return len(first.all())+len(second.all()) >= n })
		all := slices.Concat(first.all(), second.all())
		slices.Sort(all)
		wantCount(t, all, n)
		for _, share := range [][]int{first.all(), second.all()} {
			if len(share) == 0 || !slices.IsSorted(share) {
				t.Errorf("a member got %v", share)
			}
		}
		a.wantDeadLetters(0) // what went to the other member is no loss
		b.wantDeadLetters(0)
	})
}

func TestTopicReachesEachNodeOnce(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		s := startServer(t, broker.Options{})
		a, b := connected(t, s), connected(t, s)
		var topics []actor.Topic[int]
		var got [4]record[int]
		for i, p := range []peer{a, a, b, b} {
			topics = append(topics, must(gyrenats.Join[int](p.Node, "news")))
			topics[i].Subscribe(spawn(p, got[i].add))
			p.flush()
		}
		_, err := gyrenats.Join[string](a.Node, "news")
		t.WantError(err, actor.ErrWrongType)
		topics[3].Stop() // b has another
		const n = 100
		for i := range n {
			t.Must(topics[0].Send(i))
		}
		for i := range got {
			wantCount(t, got[i].await(t, n), n)
		}
		t.Eventually("the server to send one copy to each node", func() bool { return must(s.Varz(nil)).OutMsgs == 2*n })
		for _, topic := range topics {
			topic.Stop()
		}
		t.Eventually("both to leave", func() bool { return !s.GlobalAccount().SubscriptionInterest("gyre.topic.news") })
	})
}

func TestAnyNameStaysAName(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		p := connected(t, startServer(t, broker.Options{}))
		names := []string{"*", ">", "a.b", "a.*", "a.>", "a%2Eb", "a b", "A", "a", ".", "x\r\nPUB y 0\r\n", "\x00\xff", strings.Repeat("é", 127)}
		for i, name := range names {
			export(p, name, func(q query) { q.Echo.Send(fmt.Sprint(i)) })
		}
		for i, name := range slices.Repeat(names, 5) {
			if got, err := askEcho(t, must(gyrenats.Import[query](p.Node, name)), ""); got != fmt.Sprint(i%len(names)) {
				t.Errorf("%q reached %q, %v", name, got, err)
			}
		}
		for _, name := range []string{"", strings.Repeat("x", 256)} {
			if _, err := gyrenats.Import[int](p.Node, name); err == nil {
				t.Errorf("a name of %d bytes was taken", len(name))
			}
		}
		for _, url := range []string{"", "http://127.0.0.1:1", "nats://u:secret@127.0.0.1:x"} {
			if _, err := gyrenats.Connect(p.Group, url); err == nil || strings.Contains(err.Error(), "secret") {
				t.Errorf("%q gave %v", url, err)
			}
		}
	})
}

func TestLastWordsAtShutdownAreSent(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		s := startServer(t, broker.Options{})
		a, b := connected(t, s), connected(t, s)
		var got record[int]
		export(b, "sink", got.add)
		ref := must(gyrenats.Import[int](a.Node, "sink"))
		for _, l := range a.Loops() {
			must(actor.Spawn(l, func(c *actor.Context[int]) actor.Handler[int] {
				c.OnStop(func(error) { t.WantError(ref.Tell(l, l.Index()), nil) })
				return nil
			}))
		}
		a.Shutdown()
		t.Must(a.Wait())
		t.WantError(a.Flush(patient(t)), gyrenats.ErrClosed)
		got.await(t, 2)
	})
}
