package bench

import (
	"slices"
	"strconv"
	"time"
)

// What the HTTP scenarios ask of a server.
const (
	// Greeting is the answer to GET /plaintext, and the Message of GET /backend.
	Greeting = "Hello, World!"
	// BackendWait is how long GET /backend waits before it answers.
	BackendWait = 2 * time.Millisecond
)

// A Message is what GET /backend encodes as JSON, afresh for each request.
type Message struct {
	Message string `json:"message"`
}

// browserHeaders are those of a desktop browser that follows a link within a site.
const browserHeaders = "Connection: keep-alive\r\n" +
	"sec-ch-ua: \"Chromium\";v=\"140\", \"Not=A?Brand\";v=\"24\", \"Google Chrome\";v=\"140\"\r\n" +
	"sec-ch-ua-mobile: ?0\r\n" +
	"sec-ch-ua-platform: \"Linux\"\r\n" +
	"Upgrade-Insecure-Requests: 1\r\n" +
	"User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36\r\n" +
	"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8,application/signed-exchange;v=b3;q=0.7\r\n" +
	"Sec-Fetch-Site: same-origin\r\n" +
	"Sec-Fetch-Mode: navigate\r\n" +
	"Sec-Fetch-User: ?1\r\n" +
	"Sec-Fetch-Dest: document\r\n" +
	"Referer: http://localhost/articles/index.html\r\n" +
	"Accept-Encoding: gzip, deflate, br, zstd\r\n" +
	"Accept-Language: en-US,en;q=0.9\r\n" +
	"Cookie: session=4f9c2a7e81d35b60c7a1e9f04b8d2635; theme=dark; consent=necessary%2Canalytics\r\n"

var (
	plaintext = ask(func(int) exchange { return exchange{method: "GET", path: "/plaintext", want: []byte(Greeting)} })
	browsing  = ask(func(int) exchange {
		return exchange{method: "GET", path: "/plaintext", headers: browserHeaders, want: []byte(Greeting)}
	})
	backend = ask(func(int) exchange {
		return exchange{method: "GET", path: "/backend", want: []byte(`{"message":"` + Greeting + `"}`)}
	})
	download = ask(func(size int) exchange { return exchange{method: "GET", path: "/download", want: payload(size)} })
	upload   = ask(func(size int) exchange {
		return exchange{method: "POST", path: "/upload", body: payload(size), want: []byte(strconv.Itoa(size))}
	})
	bodyEcho = ask(func(size int) exchange {
		return exchange{method: "POST", path: "/echo", body: payload(size), want: payload(size)}
	})

	few      = Params{Connections: 256}
	many     = Params{Connections: 10_000, Duration: 3 * time.Second}
	forSlope = Params{Connections: 18_000}
)

