package bench

import (
	"bufio"
	"net"
)

// serveStd is the standard library's way: a goroutine for each connection.
func serveStd(handle func(c net.Conn, batchBytes int)) func(*Trial) error {
	return func(t *Trial) error { return serveStdOn(t, ListenAddress, handle) }
}

func serveStdOn(t *Trial, address string, handle func(c net.Conn, batchBytes int)) error {
	listener, err := net.Listen(networkOf(address), address)
	if err != nil {
		return err
	}
	return serveEach(t, listener, handle)
}

func serveEach(t *Trial, listener net.Listener, handle func(c net.Conn, batchBytes int)) error {
	t.Listening(listener.Addr().String())
	for {
		c, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer c.Close()
			handle(c, t.Size*t.Pipeline)
		}()
	}
}

// stdBufferSize is what someone who knew the traffic would choose.
func stdBufferSize(batchBytes int) int { return min(max(batchBytes, 1<<10), 256<<10) }

func stdEcho(c net.Conn, batchBytes int) {
	buffer := make([]byte, stdBufferSize(batchBytes))
	for {
		n, err := c.Read(buffer)
		if err != nil {
			return
		}
		if _, err := c.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// stdLines buffers its writes and flushes when the input runs out, which Gyre does unasked.
func stdLines(c net.Conn, batchBytes int) {
	r := bufio.NewReaderSize(c, stdBufferSize(batchBytes))
	w := bufio.NewWriterSize(c, stdBufferSize(batchBytes))
	for {
		line, err := r.ReadSlice('\n')
		if err != nil {
			return
		}
		_, _ = w.Write(line) // Flush reports a failure
		if r.Buffered() == 0 && w.Flush() != nil {
			return
		}
	}
}
