package websocket_test

import (
	"bytes"
	"context"
	"fmt"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"github.com/gyre/gyre/httpd"
	"github.com/gyre/gyre/httpd/websocket"
	"github.com/gyre/gyre/reactor"
)

// say serves the router to a client that sends one message and prints the first that it gets.
func say(router *httpd.Router, text string) {
	talk := func(url string) error {
		c, _, _, err := ws.Dial(context.Background(), url)
		if err != nil {
			return err
		}
		defer c.Close()
		if err := wsutil.WriteClientText(c, []byte(text)); err != nil {
			return err
		}
		reply, err := wsutil.ReadServerText(c)
		fmt.Println(string(reply))
		return err
	}
	err := reactor.Main(func(g *reactor.Group) error {
		server, err := httpd.Listen(g, "127.0.0.1:0", router)
		if err != nil {
			return err
		}
		go func() {
			defer g.Shutdown()
			if err := talk("ws://" + server.Addr().String() + "/ws"); err != nil {
				fmt.Println(err)
			}
		}()
		return nil
	})
	if err != nil {
		fmt.Println(err)
	}
}

func ExampleConn() {
	router := httpd.NewRouter()
	router.Handle("GET /ws", func(w httpd.Response, r httpd.Request) {
		c, err := websocket.Upgrade(w, r)
		if err != nil {
			return // the client has been told why
		}
		c.OnMessage(func(kind websocket.Kind, data []byte) { c.Send(kind, bytes.ToUpper(data)) })
	})
	say(router, "hello")
	// Output: HELLO
}

func ExampleTopic() {
	var room websocket.Topic
	router := httpd.NewRouter()
	router.Handle("GET /ws", func(w httpd.Response, r httpd.Request) {
		c, err := websocket.Upgrade(w, r)
		if err != nil {
			return
		}
		room.Join(c)
		c.OnMessage(func(kind websocket.Kind, data []byte) {
			if err := room.Publish(kind, data); err != nil {
				c.SendText("the room is busy")
			}
		})
	})
	say(router, "hello, everyone")
	// Output: hello, everyone
}
