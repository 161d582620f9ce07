package net_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"

	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

// runGroup runs two loops until the example shuts them down. Setup runs on the first, which is l.
func runGroup(setup func(g *reactor.Group, l *reactor.Loop)) {
	err := reactor.Options{Loops: 2}.Run(context.Background(), func(g *reactor.Group) error {
		setup(g, g.Loops()[0])
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
}

func orExit[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// printAndStop is a dial's callback. It prints the first line that arrives, and shuts the group down.
func printAndStop(c *net.Stream, err error) {
	orExit(c, err).OnLine(net.Lines{}, func(line []byte) {
		fmt.Printf("%s\n", line)
		c.Loop().Group().Shutdown()
	})
}

func ExampleListener() {
	runGroup(func(g *reactor.Group, l *reactor.Loop) {
		ln := orExit(net.Listen(g, "tcp", "127.0.0.1:0", func(c *net.Stream) { // on any of the loops
			c.OnLine(net.Lines{}, func(line []byte) { c.Writev(bytes.ToUpper(line), []byte("\n")) })
		}))
		net.Dial(l, "tcp", ln.Addr().String(), func(c *net.Stream, err error) {
			printAndStop(c, err)
			c.WriteString("hello\n")
		})
	})
	// Output: HELLO
}

func ExampleListenOptions() {
	options := net.ListenOptions{MaxConnections: 1000, StreamOptions: net.StreamOptions{ReadLimit: 8}}
	runGroup(func(g *reactor.Group, l *reactor.Loop) {
		ln := orExit(options.Listen(g, "tcp", "127.0.0.1:0", func(c *net.Stream) {
			c.OnData(func([]byte) int { return 0 }) // waits for more, for ever
			c.OnClose(func(cause error) {
				fmt.Println(cause)
				g.Shutdown()
			})
		}))
		net.Dial(l, "tcp", ln.Addr().String(), func(c *net.Stream, err error) {
			orExit(c, err).WriteString("more than eight bytes")
		})
	})
	// Output: gyre: input is over the stream's read limit
}

func ExampleDialOptions_tls() {
	// Borrow a certificate for 127.0.0.1, and a client that trusts it.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	server := net.ListenOptions{TLS: &tls.Config{Certificates: lender.TLS.Certificates}}
	client := net.DialOptions{TLS: lender.Client().Transport.(*http.Transport).TLSClientConfig}

	runGroup(func(g *reactor.Group, l *reactor.Loop) {
		ln := orExit(server.Listen(g, "tcp", "127.0.0.1:0", func(c *net.Stream) { // after the handshake
			state, _ := net.TLSState(c)
			fmt.Fprintln(c, "hello over", tls.VersionName(state.Version))
		}))
		client.Dial(l, "tcp", ln.Addr().String(), printAndStop)
	})
	// Output: hello over TLS 1.3
}

func ExampleStdConn() {
	runGroup(func(g *reactor.Group, l *reactor.Loop) {
		ln := orExit(net.Listen(g, "tcp", "127.0.0.1:0", func(c *net.Stream) {
			conn := net.StdConn(c)
			go func() { // free to block
				defer conn.Close()
				fmt.Fprintln(conn, len(orExit(io.ReadAll(conn))), "bytes")
			}()
		}))
		net.Dial(l, "tcp", ln.Addr().String(), func(c *net.Stream, err error) {
			printAndStop(c, err)
			c.WriteString("count me")
			c.CloseWrite()
		})
	})
	// Output: 8 bytes
}

func ExampleUDP() {
	runGroup(func(g *reactor.Group, l *reactor.Loop) {
		server := orExit(net.ServeUDP(g, "udp", "127.0.0.1:0", func(u *net.UDP) { // for each of its sockets
			u.OnDatagram(func(d net.Datagram) { _ = u.SendTo(bytes.ToUpper(d.Data), d.From) })
		}))
		client := orExit(net.DialUDP(l, "udp", server.Addr().String()))
		client.OnDatagram(func(d net.Datagram) {
			fmt.Printf("%s\n", d.Data)
			g.Shutdown()
		})
		if err := client.Send([]byte("ping")); err != nil {
			log.Fatal(err)
		}
	})
	// Output: PING
}

func ExampleGetAddrInfo() {
	runGroup(func(g *reactor.Group, l *reactor.Loop) {
		net.GetAddrInfo(l, "127.0.0.1", "443", func(addrs []netip.AddrPort, err error) { // or a host's name
			fmt.Println(addrs, err)
			g.Shutdown()
		})
	})
	// Output: [127.0.0.1:443] <nil>
}
