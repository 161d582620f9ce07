package soak_test

import (
	"fmt"
	"time"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/internal/looptest"
)

// An errand is a message that its actor runs.
type errand func()

func runErrands(*actor.Context[errand]) actor.Handler[errand] { return func(e errand) { e() } }

// spawn starts an actor that has room for the whole burst, and lives on after it.
func (t *trial) spawn(start actor.Start[errand]) actor.Ref[errand] {
	ref, err := actor.Options[errand]{Mailbox: 2 * t.n}.Spawn(t.loop, start)
	t.Must(err)
	t.Cleanup(ref.Stop)
	return ref
}

var actorBursts = []burst{
	{"messages", 50_000, 1_000_000, func(t *trial) {
		ref := t.spawn(runErrands)
		t.repeat(func(_ int, done func()) { t.check(ref.Tell(t.loop, done)) })
	}},
	{"stashed messages", 50_000, 1_000_000, func(t *trial) {
		type letter struct{ errand } // a type of its own has spare nodes of its own
		ref, err := actor.Options[letter]{Mailbox: t.n}.Spawn(t.loop, func(c *actor.Context[letter]) actor.Handler[letter] {
			return func(first letter) {
				for range t.n {
					t.check(c.Stash(first))
				}
				t.atPeak()
				c.Become(func(l letter) { l.errand() })
				c.Unstash()
			}
		})
		t.Must(err)
		t.Cleanup(ref.Stop)
		done, finished := t.countdown()
		t.Must(ref.Send(letter{done}))
		looptest.Await(t, finished)
	}},
	{"messages from elsewhere", 70_000, 1_000_000, func(t *trial) {
		ref, other := t.spawn(runErrands), t.group.Loops()[1]
		t.On(other, func() { t.Cleanup(closer(other, ref.TellEvery(other, 20*time.Millisecond, func() {}))) })
		t.repeat(func(_ int, done func()) { t.check(ref.Send(done)) })
	}},
	{"asks", 10_000, 500_000, func(t *trial) {
		ref := t.spawn(runErrands)
		t.repeat(func(_ int, done func()) {
			actor.Ask(t.loop, ref, looptest.Patience, func(r actor.Reply[int]) errand { return func() { r.Tell(t.loop, 1) } }, func(_ int, err error) {
				t.check(err)
				done()
			})
		})
	}},
	{"named children", 10_000, 100_000, func(t *trial) {
		parents := make(chan actor.Parent, 1)
		watched := t.spawn(func(c *actor.Context[errand]) actor.Handler[errand] {
			parents <- c
			return runErrands(c)
		})
		parent := looptest.Await(t, parents)
		t.spawnAndStop(func(i int) actor.Options[errand] { return actor.Options[errand]{Parent: parent, Name: fmt.Sprint(i)} },
			func(c *actor.Context[errand]) { watched.Watch(t.loop, func(error) {}) })
	}},
	{"subscribers", 30_000, 200_000, func(t *trial) {
		topic := actor.NewTopic[errand](t.group.Group)
		topic.Subscribe(t.spawn(runErrands))
		members, published := 0, make(chan error, 1)
		t.spawnAndStop(func(int) actor.Options[errand] { return actor.Options[errand]{} }, func(c *actor.Context[errand]) {
			topic.Subscribe(c.Self())
			if members++; members == t.n { // once, since a slow machine would never catch up with a ticker
				go func() { published <- topic.SendWait(t.Context(), func() {}) }()
			}
		})
		t.Must(looptest.Await(t, published))
		t.On(t.loop, func() { t.Cleanup(closer(t.loop, topic.TellEvery(t.loop, 20*time.Millisecond, func() {}))) })
	}},
	{"messages that wait for over a second", 50_000, 1_000_000, func(t *trial) {
		type letter struct{ errand }
		// The first start fails, and the second comes after the back-off.
		starts := 0
		ref, err := actor.Options[letter]{Mailbox: t.n, Supervisor: actor.Supervisor{Backoff: 1200 * time.Millisecond}}.Spawn(t.loop,
			func(*actor.Context[letter]) actor.Handler[letter] {
				if starts++; starts == 1 {
					panic(plantedPanic)
				}
				return func(l letter) { l.errand() }
			})
		t.Must(err)
		t.Cleanup(ref.Stop)
		t.repeat(func(_ int, done func()) { t.check(ref.Tell(t.loop, letter{done})) })
		checkLogs(t.Env)
	}},
}

// spawnAndStop has n actors alive at once.
func (t *trial) spawnAndStop(options func(i int) actor.Options[errand], started func(*actor.Context[errand])) {
	t.On(t.loop, func() {}) // those spawned so far have been counted
	refs, before := make([]actor.Ref[errand], t.n), t.group.Stats().Actors
	t.repeat(func(i int, done func()) {
		var err error
		refs[i], err = options(i).Spawn(t.loop, func(c *actor.Context[errand]) actor.Handler[errand] {
			started(c)
			done()
			return runErrands(c)
		})
		t.check(err)
	})
	t.Eventually("the mail is handled", func() bool { return t.group.Stats().Mailbox == 0 })
	for _, ref := range refs {
		ref.Stop()
	}
	t.Eventually("they have stopped", func() bool { return t.group.Stats().Actors <= before })
}
