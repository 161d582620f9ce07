package bench

import (
	"fmt"
	"strconv"
	"strings"
)

// The scenarios here each time one feature of an HTTP server.

const (
	// resources is how many kinds of thing the routes of a site are for. Each has a route for each of routeShapes.
	resources = 100
	// PartBytes is the size of each part that GET /stream writes and flushes, and of each chunk of a chunked upload.
	PartBytes = 4000
	// eventBytes is the size of the data of each event of GET /events.
	eventBytes = 100

	formFields = "utm_source=newsletter&utm_medium=email&utm_campaign=spring+sale&page=3&per_page=50&sort=-created&" +
		"filter%5Bstate%5D=open&q=caf%C3%A9+au+lait&lang=en&session=4f9c2a7e81d35b60"
)

var (
	// routeShapes are patterns, in which %d is the number of a resource. Each answers with its last parameter.
	routeShapes = []string{
		"/api/v1/kind%d/{id}", "/api/v1/kind%d/{owner}/history/{id}", "/api/v1/kind%d/{owner}/comments/{id}",
		"/api/v1/kind%d/{owner}/comments/{comment}/replies/{id}", "/api/v2/kind%d/{id}",
	}
	// FieldNames are the fields whose values GET /query and POST /form answer with, one after another.
	FieldNames = []string{"q", "page", "session"}
)

var (
	fieldValues = []byte("café au lait34f9c2a7e81d35b60")

	routed = fetch("/api/v1/kind73/ann/comments/1841/replies/52", func(int) []byte { return []byte("52") })
	query  = fetch("/query?"+formFields, func(int) []byte { return fieldValues })
	form   = ask(func(int) exchange {
		return exchange{method: "POST", path: "/form", headers: "Content-Type: application/x-www-form-urlencoded\r\n",
			body: []byte(formFields), want: fieldValues}
	})
	chunkedUpload = ask(func(size int) exchange {
		return exchange{method: "POST", path: "/upload", body: payload(size), chunked: true, want: []byte(strconv.Itoa(size))}
	})
	drainedUpload = ask(func(size int) exchange {
		return exchange{method: "POST", path: "/drain", body: payload(size), want: []byte(strconv.Itoa(size))}
	})
	events = fetch("/events", func(size int) []byte {
		return []byte(strings.Repeat("data: "+EventData+"\n\n", max(size/eventBytes, 1)))
	})

	// EventData is what each event of GET /events says.
	EventData = strings.Repeat("e", eventBytes)
)

func fetch(path string, want func(size int) []byte) protocol {
	return ask(func(size int) exchange { return exchange{method: "GET", path: path, want: want(size)} })
}

func greeting(int) []byte { return []byte(Greeting) }

// withHeaders sends so many headers, whose values share Params.Size. GET /header answers with the one after them.
func withHeaders(count int) protocol {
	return ask(func(size int) exchange {
		var lines []byte
		for i := range count {
			lines = fmt.Appendf(lines, "X-Trace-Field-%d: %s\r\n", i, randomLetters(min(size, maxHeaderValueBytes)/count))
		}
		return exchange{method: "GET", path: "/header", headers: string(lines) + "X-Wanted: yes\r\n", want: []byte("yes")}
	})
}

// maxHeaderValueBytes keeps a head within the default limit.
const maxHeaderValueBytes = 48 << 10

var featureScenarios = []scenario{
	feature("http-routes", "one of 500 routes, with parameters", "site", routed, 256, 0),
	feature("http-query", "three of ten query parameters", "site", query, 256, 0),
	feature("http-form", "three of ten form fields", "site", form, 256, 0),
	feature("http-headers", "100 headers", "site", withHeaders(100), 256, 3000),
	feature("http-long-headers", "four long headers", "site", withHeaders(4), 64, 30_000),
	feature("http-chunked", "a chunked upload, read whole", "site", chunkedUpload, 16, 1_000_000),
	feature("http-drain", "an upload that is counted as it comes", "drain", drainedUpload, 8, 10_000_000),
	feature("http-stream", "a response in flushed parts", "site", fetch("/stream", payload), 16, 1_000_000),
	feature("http-events", "100 server-sent events, each flushed", "site", events, 64, 100*eventBytes),
	feature("http-file", "a small static file", "files", fetch("/file.bin", servedFile), 64, 3000),
	feature("http-large-file", "a large static file", "files", fetch("/file.bin", servedFile), 8, 20_000_000),
	feature("http-promise", "an answer through a promise, or else a goroutine", "site", fetch("/promise", greeting), 256, 0),
	feature("http-actor", "an answer from an actor, or else a goroutine behind a channel", "site", fetch("/actor", greeting), 256, 0),
	{name: "http-connect", about: "a connection for each request", work: "site", protocol: plaintext,
		params: Params{Connections: 32}, reconnect: true, headline: cpuPerRequest},
	feature("download-32mib", "very large bodies", "site", download, 2, maxSize),
	feature("upload-32mib", "very large bodies", "site", upload, 2, maxSize),
	feature("mounted-browser", "an http.Handler, with a browser's headers", "mounted", browsing, 256, 0),
	feature("mounted-lone", "an http.Handler, on one connection", "mounted", plaintext, 1, 0),
	feature("mounted-few", "an http.Handler, on four connections", "mounted", plaintext, 4, 0),
	feature("mounted-download-64kib", "an http.Handler's large bodies", "mounted", download, 64, 64<<10),
	feature("mounted-download-8mib", "an http.Handler's large bodies", "mounted", download, 8, 8<<20),
	feature("mounted-upload-64kib", "an http.Handler's large bodies", "mounted", upload, 64, 64<<10),
	feature("mounted-upload-8mib", "an http.Handler's large bodies", "mounted", upload, 8, 8<<20),
	feature("mounted-stream", "an http.Handler's flushed parts", "mounted", fetch("/stream", payload), 16, 1_000_000),
	feature("mounted-events", "an http.Handler's flushed events", "mounted", events, 64, 100*eventBytes),
	feature("websocket-large", "large WebSocket messages", "websocket", webSocketProtocol, 16, 1_000_000),
	feature("websocket-fragments", "WebSocket messages in 16 fragments", "websocket", inFragments(16), 64, 60_000),
	feature("websocket-broadcast", "each member's messages go to all, and count once", "broadcast", broadcastProtocol, 200, 200),
}

// feature ranks by CPU time, since on few cores the load often limits the rate.
func feature(name, about, work string, p protocol, connections, size int) scenario {
	return scenario{name: name, about: about, work: work, protocol: p,
		params: Params{Connections: connections, Size: size}, headline: cpuPerRequest}
}

var featureContenders = []Contender{
	{Work: "site", Name: "gyre", onGyre: true, Run: serveRouter(featureRoutes, false)},
	{Work: "site", Name: "net/http", Run: serveNetHTTP(false)},
	{Work: "drain", Name: "gyre", onGyre: true, Run: serveRouter(featureRoutes, false)},
	{Work: "drain", Name: "gyre-mounted", onGyre: true, Run: serveRouter(mountedRoutes, false)},
	{Work: "drain", Name: "net/http", Run: serveNetHTTP(false)},
	{Work: "broadcast", Name: "gyre", onGyre: true, Run: serveRouter(broadcastRoutes, false)},
	{Work: "files", Name: "gyre", onGyre: true, Run: withServedFile(gyreFiles)},
	{Work: "files", Name: "net/http", Run: withServedFile(stdFiles)},
}
