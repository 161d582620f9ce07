package websocket

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	stdnet "net"
	"net/http"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	coder "github.com/coder/websocket"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/httpd"
	"github.com/gyre/gyre/internal/debug"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/reactor"
)

const (
	sampleKey    = "dGhlIHNhbXBsZSBub25jZQ=="
	sampleAccept = "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="
	handshake    = "GET /ws HTTP/1.1\r\nHost: site.test\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n" +
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: " + sampleKey + "\r\n\r\n"
)

type server struct {
	*looptest.Env
	group  *looptest.Running
	addr   netip.AddrPort
	opened chan *Conn
	closed chan Status
}

func echo(c *Conn) { c.OnMessage(func(kind Kind, data []byte) { c.Send(kind, data) }) }

func serve(t *looptest.Env, o Options, accept func(*Conn)) *server {
	return serveOver(t, httpd.Options{}, o, accept)
}

func serveOver(t *looptest.Env, over httpd.Options, o Options, accept func(*Conn)) *server {
	s := &server{Env: t, opened: make(chan *Conn, 1000), closed: make(chan Status, 1000)}
	upgrade := func(w httpd.Response, r httpd.Request) {
		if c, err := o.Upgrade(w, r); err == nil {
			c.OnClose(func(status Status) { s.closed <- status })
			accept(c)
			s.opened <- c
		}
	}
	router := httpd.NewRouter()
	router.Handle("/ws", upgrade)
	router.Handle("/later", func(w httpd.Response, r httpd.Request) {
		w.Later()
		w.SetHeader("Set-Cookie", "seen=1")
		handles.SetTimeout(r.Loop(), time.Millisecond, func() { upgrade(w, r) })
	})
	s.group = t.Start(func(g *reactor.Group) error {
		listener, err := over.Listen(g, "127.0.0.1:0", router)
		if err == nil {
			s.addr = listener.Addr()
		}
		return err
	})
	return s
}

// A peer is a client that sends exactly the bytes that a test gives it.
type peer struct {
	*bufio.Reader
	io.Writer
	socket *stdnet.TCPConn
}

func (s *server) request(text string) (peer, *http.Response) {
	s.Helper()
	socket := s.Dial(s.addr)
	p := peer{bufio.NewReader(socket), socket, socket}
	s.Send(p, text)
	response, err := http.ReadResponse(p.Reader, nil)
	s.Must(err)
	return p, response
}

func (s *server) connect() (peer, *Conn) {
	s.Helper()
	p, response := s.request(handshake)
	if response.StatusCode != http.StatusSwitchingProtocols || response.Header.Get("Sec-WebSocket-Accept") != sampleAccept {
		s.Fatalf("handshake: %s %v", response.Status, response.Header)
	}
	return p, looptest.Await(s, s.opened)
}

// client connects an independent implementation.
func (s *server) client(scheme string, options *coder.DialOptions) (context.Context, *coder.Conn) {
	s.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), looptest.Patience)
	s.Cleanup(cancel)
	c, _, err := coder.Dial(ctx, scheme+"://"+s.addr.String()+"/ws", options)
	s.Must(err)
	c.SetReadLimit(-1)
	s.Cleanup(func() { _ = c.CloseNow() })
	return ctx, c
}

func (s *server) wantStatus(want Status) {
	s.Helper()
	if got := looptest.Await(s, s.closed); got.Code != want.Code || got.Reason != want.Reason || !errors.Is(got.Err, want.Err) {
		s.Errorf("closed with %+v, want %+v", got, want)
	}
}

func (s *server) wantEcho(ctx context.Context, c *coder.Conn, kind coder.MessageType, message []byte) {
	s.Helper()
	s.Must(c.Write(ctx, kind, message))
	gotKind, got, err := c.Read(ctx)
	if s.Must(err); gotKind != kind || !bytes.Equal(got, message) {
		s.Fatalf("%d bytes of %v came back as %d of %v, or changed", len(message), kind, len(got), gotKind)
	}
}

func code(c Code) string { return string([]byte{byte(c >> 8), byte(c)}) }

func TestAnIndependentClient(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		s := serve(t, Options{Protocols: []string{"v3", "v2", "v1"}}, func(c *Conn) {
			echo(c)
			c.SendText(c.Protocol())
		})
		ctx, c := s.client("ws", &coder.DialOptions{Subprotocols: []string{"v1", "V3", "v2"}, CompressionMode: coder.CompressionContextTakeover})
		if _, got, err := c.Read(ctx); string(got) != "v2" || c.Subprotocol() != "v2" {
			t.Fatalf("agreed on %q and %q: %v", got, c.Subprotocol(), err)
		}
		for _, size := range []int{0, 1, 125, 126, 65535, 65536, defaultMessageLimit} {
			s.wantEcho(ctx, c, coder.MessageBinary, looptest.Noise(1, size))
			s.wantEcho(ctx, c, coder.MessageText, bytes.Repeat([]byte("é"), size/2))
		}
		t.Must(c.Ping(c.CloseRead(ctx)))
		t.Must(c.Close(4321, "done"))
		s.wantStatus(Status{Code: 4321, Reason: "done"})
	})
}

