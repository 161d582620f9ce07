package httpd_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/gyre/gyre/httpd"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

func printResponse(router *httpd.Router, target string) {
	response, err := router.Test(httptest.NewRequest("GET", target, nil))
	if err != nil {
		fmt.Println(err)
		return
	}
	_, _ = io.Copy(os.Stdout, response.Body)
	fmt.Println()
}

func ExampleResponse_Later() {
	router := httpd.NewRouter()
	router.Handle("GET /users/{name}", func(w httpd.Response, r httpd.Request) {
		w.Later()
		name := string(r.Param("name"))
		requests.Work(r.Context(), r.Loop(), func(context.Context) (string, error) {
			return strings.ToUpper(name), nil // may block
		}, func(user string, err error) {
			if err != nil {
				w.Abort(err)
				return
			}
			w.JSON(200, user)
		})
	})
	printResponse(router, "/users/ann")
	// Output: "ANN"
}

func ExampleRouter_Use() {
	router := httpd.NewRouter()
	router.Use(func(next httpd.Handler) httpd.Handler {
		return func(w httpd.Response, r httpd.Request) {
			w.OnDone(func(err error) { fmt.Printf("%s %q %d %v\n", r.Method(), r.Path(), w.Status(), err) })
			next(w, r)
		}
	})
	router.Handle("GET /hello", func(w httpd.Response, _ httpd.Request) { w.Text(200, "Hello") })
	printResponse(router, "/hello")
	// Output:
	// GET "/hello" 200 <nil>
	// Hello
}

func ExampleListen() {
	router := httpd.NewRouter()
	router.Handle("GET /hello/{name}", func(w httpd.Response, r httpd.Request) {
		w.Text(200, "Hello, "+string(r.Param("name")))
	})
	err := reactor.Main(func(g *reactor.Group) error {
		server, err := httpd.Listen(g, "127.0.0.1:0", router)
		if err != nil {
			return err
		}
		go func() { // a client
			defer g.Shutdown()
			if response, err := http.Get("http://" + server.Addr().String() + "/hello/ann"); err == nil {
				_, _ = io.Copy(os.Stdout, response.Body)
				_ = response.Body.Close()
			}
			http.DefaultClient.CloseIdleConnections()
		}()
		return nil
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output: Hello, ann
}

func ExampleRequest() {
	router := httpd.NewRouter()
	router.Handle("GET /shops/{shop}/search", func(w httpd.Response, r httpd.Request) {
		// The slices are lent until the handler returns.
		fmt.Fprintf(w, "%s in %s", r.Query("q"), r.Param("shop"))
	})
	printResponse(router, "/shops/north/search?q=green+tea")
	// Output: green tea in north
}

func ExampleResponse_SendEvent() {
	router := httpd.NewRouter()
	router.Handle("GET /news", func(w httpd.Response, _ httpd.Request) {
		_ = w.SendEvent(httpd.Event{Name: "headline", Data: "two\nlines"}) // OnDone would hear of a failure
		w.End()
	})
	printResponse(router, "/news")
	// Output:
	// event: headline
	// data: two
	// data: lines
}

func ExampleRouter_Mount() {
	router := httpd.NewRouter()
	router.Mount("GET /users/{name}", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "Hello, ", r.PathValue("name")) // on a goroutine, so it may block
	}))
	printResponse(router, "/users/ann")
	// Output: Hello, ann
}
