package actor_test

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/internal/debug"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/reactor"
)

// Each loop scatters messages over the actors of both, by Tell and by Send, until they stop one by one.
func TestScatteredMessagesKeepTheirOrder(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		const actors = 200
		g, ctx := startGroup(t)
		var sent, handled [actors][2]int
		refs := make([]actor.Ref[numbered], actors)
		for i := range refs {
			refs[i] = must(actor.Spawn(g.Group, func(c *actor.Context[numbered]) actor.Handler[numbered] {
				return func(m numbered) {
					if m.serial != handled[i][m.sender] {
						t.Errorf("actor %d got %v, want serial %d", i, m, handled[i][m.sender])
					}
					if handled[i][m.sender]++; m.serial == i {
						c.Stop()
					}
				}
			}))
		}
		finished := make(chan bool, 2)
		for sender, l := range g.Loops()[:2] {
			random := rand.New(rand.NewPCG(1, uint64(sender)))
			var produce func()
			produce = func() {
				live := false
				for _, i := range random.Perm(actors) {
					send := func(m numbered) error { return refs[i].Tell(l, m) }
					for range 1 + random.IntN(2) {
						if send(numbered{sender, sent[i][sender]}) == nil {
							sent[i][sender]++
						}
						if random.IntN(8) == 0 {
							send = refs[i].Send
						}
					}
					live = live || !refs[i].Stopped()
				}
				if live {
					l.SetImmediate(produce)
				} else {
					finished <- true
				}
			}
			t.Must(l.Post(produce))
		}
		looptest.Await(t, finished)
		looptest.Await(t, finished)
		for i, ref := range refs {
			if t.Must(ref.Wait(ctx)); handled[i] != sent[i] {
				t.Errorf("actor %d accepted %v and handled %v", i, sent[i], handled[i])
			}
		}
		t.Eventually("the mailboxes count as empty", func() bool { return g.Stats().Mailbox == 0 })
	})
}

// Asks are used again, so a Reply that is kept must not answer a later one.
func TestManyAsksAcrossLoops(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		const chains, each = 300, 20
		g, _ := startGroup(t)
		l, away := g.Loops()[0], g.Loops()[1]
		ref := must(actor.Spawn(away, func(*actor.Context[question]) actor.Handler[question] {
			var kept [2 * chains]actor.Reply[string]
			count := 0
			return func(q question) {
				count++
				if kept[count%len(kept)].Tell(away, "stale") || !q.reply.Tell(away, q.text) {
					t.Errorf("ask %s: the wrong answer was taken", q.text)
				}
				kept[count%len(kept)] = q.reply
			}
		}))
		finished := make(chan bool, chains)
		var ask func(n int)
		ask = func(n int) {
			actor.Ask(l, ref, looptest.Patience, asking(strconv.Itoa(n)), func(answer string, err error) {
				if answer != strconv.Itoa(n) || err != nil {
					t.Errorf("ask %d got %q and %v", n, answer, err)
				}
				if n+chains < chains*each {
					ask(n + chains)
				} else {
					finished <- true
				}
			})
		}
		t.On(l, func() {
			for n := range chains {
				ask(n)
			}
		})
		for range chains {
			looptest.Await(t, finished)
		}
	})
}

func TestAnswerComesBeforeTheNewsOfDeath(t *testing.T) {
	onBothLoops(t, func(w *world, l *reactor.Loop) {
		ref := must(actor.Spawn(l, oracle))
		ref.Watch(w.here, func(error) { w.note("died") })
		actor.Ask(w.here, ref, 0, asking("last"), func(answer string, _ error) { w.note("%s", answer) })
	}, func(w *world) { w.want("bye died |") })
}

func TestAskAcrossLoopsDoesNotAllocate(t *testing.T) {
	if debug.Enabled {
		t.Skip("the race detector empties pools at random")
	}
	const asks = 2000
	build := asking("fail")
	run := func(count int) float64 {
		return testing.AllocsPerRun(1, func() {
			simulate(t, func(w *world) {
				ref := must(actor.Spawn(w.away, func(*actor.Context[question]) actor.Handler[question] {
					return func(q question) { q.reply.Tell(w.away, q.text) }
				}))
				left := count
				var again func(string, error)
				again = func(string, error) {
					if left--; left > 0 {
						actor.Ask(w.here, ref, 0, build, again)
					}
				}
				again("", nil)
			})
		})
	}
	if each := (run(2*asks) - run(asks)) / asks; each > 0.5 {
		t.Errorf("%.1f allocations for each ask", each)
	}
}
