package bench

import (
	"net/http"
	"os"
	"strconv"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/httpd"
	"github.com/gyre/gyre/httpd/websocket"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

func featureRoutes(t *Trial, router *httpd.Router) {
	onLoopRoutes(t, router)
	eachRoute(func(pattern string) {
		router.Handle(pattern, func(w httpd.Response, r httpd.Request) { w.Send(http.StatusOK, "", r.Param("id")) })
	})
	fields := func(get func(httpd.Request, string) []byte) httpd.Handler {
		return func(w httpd.Response, r httpd.Request) {
			for _, name := range FieldNames {
				_, _ = w.Write(get(r, name)) // the load notices a lost reply
			}
		}
	}
	router.Handle("GET /query", fields(httpd.Request.Query))
	router.Handle("POST /form", fields(httpd.Request.Form))
	router.Handle("GET /header", func(w httpd.Response, r httpd.Request) { w.Send(http.StatusOK, "", r.Header("X-Wanted")) })
	router.HandleStream("POST /drain", func(w httpd.Response, r httpd.Request) {
		size := 0
		r.OnBody(func(part []byte) { size += len(part) }, func(err error) { answerLater(w)(strconv.Itoa(size), err) })
	})
	body := t.Payload()
	router.Handle("GET /stream", func(w httpd.Response, _ httpd.Request) {
		produce(w, (len(body)+PartBytes-1)/PartBytes, func(i int) {
			_, _ = w.Write(body[i*PartBytes : min((i+1)*PartBytes, len(body))]) // Full tells of a failure
			_ = w.Flush()
		})
	})
	router.Handle("GET /events", func(w httpd.Response, _ httpd.Request) {
		produce(w, t.Events(), func(int) { _ = w.SendEvent(httpd.Event{Data: EventData}) })
	})
	router.Handle("GET /promise", func(w httpd.Response, r httpd.Request) {
		w.Later()
		promise, settle := requests.NewPromise[string](r.Loop())
		r.Loop().SetImmediate(func() { settle(Greeting, nil) })
		promise.Done(answerLater(w))
	})
	greeters := reactor.NewLocal(spawnGreeter)
	router.Handle("GET /actor", func(w httpd.Response, r httpd.Request) {
		w.Later()
		actor.Ask(r.Loop(), greeters.Get(r.Loop()), 0, func(reply actor.Reply[string]) actor.Reply[string] { return reply }, answerLater(w))
	})
}

func spawnGreeter(l *reactor.Loop) (greeter actor.Ref[actor.Reply[string]]) {
	l.InRoot(func() {
		// If it fails, so does each ask.
		greeter, _ = actor.Spawn(l, func(*actor.Context[actor.Reply[string]]) actor.Handler[actor.Reply[string]] {
			return func(reply actor.Reply[string]) { reply.Tell(l, Greeting) }
		})
	})
	return greeter
}

func answerLater(w httpd.Response) func(string, error) {
	return func(text string, err error) {
		if err != nil {
			w.Abort(err)
			return
		}
		w.Text(http.StatusOK, text)
	}
}

// produce writes so many parts at the client's pace.
func produce(w httpd.Response, parts int, write func(i int)) {
	next := 0
	var more func(error)
	more = func(err error) {
		for ; next < parts && !w.Full(); next++ {
			write(next)
		}
		if next < parts && err == nil {
			w.AfterSent(more)
		} else {
			w.End()
		}
	}
	more(nil)
}

func broadcastRoutes(_ *Trial, router *httpd.Router) {
	topic := new(websocket.Topic)
	router.Handle("GET /ws", func(w httpd.Response, r httpd.Request) {
		if c, err := websocket.Upgrade(w, r); err == nil {
			topic.Join(c)
			c.OnMessage(func(kind websocket.Kind, data []byte) {
				if err := topic.Publish(kind, data); err != nil {
					c.Close(websocket.InternalError, err.Error())
				}
			})
		}
	})
}

func gyreFiles(t *Trial, f *os.File) error {
	return serveRouter(func(_ *Trial, router *httpd.Router) { router.Mount("/", fileServer(f)) }, false)(t)
}
