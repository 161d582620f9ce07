package bench

import (
	"cmp"
	"context"
	"runtime"
	"sync/atomic"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/reactor"
)

type actorQuestion struct {
	n     int
	reply actor.Reply[int]
}

func spawnAnswerer(l *reactor.Loop) (actor.Ref[actorQuestion], error) {
	return actor.Spawn(l, func(*actor.Context[actorQuestion]) actor.Handler[actorQuestion] {
		return func(q actorQuestion) { q.reply.Tell(l, q.n+1) }
	})
}

func gyreAsk(t *Trial, first, last *reactor.Loop) error {
	return gyreAskChains(t, first, last, func(to actor.Ref[actorQuestion], n int, done func(int, error)) {
		actor.Ask(first, to, 0, func(r actor.Reply[int]) actorQuestion { return actorQuestion{n, r} }, done)
	})
}

func gyreAskPromise(t *Trial, first, last *reactor.Loop) error {
	return gyreAskChains(t, first, last, func(to actor.Ref[actorQuestion], n int, done func(int, error)) {
		actor.AskPromise(first, to, 0, func(r actor.Reply[int]) actorQuestion { return actorQuestion{n, r} }).Done(done)
	})
}

// gyreAskChains has one actor keep a chain of asks going for each sender.
func gyreAskChains(t *Trial, first, last *reactor.Loop, ask func(to actor.Ref[actorQuestion], n int, done func(int, error))) error {
	server, err := spawnAnswerer(last)
	if err != nil {
		return err
	}
	chains, each := t.Senders()
	outcomes := make(chan error, chains)
	client, err := actor.Spawn(first, func(*actor.Context[int]) actor.Handler[int] {
		return func(asked int) {
			var answered func(int, error)
			answered = func(answer int, err error) {
				err = CheckAnswer(asked, answer, err)
				if asked++; err != nil || asked == each {
					outcomes <- err
				} else {
					ask(server, asked, answered)
				}
			}
			ask(server, asked, answered)
		}
	})
	if err != nil {
		return err
	}
	return t.Repeat(chains*each, func() (err error) {
		for range chains {
			err = cmp.Or(err, client.Send(0))
		}
		for i := 0; i < chains && err == nil; i++ {
			err = <-outcomes
		}
		return err
	})
}

func gyreAskWait(t *Trial, _, last *reactor.Loop) error {
	server, err := spawnAnswerer(last)
	if err != nil {
		return err
	}
	return repeatAsks(t, func(ctx context.Context) func(int) error {
		return func(n int) error {
			answer, err := actor.AskWait(ctx, server, func(r actor.Reply[int]) actorQuestion { return actorQuestion{n, r} })
			return CheckAnswer(n, answer, err)
		}
	})
}

// repeatAsks gives each asker a goroutine, and a context of its own that could be cancelled.
func repeatAsks(t *Trial, newAsker func(context.Context) func(n int) error) error {
	askers, each := t.Senders()
	return t.Repeat(askers*each, func() error {
		batch, cancel := context.WithCancel(context.Background())
		defer cancel()
		return t.EachSender(func() func(int) error {
			ctx, cancel := context.WithCancel(batch)
			_ = cancel // the batch's does it
			return newAsker(ctx)
		})
	})
}

type channelQuestion struct {
	n     int
	reply chan int
}

func startAnswerer(t *Trial) chan<- channelQuestion {
	inbox := make(chan channelQuestion, max(t.Pipeline, 1))
	go func() {
		for q := range inbox {
			q.reply <- q.n + 1
		}
	}()
	return inbox
}

// channelAsk reuses each asker's reply channel and sets no timeout, which is the least that an ask can cost.
func channelAsk(t *Trial) error {
	inbox := startAnswerer(t)
	return repeatAsks(t, func(context.Context) func(int) error {
		reply := make(chan int, 1)
		return func(n int) error {
			inbox <- channelQuestion{n, reply}
			return CheckAnswer(n, <-reply, nil)
		}
	})
}

// channelAskPromise makes a channel for each answer, which is Go's promise.
func channelAskPromise(t *Trial) error {
	inbox := startAnswerer(t)
	return repeatAsks(t, func(context.Context) func(int) error {
		return func(n int) error {
			reply := make(chan int, 1)
			inbox <- channelQuestion{n, reply}
			return CheckAnswer(n, <-reply, nil)
		}
	})
}

// channelAskWait can give up, so it cannot reuse a channel on which a late answer might come.
func channelAskWait(t *Trial) error {
	inbox := startAnswerer(t)
	return repeatAsks(t, func(ctx context.Context) func(int) error {
		return func(n int) error {
			reply := make(chan int, 1)
			inbox <- channelQuestion{n, reply}
			select {
			case answer := <-reply:
				return CheckAnswer(n, answer, nil)
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
}

// floorAsk is what the hardware alone costs: two threads that never sleep, and one word each way.
func floorAsk(t *Trial) error {
	if runtime.NumCPU() < 2 {
		return t.Skip("it needs two cores")
	}
	words := new([32]atomic.Int64)
	question, answer := &words[0], &words[16]
	defer question.Store(-1)
	go func() {
		for last := int64(0); last >= 0; {
			if n := question.Load(); n != last {
				last = n
				answer.Store(n)
			}
		}
	}()
	return t.Repeat(t.Count, func() error {
		for range t.Count {
			for n := question.Add(1); answer.Load() != n; {
				continue
			}
		}
		return nil
	})
}
