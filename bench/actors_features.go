package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/reactor"
)

// Subscriber returns a handler that tells caughtUp each time that it has had a batch's messages, 1 and up, in order.
func (t *Trial) Subscriber(caughtUp *sync.WaitGroup) func(n int) {
	latest, last := 0, t.Publications()
	return func(n int) {
		if latest++; n != latest {
			panic(fmt.Sprintf("a subscriber got %d, want %d", n, latest))
		} else if n == last {
			latest = 0
			caughtUp.Done()
		}
	}
}

// RepeatPublishing times the deliveries to Count of [Trial.Subscriber].
func (t *Trial) RepeatPublishing(caughtUp *sync.WaitGroup, publish func(n int) error) error {
	return t.Repeat(t.Count*t.Publications(), func() error {
		caughtUp.Add(t.Count)
		for n := range t.Publications() {
			if err := publish(n + 1); err != nil {
				return err
			}
		}
		caughtUp.Wait()
		return nil
	})
}

func gyreTopic(t *Trial, first, _ *reactor.Loop) error {
	var caughtUp sync.WaitGroup
	topic := actor.NewTopic[int](first)
	for range t.Count {
		subscriber, err := actor.Spawn(first.Group(), func(*actor.Context[int]) actor.Handler[int] { return t.Subscriber(&caughtUp) })
		if err != nil {
			return err
		}
		topic.Subscribe(subscriber)
	}
	return t.RepeatPublishing(&caughtUp, func(n int) error { return topic.SendWait(context.Background(), n) })
}

func channelTopic(t *Trial) error {
	var caughtUp sync.WaitGroup
	inboxes := make([]chan int, t.Count)
	for i := range inboxes {
		inboxes[i] = make(chan int, t.Publications())
		go func(inbox chan int, handle func(int)) {
			for n := range inbox {
				handle(n)
			}
		}(inboxes[i], t.Subscriber(&caughtUp))
	}
	return t.RepeatPublishing(&caughtUp, func(n int) error {
		for _, inbox := range inboxes {
			inbox <- n
		}
		return nil
	})
}

var errWrongActor = errors.New("a name gave the wrong actor")

// RepeatLookups times finding each of Count things that register makes, by its name.
func RepeatLookups[T comparable](t *Trial, register, find func(name string) (T, error)) (err error) {
	names, want := t.ActorNames(), make([]T, t.Count)
	for i, name := range t.ActorNames() { // other copies, as a name from the network would be
		if want[i], err = register(name); err != nil {
			return err
		}
	}
	return t.Repeat(t.Count, func() error {
		for i, name := range names {
			if got, err := find(name); err != nil || got != want[i] {
				return errors.Join(errWrongActor, err)
			}
		}
		return nil
	})
}

func gyreLookup(t *Trial, l *reactor.Loop) error {
	return RepeatLookups(t, func(name string) (actor.Ref[int], error) {
		return actor.Options[int]{Name: name}.Spawn(l, func(*actor.Context[int]) actor.Handler[int] { return nil })
	}, func(name string) (actor.Ref[int], error) { return actor.Lookup[int](l, name) })
}

func syncMapLookup(t *Trial) error {
	var inboxes sync.Map
	return RepeatLookups(t, func(name string) (chan int, error) {
		inbox := make(chan int)
		inboxes.Store(name, inbox)
		return inbox, nil
	}, func(name string) (chan int, error) {
		found, _ := inboxes.Load(name)
		inbox, _ := found.(chan int)
		return inbox, nil
	})
}

// discardingLogger encodes each entry, and throws it away.
func discardingLogger() *zap.Logger {
	return zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()), zapcore.AddSync(io.Discard), zap.ErrorLevel))
}

func gyreRestart(t *Trial) error {
	l, err := reactor.Options{Logger: discardingLogger()}.NewLoop()
	if err != nil {
		return err
	}
	fragile, err := actor.Options[bool]{Mailbox: t.Count + 1, Supervisor: actor.Supervisor{MaxRestarts: -1}}.Spawn(l, func(*actor.Context[bool]) actor.Handler[bool] {
		return func(harmful bool) {
			if harmful {
				panic("on purpose")
			}
			l.Stop()
		}
	})
	if err == nil {
		err = t.Repeat(t.Count, func() error {
			for n := t.Count; n >= 0; n-- {
				if err := fragile.Tell(l, n > 0); err != nil {
					return err
				}
			}
			return l.Run()
		})
	}
	return errors.Join(err, l.Close())
}

func channelRestart(t *Trial) error {
	inbox, survived, log := make(chan bool, t.Count+1), make(chan struct{}), discardingLogger()
	incarnation := func() {
		defer func() {
			log.Error("a goroutine panicked", zap.Any("value", recover()), zap.ByteString("stack", debug.Stack()))
		}()
		for !<-inbox {
			survived <- struct{}{}
		}
		panic("on purpose")
	}
	go func() {
		for {
			incarnation()
		}
	}()
	return t.Repeat(t.Count, func() error {
		for n := t.Count; n >= 0; n-- {
			inbox <- n > 0
		}
		<-survived
		return nil
	})
}

func gyreActorTimers(t *Trial, l *reactor.Loop) (err error) {
	refs, waiting := make([]actor.Ref[bool], t.Count), 0
	for i := 0; i < len(refs) && err == nil; i++ {
		refs[i], err = actor.Spawn(l, func(c *actor.Context[bool]) actor.Handler[bool] {
			return func(delayed bool) {
				if !delayed {
					c.Self().TellAfter(l, ActorDelay, true)
				} else if waiting--; waiting == 0 {
					l.Stop()
				}
			}
		})
	}
	if err != nil {
		return err
	}
	return t.Repeat(t.Count, func() error {
		waiting = len(refs)
		for _, ref := range refs {
			if err := ref.Tell(l, false); err != nil {
				return err
			}
		}
		return l.Run()
	})
}

func channelTimers(t *Trial) error {
	var waiting sync.WaitGroup
	inboxes := make([]chan struct{}, t.Count)
	for i := range inboxes {
		inboxes[i] = make(chan struct{}, 1)
		go func(inbox chan struct{}) {
			timer := time.NewTimer(time.Hour)
			for {
				select {
				case <-inbox:
					timer.Reset(ActorDelay)
				case <-timer.C:
					waiting.Done()
				}
			}
		}(inboxes[i])
	}
	return t.Repeat(t.Count, func() error {
		waiting.Add(len(inboxes))
		for _, inbox := range inboxes {
			inbox <- struct{}{}
		}
		waiting.Wait()
		return nil
	})
}
