package net

import (
	"container/list"
	"time"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/sys"
)

// Crypto/tls keeps an input buffer as large as the largest record that it has read. It offers the empty part to its
// transport's Read, which by io.Reader's contract may use it as scratch space. So when a session falls idle,
// its transport is made to read once more, and gives the pages of that space back to the system.
const (
	// largeBuffer is the least that is sure to hold a whole page.
	largeBuffer = 8 << 10
	// A session is idle after one to two of these.
	idlePeriod = 500 * time.Millisecond
	// visitsPerTurn keeps a crowd of them from holding up the loop.
	visitsPerTurn = 128
)

// idleSessions watches the sessions of one loop whose buffer is large and resident.
type idleSessions struct {
	line  list.List // of *residency, the first due first
	timer loop.Timer
}

// residency is a session's place among them.
type residency struct {
	session *session
	place   *list.Element
	due     time.Duration
	used    bool // since the last visit
	leaving bool // the next Read gives the pages back
}

// offered is told of the space that crypto/tls offers on the loop.
func (t *session) offered(scratch []byte) {
	switch r, hub := t.residency, t.hub; {
	case r != nil && r.leaving:
		sys.DiscardPages(scratch)
	case r != nil:
		r.used = true
	case len(scratch) >= largeBuffer && sys.DiscardsPages:
		t.residency = &residency{session: t, due: hub.core.Now + idlePeriod, used: true}
		if t.residency.place = hub.idle.line.PushBack(t.residency); !hub.idle.timer.Armed() {
			hub.core.StartTimer(&hub.idle.timer, idlePeriod)
		}
	}
}

func (t *session) endResidency() {
	if idle := &t.hub.idle; t.residency != nil {
		idle.line.Remove(t.residency.place)
		if t.residency = nil; idle.line.Len() == 0 {
			t.hub.core.StopTimer(&idle.timer)
		}
	}
}

func (hub *tlsHub) visitIdle() {
	line, now := &hub.idle.line, hub.core.Now
	for visits := 0; line.Len() > 0; visits++ {
		r := line.Front().Value.(*residency)
		if r.due > now || visits == visitsPerTurn {
			hub.core.StartTimer(&hub.idle.timer, max(r.due-now, time.Millisecond))
			return
		}
		if r.used {
			r.used, r.due = false, now+idlePeriod
			line.MoveToBack(r.place)
			continue
		}
		if t := r.session; t.lent == nil && !t.inputOver {
			r.leaving = true
			_, _ = t.conn.Read(hub.plain) // it holds no whole record, so it finds no input
		}
		r.session.endResidency()
	}
}
