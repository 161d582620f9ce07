package bench

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/gyre/gyre/pool"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

const jobRate = "jobs/s"

// poolSuite shows what UV_THREADPOOL_SIZE buys on this machine. Count is the jobs in flight.
var poolSuite = suite{
	name: "pool",
	scenarios: []scenario{
		{name: "pool-wait", about: "each pool size, with jobs that sleep for 2 ms", work: "pool-wait",
			params: Params{Count: 128, Cores: pool.MaxSize}, rounds: 1, headline: jobRate},
		{name: "pool-cpu", about: "each pool size, with jobs that compute", work: "pool-cpu",
			params: Params{Count: 128, Cores: pool.MaxSize}, rounds: 1, headline: jobRate},
	},
	contenders: append(
		sweep("pool-wait", func(context.Context) ([]byte, error) { time.Sleep(2 * time.Millisecond); return nil, nil }),
		sweep("pool-cpu", func(context.Context) ([]byte, error) { return deriveKey(5000) })...),
}

func deriveKey(iterations int) ([]byte, error) {
	return pbkdf2.Key(sha256.New, "password", []byte("salt"), iterations, 32)
}

func sweep(work string, job func(context.Context) ([]byte, error)) (contenders []Contender) {
	for size := 1; size <= 128; size *= 2 {
		contenders = append(contenders, Contender{Work: work, Name: fmt.Sprint("size-", size), Run: func(t *Trial) error {
			p, err := pool.New(pool.Options{Size: size, QueueLimit: t.Count})
			if err != nil {
				return err
			}
			defer p.Close()
			start := time.Now()
			err = inGroup(func(l *reactor.Loop) error {
				return keepInFlight(l, t.Count, func() bool { return time.Since(start) < t.Duration }, func(done func([]byte, error)) {
					requests.WorkOn(context.Background(), l, p, job, done)
				})
			})
			s := p.Stats().Total()
			t.Report(jobRate, "/s", float64(s.Completed)/time.Since(start).Seconds())
			t.Report("queue wait", "ns", float64(s.WaitTime)/float64(s.Completed))
			t.Report("longest wait", "ns", float64(s.MaxWait))
			t.Report("run time", "ns", float64(s.RunTime)/float64(s.Completed))
			return err
		}})
	}
	return contenders
}

// inGroup calls drive, off the loop, while a group of one loop runs.
func inGroup(drive func(*reactor.Loop) error) error {
	return inGroupOf(1, func(loops []*reactor.Loop) error { return drive(loops[0]) })
}

func inGroupOf(loops int, drive func([]*reactor.Loop) error) error {
	result := make(chan error, 1)
	err := reactor.Options{Loops: loops}.Run(context.Background(), func(g *reactor.Group) error {
		go func() {
			result <- drive(g.Loops())
			g.Shutdown()
		}()
		return nil
	})
	if err != nil {
		return err
	}
	return <-result
}

// keepInFlight has l start width requests, and another after each for as long as more says so.
// It waits for them all.
func keepInFlight[T any](l *reactor.Loop, width int, more func() bool, start func(done func(T, error))) error {
	var failure error
	result, live := make(chan error), width
	var done func(T, error)
	done = func(_ T, err error) {
		if err != nil {
			failure = errors.Join(failure, err)
		}
		if failure == nil && more() {
			start(done)
		} else if live--; live == 0 {
			result <- failure
		}
	}
	if err := l.Post(func() {
		for range width {
			start(done)
		}
	}); err != nil {
		return err
	}
	return <-result
}
