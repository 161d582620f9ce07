package bench

import (
	"errors"
	"fmt"
	stdnet "net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/procinfo"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

// Count sockets of one process each pass every datagram that they get to the others in turn.
// Each packet is therefore one send and one receive by the contender, and no load process blurs the cost.
var udpSuite = suite{
	name: "datagrams",
	scenarios: []scenario{
		{name: "udp", about: "datagrams between two sockets", work: "udp", params: Params{Count: 2, Size: 64}},
		{name: "udp-peers", about: "datagrams, each to another peer than the last", work: "udp", params: Params{Count: 3, Size: 64}},
		{name: "udp-1400", about: "datagrams that fill a packet, to several peers", work: "udp", params: Params{Count: 3, Size: 1400}},
		{name: "udp-8kib", about: "large datagrams", work: "udp", params: Params{Count: 2, Size: 8 << 10}},
		{name: "udp-60kib", about: "nearly the largest datagrams", work: "udp", params: Params{Count: 2, Size: 60 << 10}},
	},
	contenders: []Contender{
		{Work: "udp", Name: "gyre", onGyre: true, Run: onLoop(gyreUDP)},
		{Work: "udp", Name: "net", Run: stdUDP},
		{Work: "udp", Name: "bare-mmsg", Run: bareUDP},
	},
}

// udpWindow is how many datagrams each socket sends at first. Together they fit one socket's buffer, so none is lost.
func udpWindow(t *Trial) int { return min(max((80<<10)/(t.Count*t.Size), 1), 32) }

// udpRoute names the other sockets in turn.
type udpRoute struct{ self, count, last int }

func (r *udpRoute) next() int {
	for {
		if r.last++; r.last == r.count {
			r.last = 0
		}
		if r.last != r.self || r.count == 1 {
			return r.last
		}
	}
}

// measurePackets reports on run, which passes packets around for the round's Duration.
func measurePackets(t *Trial, run func() (packets int, _ error)) error {
	before, err := procinfo.Read()
	if err != nil {
		return err
	}
	allocs := allocations()
	packets, err := run()
	after, readErr := procinfo.Read()
	if err = errors.Join(err, readErr); err == nil && packets == 0 {
		err = errors.New("no datagram arrived")
	}
	if err != nil {
		return err
	}
	t.Report("packets/CPU-s", "packets/s", float64(packets)/max(after.CPU-before.CPU, time.Microsecond).Seconds())
	t.Report("allocs/op", "", float64(allocations()-allocs)/float64(packets))
	return nil
}

func checkPacket(t *Trial, size int) error {
	if size != t.Size {
		return fmt.Errorf("a datagram of %d bytes arrived, want %d", size, t.Size)
	}
	return nil
}

func gyreUDP(t *Trial, l *reactor.Loop) (failure error) {
	sockets, packets := make([]*net.UDP, t.Count), 0
	check := func(err error) {
		if err != nil {
			failure = err
			l.Stop()
		}
	}
	for i := range sockets {
		if sockets[i], failure = net.ListenUDP(l, "udp", ListenAddress); failure != nil {
			return failure
		}
	}
	for i, u := range sockets {
		route := udpRoute{self: i, count: t.Count}
		u.OnError(check)
		u.OnDatagram(func(d net.Datagram) {
			packets++
			check(checkPacket(t, len(d.Data)))
			check(u.SendTo(d.Data, sockets[route.next()].LocalAddr()))
		})
		for range udpWindow(t) {
			check(u.SendTo(make([]byte, t.Size), sockets[route.next()].LocalAddr()))
		}
	}
	return measurePackets(t, func() (int, error) {
		handles.SetTimeout(l, t.Duration, l.Stop)
		err := l.Run()
		return packets, errors.Join(err, failure)
	})
}

func listenStdUDP(count int) (conns []*stdnet.UDPConn, addrs []netip.AddrPort, _ error) {
	for range count {
		c, err := stdnet.ListenUDP("udp4", stdnet.UDPAddrFromAddrPort(netip.MustParseAddrPort(ListenAddress)))
		if err != nil {
			return nil, nil, err
		}
		conns, addrs = append(conns, c), append(addrs, c.LocalAddr().(*stdnet.UDPAddr).AddrPort())
	}
	return conns, addrs, nil
}

func stdUDP(t *Trial) error {
	conns, addrs, err := listenStdUDP(t.Count)
	if err != nil {
		return err
	}
	var packets atomic.Int64
	relay := func(self int) (err error) {
		c, route, buffer := conns[self], udpRoute{self: self, count: t.Count}, make([]byte, t.Size+1)
		for sent, window := 0, udpWindow(t); err == nil; sent++ {
			if sent >= window {
				n, _, err := c.ReadFromUDPAddrPort(buffer)
				if err != nil || n != t.Size {
					return errors.Join(err, checkPacket(t, n))
				}
				packets.Add(1)
			}
			_, err = c.WriteToUDPAddrPort(buffer[:t.Size], addrs[route.next()])
		}
		return err
	}
	return measurePackets(t, func() (int, error) {
		failures := make(chan error, t.Count)
		for i := range conns {
			go func() { failures <- relay(i) }()
		}
		select {
		case err := <-failures:
			return 0, err
		case <-time.After(t.Duration):
			return int(packets.Load()), nil // the process ends with the round
		}
	})
}
