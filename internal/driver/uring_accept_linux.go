package driver

// ringListener accepts for io_uring, through a watch. A multishot accept would hold the socket open until the kernel has
// torn the ring down, which is after the process has gone, so a restart after a crash would find its address in use.
type ringListener struct {
	driver *ringDriver
	socket *Socket
}

func (d *ringDriver) Accept(s *Socket) { d.startWatch(s, Readable, ringListener{d, s}) }

func (l ringListener) Ready(_ Events, err error) {
	if err == nil {
		_, err = acceptSome(l.socket, hasWatch)
	}
	if err != nil && l.socket.state&hasWatch != 0 {
		l.driver.stopWatch(l.socket)
		l.socket.Handler.Accepted(0, err)
	}
}
