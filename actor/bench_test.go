package actor_test

import (
	"fmt"
	"testing"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/reactor"
)

// benchmarkFanOut times one delivery, on one loop, through a Ref that stands for 1,000 actors.
func benchmarkFanOut(b *testing.B, copies int, join func(*reactor.Loop, []actor.Ref[string]) actor.Ref[string]) {
	l := must(reactor.Options{}.NewLoop())
	defer l.Close()
	members, keys, left := make([]actor.Ref[string], 1000), make([]string, 1000), 0
	for i := range members {
		keys[i] = fmt.Sprint("user", i)
		members[i] = must(actor.Spawn(l, func(self) handler {
			return func(string) {
				if left--; left == 0 {
					l.Stop()
				}
			}
		}))
	}
	ref := join(l, members)
	for b.Loop() {
		left = len(keys) * copies
		for _, key := range keys {
			if err := ref.Tell(l, key); err != nil {
				b.Fatal(err)
			}
		}
		if err := l.Run(); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(keys)*copies), "ns/delivery")
}

func BenchmarkTopic(b *testing.B) {
	benchmarkFanOut(b, 1000, func(l *reactor.Loop, members []actor.Ref[string]) actor.Ref[string] {
		topic := actor.NewTopic[string](l)
		for _, member := range members {
			topic.Subscribe(member)
		}
		return topic.Ref
	})
}

func BenchmarkRoundRobin(b *testing.B) {
	benchmarkFanOut(b, 1, func(_ *reactor.Loop, members []actor.Ref[string]) actor.Ref[string] {
		return actor.RoundRobin(members...)
	})
}

func BenchmarkKeyed(b *testing.B) {
	benchmarkFanOut(b, 1, func(_ *reactor.Loop, members []actor.Ref[string]) actor.Ref[string] {
		return actor.Keyed(func(m string) string { return m }, members...)
	})
}
