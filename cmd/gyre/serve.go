package main

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"flag"
	"fmt"
	"net/http"
	"strings"

	"github.com/gyre/gyre/httpd"
	"github.com/gyre/gyre/httpd/monitor"
	"github.com/gyre/gyre/httpd/websocket"
	"github.com/gyre/gyre/internal/cli"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests/crypto"
)

const serveUsage = `Usage: gyre serve [flags]

Serves HTTP, or HTTPS with --cert and --key, until SIGINT or SIGTERM:

  GET  /              a live page of the metrics
  GET  /metrics/loop  each loop's utilisation and delay, and the pool's figures
  GET  /health        ok
  GET  /plaintext     Hello, World!
  GET  /json          {"message":"Hello, World!"}
  POST /echo          the request's body
  GET  /ws            a WebSocket that echoes each message
  GET  /pbkdf2        a key derived on the pool`

const (
	greeting         = "Hello, World!"
	pbkdf2Iterations = 100_000
)

func serve(args []string) error {
	var flags flag.FlagSet
	addr := flags.String("addr", "127.0.0.1:8080", "`host:port` to listen on; port 0 picks a free one")
	certFile := flags.String("cert", "", "PEM `file` with the certificate chain")
	keyFile := flags.String("key", "", "PEM `file` with the certificate's private key")
	opts := groupFlags(&flags)
	if err := cli.ParseFlags(&flags, args, serveUsage); err != nil {
		return err
	}
	var server httpd.Options
	scheme := "http"
	if (*certFile == "") != (*keyFile == "") {
		return cli.Usagef("--cert and --key go together")
	}
	if *certFile != "" {
		certificate, err := tls.LoadX509KeyPair(*certFile, *keyFile)
		if err != nil {
			return fmt.Errorf("loading --cert and --key: %w", err)
		}
		scheme, server.ListenOptions.TLS = "https", &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	return opts.Main(func(g *reactor.Group) error {
		s, err := server.Listen(g, strings.TrimSpace(*addr), routes(g))
		if err != nil {
			return err
		}
		fmt.Printf("listening on %s://%s\n", scheme, s.Addr())
		return nil
	})
}

func routes(g *reactor.Group) *httpd.Router {
	router := httpd.NewRouter()
	router.Handle("GET /{$}", monitor.Page("/metrics/loop"))
	router.Handle("GET /metrics/loop", monitor.New(g).Metrics)
	router.Handle("GET /health", func(w httpd.Response, _ httpd.Request) { w.Text(http.StatusOK, "ok") })
	router.Handle("GET /plaintext", func(w httpd.Response, _ httpd.Request) { w.Text(http.StatusOK, greeting) })
	router.Handle("GET /json", func(w httpd.Response, _ httpd.Request) {
		w.JSON(http.StatusOK, struct {
			Message string `json:"message"`
		}{greeting})
	})
	router.Handle("POST /echo", func(w httpd.Response, r httpd.Request) {
		// With the request's own type, any site could have a page of its choice served from this one.
		w.SetHeader("X-Content-Type-Options", "nosniff")
		w.Send(http.StatusOK, "application/octet-stream", r.Body())
	})
	router.Handle("GET /ws", echoMessages)
	router.Handle("GET /pbkdf2", deriveKey)
	return router
}

func echoMessages(w httpd.Response, r httpd.Request) {
	if c, err := websocket.Upgrade(w, r); err == nil {
		c.OnMessage(func(kind websocket.Kind, data []byte) { c.Send(kind, data) })
	}
}

func deriveKey(w httpd.Response, r httpd.Request) {
	w.Later()
	job := crypto.PBKDF2(r.Loop(), sha256.New, []byte("password"), []byte("salt"), pbkdf2Iterations, sha256.Size, func(key []byte, err error) {
		if err != nil {
			w.Text(http.StatusServiceUnavailable, err.Error())
			return
		}
		w.Text(http.StatusOK, hex.EncodeToString(key))
	})
	// Jobs for clients that have gone would keep the others waiting.
	w.OnDone(func(error) { job.Cancel() })
}
