package soak_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/fs"
	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

// onLoop calls start n times on a loop, and waits until each has called its done. A second call of one is a panic in the root.
func onLoop(l *reactor.Loop, n int, start func(i int, done func(error))) error {
	outcome := make(chan error, 1)
	err := l.Post(func() {
		var first error
		left := n
		for i := range n {
			completed := false
			start(i, func(err error) {
				if completed {
					panic("completed twice")
				}
				completed, first = true, cmp.Or(first, err)
				if left--; left == 0 {
					outcome <- first
				}
			})
		}
	})
	if err != nil {
		return err
	}
	select {
	case err = <-outcome:
		return err
	case <-time.After(roundPatience):
		return fmt.Errorf("some never completed; the loop holds %v", l.Resources())
	}
}

// workAndCancel cancels jobs while they are queued, while they run, and as they finish.
func workAndCancel(s *servers, random *rand.Rand) error {
	l := s.anyLoop(random)
	return onLoop(l, 64, func(i int, done func(error)) {
		data, blocks, cancelled := someContent(random, 14), i%16 == 1, i%2 == 1
		ctx, cancel := context.WithCancel(context.Background())
		var runs atomic.Int32
		withdrawn := false
		request := requests.Work(ctx, l, func(ctx context.Context) (uint32, error) {
			if runs.Add(1); blocks {
				<-ctx.Done()
				return 0, ctx.Err()
			}
			return crc32.ChecksumIEEE(data), nil
		}, func(sum uint32, err error) {
			switch cancel(); {
			case runs.Load() > 1 || withdrawn && (runs.Load() > 0 || err == nil):
				err = fmt.Errorf("a job ran %d times, and Cancel returned %v", runs.Load(), withdrawn)
			case cancelled && errors.Is(err, context.Canceled):
				s.seen.cancellations.Add(1)
				err = nil
			case err == nil && sum != crc32.ChecksumIEEE(data):
				err = errors.New("a job's callback got another result")
			}
			done(err)
		})
		if !cancelled {
			return
		}
		stop := pick(random, cancel, func() { withdrawn = request.Cancel() })
		if random.IntN(3) == 0 {
			stop()
		} else {
			handles.SetTimeout(l, time.Duration(sizeUpTo(random, 11))*time.Microsecond, stop)
		}
	})
}

// copyFiles writes files, copies them as streams and reads them back, and has a socket sent one.
func copyFiles(s *servers, random *rand.Rand) error {
	l := s.anyLoop(random)
	err := onLoop(l, 3, func(i int, done func(error)) {
		data, name := someContent(random, 18), filepath.Join(s.dir, fmt.Sprint(i))
		then := func(next func()) func(error) {
			return func(err error) {
				if err != nil {
					done(err)
				} else {
					next()
				}
			}
		}
		check := func() {
			fs.ReadFile(l, name+".copy", func(got []byte, err error) {
				fs.Unlink(l, name+".copy", func(removal error) { done(cmp.Or(err, compare(got, data), removal)) })
			})
		}
		fs.WriteFile(l, name, data, 0o600, then(func() {
			from, to := fs.NewReadStream(l, name), fs.NewWriteStream(l, name+".copy", 0o600)
			to.OnClose(then(check))
			handles.Copy(to, from, func(error) { // a failure leaves the copy short
				from.Close()
				to.Close()
			})
		}))
	})
	return cmp.Or(err, pick(random, s.downloads...).session(func(c client) error {
		return cmp.Or(writeSplit(c, random, []byte("file\n")), expectEnd(c, content(0, period)))
	}))
}

// runTimers checks that none fires early, and none after it was closed.
func runTimers(s *servers, random *rand.Rand) error {
	l := s.anyLoop(random)
	return onLoop(l, 256, func(i int, done func(error)) {
		start, delay, left := time.Now(), time.Duration(sizeUpTo(random, 7))*100*time.Microsecond, 1+i%3
		rival := handles.SetTimeout(l, delay+time.Duration(i)*time.Hour/256+time.Minute, func() { panic("a closed timer fired") })
		var timer *handles.Timer
		timer = handles.SetInterval(l, delay, func() {
			if left--; left > 0 {
				timer.Refresh()
				return
			}
			timer.Close()
			rival.Close()
			if waited := time.Since(start); waited < delay*time.Duration(1+i%3) {
				done(fmt.Errorf("%d periods of %v took %v", 1+i%3, delay, waited))
			} else {
				l.SetImmediate(func() { l.NextTick(func() { done(nil) }) })
			}
		})
	})
}

// A hire asks the supervisor for a new child.
type hire struct {
	on    *reactor.Loop
	start actor.Start[entry]
	child actor.Reply[actor.Ref[entry]]
}

// An entry adds to a child's checksum, or asks for it, or if it is neither, makes the child panic.
type entry struct {
	data []byte
	sum  *actor.Reply[uint32]
}

func supervise(c *actor.Context[hire]) actor.Handler[hire] {
	c.Supervise(actor.Supervisor{MaxRestarts: 10_000, Within: 100 * time.Millisecond})
	return func(h hire) {
		if child, err := (actor.Options[entry]{Parent: c}).Spawn(h.on, h.start); err != nil {
			h.child.Fail(err)
		} else {
			h.child.Tell(c.Loop(), child)
		}
	}
}

func (s *servers) checksummer(c *actor.Context[entry]) actor.Handler[entry] {
	var sum uint32
	return func(e entry) {
		switch {
		case e.sum != nil:
			e.sum.Tell(c.Loop(), sum)
		case e.data != nil:
			sum = crc32.Update(sum, crc32.IEEETable, e.data)
		default:
			s.panicWhileBusy(c.Loop())
		}
	}
}

// crashActors has a supervised child panic amid its mail. Each restart must begin afresh, and get the rest once and in order.
func crashActors(s *servers, random *rand.Rand) error {
	ctx, cancel := context.WithTimeout(context.Background(), roundPatience)
	defer cancel()
	child, err := actor.AskWait(ctx, s.supervisor, func(r actor.Reply[actor.Ref[entry]]) hire {
		return hire{s.anyLoop(random), s.checksummer, r}
	})
	if err != nil {
		return err
	}
	l := s.anyLoop(random)
	var want uint32
	err = onLoop(l, 4, func(i int, done func(error)) {
		var err error
		if i%2 == 1 {
			want, err = 0, child.Tell(l, entry{})
		}
		for range sizeUpTo(random, 9) {
			data := someContent(random, 6)
			want, err = crc32.Update(want, crc32.IEEETable, data), cmp.Or(err, child.Tell(l, entry{data: data}))
		}
		want := want
		actor.Ask(l, child, roundPatience, func(r actor.Reply[uint32]) entry { return entry{sum: &r} }, func(got uint32, failure error) {
			if failure == nil && got != want {
				failure = fmt.Errorf("the checksum of batch %d is %x, want %x", i, got, want)
			}
			done(cmp.Or(err, failure))
		})
	})
	child.Stop()
	return cmp.Or(err, child.Wait(ctx), crashConnection(s, random))
}
