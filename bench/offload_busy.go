package bench

import (
	"context"
	"crypto/sha256"
	"runtime"
	"sync/atomic"

	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/pool"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests/crypto"
)

const slowIterations = 100_000

var busyEcho = suite{
	scenarios: []scenario{
		{name: "echo-busy", about: "light echo while PBKDF2 runs four at a time", work: "echo-busy", protocol: echoProtocol,
			params: Params{Connections: 16, Size: 64, Rate: 1000}},
	},
	contenders: []Contender{
		{Work: "echo-busy", Name: "gyre", onGyre: true, Run: gyreBusyEcho},
		{Work: "echo-busy", Name: "net", Run: stdBusyEcho},
		// With a P for each hog, the kernel schedules the connections, as it does Gyre's loops.
		{Work: "echo-busy", Name: "net-spare-procs", Run: func(t *Trial) error {
			runtime.GOMAXPROCS(t.Cores + pool.DefaultSize)
			return stdBusyEcho(t)
		}},
	},
}

func gyreDeriveKey(l *reactor.Loop, done func([]byte, error)) {
	crypto.PBKDF2(l, sha256.New, []byte("password"), []byte("salt"), slowIterations, 32, done)
}

// keysDerived shows that both busy servers get as much of the other work done.
const keysDerived = "keys/1000 req"

func gyreBusyEcho(t *Trial) error {
	if err := fourWorkers(); err != nil {
		return err
	}
	p, err := pool.Shared()
	if err != nil {
		return err
	}
	t.PerRequest(keysDerived, func() float64 { return 1000 * float64(p.Stats().Total().Completed) })
	return reactor.Options{}.Run(context.Background(), func(g *reactor.Group) error {
		listener, err := net.Listen(g, "tcp", ListenAddress, gyreEcho)
		if err != nil {
			return err
		}
		var again func([]byte, error)
		again = func(_ []byte, err error) {
			if err == nil {
				gyreDeriveKey(g.Loops()[0], again)
			}
		}
		for range 2 * pool.DefaultSize {
			again(nil, nil)
		}
		t.Listening(listener.Addr().String())
		return nil
	})
}

func stdBusyEcho(t *Trial) error {
	var keys atomic.Int64
	t.PerRequest(keysDerived, func() float64 { return 1000 * float64(keys.Load()) })
	for range pool.DefaultSize {
		go func() {
			for {
				if _, err := deriveKey(slowIterations); err == nil {
					keys.Add(1)
				}
			}
		}()
	}
	return serveStd(stdEcho)(t)
}
