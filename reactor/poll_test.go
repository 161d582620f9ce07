package reactor

import (
	"testing"
	"time"

	"github.com/gyre/gyre/internal/loop"
)

func TestSpinnerFollowsRecentWaits(t *testing.T) {
	count := func(s spinner, finds bool, waited time.Duration) (spins int) {
		for range 1000 {
			if s.worthTrying {
				spins++
			}
			s.record(s.worthTrying, s.worthTrying && finds, waited)
		}
		return spins
	}
	for name, c := range map[string]struct{ got, least, most int }{
		"short waits":      {count(spinner{enabled: true}, true, 20*time.Microsecond), 999, 999},
		"long waits":       {count(spinner{enabled: true}, false, time.Millisecond), 0, 0},
		"nothing is found": {count(spinner{enabled: true}, false, 60*time.Microsecond), 1, 15},
		"switched off":     {count(spinner{}, true, 20*time.Microsecond), 0, 0},
	} {
		if c.got < c.least || c.got > c.most {
			t.Errorf("%s: polled before %d of 1,000 sleeps", name, c.got)
		}
	}
}

func TestSpinnerTellsTransfersFromSmallMessages(t *testing.T) {
	var s spinner
	var m loop.Metrics
	for _, c := range []struct {
		events, bytes int64
		bulk          bool
	}{{2, 32 << 10, true}, {2, 128, false}, {512, 32 << 10, false}, {0, 0, false}} {
		m.Events.Add(c.events)
		m.BytesRead.Add(c.bytes)
		if s.inBulk(&m) != c.bulk {
			t.Errorf("%+v", c)
		}
	}
}

func TestSpinnerTellsWaitsAfterMailFromOthers(t *testing.T) {
	s, spins := spinner{enabled: true}, map[bool]int{}
	for i := range 2000 {
		afterMail := i%2 == 0
		if s.follow(afterMail); s.worthTrying {
			spins[afterMail]++
		}
		s.record(s.worthTrying, s.worthTrying && afterMail, 20*time.Microsecond)
	}
	if spins[true] != 999 || spins[false] > 15 {
		t.Errorf("%d polls that paid, and %d that did not", spins[true], spins[false])
	}
}
