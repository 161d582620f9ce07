package fs

import (
	"os"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/link"
	"github.com/gyre/gyre/internal/offload"
	"github.com/gyre/gyre/pool"
	"github.com/gyre/gyre/reactor"
)

var door = link.Enter[*reactor.Loop, *handles.Stream, handles.StreamOptions]()

// SendTo opens a file, sends all of it as [handles.Stream.SendFile] does, and closes it. It must be called on the stream's
// loop, and takes its place in the output at once. A file that cannot be opened aborts the stream: to answer
// in some other way, use [Open] and [File.SendTo].
func SendTo(s *handles.Stream, name string, done func(error)) {
	send(s, nil, func() (*os.File, error) { return os.Open(name) }, 0, -1, done)
}

// SendTo is [handles.Stream.SendFile] for a stream of f's loop. It takes the file over, after the operations
// already asked for: f then counts as closed.
func (f *File) SendTo(s *handles.Stream, offset, length int64, done func(error)) {
	source := new(streamed)
	f.handOver(source)
	send(s, &f.lane, source.get, offset, length, done)
}

func send(s *handles.Stream, lane *offload.Lane, open func() (*os.File, error), offset, length int64, done func(error)) {
	var file *os.File
	l, how := s.Loop(), offload.How{Kind: pool.File, Alone: lane, Commit: true, Essential: true}
	users := 2 // the opening and the sending, either of which may end first
	leave := func() {
		if users--; users == 0 && file != nil {
			offload.Do(l, how, file.Close, nil)
		}
	}
	supply := door.Plumbing(s).ReserveFile(offset, length, func(err error) {
		if leave(); done != nil {
			done(err)
		}
	})
	offload.Do(l, how, func() (err error) {
		file, err = open()
		return err
	}, func(err error) {
		supply(file, err)
		leave()
	})
}
