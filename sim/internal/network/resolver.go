package network

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// Hosts is a resolver that knows only the names that it was given.
type Hosts map[string][]netip.Addr

func canonical(name string) string {
	return strings.TrimSuffix(strings.ToLower(strings.TrimSpace(name)), ".")
}

// Set gives a name its addresses.
func (h Hosts) Set(name string, addrs ...netip.Addr) { h[canonical(name)] = slices.Clone(addrs) }

// LookupNetIP returns a name's addresses of the family "ip4" or "ip6", or for "ip" of both.
func (h Hosts) LookupNetIP(_ context.Context, network, host string) (found []netip.Addr, _ error) {
	for _, addr := range h[canonical(host)] {
		if network == "ip" || addr.Unmap().Is4() == (network == "ip4") {
			found = append(found, addr)
		}
	}
	return orNotFound(found, host)
}

// LookupAddr returns the names that have an address.
func (h Hosts) LookupAddr(_ context.Context, addr string) (found []string, _ error) {
	for _, name := range slices.Sorted(maps.Keys(h)) {
		if slices.ContainsFunc(h[name], func(a netip.Addr) bool { return a.Unmap().String() == addr }) {
			found = append(found, name)
		}
	}
	return orNotFound(found, addr)
}

func orNotFound[T any](found []T, name string) ([]T, error) {
	if found == nil {
		return nil, &net.DNSError{Err: "no such host", Name: name, IsNotFound: true}
	}
	return found, nil
}
