package net

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gyre/gyre/internal/loop"
)

const defaultHandshakeTimeout = 10 * time.Second

var errHandshakeTimeout = fmt.Errorf("gyre: the handshake took too long: %w", os.ErrDeadlineExceeded)

// StartTLSServer upgrades a plain stream to TLS, as the server. It must be called on the stream's loop.
//
// What was written before leaves in the clear. What is written from now on is encrypted, and waits for the handshake.
// Input that is unconsumed when the current callback returns is the start of the handshake, and never reaches
// the data callback as it is. Done runs once, in the stream's scope, within 10 s and before any decrypted input.
// If it gets an error, the stream is closing with that cause.
func StartTLSServer(s *Stream, config *tls.Config, done func(error)) {
	startServerTLS(s, config, defaultHandshakeTimeout, done)
}

// StartTLSClient is [StartTLSServer] for the client's side. The config must have a ServerName, or InsecureSkipVerify.
func StartTLSClient(s *Stream, config *tls.Config, done func(error)) {
	startClientTLS(s, config, "", defaultHandshakeTimeout, done)
}

// TLSState returns the details of a stream's TLS session, and whether it has completed a handshake.
// It must be called on the stream's loop.
func TLSState(s *Stream) (tls.ConnectionState, bool) {
	if t, ok := door.Plumbing(s).Transform().(*session); ok && t.handshake == nil {
		return t.conn.ConnectionState(), true
	}
	return tls.ConnectionState{}, false
}

// startDialTLS has no deadline but the dial's, which aborts the stream.
func startDialTLS(s *Stream, config *tls.Config, host string, done func(error)) {
	startClientTLS(s, config, host, 0, done)
}

func startClientTLS(s *Stream, config *tls.Config, host string, timeout time.Duration, done func(error)) {
	if config = config.Clone(); config == nil {
		config = new(tls.Config)
	}
	if config.ServerName == "" {
		config.ServerName = host
	}
	config.Renegotiation = tls.RenegotiateNever // a second handshake would have to run on the loop
	if h := newHandshake(s, timeout, done); h != nil {
		h.session.conn = tls.Client((*transport)(h.session), config)
		h.awaitTurn()
	}
}

func startServerTLS(s *Stream, config *tls.Config, timeout time.Duration, done func(error)) {
	if err := checkServerConfig(config); err != nil {
		refuseTLS(s, err, done)
	} else if h := newHandshake(s, timeout, done); h != nil {
		h.serverConfig = config
	}
}

func checkServerConfig(c *tls.Config) error {
	if c == nil || len(c.Certificates) == 0 && c.GetCertificate == nil && c.GetConfigForClient == nil {
		return errors.New("gyre: a TLS server's Config needs Certificates, GetCertificate or GetConfigForClient")
	}
	return nil
}

// refuseTLS aborts the stream, or what its user writes next would leave in the clear.
func refuseTLS(s *Stream, err error, done func(error)) {
	p, c := door.Plumbing(s), loop.Of(s.Loop())
	p.Abort(err)
	c.Defer(loop.TaskFunc(func() { c.Call(p.Scope(), func() { done(err) }) }))
}
