package contracts

import (
	"bytes"
	"context"

	"github.com/gyre/gyre/httpd"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

// echoRoutes counts the requests that each client has had handled.
func (p *program) echoRoutes(begun map[string]int) *httpd.Router {
	const binary = "application/octet-stream"
	router := httpd.NewRouter()
	router.Use(func(next httpd.Handler) httpd.Handler {
		return func(w httpd.Response, r httpd.Request) {
			defer p.enter("a handler")()
			done := p.request("a response's OnDone")
			w.OnDone(func(error) { done.complete()() })
			w.SetHeader("Serial", string(r.Param("serial")))
			begun[string(r.RawQuery())]++
			next(w, r)
		}
	})
	later := func(route string, answer func(w httpd.Response, l *reactor.Loop, body []byte)) {
		router.Handle("POST /"+route+"/{serial}", func(w httpd.Response, r httpd.Request) {
			w.Later()
			answer(w, r.Loop(), r.Body())
		})
	}
	router.Handle("POST /now/{serial}", func(w httpd.Response, r httpd.Request) { w.Send(200, binary, r.Body()) })
	router.Handle("POST /panic/{serial}", func(httpd.Response, httpd.Request) { panic(errPlanned) })
	later("abort", func(w httpd.Response, l *reactor.Loop, _ []byte) { p.soon(l, func() { w.Abort(errPlanned) }) })
	later("panics-later", func(_ httpd.Response, l *reactor.Loop, _ []byte) { p.after(l, p.pause(), func() { panic(errPlanned) }) })
	later("halfway", func(w httpd.Response, l *reactor.Loop, body []byte) {
		_, _ = w.Write(body[:len(body)/2])
		_ = w.Flush() // it is given up in either case
		p.after(l, p.pause(), pick(p, func() { w.Abort(errPlanned) }, func() { panic(errPlanned) }))
	})
	later("later", func(w httpd.Response, l *reactor.Loop, body []byte) {
		p.soon(l, func() { w.Send(200, binary, body) })
	})
	later("job", func(w httpd.Response, l *reactor.Loop, body []byte) {
		requests.Work(context.Background(), l, func(context.Context) ([]byte, error) { return bytes.Clone(body), nil }, func(b []byte, err error) {
			if err != nil {
				w.Abort(err)
			} else {
				w.SendStatic(200, binary, b)
			}
		})
	})
	later("post", func(w httpd.Response, _ *reactor.Loop, body []byte) {
		p.post(p.anyLoop(), func() { _ = w.Post(func() { w.Send(200, binary, body) }) }) // refused if the client has gone
	})
	later("pieces", func(w httpd.Response, _ *reactor.Loop, body []byte) { p.writePieces(w, p.split(body)) })
	router.HandleStream("POST /deaf/{serial}", func(w httpd.Response, r httpd.Request) {
		if p.oneIn(2) {
			w.Later()
			p.soon(r.Loop(), w.End)
		}
	})
	router.HandleStream("POST /stream/{serial}", p.echoStream)
	return router
}

func (p *program) writePieces(w httpd.Response, pieces [][]byte) {
	if len(pieces) == 0 {
		w.End()
		return
	}
	_, _ = w.Write(pieces[0]) // AfterSent reports the same error
	sent := p.request("a response's AfterSent")
	w.AfterSent(func(err error) {
		defer sent.complete()()
		if err == nil {
			p.writePieces(w, pieces[1:])
		}
	})
}

func (p *program) echoStream(w httpd.Response, r httpd.Request) {
	l, ended, paused := r.Loop(), p.request("a body's end"), false
	r.OnBody(func(part []byte) {
		defer p.enter("a body's part")()
		p.check(!paused && ended.completions == 0, "a part of a body came during a pause, or after the end")
		_, _ = w.Write(part) // the body's end reports the same error
		if p.oneIn(4) {
			paused = true
			r.Pause()
			p.soon(l, func() {
				paused = false
				r.Resume()
			})
		}
	}, func(err error) {
		defer ended.complete()()
		if err != nil {
			w.Abort(err)
		} else {
			w.End()
		}
	})
}
