//go:build !linux

package handles

import (
	"os"

	"github.com/gyre/gyre/reactor"
)

func (o StreamOptions) childPipe(l *reactor.Loop, childReads bool) (s *Stream, theirs *os.File, err error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	if childReads {
		ours, theirs = theirs, ours
	}
	s, err = o.Open(l, ours)
	return s, theirs, err
}
