package bench

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// TLSConfig returns a server's configuration, with a new self-signed P-256 certificate.
func (t *Trial) TLSConfig() (*tls.Config, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(24 * time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}, nil
}

// Listen returns a standard listener, with TLS if secure, and calls Listening.
func (t *Trial) Listen(secure bool) (net.Listener, error) {
	config, err := t.TLSConfig()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", ListenAddress)
	if err != nil {
		return nil, err
	}
	t.Listening(listener.Addr().String())
	if secure {
		listener = tls.NewListener(listener, config)
	}
	return listener, nil
}

// serveNetHTTP sets no timeouts, which would slow it, although Gyre's are on.
func serveNetHTTP(secure bool) func(*Trial) error {
	return func(t *Trial) error {
		listener, err := t.Listen(secure)
		if err != nil {
			return err
		}
		return (&http.Server{Handler: t.Handler(), ErrorLog: log.New(io.Discard, "", 0)}).Serve(listener)
	}
}

// Handler returns the HTTP scenarios' routes, but for /ws, as a careful user of net/http would write them:
// with header values made once, so that nothing is sniffed or chunked, and with bodies read into pooled buffers.
func (t *Trial) Handler() *http.ServeMux {
	greeting, download, size := []byte(Greeting), t.Payload(), []string{strconv.Itoa(t.Size)}
	text, binary, encoded := []string{"text/plain; charset=utf-8"}, []string{"application/octet-stream"}, []string{"application/json"}
	send := func(w http.ResponseWriter, contentType []string, body []byte) {
		if w.Header()["Content-Type"] = contentType; len(body) == t.Size {
			w.Header()["Content-Length"] = size
		}
		_, _ = w.Write(body) // the load notices a lost reply
	}
	buffers := sync.Pool{New: func() any { return new(make([]byte, t.Size)) }}
	withBody := func(answer func(http.ResponseWriter, []byte)) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			buffer := buffers.Get().(*[]byte)
			defer buffers.Put(buffer)
			n, _ := io.ReadFull(r.Body, *buffer) // and a short one
			answer(w, (*buffer)[:n])
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /plaintext", func(w http.ResponseWriter, _ *http.Request) { send(w, text, greeting) })
	mux.HandleFunc("GET /download", func(w http.ResponseWriter, _ *http.Request) { send(w, binary, download) })
	mux.HandleFunc("POST /upload", withBody(func(w http.ResponseWriter, body []byte) { send(w, text, []byte(strconv.Itoa(len(body)))) }))
	mux.HandleFunc("POST /echo", withBody(func(w http.ResponseWriter, body []byte) { send(w, binary, body) }))
	mux.HandleFunc("GET /backend", func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(BackendWait)
		body, _ := json.Marshal(Message{Greeting}) // a string always encodes
		send(w, encoded, body)
	})
	t.addFeatures(mux, download, func(w http.ResponseWriter, body []byte) { send(w, text, body) })
	return mux
}
