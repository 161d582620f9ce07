package httpd

// InputEnded tells without making the request's context.
func (req Request) InputEnded() bool { return req.resolve().conn.inputEnded }
