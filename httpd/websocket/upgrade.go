package websocket

import (
	"bytes"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/gyre/gyre/httpd"
)

const (
	defaultMessageLimit = 4 << 20
	maxMessageLimit     = 512 << 20
	keyBytes            = 16
	// keySuffix is fixed by RFC 6455, section 1.3.
	keySuffix = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
)

// Options configure a connection. The zero value is the default.
type Options struct {
	// Origins are the other sites whose pages may connect: "https://app.example.com", "localhost:3000" for any scheme,
	// or "*" for all. Pages of the request's own host always may, as may clients that send no Origin, which browsers do send.
	Origins []string
	// Protocols are the subprotocols that the server speaks, best first. The first that the client offers is agreed.
	Protocols []string
	// MessageLimit is the longest message in bytes, at most 512 MiB. The header that announces more closes
	// the connection with [TooBig]. The default is 4 MiB.
	MessageLimit int
	// PingInterval sends a ping so often, and closes a connection that stays silent for twice as long. The default is none.
	PingInterval time.Duration
}

func (o *Options) messageLimit() int {
	if o.MessageLimit == 0 {
		return defaultMessageLimit
	}
	return o.MessageLimit
}

// Upgrade is Options{}.Upgrade.
func Upgrade(w httpd.Response, r httpd.Request) (*Conn, error) { return Options{}.Upgrade(w, r) }

// Upgrade answers a WebSocket handshake, with any headers that were set on w, and clears the HTTP deadlines.
// Call it in a handler, or on the loop after [httpd.Response.Later]. If it fails, the client has been answered.
// It panics if MessageLimit is out of range.
func (o Options) Upgrade(w httpd.Response, r httpd.Request) (*Conn, error) {
	if o.MessageLimit < 0 || o.MessageLimit > maxMessageLimit {
		panic(fmt.Sprintf("websocket: MessageLimit %d is not between 0 and %d", o.MessageLimit, maxMessageLimit))
	}
	if status, why := o.vet(w, r); status != 0 {
		w.Text(status, why+"\n")
		return nil, fmt.Errorf("%w: %s", ErrHandshake, why)
	}
	w.SetHeader("Sec-WebSocket-Accept", codecs.Get(r.Loop()).acceptKey(r.Header("Sec-WebSocket-Key")))
	var protocol string
	if i := slices.IndexFunc(o.Protocols, func(p string) bool { return offers(r, p) }); i >= 0 {
		protocol = o.Protocols[i]
		w.SetHeader("Sec-WebSocket-Protocol", protocol)
	}
	stream, err := w.Upgrade("websocket")
	if err != nil {
		return nil, err
	}
	return newConn(stream, &o, protocol), nil
}

// vet returns the status and the reason with which to refuse a request, or zero.
func (o *Options) vet(w httpd.Response, r httpd.Request) (status int, why string) {
	switch {
	case r.Method() != http.MethodGet:
		w.SetHeader("Allow", http.MethodGet)
		return http.StatusMethodNotAllowed, "a WebSocket handshake uses GET"
	case r.Proto() != "HTTP/1.1" || !r.HasToken("Upgrade", "websocket") || !r.HasToken("Connection", "upgrade"),
		string(r.Header("Sec-WebSocket-Version")) != "13":
		w.SetHeader("Upgrade", "websocket")
		w.AddHeader("Connection", "Upgrade")
		w.SetHeader("Sec-WebSocket-Version", "13")
		return http.StatusUpgradeRequired, "this address speaks WebSocket, version 13"
	case !isKey(r.Header("Sec-WebSocket-Key")):
		return http.StatusBadRequest, "Sec-WebSocket-Key is not 16 bytes in base64"
	case r.ContentLength() != 0:
		return http.StatusBadRequest, "a WebSocket handshake has no body"
	}
	if origin := r.Header("Origin"); origin != nil && !o.allows(string(origin), string(r.Host())) {
		return http.StatusForbidden, "pages of this origin may not connect"
	}
	return 0, ""
}

func isKey(key []byte) bool {
	var decoded [keyBytes + 2]byte
	if len(key) != base64.StdEncoding.EncodedLen(keyBytes) {
		return false
	}
	n, err := base64.StdEncoding.Decode(decoded[:], key)
	return err == nil && n == keyBytes
}

// acceptKey's result is valid until the next call, which is enough since a header is copied.
func (c *codec) acceptKey(key []byte) string {
	digest := sha1.Sum(append(append(make([]byte, 0, 64), key...), keySuffix...))
	c.accept = base64.StdEncoding.AppendEncode(c.accept[:0], digest[:])
	return unsafe.String(&c.accept[0], len(c.accept))
}

// offers heeds case, as browsers do when they check the answer.
func offers(r httpd.Request, protocol string) bool {
	for name, list := range r.Headers() {
		if !bytes.EqualFold(name, []byte("Sec-WebSocket-Protocol")) {
			continue
		}
		for offer := range bytes.SplitSeq(list, []byte{','}) {
			if string(bytes.TrimSpace(offer)) == protocol {
				return true
			}
		}
	}
	return false
}

// allows takes the request's own host with any scheme, since a proxy in front may have ended TLS.
func (o *Options) allows(origin, host string) bool {
	return sameSite(origin, host) || slices.ContainsFunc(o.Origins, func(site string) bool {
		site = strings.TrimSuffix(strings.TrimSpace(site), "/")
		return site == "*" || sameSite(origin, site)
	})
}

// sameSite reports whether an Origin header names a site, which may lack a scheme.
func sameSite(origin, site string) bool {
	scheme, host, ok := strings.Cut(strings.ToLower(origin), "://")
	if !ok || host == "" {
		return false // such as "null", from a sandboxed page
	}
	site = strings.TrimPrefix(strings.ToLower(site), scheme+"://")
	var defaultPort string
	switch scheme {
	case "http":
		defaultPort = ":80"
	case "https":
		defaultPort = ":443"
	}
	return strings.TrimSuffix(host, defaultPort) == strings.TrimSuffix(site, defaultPort)
}
