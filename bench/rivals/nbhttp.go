//go:build !openbsd

package main

import (
	"net"
	"net/http"
	"sync"

	"github.com/lesismal/nbio/logging"
	"github.com/lesismal/nbio/nbhttp"
	"github.com/lesismal/nbio/nbhttp/websocket"

	"github.com/gyre/gyre/bench"
)

func init() {
	rivals = append(rivals,
		bench.Contender{Work: "http", Name: "nbio", Run: serveNbhttp(onPoller, echoMessages)},
		bench.Contender{Work: "http-backend", Name: "nbio", Run: serveNbhttp(nil, echoMessages)},
		bench.Contender{Work: "websocket", Name: "nbio", Run: serveNbhttp(onPoller, echoMessages)},
		bench.Contender{Work: "broadcast", Name: "nbio", Run: serveNbhttp(onPoller, broadcastMessages)},
	)
}

// onPoller spares handlers that never block the trip through nbio's pool of goroutines.
func onPoller(handle func()) { handle() }

func serveNbhttp(executor func(func()), handle func(*websocket.Upgrader)) func(*bench.Trial) error {
	return func(t *bench.Trial) error {
		logging.SetLevel(logging.LevelError)
		listener, err := t.Listen(false)
		if err != nil {
			return err
		}
		mux := t.Handler()
		engine := nbhttp.NewEngine(nbhttp.Config{
			Network:                      "tcp",
			Addrs:                        []string{listener.Addr().String()},
			Listen:                       func(string, string) (net.Listener, error) { return listener, nil },
			Handler:                      mux,
			NPoller:                      t.Cores,
			MaxLoad:                      2 * t.Connections,
			MessageHandlerPoolSize:       2 * t.Connections,
			ReadBufferSize:               readBufferSize(t),
			ServerExecutor:               executor,
			ReleaseWebsocketPayload:      true,
			MaxWebsocketFramePayloadSize: t.Size,
		})
		upgrader := websocket.NewUpgrader()
		// By default it moves a deadline for each message, and Gyre has none to move.
		upgrader.Engine, upgrader.KeepaliveTime, upgrader.MessageLengthLimit = engine, 0, 0
		handle(upgrader)
		mux.HandleFunc("GET /ws", func(w http.ResponseWriter, r *http.Request) { _, _ = upgrader.Upgrade(w, r, nil) })
		if err := engine.Start(); err != nil {
			return err
		}
		select {}
	}
}

func echoMessages(upgrader *websocket.Upgrader) {
	upgrader.OnMessage(func(c *websocket.Conn, kind websocket.MessageType, data []byte) {
		_ = c.WriteMessage(kind, data) // the load notices a lost reply
	})
}

func broadcastMessages(upgrader *websocket.Upgrader) {
	var mu sync.RWMutex
	var members []*websocket.Conn // nobody leaves during a round
	upgrader.OnOpen(func(c *websocket.Conn) {
		mu.Lock()
		defer mu.Unlock()
		members = append(members, c)
	})
	upgrader.OnMessage(func(_ *websocket.Conn, kind websocket.MessageType, data []byte) {
		mu.RLock()
		defer mu.RUnlock()
		for _, c := range members {
			_ = c.WriteMessage(kind, data) // the load notices a lost reply
		}
	})
}
