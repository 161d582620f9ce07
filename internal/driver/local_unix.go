//go:build unix

package driver

// awaited is the bit of Socket.state that has the handler do its own reading.
const awaited uint32 = 1 << (promisedShift - 1)

var _ Local = (*readiness)(nil)

func (r *readiness) Unsettle(s *Socket) { s.state |= unsettled }

func (r *readiness) AwaitInput(s *Socket) {
	s.state = s.state&^(readable|promised) | awaited | receiving
}

func (r *readiness) AwaitRoom(s *Socket) {
	s.state |= blocked
	r.blocked.Set(s, nil)
	r.poller.awaitWritable(s)
}

func (r *readiness) Release(s *Socket) {
	if p, ok := r.poller.(interface{ forget(*Socket) }); ok {
		p.forget(s)
	}
	r.Detach(s)
}
