package actor_test

import (
	"errors"
	"testing"
	"time"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

type question struct {
	text  string
	reply actor.Reply[string]
}

func asking(text string) func(actor.Reply[string]) question {
	return func(r actor.Reply[string]) question { return question{text, r} }
}

func oracle(c *actor.Context[question]) actor.Handler[question] {
	return func(q question) {
		switch q.text {
		case "ignore":
		case "panic":
			panic("boom")
		case "fail":
			q.reply.Fail(errors.New("refused"))
		case "quit":
			c.Stop()
		case "last":
			q.reply.Tell(c.Loop(), "bye")
			c.Self().Kill()
		default:
			if !q.reply.Tell(c.Loop(), q.text+"!") || q.reply.Send("second answer") {
				c.Fail(errors.New("only the first answer should be taken"))
			}
		}
	}
}

func (w *world) ask(ref actor.Ref[question], text string) requests.Request {
	return actor.Ask(w.here, ref, 0, asking(text), func(answer string, err error) {
		w.note("%s=%s/%s@%v", text, answer, short(err), w.elapsed(w.here))
	})
}

func TestAsk(t *testing.T) {
	for want, texts := range map[string][]string{
		"a=a!/nil@0s b=b!/nil@0s |":                   {"a", "b"},
		"ignore=/timeout@5s |":                        {"ignore"},
		"fail=/refused@0s |":                          {"fail"},
		"panic=/stopped@0s a=a!/nil@0s |":             {"panic", "a"},
		"ignore=/stopped@0s quit=/stopped@0s |":       {"ignore", "quit"},
		"last=bye/nil@0s a=/stopped@0s |":             {"last", "a"},
		"c=/full@0s a=a!/nil@0s ignore=/timeout@5s |": {"a", "ignore", "c"},
	} {
		t.Run(want, func(t *testing.T) {
			onBothLoops(t, func(w *world, l *reactor.Loop) {
				ref := must(actor.Options[question]{Mailbox: 2}.Spawn(l, oracle))
				for _, text := range texts {
					w.ask(ref, text)
				}
				if len(w.events) > 0 {
					t.Error("a callback ran inside Ask")
				}
			}, func(w *world) { w.want(want) })
		})
	}
}

func TestAskEndsWithItsAsker(t *testing.T) {
	onBothLoops(t, func(w *world, l *reactor.Loop) {
		ref := must(actor.Spawn(l, oracle))
		request := w.ask(ref, "ignore")
		w.after(time.Second, func() { w.note("%v %v", request.Cancel(), request.Cancel()) })
		asker := must(actor.Spawn(w.here, func(c self) handler {
			w.ask(ref, "ignore")
			ref.Watch(c.Loop(), func(error) { w.note("stale watch") })
			return nil
		}))
		w.after(2*time.Second, asker.Stop)
	}, func(w *world) { w.want("true false ignore=/cancelled@1s ignore=/cancelled@2s |") })
}

func TestAskPromise(t *testing.T) {
	simulate(t, func(w *world) {
		actor.AskPromise(w.here, must(actor.Spawn(w.away, oracle)), time.Second, asking("a")).Done(func(answer string, err error) {
			w.note("%s/%s", answer, short(err))
		})
	}).want("a!/nil |")
}

func TestProxy(t *testing.T) {
	simulate(t, func(w *world) {
		proxy := actor.Proxy(func(q question) error {
			switch q.text {
			case "down":
				actor.CountDeadLetters(w.group, 1)
				return errors.New("unreachable")
			case "a":
				q.reply.Send(q.reply.Timeout().String())
			}
			return nil
		})
		proxy.Watch(w.here, func(cause error) { w.note("died:%s", short(cause)) })
		w.ask(proxy, "down")
		w.after(1*time.Second, func() { w.ask(proxy, "a") })
		w.after(2*time.Second, func() { w.ask(proxy, "ignore") })
		w.after(3*time.Second, proxy.Kill)
	}).want("down=/unreachable@0s a=5s/nil@1s died:killed ignore=/stopped@3s |")
}

// An ask's memory is used again, which neither its old Reply nor its old Request may notice.
func TestOldReplyCannotAnswerALaterAsk(t *testing.T) {
	simulate(t, func(w *world) {
		var old actor.Reply[string]
		var request actor.Request
		ref := must(actor.Spawn(w.here, func(c *actor.Context[question]) actor.Handler[question] {
			return func(q question) {
				w.note("%v", old.Send("stale") || old.Fail(errors.New("stale")) || old != actor.Reply[string]{} && request.Cancel())
				old = q.reply
				q.reply.Tell(c.Loop(), q.text)
			}
		}))
		w.after(time.Second, func() {
			request = actor.Ask(w.here, ref, 0, asking("a"), func(string, error) { w.ask(ref, "b") })
		})
	}).want("false false b=b/nil@1s |")
}
