package monitor_test

import (
	"fmt"
	"net/http"

	"github.com/gyre/gyre/httpd"
	"github.com/gyre/gyre/httpd/monitor"
	"github.com/gyre/gyre/reactor"
)

func ExampleMonitor() {
	err := reactor.Main(func(g *reactor.Group) error {
		router := httpd.NewRouter()
		router.Handle("GET /status", monitor.Page("/metrics/loop"))
		router.Handle("GET /metrics/loop", monitor.New(g).Metrics)
		server, err := httpd.Listen(g, "127.0.0.1:0", router)
		if err != nil {
			return err
		}
		go func() { // a client
			defer g.Shutdown()
			if response, err := http.Get("http://" + server.Addr().String() + "/metrics/loop"); err == nil {
				fmt.Println(response.Status, response.Header.Get("Content-Type"))
				_ = response.Body.Close()
			}
			http.DefaultClient.CloseIdleConnections()
		}()
		return nil
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output: 200 OK application/json
}
