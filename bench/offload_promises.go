package bench

import (
	"fmt"
	"sync"

	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

// promiseWork times each link of a chain, each promise that is combined, and each step of sliced work.
var promiseWork = gather("",
	promised("promise-chain", "a chain of Then", gyreThens, channelChain,
		`let settle, p = new Promise(r => settle = r); for (let i = 0; i < n; i++) p = p.then(v => v + 1); settle(0); return p`),
	promised("promise-all", "All", gyreAll, channelAll, nodeCombination("all")),
	promised("promise-race", "Race", gyreRace, channelRace, nodeCombination("race")),
	suite{
		scenarios: []scenario{{name: "slices", about: "short steps under InSlices", work: "slices", params: Params{Count: 1_000_000}}},
		contenders: []Contender{
			{Work: "slices", Name: "gyre", Run: onLoop(func(t *Trial, l *reactor.Loop) error {
				return t.Repeat(t.Count, func() error {
					requests.InSlices(l, countDown(t.Count), func(error) {})
					return l.Run()
				})
			})},
			{Work: "slices", Name: "direct", Run: func(t *Trial) error {
				return t.Repeat(t.Count, func() error {
					for step := countDown(t.Count); step(); {
					}
					return nil
				})
			}},
		},
	},
)

//go:noinline
func countDown(left int) func() bool { return func() bool { left--; return left > 0 } }

// promised makes a short and a long scenario. Each contender builds something of n promises, which gives n.
func promised(name, about string, gyre func(*reactor.Loop, int) *requests.Promise[int], channels func(int) int, node string) suite {
	const batch = 100_000
	check := func(got, want int) error {
		if got != want {
			return fmt.Errorf("the result is %d, not %d", got, want)
		}
		return nil
	}
	return suite{
		scenarios: []scenario{
			{name: name, about: about + ", with few promises", work: name, params: Params{Count: 10}},
			{name: name + "-100k", about: about + ", with many", work: name, params: Params{Count: batch}},
		},
		contenders: []Contender{
			{Work: name, Name: "gyre", Run: onLoop(func(t *Trial, l *reactor.Loop) error {
				times := max(batch/t.Count, 1)
				return t.Repeat(times*t.Count, func() (failure error) {
					left := times
					var next func(int, error)
					next = func(got int, _ error) {
						if failure = check(got, t.Count); failure == nil && left > 0 {
							left--
							gyre(l, t.Count).Done(next)
						}
					}
					next(t.Count, nil)
					if err := l.Run(); err != nil {
						return err
					}
					return failure
				})
			})},
			{Work: name, Name: "node", Run: runNode(fmt.Sprintf(`
const n = params.count, times = Math.max(Math.floor(%d / n), 1), build = () => { %s };
repeat(times * n, async () => { for (let i = 0; i < times; i++) await build(); });`, batch, node))},
			{Work: name, Name: "goroutine", Run: func(t *Trial) error {
				times := max(batch/t.Count, 1)
				return t.Repeat(times*t.Count, func() error {
					return inGoroutines(1, times, func() error { return check(channels(t.Count), t.Count) })
				})
			}},
		},
	}
}

func gyreThens(l *reactor.Loop, n int) *requests.Promise[int] {
	p, settle := requests.NewPromise[int](l)
	for range n {
		p = requests.Then(p, func(v int) (int, error) { return v + 1, nil })
	}
	settle(0, nil)
	return p
}

// combine settles n promises, each with n, once they have been combined.
func combine[T any](l *reactor.Loop, n int, how func(*reactor.Loop, ...*requests.Promise[int]) *requests.Promise[T]) *requests.Promise[T] {
	promises, settlers := make([]*requests.Promise[int], n), make([]func(int, error), n)
	for i := range promises {
		promises[i], settlers[i] = requests.NewPromise[int](l)
	}
	combined := how(l, promises...)
	for _, settle := range settlers {
		settle(n, nil)
	}
	return combined
}

func gyreAll(l *reactor.Loop, n int) *requests.Promise[int] {
	return requests.Then(combine(l, n, requests.All[int]), func(values []int) (int, error) { return len(values), nil })
}

func gyreRace(l *reactor.Loop, n int) *requests.Promise[int] {
	return combine(l, n, requests.Race[int])
}

func nodeCombination(method string) string {
	return `const promises = new Array(n), settlers = new Array(n);
for (let i = 0; i < n; i++) promises[i] = new Promise(r => settlers[i] = r);
const combined = Promise.` + method + `(promises);
for (const settle of settlers) settle(n);
return combined`
}

func channelChain(n int) int {
	first := make(chan int, 1)
	last := first
	for range n {
		in, out := last, make(chan int, 1)
		go func() { out <- <-in + 1 }()
		last = out
	}
	first <- 0
	return <-last
}

func channelAll(n int) int {
	var wg sync.WaitGroup
	values := make([]int, n)
	for i := range values {
		wg.Go(func() { values[i] = n })
	}
	wg.Wait()
	return values[n-1]
}

func channelRace(n int) int {
	results := make(chan int, n)
	for range n {
		go func() { results <- n }()
	}
	first := <-results
	for range n - 1 { // or the losers would pile up
		<-results
	}
	return first
}
