package handles

import (
	"errors"
	"net/netip"

	"github.com/gyre/gyre/internal/link"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

// plumbing is a Stream as packages net and fs see it.
type plumbing Stream

func init() {
	link.Door[*reactor.Loop, *Stream, StreamOptions]{
		NewOpener: func(l *reactor.Loop, options StreamOptions, released func()) link.Opener[*Stream] {
			return newOrigin(l, options, released)
		},
		Plumbing: func(s *Stream) link.Plumbing {
			s.checkOwner()
			return (*plumbing)(s)
		},
	}.Install()
}

func (p *plumbing) Interpose(t link.Transform) (link.Link, error) {
	s := (*Stream)(p)
	switch {
	case s.is(outputEnded | endReported):
		return nil, ErrClosed
	case s.is(transformed | hasReplies):
		return nil, errors.New("gyre: the stream is encrypted already, or has unfinished replies")
	}
	s.warm().transform = &transformer{Transform: t, stream: s}
	s.flags = s.flags&^inputEnded | transformed | upgrading // an end that waits is now the transform's to judge
	s.schedule()
	return s.cold.transform, nil
}

func (p *plumbing) Transform() link.Transform {
	if !(*Stream)(p).is(transformed) {
		return nil
	}
	return p.cold.transform.Transform
}

func (p *plumbing) Conceal() {
	p.flags |= concealed
	(*Stream)(p).SetIdleTimeout(0)
}

func (p *plumbing) Reveal() {
	s := (*Stream)(p)
	s.flags &^= concealed | toldOfShutdown
	s.onData, s.onClose, s.warm().onShutdown = nil, nil, nil
	s.SetIdleTimeout(s.origin.IdleTimeout)
}

func (p *plumbing) SetClient(addr netip.AddrPort) { (*Stream)(p).warm().client = &addr }

func (p *plumbing) BeforeOutputEnds(flush func(error)) { (*Stream)(p).ending().flush = flush }

func (p *plumbing) Abort(cause error)  { (*Stream)(p).abort(cause) }
func (p *plumbing) Finished() bool     { return (*Stream)(p).is(finished) }
func (p *plumbing) EndReported() bool  { return (*Stream)(p).is(endReported) }
func (p *plumbing) HighWater() int     { return p.origin.HighWater }
func (p *plumbing) Scope() *loop.Scope { return p.handle.Scope() }
