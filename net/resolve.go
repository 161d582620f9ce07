package net

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/offload"
	"github.com/gyre/gyre/pool"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

// DNSError is a failed look-up. It is the standard library's.
type DNSError = net.DNSError

// Resolver turns names into addresses and back, as the standard *[net.Resolver] does.
// Its methods run on the pool's workers, several at once, and should return when their context ends.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
	LookupAddr(ctx context.Context, addr string) ([]string, error)
}

// LookupOptions configure a look-up. The zero value is the default.
type LookupOptions struct {
	// Resolver replaces [net.DefaultResolver].
	Resolver Resolver
	// Network is "ip4" or "ip6" for addresses of one family. The default is "ip", for both.
	Network string
	// Timeout bounds the look-up, its wait for a worker included. The error then matches [os.ErrDeadlineExceeded].
	// The default is 30 s; negative is none.
	Timeout time.Duration
}

// GetAddrInfo is LookupOptions{}.GetAddrInfo.
func GetAddrInfo(l *reactor.Loop, host, service string, done func([]netip.AddrPort, error)) requests.Request {
	return LookupOptions{}.GetAddrInfo(l, host, service, done)
}

// GetNameInfo is LookupOptions{}.GetNameInfo.
func GetNameInfo(l *reactor.Loop, addr netip.Addr, done func([]string, error)) requests.Request {
	return LookupOptions{}.GetNameInfo(l, addr, done)
}

// GetAddrInfo gives a host's addresses, at least one, in the order to try them. Their port is that of service,
// which is a number, a TCP service's name such as "https", or empty for 0.
//
// Look-ups run on the shared pool and take at most half its workers. Cancel works until done has run,
// except for a literal address with a numeric port, which needs no worker and is settled at once.
// If done is nil, an error is logged.
func (o LookupOptions) GetAddrInfo(l *reactor.Loop, host, service string, done func([]netip.AddrPort, error)) requests.Request {
	host, service = strings.TrimSpace(host), cmp.Or(strings.TrimSpace(service), "0")
	network := cmp.Or(strings.ToLower(strings.TrimSpace(o.Network)), "ip")
	if network != "ip" && network != "ip4" && network != "ip6" {
		return offload.Fail(l, net.UnknownNetworkError(o.Network), done)
	}
	literal, notLiteral := netip.ParseAddr(host)
	number, notNumber := strconv.ParseUint(service, 10, 16)
	if notLiteral == nil && notNumber == nil {
		found, err := usable(host, network, []netip.Addr{literal}, int(number))
		return offload.Settle(l, found, err, done)
	}
	return lookUp(l, o, host, func(ctx context.Context, r Resolver) (_ []netip.AddrPort, err error) {
		addrs, port := []netip.Addr{literal}, int(number)
		if notNumber != nil {
			if port, err = net.DefaultResolver.LookupPort(ctx, "tcp", strings.ToLower(service)); err != nil {
				return nil, err
			}
		}
		if notLiteral != nil {
			if addrs, err = r.LookupNetIP(ctx, network, host); err != nil {
				return nil, err
			}
		}
		return usable(host, network, addrs, port)
	}, done)
}

// usable keeps the addresses of the network's family, in their plain form.
func usable(host, network string, addrs []netip.Addr, port int) (found []netip.AddrPort, err error) {
	for _, addr := range addrs {
		if addr = addr.Unmap(); addr.IsValid() && (network == "ip" || addr.Is4() == (network == "ip4")) {
			found = append(found, netip.AddrPortFrom(addr, uint16(port)))
		}
	}
	if found == nil {
		err = &DNSError{Err: "no suitable address", Name: host, IsNotFound: true}
	}
	return found, err
}

// GetNameInfo gives the names that an address maps back to, without their final dots.
// It runs and is cancelled as GetAddrInfo is.
func (o LookupOptions) GetNameInfo(l *reactor.Loop, addr netip.Addr, done func([]string, error)) requests.Request {
	text := addr.Unmap().String()
	return lookUp(l, o, text, func(ctx context.Context, r Resolver) (names []string, err error) {
		found, err := lookUpAddr(ctx, r, text)
		for _, name := range found {
			names = append(names, strings.TrimSuffix(name, "."))
		}
		return names, err
	}, done)
}

// lookUpAddr makes up for the standard resolver, which does not notice a cancellation while it waits for a PTR record.
func lookUpAddr(ctx context.Context, r Resolver, addr string) ([]string, error) {
	if _, standard := r.(*net.Resolver); !standard {
		return r.LookupAddr(ctx, addr)
	}
	var names []string
	result := make(chan error, 1)
	go func() {
		var err error
		names, err = r.LookupAddr(ctx, addr)
		result <- err
	}()
	select {
	case err := <-result:
		return names, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func lookUp[T any](l *reactor.Loop, o LookupOptions, name string, ask func(context.Context, Resolver) (T, error), done func(T, error)) requests.Request {
	c, resolver := loop.Of(l), o.Resolver
	if _, standard := resolver.(*net.Resolver); resolver == nil || standard && c.World != nil {
		resolver = c.Resolver()
	}
	deadline := new(lookupDeadline)
	run := func(ctx context.Context) (T, error) { return ask(ctx, resolver) }
	deadline.request = offload.WithContext(context.Background(), l, offload.How{Kind: pool.Lookup, Waits: true}, run, func(value T, err error) {
		c.StopTimer(&deadline.timer)
		if err != nil && (timedOut(err) || deadline.passed && !c.Scope().Ended()) {
			err = &DNSError{UnwrapErr: os.ErrDeadlineExceeded, Err: "timed out", Name: name, IsTimeout: true, IsTemporary: true}
		}
		if done == nil {
			offload.Report(l, err, nil)
		} else {
			done(value, err)
		}
	})
	if timeout := cmp.Or(o.Timeout, 30*time.Second); timeout > 0 {
		deadline.timer.Value = deadline
		c.StartTimer(&deadline.timer, timeout)
	}
	return deadline.request
}

func timedOut(err error) bool {
	dns, ok := errors.AsType[*DNSError](err)
	return ok && dns.IsTimeout || errors.Is(err, context.DeadlineExceeded)
}

// A lookupDeadline cancels a look-up by the loop's clock, which in a simulation is not the real one.
type lookupDeadline struct {
	timer   loop.Timer
	request requests.Request
	passed  bool
}

func (d *lookupDeadline) Run() { d.passed = d.request.Cancel() }