func TestFramesAndTheirAnswers(t *testing.T) {
	bye := func(c Code) string { return unmasked(closeFrame, code(c)) }
	violation := Status{Code: ProtocolError, Err: ErrProtocol}
	tests := map[string]struct {
		send, want string
		status     Status
	}{
		"a ping between fragments that split a character": {
			masked(textStart, "h\xc3") + masked(ping, "p") + masked(pong, "unasked") + masked(lastFragment, "\xa9") + masked(closeFrame, code(Normal)),
			unmasked(pong, "p") + unmasked(wholeText, "hé") + bye(Normal), Status{Code: Normal}},
		"nothing counts after a close": {masked(closeFrame, "") + masked(wholeText, "x"), unmasked(closeFrame, ""), Status{Code: NoStatus}},
		"answers precede a fault":      {masked(wholeText, "x") + masked(0x83, ""), unmasked(wholeText, "x") + bye(ProtocolError), violation},
		"no mask":                      {unmasked(wholeText, "x"), bye(ProtocolError), violation},
		"a reserved bit":               {masked(wholeText|0x40, "x"), bye(ProtocolError), violation},
		"a long ping":                  {masked(ping, strings.Repeat("x", 126)), bye(ProtocolError), violation},
		"a fragment of a ping":         {masked(ping&0xf, ""), bye(ProtocolError), violation},
		"a continuation of nothing":    {masked(lastFragment, "x"), bye(ProtocolError), violation},
		"a message within a message":   {masked(textStart, "x") + masked(wholeText, "y"), bye(ProtocolError), violation},
		"half a close code":            {masked(closeFrame, "x"), bye(ProtocolError), violation},
		"a close code of 1006":         {masked(closeFrame, code(Abnormal)), bye(ProtocolError), violation},
		"a close code of 5000":         {masked(closeFrame, code(5000)), bye(ProtocolError), violation},
		"a surrogate":                  {masked(wholeText, "\xed\xa0\x80"), bye(InvalidData), Status{Code: InvalidData, Err: ErrInvalidText}},
		"a malformed reason":           {masked(closeFrame, code(Normal)+"\xff"), bye(InvalidData), Status{Code: InvalidData, Err: ErrInvalidText}},
		"only the header of too much":  {masked(wholeText, strings.Repeat("x", 201))[:8], bye(TooBig), Status{Code: TooBig, Err: ErrTooBig}},
		"too much in fragments": {masked(textStart, strings.Repeat("x", 200)) + masked(more, "x"),
			bye(TooBig), Status{Code: TooBig, Err: ErrTooBig}},
	}
	looptest.Each(t, func(t *looptest.Env) {
		s := serve(t, Options{MessageLimit: 200}, echo)
		for name, test := range tests {
			t.Log(name)
			p, _ := s.request(handshake + test.send) // frames may come in the handshake's own segment
			t.ExpectEnd(p, test.want)
			p.socket.Close()
			s.wantStatus(test.status)
		}
	})
}

func TestAMessageMayExceedTheStreamsReadLimit(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		var over httpd.Options
		over.ListenOptions.ReadLimit = 4 << 10
		s := serveOver(t, over, Options{}, echo)
		ctx, c := s.client("ws", nil)
		s.wantEcho(ctx, c, coder.MessageBinary, looptest.Noise(2, 1<<20))
	})
}

func TestCloseWaitsForTheAnswerAndDeliversNoMore(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		s := serve(t, Options{}, func(c *Conn) {
			c.OnMessage(func(_ Kind, data []byte) {
				if string(data) != "first" {
					t.Errorf("got %q after Close", data)
				}
				c.Stream().Pause()
				c.SendText("last")
				c.Close(4000, "enough")
				c.Close(Normal, "again")
				t.WantError(c.SendText("late"), ErrClosed)
			})
		})
		for _, answer := range []string{masked(closeFrame, code(4000)), ""} {
			p, _ := s.connect()
			t.Send(p, masked(wholeText, "first")+masked(wholeText, "second"))
			t.Expect(p, unmasked(wholeText, "last")+unmasked(closeFrame, code(4000)+"enough"))
			t.Send(p, answer)
			t.ExpectEnd(p, "")
			p.socket.Close()
			s.wantStatus(Status{Code: 4000, Reason: "enough"})
		}
	})
}

func TestAPeerThatVanishes(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		s := serve(t, Options{}, echo)
		for _, last := range []string{"", masked(textStart, "half")} {
			p, c := s.connect()
			t.Send(p, last)
			p.socket.Close()
			s.wantStatus(Status{Code: Abnormal, Err: io.ErrUnexpectedEOF})
			t.On(c.Stream().Loop(), func() { t.WantError(c.SendText("x"), ErrClosed) })
		}
	})
}

