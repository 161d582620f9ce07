package bench

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
)

// Events returns how many events GET /events sends.
func (t *Trial) Events() int { return max(t.Size/eventBytes, 1) }

// GreetFromGoroutine is what a server without promises does for GET /promise.
func GreetFromGoroutine() string {
	result := make(chan string, 1)
	go func() { result <- Greeting }()
	return <-result
}

// StartGreeter starts what a server without actors has for GET /actor, and returns the way to ask it.
func StartGreeter() (ask func() string) {
	mailbox, replies := make(chan chan string, 4096), sync.Pool{New: func() any { return make(chan string, 1) }}
	go func() {
		for reply := range mailbox {
			reply <- Greeting
		}
	}()
	return func() string {
		reply := replies.Get().(chan string)
		defer replies.Put(reply)
		mailbox <- reply
		return <-reply
	}
}

var copyBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// Drain reads a body in blocks of the size that io.Copy uses, and returns the answer to POST /drain.
func Drain(body io.Reader) string {
	block := copyBuffers.Get().(*[32 << 10]byte)
	defer copyBuffers.Put(block)
	n, _ := io.CopyBuffer(struct{ io.Writer }{io.Discard}, body, block[:]) // the load notices a short count
	return strconv.FormatInt(n, 10)
}

func eachRoute(add func(pattern string)) {
	for kind := range resources {
		for _, shape := range routeShapes {
			add("GET " + fmt.Sprintf(shape, kind))
		}
	}
}

func (t *Trial) addFeatures(mux *http.ServeMux, body []byte, answer func(http.ResponseWriter, []byte)) {
	text := func(pattern string, of func(*http.Request) string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { answer(w, []byte(of(r))) })
	}
	fields := func(r *http.Request) (values string) {
		for _, name := range FieldNames {
			values += r.FormValue(name)
		}
		return values
	}
	asks := StartGreeter()
	eachRoute(func(pattern string) { text(pattern, func(r *http.Request) string { return r.PathValue("id") }) })
	text("GET /query", fields)
	text("POST /form", fields)
	text("GET /header", func(r *http.Request) string { return r.Header.Get("X-Wanted") })
	text("POST /drain", func(r *http.Request) string { return Drain(r.Body) })
	text("GET /promise", func(*http.Request) string { return GreetFromGoroutine() })
	text("GET /actor", func(*http.Request) string { return asks() })

	flushed := func(w http.ResponseWriter, part []byte) {
		_, _ = w.Write(part) // the load notices a lost reply
		w.(http.Flusher).Flush()
	}
	mux.HandleFunc("GET /stream", func(w http.ResponseWriter, _ *http.Request) {
		for part := range slices.Chunk(body, PartBytes) {
			flushed(w, part)
		}
	})
	event := []byte("data: " + EventData + "\n\n")
	mux.HandleFunc("GET /events", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for range t.Events() {
			flushed(w, event)
		}
	})
}

// oneFile opens a nameless file afresh, whatever is asked for.
type oneFile string

func (path oneFile) Open(string) (http.File, error) { return os.Open(string(path)) }

func fileServer(f *os.File) http.Handler {
	files, binary := http.FileServer(oneFile(fmt.Sprint("/proc/self/fd/", f.Fd()))), []string{"application/octet-stream"}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Content-Type"] = binary // the file has no name to go by
		files.ServeHTTP(w, r)
	})
}

func stdFiles(t *Trial, f *os.File) error {
	listener, err := t.Listen(false)
	if err != nil {
		return err
	}
	return http.Serve(listener, fileServer(f))
}
