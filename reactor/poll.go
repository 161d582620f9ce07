package reactor

import (
	"fmt"
	"runtime"
	"time"

	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/internal/loop"
)

const (
	// spinFor is how long a loop polls before it sleeps. Waking a thread costs about half of this.
	spinFor = 50 * time.Microsecond
	// shortWait is a sleep, wake-up included, that polling would probably have saved.
	shortWait = 75 * time.Microsecond
	// maxSpinBackoff is the most short waits that pass between two attempts.
	maxSpinBackoff = 256
	// gatherFor is how long a loop lets posts gather, and maxGatherPolls ends that where the clock is coarse.
	gatherFor      = 5 * time.Microsecond
	maxGatherPolls = 256
	// fewJobs that are quick need one core between them.
	fewJobs = 6
	// bulkBytes in an event mean a transfer, where polling would add to the CPU's work and save little of the time.
	bulkBytes = 4 << 10
)

// spinner decides whether to poll before sleeping. It does so only after short waits, and
// ever less often while polling finds nothing, as when the peer needs this very core.
type spinner struct {
	enabled       bool
	afterMail     bool
	spinRecord    // of waits like the next
	other         spinRecord
	bytes, events int64 // the loop's totals when it last waited
}

type spinRecord struct {
	worthTrying   bool
	skip, backoff int
}

// follow notes what kind of work the loop has just done. When it hands requests to goroutines, it waits for them
// after I/O and for the network after mail, and polling may well pay in only one of those.
func (s *spinner) follow(mail bool) {
	if mail != s.afterMail {
		s.afterMail, s.spinRecord, s.other = mail, s.other, s.spinRecord
	}
}

// inBulk reports whether the events since the last call were large.
func (s *spinner) inBulk(m *loop.Metrics) bool {
	bytes, events := m.BytesRead.Load()+m.BytesWritten.Load(), m.Events.Load()
	bulk := bytes-s.bytes > (events-s.events)*bulkBytes
	s.bytes, s.events = bytes, events
	return bulk
}

func (s *spinner) record(spun, found bool, waited time.Duration) {
	switch {
	case found:
		s.backoff /= 2
	case spun:
		s.backoff = min(2*s.backoff+1, maxSpinBackoff)
		s.skip = s.backoff
	case waited < shortWait && s.skip > 0:
		s.skip--
	}
	s.worthTrying = s.enabled && s.skip == 0 && waited < shortWait
}

func (l *Loop) poll(mayWait bool) {
	c := l.core
	ready := l.pollDriver(0)
	c.UpdateNow()
	if !ready && mayWait {
		if timeout := l.timeout(); timeout != 0 {
			l.wait(timeout)
		} else if c.PostsFlowing() {
			l.gatherPosts()
		}
	}
	if c.Draining {
		l.resumeDrain()
	}
	read := c.Metrics.BytesRead.Load()
	events := c.Driver.Dispatch()
	if c.HasMail() {
		events += c.RunMail()
		l.spinner.follow(true)
	} else if c.Metrics.BytesRead.Load() != read {
		l.spinner.follow(false)
	}
	c.Metrics.Events.Add(int64(events))
}

func (l *Loop) pollDriver(timeout time.Duration) bool {
	ready, err := l.core.Driver.Poll(timeout)
	if err != nil {
		// Only a descriptor closed behind Gyre's back, or a second thread, does this. No handle can be served or closed.
		panic(fmt.Errorf("gyre: loop %d cannot poll: %w", l.core.Index, err))
	}
	return ready
}

// wait returns when there is an event or a parcel, or the timeout has passed. It outlasts signals and stale wake-ups.
func (l *Loop) wait(timeout time.Duration) {
	c := l.core
	start := c.Now
	c.Metrics.Busy.Stop(start)
	c.Metrics.Idle.Start(start)

	spun := !l.spinner.inBulk(&c.Metrics) && l.spinner.worthTrying && l.hasCoreToSpare()
	found := spun && l.spin(start, timeout)
	for ready := found; !ready && timeout != 0; timeout = l.timeout() {
		ready = l.sleep(timeout)
		c.UpdateNow()
	}
	l.spinner.record(spun, found, c.Now-start)

	c.Metrics.Idle.Stop(c.Now)
	c.Metrics.Busy.Start(c.Now)
}

// hasCoreToSpare reports whether polling would keep no worker from running. It is asked only after
// short waits, so the jobs are quick ones.
func (l *Loop) hasCoreToSpare() bool {
	jobs, cores := l.core.Offloaded, runtime.NumCPU()
	if jobs <= fewJobs {
		jobs = min(jobs, 1)
	}
	return jobs+l.core.Handshaking < cores
}

// gatherPosts lets a run of posts grow. Taking them one by one would take from the sender, each time,
// the cache lines that it is writing.
func (l *Loop) gatherPosts() {
	c := l.core
	if !l.spinner.enabled || c.Pending.Len()+c.Closing.Len() > 0 {
		return
	}
	for end, i := c.Now+gatherFor, 0; i < maxGatherPolls && c.UpdateNow() < end && !l.pollDriver(0); i++ { //nolint:revive // the condition does the work
	}
}

func (l *Loop) spin(start, timeout time.Duration) (found bool) {
	c := l.core
	for !found && c.Now-start < spinFor {
		found = c.MailArrived() || l.pollDriver(0)
		if c.UpdateNow()-start >= timeout && timeout > 0 {
			return true
		}
	}
	return found
}

func (l *Loop) sleep(timeout time.Duration) (ready bool) {
	c := l.core
	if c.World != nil {
		c.World.Step(timeout)
		return l.pollDriver(0)
	}
	if c.Offloaded > 0 && l.group.workers.Load() > 0 {
		go reserveWorkerProcs(int(l.group.workers.Swap(0))) // it stops the world, and first waits for the collector
	}
	if d, can := c.Driver.(driver.Sharer); can {
		d.HandOver(c.Handshaking > 0)
	}
	l.setAwake(false)
	ready = c.BeginSleep() && l.pollDriver(timeout)
	c.EndSleep()
	l.setAwake(true)
	return ready
}
