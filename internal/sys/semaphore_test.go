package sys

import (
	"sync"
	"sync/atomic"
	"testing"
)

func TestSemaphoreLetsOneThroughForEachToken(t *testing.T) {
	const takers, rounds = 4, 200
	s, taken := NewSemaphore(takers), make(chan struct{}, takers*rounds)
	var given, passed atomic.Int32
	var all sync.WaitGroup
	for range takers {
		all.Go(func() {
			for range rounds {
				if s.Take(); passed.Add(1) > given.Load() {
					t.Error("a taker passed with no token")
				}
				taken <- struct{}{}
			}
		})
	}
	for range rounds {
		for range takers {
			given.Add(1)
			s.Give()
		}
		for range takers {
			<-taken
		}
	}
	all.Wait()
}
