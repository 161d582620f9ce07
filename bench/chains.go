package bench

import (
	"fmt"

	"github.com/gyre/gyre/reactor"
)

var chainSuite = suite{
	name: "chains",
	scenarios: []scenario{
		{name: "nexttick", about: "a chain of next-ticks", work: "nexttick", params: Params{Count: 100_000}},
		{name: "microtask", about: "a chain of microtasks", work: "microtask", params: Params{Count: 100_000}},
		{name: "immediate", about: "a chain of immediates, one to an iteration", work: "immediate", params: Params{Count: 100_000}},
		{name: "post", about: "a goroutine hands functions to a loop", work: "post", params: Params{Count: 500_000, Pipeline: 1, Cores: 2}},
		{name: "post-16", about: "16 goroutines hand functions to a loop", work: "post", params: Params{Count: 500_000, Pipeline: 16, Cores: 2}},
	},
	contenders: []Contender{
		{Work: "post", Name: "gyre", Run: onGroup(gyrePosts)},
		{Work: "post", Name: "channels", Run: channelPosts},
		{Work: "nexttick", Name: "gyre", Run: gyreChain((*reactor.Loop).NextTick)},
		{Work: "nexttick", Name: "node", Run: nodeChain("process.nextTick(step)")},
		{Work: "microtask", Name: "gyre", Run: gyreChain((*reactor.Loop).QueueMicrotask)},
		{Work: "microtask", Name: "node", Run: nodeChain("queueMicrotask(step)")},
		{Work: "microtask", Name: "node-promise", Run: nodeChain("resolved.then(step)")},
		{Work: "immediate", Name: "gyre", onGyre: true, Run: gyreChain(func(l *reactor.Loop, step func()) { l.SetImmediate(step) })},
		{Work: "immediate", Name: "node", Run: nodeChain("setImmediate(step)")},
	},
}

// gyreChain times callbacks that each schedule the next.
func gyreChain(schedule func(*reactor.Loop, func())) func(*Trial) error {
	return onLoop(func(t *Trial, l *reactor.Loop) error {
		var left int
		var step func()
		step = func() {
			if left--; left > 0 {
				schedule(l, step)
			}
		}
		return t.Repeat(t.Count, func() error {
			left = t.Count
			schedule(l, step)
			if err := l.Run(); err != nil || left == 0 {
				return err
			}
			return fmt.Errorf("the chain ended with %d links to go", left)
		})
	})
}

// nodeChain is gyreChain in Node, after a warm-up that is long enough for its compiler.
func nodeChain(schedule string) func(*Trial) error {
	return runNode(`
const resolved = Promise.resolve();
let left, finish;
function step() { if (--left > 0) ` + schedule + `; else finish(); }
const batch = () => new Promise(resolve => { left = params.count; finish = resolve; ` + schedule + `; });
repeat(params.count, batch);`)
}
