package httpd

import (
	"crypto/tls"
	"slices"

	"github.com/gyre/gyre/net"
)

// withoutHTTP2 returns a copy of config that offers HTTP/1.1 and never h2.
func withoutHTTP2(config *tls.Config) *tls.Config {
	if config == nil {
		return nil
	}
	config = config.Clone()
	config.NextProtos = slices.DeleteFunc(slices.Clone(config.NextProtos), func(name string) bool { return name == "h2" })
	if !slices.Contains(config.NextProtos, "http/1.1") {
		config.NextProtos = append(config.NextProtos, "http/1.1")
	}
	if choose := config.GetConfigForClient; choose != nil {
		config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			return withoutHTTP2(chosen), err
		}
	}
	return config
}

// TLS returns the state of the connection's TLS, or nil if it has none.
func (req Request) TLS() *tls.ConnectionState { return req.resolve().conn.tlsState() }

func (c *conn) tlsState() *tls.ConnectionState {
	if stream, live := c.stream.(*net.Stream); live {
		if state, secure := net.TLSState(stream); secure {
			return new(state)
		}
	}
	return nil
}