func TestShutdownSaysGoingAway(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		got := make(chan string, 1)
		s := serve(t, Options{}, func(c *Conn) { c.OnMessage(func(_ Kind, data []byte) { got <- string(data) }) })
		p, _ := s.connect()
		other, c := s.connect()
		t.On(c.Stream().Loop(), func() { c.OnShutdown(func() { c.Close(ServiceRestart, "back soon") }) })
		s.group.Shutdown()
		t.Expect(other, unmasked(closeFrame, code(ServiceRestart)+"back soon"))
		t.Expect(p, unmasked(closeFrame, code(GoingAway)))
		t.Send(p, masked(wholeText, "was on its way")+masked(closeFrame, code(GoingAway)))
		t.ExpectEnd(p, "")
		p.socket.Close()
		if message := looptest.Await(t, got); message != "was on its way" {
			t.Errorf("got %q", message)
		}
		other.socket.Close()
		t.Must(s.group.Wait())
		if first, second := <-s.closed, <-s.closed; min(first.Code, second.Code) != GoingAway || first.Err != nil || second.Err != nil {
			t.Errorf("closed with %+v and %+v", first, second)
		}
	})
}

func TestTheServersOwnFaultsClose1011(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		s := serve(t, Options{}, func(c *Conn) {
			c.OnMessage(func(_ Kind, data []byte) {
				if len(data) == 0 {
					panic("on purpose")
				}
				c.Send(Text, data)
			})
		})
		for _, message := range []string{"\xff", ""} {
			p, _ := s.connect()
			t.Send(p, masked(wholeBinary, message))
			t.ExpectEnd(p, unmasked(closeFrame, code(InternalError)))
			p.socket.Close()
			status := looptest.Await(t, s.closed)
			if errors.As(status.Err, new(*reactor.PanicError)) != (message == "") || errors.Is(status.Err, ErrInvalidText) != (message != "") {
				t.Errorf("after %q: %+v", message, status)
			}
		}
		t.WantPanics(1)
	})
}

func TestAnUpgradeClearsTheHTTPDeadlines(t *testing.T) {
	const deadline = 300 * time.Millisecond
	looptest.Each(t, func(t *looptest.Env) {
		s := serveOver(t, httpd.Options{HeaderTimeout: deadline, BodyTimeout: deadline, IdleTimeout: deadline}, Options{}, echo)
		p, _ := s.connect()
		_, err := io.ReadAll(t.Dial(s.addr)) // a later connection's deadline shows that this one's has passed
		t.Must(err)
		t.Send(p, masked(wholeText, "still here"))
		t.Expect(p, unmasked(wholeText, "still here"))
	})
}

func TestPingIntervalClosesASilentPeer(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		pongs := make(chan string, 1)
		s := serve(t, Options{PingInterval: 250 * time.Millisecond}, func(c *Conn) {
			c.OnPong(func(data []byte) { pongs <- string(data) })
			t.WantError(c.Ping(make([]byte, 126)), ErrProtocol)
		})
		p, _ := s.connect()
		t.Send(p, masked(pong, "hi"))
		t.Expect(p, unmasked(ping, ""))
		_, err := io.Copy(io.Discard, p)
		t.Must(err)
		p.socket.Close()
		s.wantStatus(Status{Code: Abnormal, Err: os.ErrDeadlineExceeded})
		if data := looptest.Await(t, pongs); data != "hi" {
			t.Errorf("the pong held %q", data)
		}
	})
}

func TestAPeerThatDoesNotReadIsPaused(t *testing.T) {
	for _, first := range [][2]byte{{wholeBinary, wholeBinary}, {ping, pong}} {
		looptest.Each(t, func(t *looptest.Env) {
			s := serve(t, Options{}, echo)
			p, c := s.connect()
			payload := strings.Repeat("x", 125)
			frame := masked(first[0], payload)
			batch, sent := []byte(strings.Repeat(frame, 1000)), 0
			for full := false; !full; {
				t.Must(p.socket.SetWriteDeadline(time.Now().Add(100 * time.Millisecond)))
				n, err := p.Write(batch[sent%len(batch):])
				if sent += n; err != nil {
					t.WantError(err, os.ErrDeadlineExceeded)
					t.On(c.Stream().Loop(), func() { full = c.Stream().Queued() > 0 })
				}
			}
			if held := s.group.Stats().BufferedBytes; held > 8<<20 {
				t.Errorf("the server holds %d bytes", held)
			}
			t.Expect(p, strings.Repeat(unmasked(first[1], payload), sent/len(frame)))
		})
	}
}

func TestEchoAllocatesNothing(t *testing.T) {
	if debug.Enabled {
		t.Skip("the checks allocate")
	}
	looptest.Each(t, func(t *looptest.Env) {
		p, _ := serve(t, Options{}, echo).connect()
		const messages = 400
		request, reply := []byte(masked(textStart, "he")+masked(lastFragment, "llo")+masked(wholeText, "hello")), make([]byte, 14)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for range messages {
			_, _ = p.Write(request)
			_, err := io.ReadFull(p.socket, reply)
			t.Must(err)
		}
		if runtime.ReadMemStats(&after); after.Mallocs-before.Mallocs > messages/10 {
			t.Errorf("%d allocations for %d exchanges", after.Mallocs-before.Mallocs, messages)
		}
	})
}
