package httpd

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gyre/gyre/httpd/internal/http1"
)

// An Event is a server-sent event. One with neither Name nor Data reaches no listener,
// which suits a heartbeat.
type Event struct {
	Name  string        // the event's type; browsers take "" for "message"
	ID    string        // what the client sends as Last-Event-ID when it reconnects
	Data  string        // may have many lines
	Retry time.Duration // how long the client should wait before it reconnects
}

// StartEvents sends the head of an event stream, and calls [Response.Later]. The stream ends with
// [Response.End], when the client leaves, or when the server shuts down; [Response.OnDone] reports each.
func (res Response) StartEvents() {
	w := res.resolve()
	if w.usable() != nil || w.state != composing {
		return
	}
	res.Later()
	w.events = true
	res.SetHeader("Content-Type", "text/event-stream")
	if res.Header("Cache-Control") == nil {
		res.SetHeader("Cache-Control", "no-cache")
	}
	_ = res.Flush() // OnDone hears of a failure
	if w.request.handle().Method() == http.MethodHead || w.request.shard.draining || w.request.conn.inputEnded {
		res.End()
	}
}

// SendEvent sends an event, after [Response.StartEvents] if need be. No text can forge a field or another event.
func (res Response) SendEvent(e Event) error {
	res.StartEvents()
	text := (*buffer)(nil).grown(len(e.Data), 0)
	defer text.release()
	_, err := res.Write(e.appendTo(text.data))
	return err
}

func (e Event) appendTo(b []byte) []byte {
	field := func(name, value string) {
		b = http1.AppendValue(append(b, name...), value)
		b = append(b[:len(b)-2], '\n')
	}
	if e.Name != "" {
		field("event: ", e.Name)
	}
	if e.ID != "" {
		field("id: ", e.ID)
	}
	if e.Retry > 0 {
		field("retry: ", strconv.FormatInt(e.Retry.Milliseconds(), 10))
	}
	if e.Name == "" && e.Data == "" {
		return append(b, ":\n\n"...)
	}
	for rest, more := e.Data, true; more; {
		var lines string
		if lines, rest, more = strings.Cut(rest, "\n"); more {
			lines = strings.TrimSuffix(lines, "\r")
		}
		for line := range strings.SplitSeq(lines, "\r") {
			b = append(append(append(b, "data: "...), line...), '\n')
		}
	}
	return append(b, '\n')
}
