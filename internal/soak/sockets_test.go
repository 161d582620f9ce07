package soak_test

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	stdnet "net"
	"os"
	"slices"
	"time"

	"github.com/gyre/gyre/internal/looptest"
)

// roundPatience is long, since a round may run under the race detector, at GOGC=1, on a busy machine.
const roundPatience = 3 * looptest.Patience

// A client is a connection from the standard library, with or without TLS.
type client struct {
	duplex
	tcp *stdnet.TCPConn
}

type duplex interface {
	io.ReadWriter
	CloseWrite() error
}

func (e endpoint) dial() (client, error) {
	raw, err := stdnet.DialTimeout("tcp", e.addr.String(), roundPatience)
	if err != nil {
		return client{}, err
	}
	tcp := raw.(*stdnet.TCPConn)
	c := client{tcp, tcp}
	if e.secure {
		c.duplex = tls.Client(tcp, clientTLS)
	}
	return c, tcp.SetDeadline(time.Now().Add(roundPatience))
}

func (c client) reset() {
	_ = c.tcp.SetLinger(0) // some systems refuse it once both sides have closed
	_ = c.tcp.Close()
}

// session connects and talks. Whatever talk leaves open is then reset.
func (e endpoint) session(talk func(client) error) error {
	c, err := e.dial()
	if err == nil {
		defer c.reset()
		err = talk(c)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", e.name, err)
	}
	return nil
}

// exchange writes while it reads, since a server stops reading from a client that does not.
func (c client) exchange(random *rand.Rand, request, response []byte, last bool) error {
	return together(random, 2, func(i int, random *rand.Rand) error {
		switch {
		case i == 0 && last:
			return expectEnd(c, response)
		case i == 0:
			return expect(c, response)
		case last:
			return cmp.Or(writeSplit(c, random, request), c.CloseWrite())
		}
		return writeSplit(c, random, request)
	})
}

// churn makes many short connections, which the server closes.
func churn(s *servers, random *rand.Rand) error {
	return together(random, 16, func(i int, random *rand.Rand) error {
		server := s.downloads[0]
		if i == 0 {
			server = s.downloads[1]
		}
		return server.session(func(c client) error {
			offset, size := random.IntN(period), sizeUpTo(random, 15)
			return cmp.Or(writeSplit(c, random, fmt.Appendln(nil, offset, size)), expectEnd(c, content(offset, size)))
		})
	})
}

// converse takes turns with an echo, in messages of all sizes.
func converse(s *servers, random *rand.Rand) error {
	return together(random, len(s.echoes), func(i int, random *rand.Rand) error {
		return s.echoes[i].session(func(c client) (err error) {
			for turn := 0; turn < 8 && err == nil; turn++ {
				message := someContent(random, 17)
				err = c.exchange(random, message, message, false)
			}
			return err
		})
	})
}

// halfClose ends its output while the answers are still on their way, and must get them all.
func halfClose(s *servers, random *rand.Rand) error {
	return together(random, 2, func(i int, random *rand.Rand) error {
		return pick(random, s.echoes[:1+i*(len(s.echoes)-1)]...).session(func(c client) error {
			message := someContent(random, 19)
			return c.exchange(random, message, message, true)
		})
	})
}

// readSlowly asks for more than the kernel's buffers hold, lets the server fill them, and reads with rests.
func readSlowly(s *servers, random *rand.Rand) error {
	const piece = 64 << 10
	return pick(random, s.downloads...).session(func(c client) error {
		offset, pieces, waits := random.IntN(period), 80+random.IntN(32), s.seen.waits.Load()
		_, err := fmt.Fprintln(c, offset, pieces*piece)
		for start := time.Now(); s.seen.waits.Load() == waits && time.Since(start) < looptest.Patience; {
			time.Sleep(5 * time.Millisecond)
		}
		for i := 0; i < pieces && err == nil; i++ {
			if random.IntN(16) == 0 {
				time.Sleep(20 * time.Millisecond)
			}
			err = expect(c, content(offset+i*piece, piece))
		}
		return cmp.Or(err, expectEnd(c, nil))
	})
}

// reset leaves every kind of server at an awkward moment: at once, in a handshake, or with bytes and jobs in flight.
func reset(s *servers, random *rand.Rand) error {
	all := slices.Concat(s.echoes, s.downloads, s.webs, []endpoint{s.hasher, s.fragile})
	return together(random, 6, func(i int, random *rand.Rand) error {
		message := someContent(random, 15)
		switch i {
		case 0:
			return pick(random, all...).session(func(client) error { return nil })
		case 1:
			return s.echoes[1].session(func(c client) error {
				return writeSplit(c.tcp, random, []byte{22, 3, 1, 2, 0, 1}) // the start of a hello
			})
		case 2:
			return pick(random, s.downloads...).session(func(c client) error {
				request := pick(random, "file\n", "0 100000000\n")
				return c.exchange(random, []byte(request), content(0, len(message)), false)
			})
		case 3:
			return pick(random, s.hasher, s.fragile).session(func(c client) error {
				return writeSplit(c, random, slices.Repeat(frame(message[:min(len(message), 500)]), 20)[:20*frames.Prefix+len(message)%20])
			})
		}
		return pick(random, s.echoes[:1+(i-4)*(len(s.echoes)-1)]...).session(func(c client) error {
			return c.exchange(random, message, message[:len(message)/2], false)
		})
	})
}

func frame(message []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...)
}

// pipeline sends many requests at once, whose answers come from the pool and must keep their order.
func pipeline(s *servers, random *rand.Rand) error {
	var requests, sums []byte
	for range sizeUpTo(random, 8) {
		message := someContent(random, 12)
		sum := sha256.Sum256(message)
		requests, sums = append(requests, frame(message)...), append(sums, sum[:]...)
	}
	return s.hasher.session(func(c client) error { return c.exchange(random, requests, sums, true) })
}

// crashConnection has the actor of a connection panic, which must end the connection.
func crashConnection(s *servers, random *rand.Rand) error {
	return s.fragile.session(func(c client) error {
		message := someContent(random, 14)
		if err := cmp.Or(c.exchange(random, frame(message), message, false), writeSplit(c, random, frame(nil))); err != nil {
			return err
		}
		rest, err := io.ReadAll(c)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return fmt.Errorf("the connection outlived its actor: %w", err)
		}
		return compare(rest, nil)
	})
}

// exchangeDatagrams keeps too little in flight for the kernel to drop any.
func exchangeDatagrams(s *servers, random *rand.Rand) error {
	c, err := stdnet.DialUDP("udp", nil, stdnet.UDPAddrFromAddrPort(s.udp))
	if err != nil {
		return err
	}
	defer c.Close()
	if err := c.SetDeadline(time.Now().Add(roundPatience)); err != nil {
		return err
	}
	got := make([]byte, 4<<10)
	for range 8 {
		var sent [][]byte
		for size := 0; len(sent) < 8; {
			if size == 0 || random.IntN(3) == 0 { // runs of one size cross the kernel as one message
				size = sizeUpTo(random, 11)
			}
			sent = append(sent, content(random.IntN(period), size))
			if _, err := c.Write(sent[len(sent)-1]); err != nil {
				return err
			}
		}
		for len(sent) > 0 {
			n, err := c.Read(got)
			if err != nil {
				return err
			}
			i := slices.IndexFunc(sent, func(b []byte) bool { return slices.Equal(b, got[:n]) })
			if i < 0 {
				return compare(got[:n], sent[0])
			}
			sent = slices.Delete(sent, i, i+1)
		}
	}
	return nil
}
