package net

import "net"

func (c *conn) self() *conn { return c }

func withConn(of net.Conn, fn func(*conn)) {
	c := of.(interface{ self() *conn }).self()
	c.mu.Lock()
	defer c.mu.Unlock()
	fn(c)
}

// IsLent reports whether a StdConn has its stream's socket.
func IsLent(of net.Conn) (is bool) {
	withConn(of, func(c *conn) { is = c.phase == lent })
	return is
}

// RecallLoan has a StdConn give its socket back.
func RecallLoan(of net.Conn) {
	withConn(of, func(c *conn) {
		c.recall()
		c.post()
	})
}