var httpSuite = suite{
	name: "web",
	scenarios: append([]scenario{
		{name: "http", about: "a short GET, through the router", work: "http", protocol: plaintext, params: few},
		{name: "http-browser", about: "a GET with a browser's headers", work: "http", protocol: browsing, params: few},
		{name: "http-10k", about: "a short GET on many connections", work: "http", protocol: plaintext, params: many},
		{name: "http-10k-browser", about: "a browser's GET on many connections", work: "http", protocol: browsing, params: many},
		{name: "http-pipeline", about: "pipelined GETs", work: "http", protocol: plaintext, params: Params{Connections: 256, Pipeline: 16}},
		{name: "http-rate", about: "latency at 70% of net/http's maximum", work: "http", protocol: plaintext,
			params: Params{Connections: 256, Duration: 3 * time.Second}, rateOf: "net/http", rateShare: 0.7, headline: tailLatency},
		{name: "http-bare", about: "HTTP beside a stream that parses nothing", work: "http-bare", protocol: plaintext, params: few, rounds: 5},
		largeBody("download-64kib", download, 64, 64<<10),
		largeBody("download-8mib", download, 8, 8<<20),
		largeBody("upload-64kib", upload, 64, 64<<10),
		largeBody("upload-8mib", upload, 8, 8<<20),
		{name: "http-memory", about: "resident memory for each further keep-alive connection", work: "http", protocol: plaintext,
			params: forSlope, memory: true},
		{name: "http-backend", about: "JSON after a wait of 2 ms", work: "http-backend", protocol: backend, params: Params{Connections: 2000}},
		{name: "mounted", about: "one http.Handler, mounted and under net/http", work: "mounted", protocol: plaintext, params: few},
		{name: "mounted-memory", about: "an http.Handler's memory for each further connection", work: "mounted", protocol: plaintext,
			params: forSlope, memory: true},
		{name: "https", about: "a short GET over TLS", work: "https", protocol: overTLS(plaintext), params: few},
		{name: "https-memory", about: "memory for each further TLS connection", work: "https", protocol: overTLS(plaintext),
			params: Params{Connections: 9000}, memory: true},
		{name: "https-memory-16kib", about: "the same, after a full record each way", work: "https", protocol: overTLS(bodyEcho),
			params: Params{Connections: 9000, Size: 16 << 10}, memory: true, rest: 1500 * time.Millisecond},
		{name: "https-storm", about: "latency of open connections during a storm of handshakes", work: "https", protocol: overTLS(plaintext),
			params: Params{Connections: 64, Rate: 1000, Duration: 3 * time.Second}, storm: 64, headline: tailLatency},
		{name: "websocket", about: "WebSocket echo on many connections", work: "websocket", protocol: webSocketProtocol,
			params: Params{Connections: 10_000, Size: 64, Duration: 3 * time.Second}},
		{name: "websocket-memory", about: "memory for each further WebSocket", work: "websocket", protocol: webSocketProtocol,
			params: Params{Connections: 18_000, Size: 64}, memory: true},
	}, featureScenarios...),
	contenders: append([]Contender{
		{Work: "http", Name: "gyre", onGyre: true, Run: serveRouter(onLoopRoutes, false)},
		{Work: "http", Name: "net/http", Run: serveNetHTTP(false)},
		{Work: "http-bare", Name: "gyre", onGyre: true, Run: serveRouter(onLoopRoutes, false)},
		{Work: "http-bare", Name: "bare", onGyre: true, Run: serveBare},
		{Work: "http-backend", Name: "gyre", onGyre: true, Run: serveRouter(onLoopRoutes, false)},
		{Work: "http-backend", Name: "gyre-blocking", onGyre: true, Run: serveRouter(blockingRoutes, false)},
		{Work: "http-backend", Name: "net/http", Run: serveNetHTTP(false)},
		{Work: "mounted", Name: "gyre", onGyre: true, Run: serveRouter(mountedRoutes, false)},
		{Work: "mounted", Name: "net/http", Run: serveNetHTTP(false)},
		{Work: "https", Name: "gyre", onGyre: true, Run: serveRouter(onLoopRoutes, true)},
		{Work: "https", Name: "net/http", Run: serveNetHTTP(true)},
		{Work: "websocket", Name: "gyre", onGyre: true, Run: serveRouter(onLoopRoutes, false)},
	}, featureContenders...),
	flags: urlFlags,
}

func largeBody(name string, p protocol, connections, size int) scenario {
	return scenario{name: name, about: "large bodies", work: "http", protocol: p,
		params: Params{Connections: connections, Size: size}, headline: cpuPerRequest}
}

// payload is the same in every process. Its period is prime, so that a lost or repeated block shows.
func payload(size int) []byte {
	period := make([]byte, 251)
	for i := range period {
		period[i] = byte(i)
	}
	return slices.Repeat(period, size/len(period)+1)[:size]
}

// Payload returns the body of GET /download. POST /upload reads a whole body into memory and answers with its length,
// POST /echo answers with the body, and GET /ws echoes WebSocket messages.
func (t *Trial) Payload() []byte { return payload(t.Size) }
