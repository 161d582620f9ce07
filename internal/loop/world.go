package loop

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/gyre/gyre/internal/driver"
)

// World replaces everything that would make a run differ from the last. With one, a single goroutine steps a whole group.
type World interface {
	// Origin is the time of day at which Now was zero.
	Origin() time.Time
	// Now may be called from any goroutine.
	Now() time.Duration
	OpenDrivers(backend string, count int) ([]driver.Driver, driver.Choice, error)
	// Execute runs a blocking job later, in place of the pool.
	Execute(job func())
	// Resolver stands in for the system's.
	Resolver() Resolver
	// Order returns the loops that take the next iterations, by index. It is valid until the next call.
	Order(loops int) []int
	// Step comes after each round of iterations. The loops have nothing to do for idle, which may be zero or driver.Forever.
	Step(idle time.Duration)
}

// Resolver is the part of the standard resolver that Gyre uses.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
	LookupAddr(ctx context.Context, addr string) ([]string, error)
}

// Resolver returns the standard resolver, or the World's. Any goroutine may call it.
func (s *Shared) Resolver() Resolver {
	if s.World != nil {
		return s.World.Resolver()
	}
	return net.DefaultResolver
}
