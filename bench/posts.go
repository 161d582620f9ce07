package bench

import (
	"context"

	"github.com/gyre/gyre/reactor"
)

// channelRoom is as much as a loop's inbox holds.
const channelRoom = 65536

// postBatches has the senders of a trial hand over functions that count themselves, and waits for the last to run.
func postBatches(t *Trial, post func(func()) error) error {
	senders, each := t.Senders()
	outcome, left := make(chan error, senders+1), senders*each
	count := func() {
		if left--; left == 0 {
			left = senders * each
			outcome <- nil
		}
	}
	return t.Repeat(senders*each, func() error {
		for range senders {
			go func() {
				for range each {
					if err := post(count); err != nil {
						outcome <- err
						return
					}
				}
			}()
		}
		return <-outcome
	})
}

func gyrePosts(t *Trial, _, last *reactor.Loop) error {
	return postBatches(t, func(fn func()) error { return last.PostWait(context.Background(), fn) })
}

func channelPosts(t *Trial) error {
	inbox := make(chan func(), channelRoom)
	defer close(inbox)
	go func() {
		for fn := range inbox {
			fn()
		}
	}()
	return postBatches(t, func(fn func()) error {
		inbox <- fn
		return nil
	})
}
