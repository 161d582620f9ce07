package httpd

import (
	"cmp"
	"io"
	"net/http"
	"os"
	"sync"

	"github.com/gyre/gyre/httpd/internal/http1"
	"github.com/gyre/gyre/net"
)

const (
	// copyBlock is how much ReadFrom takes to the loop at a time: enough to hide the trip's cost.
	copyBlock = 256 << 10
	// maxOutbox is how far a handler may flush ahead of the loop.
	maxOutbox = 256 << 10
)

// An outbox holds what a handler has flushed and the loop has yet to take. It stands where the kernel's buffer
// does under net/http: the handler goes on at once, and hears of a failure at a later write.
type outbox struct {
	mu      sync.Mutex // held only for a copy, so the loop hardly ever waits
	flushed *buffer
	posted  bool // the loop will take it, before whatever the handler posts next
	blocked bool // the client is behind or gone, so the next flush must wait for the loop
	collect func()
}

func (m *mountedWriter) Flush() { _ = m.FlushError() }

// FlushError is for http.ResponseController.
func (m *mountedWriter) FlushError() error {
	if m.WriteHeader(http.StatusOK); m.err != nil {
		return m.err
	}
	if m.sniff {
		m.guessType(m.held.bytes())
	}
	if m.timed || m.visit.ctx.Err() != nil || !m.leaveInOutbox() {
		return m.flush(nil)
	}
	return m.err
}

// leaveInOutbox reports whether what is held could be left for the loop.
func (m *mountedWriter) leaveInOutbox() bool {
	if m.outbox == nil {
		m.outbox = &outbox{collect: m.collect}
	}
	o := m.outbox
	o.mu.Lock()
	if o.blocked || len(o.flushed.bytes())+len(m.held.bytes()) > maxOutbox {
		o.blocked = false
		o.mu.Unlock()
		return false
	}
	if o.flushed == nil {
		o.flushed, m.held = m.held, nil
	} else if m.held != nil {
		o.flushed = appendTo(o.flushed, m.held.data, min(4*(len(o.flushed.data)+len(m.held.data)), maxOutbox))
		m.held.data = m.held.data[:0]
	}
	posted := o.posted
	o.posted = true
	o.mu.Unlock()
	if !posted && !m.visit.post(o.collect) {
		m.err = ErrDisconnected
	}
	return true
}

// collect runs on the loop.
func (m *mountedWriter) collect() {
	o := m.outbox
	o.mu.Lock()
	flushed := o.flushed
	o.flushed, o.posted = nil, false
	o.mu.Unlock()
	defer flushed.release()
	if m.push(flushed.bytes()) != nil || m.visit.response.handle().Full() {
		o.mu.Lock()
		o.blocked = true
		o.mu.Unlock()
	}
}

// push runs on the loop, and sends b, after the head if that has not gone.
func (m *mountedWriter) push(b []byte) error {
	w := m.visit.response.handle()
	err := m.apply()
	if err == nil {
		_, err = w.Write(b)
	}
	if err == nil {
		err = w.Flush()
	}
	return err
}

// flush sends the head, what is held and then b, and waits until the client has kept up.
func (m *mountedWriter) flush(b []byte) error {
	if m.sniff {
		start := m.held.bytes()
		m.guessType(append(start[:len(start):len(start)], b[:min(len(b), 512)]...))
	}
	return m.flushThen(func() { m.visit.response.pump(b, m.wake) })
}

// flushThen sends the head and what is held, runs more on the loop, and waits until that has called wake.
func (m *mountedWriter) flushThen(more func()) error {
	m.err = m.call(func() {
		err := m.push(m.held.bytes())
		if m.waiting = true; err != nil {
			m.wake(err)
		} else {
			more()
		}
	})
	m.held.release()
	m.held = nil
	return m.err
}

// ReadFrom serves io.Copy, and so http.FileServer: a file goes from the kernel, and the rest in larger blocks than Copy would choose.
func (m *mountedWriter) ReadFrom(source io.Reader) (int64, error) {
	size := copyBlock
	if limited, ok := source.(*io.LimitedReader); ok {
		if f, ok := limited.R.(*os.File); ok && m.suitsSendFile(limited.N) {
			if offset, fits := offsetIn(f, limited.N); fits {
				n, err := m.sendFile(f, offset, limited.N)
				limited.N -= n
				return n, err
			}
		}
		size = int(min(limited.N, copyBlock))
	}
	block := (*buffer)(nil).grown(max(size, 0), 0)
	defer block.release()
	return io.CopyBuffer(struct{ io.Writer }{m}, source, block.data[:cap(block.data)])
}

// suitsSendFile reports whether so many bytes are worth it, and would leave just as they are.
func (m *mountedWriter) suitsSendFile(size int64) bool {
	r := m.visit.response.request
	_, live := r.conn.stream.(*net.Stream)
	return live && size > maxHeldBack && m.err == nil && m.visit.ctx.peer.tls == nil && !r.isHead() &&
		http1.AllowsBody(m.status) && !m.sniff && m.head.HasLength && size <= m.head.Length-m.written
}

// offsetIn returns f's position, and whether f is an ordinary file with so many bytes after that.
func offsetIn(f *os.File, size int64) (offset int64, fits bool) {
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return 0, false
	}
	offset, err = f.Seek(0, io.SeekCurrent)
	return offset, err == nil && size <= info.Size()-offset
}

func (m *mountedWriter) sendFile(f *os.File, offset, size int64) (int64, error) {
	w := m.visit.response
	err := m.flushThen(func() {
		w.request.conn.stream.(*net.Stream).SendFile(f, offset, size, func(err error) {
			if err == nil {
				w.written += size
			}
			m.wake(cmp.Or(w.err, disconnected(err)))
		})
	})
	if err != nil {
		return 0, err
	}
	m.written += size
	_, err = f.Seek(size, io.SeekCurrent)
	return size, err
}
