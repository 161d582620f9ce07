package bench

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/reactor"
)

var timerSuite = suite{
	name: "timing",
	scenarios: []scenario{
		{name: "timers", about: "start timers of one duration, then stop them", work: "timers", params: Params{Count: 1_000_000}},
		{name: "timers-mixed", about: "start timers of random durations, then stop them", work: "timers-mixed", params: Params{Count: 1_000_000}},
		{name: "timers-new", about: "the same as timers, with a new Timer for each, as when there are no timeouts to recycle", work: "timers-new", params: Params{Count: 1_000_000}},
		{name: "timers-fire", about: "start timers of 1 ms, and wait until all have fired", work: "timers-fire", params: Params{Count: 100_000}},
		{name: "refresh-1k", about: "refresh each of a few timers of one duration", work: "refresh", params: Params{Count: 1000}},
		{name: "refresh", about: "refresh each of many timers of one duration", work: "refresh", params: Params{Count: 1_000_000}},
	},
	contenders: []Contender{
		{Work: "timers", Name: "gyre", Run: gyreTimers(equalDelay)},
		{Work: "timers", Name: "time.AfterFunc", Run: stdTimers(equalDelay)},
		{Work: "timers-mixed", Name: "gyre", Run: gyreTimers(randomDelay)},
		{Work: "timers-mixed", Name: "time.AfterFunc", Run: stdTimers(randomDelay)},
		{Work: "timers-new", Name: "gyre", Run: onLoop(gyreNewTimers)},
		{Work: "timers-new", Name: "time.AfterFunc", Run: stdTimers(equalDelay)},
		{Work: "timers-fire", Name: "gyre", Run: onLoop(gyreFire)},
		{Work: "timers-fire", Name: "time.AfterFunc", Run: stdFire},
		{Work: "refresh", Name: "gyre", Run: onLoop(gyreRefresh)},
		{Work: "refresh", Name: "time.AfterFunc", Run: stdRefresh},
	},
}

func equalDelay() time.Duration  { return time.Hour }
func randomDelay() time.Duration { return time.Hour + rand.N(time.Hour) }

func neverFires() { panic("a benchmark's timer fired") }

// Each batch below ends with a turn of the loop or of Go's scheduler, so that work which either
// puts off until then is counted.

func gyreTimers(delay func() time.Duration) func(*Trial) error {
	return onLoop(func(t *Trial, l *reactor.Loop) error {
		timers := make([]handles.Timeout, t.Count)
		return t.Repeat(t.Count, func() error {
			for i := range timers {
				timers[i] = handles.SetTimeout(l, delay(), neverFires)
			}
			for _, timer := range timers {
				timer.Stop()
			}
			return l.RunNoWait()
		})
	})
}

func gyreNewTimers(t *Trial, l *reactor.Loop) error {
	timers := make([]*handles.Timer, t.Count)
	return t.Repeat(t.Count, func() error {
		for i := range timers {
			timers[i] = handles.NewTimer(l, neverFires)
			timers[i].Start(equalDelay(), 0)
		}
		for _, timer := range timers {
			timer.Stop()
		}
		return l.RunNoWait()
	})
}

func gyreFire(t *Trial, l *reactor.Loop) error {
	return t.Repeat(t.Count, func() error {
		for range t.Count {
			handles.SetTimeout(l, time.Millisecond, func() {})
		}
		return l.Run()
	})
}

func stdFire(t *Trial) error {
	var waiting sync.WaitGroup
	fired := waiting.Done
	return t.Repeat(t.Count, func() error {
		waiting.Add(t.Count)
		for range t.Count {
			time.AfterFunc(time.Millisecond, fired)
		}
		waiting.Wait()
		return nil
	})
}

func stdTimers(delay func() time.Duration) func(*Trial) error {
	return func(t *Trial) error {
		timers := make([]*time.Timer, t.Count)
		return t.Repeat(t.Count, func() error {
			for i := range timers {
				timers[i] = time.AfterFunc(delay(), neverFires)
			}
			for _, timer := range timers {
				timer.Stop()
			}
			runtime.Gosched()
			return nil
		})
	}
}

func gyreRefresh(t *Trial, l *reactor.Loop) error {
	timers := make([]handles.Timeout, t.Count)
	for i := range timers {
		timers[i] = handles.SetTimeout(l, equalDelay(), neverFires)
	}
	return t.Repeat(t.Count, func() error {
		for _, timer := range timers {
			timer.Refresh()
		}
		return l.RunNoWait()
	})
}

func stdRefresh(t *Trial) error {
	timers := make([]*time.Timer, t.Count)
	for i := range timers {
		timers[i] = time.AfterFunc(equalDelay(), neverFires)
	}
	return t.Repeat(t.Count, func() error {
		for _, timer := range timers {
			timer.Reset(equalDelay())
		}
		runtime.Gosched()
		return nil
	})
}
