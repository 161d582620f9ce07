package gyrenats

const (
	// A sequence's low bits count one node's messages to one subject. The rest change when the node has lost count.
	countBits = 40
	// countedSubjects bounds a sender's memory.
	countedSubjects = 1 << 16
	// rememberedSenders bounds a receiver's: a sender is forgotten only after so many others have been heard since.
	rememberedSenders = 4096
)

// sequences numbers a node's messages to each subject. It is the writer's.
type sequences struct {
	latest      map[string]*uint64
	base        uint64
	lastSubject string
	last        *uint64
}

// of returns the sequence of the subject's latest message, for the caller to raise.
func (s *sequences) of(subject string) *uint64 {
	if subject == s.lastSubject {
		return s.last
	}
	if s.lastSubject, s.last = subject, s.latest[subject]; s.last == nil {
		if s.latest == nil || len(s.latest) == countedSubjects {
			for _, latest := range s.latest {
				s.base = max(s.base, (*latest>>countBits+1)<<countBits)
			}
			s.latest = map[string]*uint64{}
		}
		s.last = new(s.base)
		s.latest[subject] = s.last
	}
	return s.last
}

// order remembers what a subscription has heard from each sender. NATS keeps order only along one path,
// so when a sender moves to another server, its old messages can arrive after its new ones.
type order struct {
	recent, older map[string]*history
	lastSender    string
	last          *history
}

type history struct {
	sequence uint64
	missing  int64  // counted as lost, though they may yet turn up
	breaks   uint64 // the node's, as far as a gap has been put down to them
	shared   bool   // a gap had no break to explain it, so the queue group has other members
}

// of returns a sender's history. Breaks is how often the node's connection has broken.
func (o *order) of(sender string, breaks uint64) *history {
	if sender != o.lastSender {
		if o.lastSender, o.last = sender, o.recent[sender]; o.last == nil {
			if o.last = o.older[sender]; o.last == nil {
				o.last = &history{breaks: breaks}
			}
			if o.recent == nil || len(o.recent) == rememberedSenders {
				o.older, o.recent = o.recent, map[string]*history{}
			}
			o.recent[sender] = o.last
		}
	}
	return o.last
}

// admit reports whether a sequence is later than all before it, and how many it is known to have skipped.
func (h *history) admit(sequence uint64) (skipped int64, ok bool) {
	if sequence <= h.sequence {
		return 0, false
	}
	if h.sequence != 0 && sequence>>countBits == h.sequence>>countBits {
		skipped = int64(sequence - h.sequence - 1)
	}
	h.sequence = sequence
	return skipped, true
}
