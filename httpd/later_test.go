package httpd_test

import (
	"bytes"
	"fmt"
	"iter"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/httpd"
	"github.com/gyre/gyre/reactor"
)

// A call is a request as its handler got it.
type call struct {
	w httpd.Response
	r httpd.Request
}

func TestAStaleHandleCannotReachAnotherRequest(t *testing.T) {
	for name, begin := range map[string]func(httpd.Response){
		"untouched": func(httpd.Response) {},
		"flushed":   func(w httpd.Response) { _, _ = w.WriteString("a"); _ = w.Flush() },
		"answered":  func(w httpd.Response) { w.Text(200, "for ann") },
	} {
		t.Run(name, func(t *testing.T) {
			eachSite(t, func(s *site) {
				s.Options.Loops = 1
				var stale call
				var headers iter.Seq2[[]byte, []byte]
				s.Handle("POST /ann/{name}", func(w httpd.Response, r httpd.Request) {
					begin(w)
					stale, headers = call{w, r}, r.Headers()
				})
				s.Handle("POST /bob/{name}", func(w httpd.Response, r httpd.Request) {
					for range headers {
						s.Error("a kept iterator yields a header")
					}
					for range 2 { // while Bob's request is lent, and once it is kept
						callEveryMethod(s, stale.r)
						callEveryMethod(s, stale.w)
						w.Later()
					}
					w.Send(200, "a/b", r.Body())
				})
				for _, body := range []string{"Content-Length: 6\r\n\r\nsecret", chunked + "\r\n\r\n6\r\nsecret\r\n0\r\nsecret: secret\r\n\r\n"} {
					rest := "/secret?secret=secret HTTP/1.1\r\nHost: secret\r\nsecret: secret\r\nCookie: secret=secret\r\n" + body
					s.readAll(s.dial("POST /ann" + rest).head("POST").Body)
					bob := s.dial("POST /bob" + rest + request("GET /hello"))
					s.equal(len(bob.expect(200, "secret").Header), 3)
					bob.expect(200, "hello")
				}
				logged := s.Logs.TakeAll()
				s.equal(len(logged) > 0 && len(logged) < 12, true)
				s.equal(strings.Contains(logged[0].ContextMap()["stack"].(string), "later_test.go"), true)
			})
		})
	}
}

// callEveryMethod checks that a stale handle gives nothing away, and that each error says that it has ended.
func callEveryMethod(s *site, handle any) {
	for method, call := range reflect.ValueOf(handle).Methods() {
		var arguments []reflect.Value
		for kind := range call.Type().Ins() {
			argument := reflect.Zero(kind)
			switch kind.Kind() {
			case reflect.Func:
				argument = reflect.MakeFunc(kind, func([]reflect.Value) []reflect.Value { return nil })
			case reflect.Int:
				argument = reflect.ValueOf(418)
			case reflect.String, reflect.Slice, reflect.Interface:
				if text := reflect.ValueOf("secret"); text.CanConvert(kind) {
					argument = text.Convert(kind)
				}
			}
			arguments = append(arguments, argument)
		}
		for _, result := range call.Call(arguments) {
			switch value := result.Interface().(type) {
			case []byte, string:
				if text := fmt.Sprintf("%s", value); len(text) > 1 && method.Name != "Proto" {
					s.Errorf("%s returned %q", method.Name, text)
				}
			case netip.AddrPort:
				s.equal(value.IsValid(), false)
			default:
				if err, _ := value.(error); result.Type() == reflect.TypeFor[error]() {
					s.WantError(err, httpd.ErrEnded)
				}
			}
		}
	}
}

func TestActorsAnswerInOrder(t *testing.T) {
	eachSite(t, func(s *site) {
		var greeter actor.Ref[call]
		s.Handle("GET /greet/{name}", func(w httpd.Response, r httpd.Request) {
			w.Later()
			if err := greeter.Send(call{w, r}); err != nil {
				w.Abort(err)
			}
		})
		s.Start(func(g *reactor.Group) (err error) {
			greeter, err = actor.Spawn(g, func(*actor.Context[call]) actor.Handler[call] {
				return func(m call) {
					name := string(m.r.Param("name"))
					s.WantError(m.w.Post(func() { m.w.Text(200, name) }), nil)
				}
			})
			return err
		})
		c := s.dial(request("GET /greet/ann") + request("GET /hello") + request("GET /greet/bob"))
		for _, want := range []string{"ann", "hello", "bob"} {
			c.expect(200, want)
		}
	})
}

func TestALargeAnswerOutlivesTheActorThatGaveIt(t *testing.T) {
	body := bytes.Repeat([]byte("a"), 24<<20)
	eachSite(t, func(s *site) {
		s.Handle("GET /large", func(w httpd.Response, r httpd.Request) {
			w.Later()
			once, err := actor.Spawn(r.Loop(), func(c *actor.Context[int]) actor.Handler[int] {
				return func(status int) {
					w.SendStatic(status, "a/b", body)
					c.Stop()
				}
			})
			s.WantError(err, nil)
			s.WantError(once.Send(200), nil)
		})
		c := s.dial(request("GET /large") + request("GET /hello"))
		c.expect(200, string(body))
		c.expect(200, "hello")
	})
}
