package httpd_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/httpd"
)

func tag(name string) httpd.Middleware {
	return func(next httpd.Handler) httpd.Handler {
		return func(w httpd.Response, r httpd.Request) {
			w.SetHeader("Via", string(w.Header("Via"))+name)
			next(w, r)
		}
	}
}

func TestRoutingWithoutASocket(t *testing.T) {
	router := httpd.NewRouter()
	router.Use(tag("a"), tag("b"))
	router.Handle("GET /users/{id}", func(w httpd.Response, r httpd.Request) {
		fmt.Fprintf(w, "%s|%s|%s|%s|%v|%s", r.Pattern(), r.Path(), r.Param("id"), r.Query("q r"), r.Query("flag") != nil, r.Cookie("c"))
	})
	router.With(tag("c")).Handle("POST /later/", func(w httpd.Response, r httpd.Request) {
		w.Later()
		handles.SetTimeout(r.Loop(), time.Millisecond, func() { w.JSON(201, []string{string(r.Body())}) })
	})
	router.HandleStream("PUT /stream", streamEcho)
	router.Mount("/mounted", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	router.Use(tag("d"))

	for line, want := range map[string]string{
		"GET /users/a%2Fb+?flag&q+r=1+%32": "200 abd  GET /users/{id}|/users/a/b+|a/b+|1 2|true|v",
		"POST /later/x":                    `201 abdc  ["body"]`,
		"PUT /stream":                      "200 abd  body",
		"PUT /mounted":                     "200 abd  body",
		"POST /later?a":                    "307 abd /later/?a ",
		"GET /x/%2e%2E//users/1":           "307 abd /users/1 ",
		"GET //%5Cother":                   "307 abd /%5Cother ",
		"PUT /users/1":                     "405 abd GET, HEAD Method Not Allowed\n",
		"GET /users/":                      "404 abd  Not Found\n",
		"OPTIONS *":                        "200 abd  ",
	} {
		method, target, _ := strings.Cut(line, " ")
		request := httptest.NewRequest(method, target, strings.NewReader("body"))
		request.Header.Set("Cookie", `cc=1; c="v"`)
		response, err := router.Test(request)
		if err != nil {
			t.Fatal(line, err)
		}
		body, _ := io.ReadAll(response.Body)
		h := response.Header
		if got := fmt.Sprintf("%d %s %s %s", response.StatusCode, h.Get("Via"), h.Get("Location")+h.Get("Allow"), body); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}

	defer func() {
		if recover() == nil {
			t.Error("a serving router took another route")
		}
	}()
	router.Handle("/late", nil)
}

func TestAnEndlessStreamEndsWithTheTestsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	router := httpd.NewRouter()
	router.Handle("GET /", func(w httpd.Response, _ httpd.Request) {
		_ = w.SendEvent(httpd.Event{Data: "1"})
		cancel()
	})
	response, err := router.Test(httptest.NewRequestWithContext(ctx, "GET", "/", nil))
	if err != nil {
		t.Fatal(err)
	}
	if body, _ := io.ReadAll(response.Body); string(body) != "data: 1\n\n" {
		t.Errorf("got %q", body)
	}
}

func TestFormFields(t *testing.T) {
	router := httpd.NewRouter()
	router.Handle("POST /", func(w httpd.Response, r httpd.Request) { w.Send(200, "", r.Form("a b")) })
	for contentType, want := range map[string]string{
		"application/x-www-form-urlencoded":                 "é 1",
		"Application/X-WWW-Form-Urlencoded ; charset=UTF-8": "é 1",
		"text/plain": "",
	} {
		request := httptest.NewRequest("POST", "/?a+b=query", strings.NewReader("a=0&a+b=%C3%A9+1&a+b=2"))
		request.Header.Set("Content-Type", contentType)
		response, err := router.Test(request)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := io.ReadAll(response.Body); string(got) != want {
			t.Errorf("%s: got %q, want %q", contentType, got, want)
		}
	}
}

// A small body that comes with its head is at hand, but middleware that relied on it would fail whenever it came later.
func TestMiddlewareNeverSeesAMountedHandlersBody(t *testing.T) {
	router := httpd.NewRouter()
	router.Use(func(next httpd.Handler) httpd.Handler {
		return func(w httpd.Response, r httpd.Request) {
			if r.Body() != nil || r.Form("a") != nil {
				t.Errorf("the body is %q, and its field %q", r.Body(), r.Form("a"))
			}
			next(w, r)
		}
	})
	router.Mount("/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.FormValue("a")) }))
	request := httptest.NewRequest("POST", "/", strings.NewReader("a=1"))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := router.Test(request)
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := io.ReadAll(response.Body); string(got) != "1" {
		t.Errorf("the handler got %q", got)
	}
}
