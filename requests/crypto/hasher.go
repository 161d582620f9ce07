package crypto

import (
	"hash"
	"io"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/flow"
	"github.com/gyre/gyre/internal/offload"
	"github.com/gyre/gyre/pool"
	"github.com/gyre/gyre/reactor"
)

// A Hasher hashes what is written to it, on the pool. Give it to [handles.Copy] to hash a file or an
// upload with back-pressure. Its methods behave as those of [handles.Stream], and belong to its loop.
type Hasher interface {
	handles.Sink
	// Close ends the input, and has the digest delivered. A second call does nothing.
	Close()
	// Abort gives up. The callback gets [handles.ErrAborted].
	Abort()
}

// NewHasher returns a Hasher for a hash such as sha256.New. done runs once: with the digest after
// Close, or with an error if the Hasher was aborted, refused a write, or its scope ended first.
func NewHasher(l *reactor.Loop, h func() hash.Hash, done func([]byte, error)) Hasher {
	stage := &hashing{create: h}
	s := flow.New(l, flow.Config{Kind: pool.Crypto, Input: true}, stage)
	s.OnClose(func(err error) {
		switch {
		case done == nil:
			offload.Report(l, err, nil)
		case err != nil:
			done(nil, err)
		default:
			done(stage.sum, nil)
		}
	})
	return s
}

type hashing struct {
	create func() hash.Hash
	state  hash.Hash
	sum    []byte
}

func (h *hashing) Step(s *flow.Step) error {
	if h.state == nil {
		h.state = h.create()
	}
	_, err := h.state.Write(s.In)
	if s.In = nil; err != nil || !s.Last {
		return err
	}
	h.sum = h.state.Sum(nil)
	return io.EOF
}

func (*hashing) Close() error { return nil }
func (*hashing) Hurry()       {}
