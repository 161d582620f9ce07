package httpd_test

import (
	"context"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/gyre/gyre/httpd"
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
