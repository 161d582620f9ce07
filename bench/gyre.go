package bench

import (
	"context"
	"errors"

	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

// serveGyre runs a TCP server on a group.
func serveGyre(opts reactor.Options, accept func(*net.Stream)) func(*Trial) error {
	return func(t *Trial) error { return serveGyreWith(t, opts, net.ListenOptions{}, accept) }
}

func serveGyreWith(t *Trial, opts reactor.Options, listen net.ListenOptions, accept func(*net.Stream)) error {
	return opts.Run(context.Background(), func(g *reactor.Group) error {
		listener, err := listen.Listen(g, "tcp", ListenAddress, accept)
		if err != nil {
			return err
		}
		t.PerRequest("sends/req", func() float64 { return float64(g.Stats().Sends) })
		t.Listening(listener.Addr().String())
		return nil
	})
}

// onLoop runs work with a single loop of its own.
func onLoop(work func(*Trial, *reactor.Loop) error) func(*Trial) error {
	return func(t *Trial) error {
		l, err := reactor.Options{}.NewLoop()
		if err != nil {
			return err
		}
		return errors.Join(work(t, l), l.Close())
	}
}
