package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"log"
	"slices"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/gyre/gyre/bench"
)

func init() {
	rivals = append(rivals,
		bench.Contender{Work: "http", Name: "fasthttp", Run: serveFasthttp(false)},
		bench.Contender{Work: "http-backend", Name: "fasthttp", Run: serveFasthttp(false)},
		bench.Contender{Work: "site", Name: "fasthttp", Run: serveFasthttp(false)},
		bench.Contender{Work: "drain", Name: "fasthttp", Run: drainWithFasthttp},
		bench.Contender{Work: "https", Name: "fasthttp", Run: serveFasthttp(true)},
	)
}

// serveFasthttp routes with a switch, as its documentation advises, and sends large bodies without a copy.
func serveFasthttp(secure bool) func(*bench.Trial) error {
	return func(t *bench.Trial) error {
		listener, err := t.Listen(secure)
		if err != nil {
			return err
		}
		download, features := t.Payload(), fasthttpFeatures(t)
		server := fasthttp.Server{
			NoDefaultServerHeader:         true,
			DisableHeaderNamesNormalizing: true,
			MaxRequestBodySize:            max(t.Size, fasthttp.DefaultMaxRequestBodySize),
			Logger:                        log.New(io.Discard, "", 0),
		}
		if t.Size > 2<<10 && t.Size < 64<<10 {
			server.ReadBufferSize = 2 * t.Size // which is also its limit for a head
		}
		server.Handler = func(c *fasthttp.RequestCtx) {
			switch string(c.Path()) {
			case "/plaintext":
				c.SetBodyString(bench.Greeting)
			case "/download":
				c.SetContentType("application/octet-stream")
				c.Response.SetBodyRaw(download)
			case "/upload":
				c.SetBodyString(strconv.Itoa(len(c.PostBody())))
			case "/echo":
				c.SetContentType("application/octet-stream")
				c.Response.SetBodyRaw(c.PostBody())
			case "/backend":
				time.Sleep(bench.BackendWait)
				body, _ := json.Marshal(bench.Message{Message: bench.Greeting}) // a string always encodes
				c.Success("application/json", body)
			default:
				features(c)
			}
		}
		return server.Serve(listener)
	}
}

// fasthttpFeatures has no router to use, so it takes the last segment of a path without matching any route.
func fasthttpFeatures(t *bench.Trial) fasthttp.RequestHandler {
	body, event, asks := t.Payload(), []byte("data: "+bench.EventData+"\n\n"), bench.StartGreeter()
	fields := func(c *fasthttp.RequestCtx, args *fasthttp.Args) {
		for _, name := range bench.FieldNames {
			c.Response.AppendBody(args.Peek(name))
		}
	}
	flushed := func(w *bufio.Writer, part []byte) {
		_, _ = w.Write(part) // the load notices a lost reply
		_ = w.Flush()
	}
	return func(c *fasthttp.RequestCtx) {
		switch path := c.Path(); string(path) {
		case "/query":
			fields(c, c.QueryArgs())
		case "/form":
			fields(c, c.PostArgs())
		case "/header":
			c.SetBody(c.Request.Header.Peek("X-Wanted"))
		case "/stream":
			c.SetBodyStreamWriter(func(w *bufio.Writer) {
				for part := range slices.Chunk(body, bench.PartBytes) {
					flushed(w, part)
				}
			})
		case "/events":
			c.SetContentType("text/event-stream")
			c.SetBodyStreamWriter(func(w *bufio.Writer) {
				for range t.Events() {
					flushed(w, event)
				}
			})
		case "/promise":
			c.SetBodyString(bench.GreetFromGoroutine())
		case "/actor":
			c.SetBodyString(asks())
		default:
			c.SetBody(path[bytes.LastIndexByte(path, '/')+1:])
		}
	}
}

func drainWithFasthttp(t *bench.Trial) error {
	listener, err := t.Listen(false)
	if err != nil {
		return err
	}
	return (&fasthttp.Server{NoDefaultServerHeader: true, StreamRequestBody: true, MaxRequestBodySize: 1, Handler: func(c *fasthttp.RequestCtx) {
		c.SetBodyString(bench.Drain(c.RequestBodyStream()))
	}}).Serve(listener)
}
