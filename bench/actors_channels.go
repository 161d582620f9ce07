package bench

import (
	"sync"
)

// An actor here is a goroutine that ranges over a channel.

func channelRing(t *Trial) error {
	ring, finished := make([]chan int, t.Count), make(chan struct{}, t.Pipeline)
	for i := range ring {
		ring[i] = make(chan int, min(t.Pipeline, 1000)) // so that hardly a send waits
	}
	for i, inbox := range ring {
		next := ring[(i+1)%len(ring)]
		go func() {
			for hops := range inbox {
				if hops > 1 {
					next <- hops - 1
				} else {
					finished <- struct{}{}
				}
			}
		}()
	}
	return t.Repeat(RingHops, func() error {
		for token := range t.Pipeline {
			ring[token%len(ring)] <- RingHops / t.Pipeline
		}
		for range t.Pipeline {
			<-finished
		}
		return nil
	})
}

func channelFanIn(t *Trial) error {
	senders, each := t.Senders()
	inbox := make(chan int, StreamCapacity)
	return t.Repeat(senders*each, func() error {
		for range senders {
			go func() {
				for n := range each {
					inbox <- n + 1
				}
			}()
		}
		var total int64
		for range senders * each {
			total += int64(<-inbox)
		}
		return t.CheckSum(total)
	})
}

// startCounters returns once a goroutine runs for each inbox. Each ends when its inbox is closed.
func startCounters(inboxes []chan int, stopped *sync.WaitGroup) {
	var started sync.WaitGroup
	started.Add(len(inboxes))
	stopped.Add(len(inboxes))
	for i := range inboxes {
		inbox := make(chan int)
		inboxes[i] = inbox
		go func() {
			started.Done()
			total := 0
			for n := range inbox {
				total += n
			}
			stopped.Done()
		}()
	}
	started.Wait()
}

func channelSpawn(t *Trial) error {
	inboxes := make([]chan int, t.Count)
	return t.Repeat(t.Count, func() error {
		var stopped sync.WaitGroup
		startCounters(inboxes, &stopped)
		for _, inbox := range inboxes {
			close(inbox)
		}
		stopped.Wait()
		return nil
	})
}

func channelIdle(t *Trial) error {
	inboxes := make([]chan int, t.Count)
	return t.Footprint(func() error {
		startCounters(inboxes, new(sync.WaitGroup))
		return nil
	})
}
