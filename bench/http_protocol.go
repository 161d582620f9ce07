package bench

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

// maxHeadBytes bounds a response's head, and any line of a chunked body.
const maxHeadBytes = 1 << 20

var crlf = []byte("\r\n")

// An exchange is a request, and the answer that it should get.
type exchange struct {
	method, path, host string
	headers            string // lines, each with its end
	body               []byte
	chunked            bool   // the body goes in chunks of PartBytes
	want               []byte // if nil, any body will do, with any status under 400
}

// ask makes a protocol of an exchange, which may depend on Params.Size.
func ask(describe func(size int) exchange) protocol {
	return func(t target) (func(int) conversation, error) {
		e := describe(t.Size)
		e.host = t.address
		return e.repeated(t.Pipeline), nil
	}
}

func (e exchange) repeated(pipeline int) func(int) conversation {
	request := fmt.Appendf(nil, "%s %s HTTP/1.1\r\nHost: %s\r\n%s", e.method, e.path, e.host, e.headers)
	if e.chunked {
		request, e.body = append(request, "Transfer-Encoding: chunked\r\n"...), inChunks(e.body)
	} else if e.body != nil || e.method == "POST" || e.method == "PUT" || e.method == "PATCH" {
		request = fmt.Appendf(request, "Content-Length: %d\r\n", len(e.body))
	}
	request = append(append(request, crlf...), e.body...)
	batch := bytes.Repeat(request, pipeline)
	return func(int) conversation {
		return &httpConversation{exchange: &e, batch: batch, requestBytes: len(request)}
	}
}

func inChunks(body []byte) (chunks []byte) {
	for part := range slices.Chunk(body, PartBytes) {
		chunks = fmt.Appendf(chunks, "%x\r\n%s\r\n", len(part), part)
	}
	return append(chunks, "0\r\n\r\n"...)
}

// A responsePart is what a conversation expects next.
type responsePart uint8

const (
	head responsePart = iota
	sizedBody
	bodyUntilEnd
	chunkSize
	chunkData
	chunkEnd
	trailer
)

type httpConversation struct {
	*exchange
	batch        []byte
	requestBytes int

	// Successive heads are mostly the same, and comparing costs the load less than parsing.
	lastHead []byte
	framing

	part     responsePart
	left     int64 // of the body or chunk
	received int64
	over     bool
}

// framing is what a head says of its response.
type framing struct {
	first   responsePart // head, if it is an interim response
	length  int64
	closing bool
}

func (c *httpConversation) send(w io.Writer, n int) error {
	_, err := w.Write(c.batch[:n*c.requestBytes])
	return err
}

func (c *httpConversation) receive(b []byte) (used, replies int, err error) {
	for used < len(b) && !c.over {
		n, done, err := c.step(b[used:])
		if err == nil && done {
			err = c.complete()
			replies++
		}
		if err != nil {
			return 0, 0, err
		}
		if n == 0 {
			break
		}
		used += n
	}
	return used, replies, nil
}

func (c *httpConversation) complete() error {
	if c.want != nil && c.received != int64(len(c.want)) {
		return fmt.Errorf("a body has %d bytes, not %d", c.received, len(c.want))
	}
	c.part, c.received, c.over = head, 0, c.closing
	return nil
}

func (c *httpConversation) finished() bool { return c.over }

func (c *httpConversation) end() (completesReply bool) {
	return c.part == bodyUntilEnd && c.complete() == nil
}

// step takes one part of a response, or as much of a body as there is.
func (c *httpConversation) step(b []byte) (used int, done bool, err error) {
	switch c.part {
	case head:
		if len(c.lastHead) == 0 || !bytes.HasPrefix(b, c.lastHead) {
			if !strings.HasPrefix("HTTP/1.", string(b[:min(len(b), len("HTTP/1."))])) {
				return 0, false, fmt.Errorf("the reply is not HTTP/1: %.40q", b)
			}
			if used, err = lengthThrough(b, "\r\n\r\n"); used == 0 {
				return 0, false, err
			}
			c.lastHead = append(c.lastHead[:0], b[:used]...)
			c.framing, err = c.parseHead(c.lastHead)
		}
		c.part, c.left = c.first, c.length
		return len(c.lastHead), c.part == sizedBody && c.left == 0, err
	case sizedBody, bodyUntilEnd, chunkData:
		b = b[:min(int64(len(b)), c.left)]
		if c.want != nil && !bytes.HasPrefix(c.want[c.received:], b) {
			return 0, false, errors.New("a body differs from the one expected")
		}
		c.received += int64(len(b))
		if c.left -= int64(len(b)); c.left == 0 && c.part == chunkData {
			c.part = chunkEnd
		}
		return len(b), c.left == 0 && c.part == sizedBody, nil
	}
	if used, err = lengthThrough(b, "\r\n"); used == 0 {
		return 0, false, err
	}
	done, err = c.takeLine(b[:used-len(crlf)])
	return used, done, err
}

func (c *httpConversation) takeLine(line []byte) (done bool, err error) {
	switch {
	case c.part == trailer:
		return len(line) == 0, nil
	case c.part == chunkEnd && len(line) > 0:
		return false, errors.New("a chunk is longer than it said")
	case c.part == chunkEnd:
		c.part = chunkSize
		return false, nil
	}
	digits, _, _ := bytes.Cut(line, []byte{';'})
	if c.left, err = parseLength(digits, 16); c.left == 0 {
		c.part = trailer
	} else {
		c.part = chunkData
	}
	return false, err
}

// lengthThrough returns the length of b up to the end of the first mark, or zero if that has not come.
func lengthThrough(b []byte, mark string) (int, error) {
	if at := bytes.Index(b, []byte(mark)); at >= 0 {
		return at + len(mark), nil
	}
	if len(b) > maxHeadBytes {
		return 0, fmt.Errorf("a head or a line of the reply has no end: %.40q", b)
	}
	return 0, nil
}

func parseLength(digits []byte, base int) (int64, error) {
	n, err := strconv.ParseUint(string(bytes.TrimSpace(digits)), base, 63)
	if err != nil {
		return 0, fmt.Errorf("a reply has the length %.40q", digits)
	}
	return int64(n), nil
}

func (e *exchange) parseHead(text []byte) (f framing, err error) {
	line, fields, _ := bytes.Cut(text, crlf)
	version, outcome, _ := bytes.Cut(line, []byte{' '})
	status, err := strconv.Atoi(string(outcome[:min(3, len(outcome))]))
	switch {
	case err != nil:
		return f, fmt.Errorf("the reply has no status: %.40q", line)
	case status >= 400 || status < 100 || status == 101 || e.want != nil && status != 200:
		return f, fmt.Errorf("the server answered %.60q", outcome)
	case status < 200:
		return framing{first: head}, nil
	}
	f = framing{bodyUntilEnd, math.MaxInt64, string(version) == "HTTP/1.0"}
	for field := range bytes.SplitSeq(fields, crlf) {
		switch name, value, _ := bytes.Cut(field, []byte{':'}); {
		case isWord(name, "Content-Length") && f.first != chunkSize:
			f.first = sizedBody
			if f.length, err = parseLength(value, 10); err != nil {
				return f, err
			}
		case isWord(name, "Transfer-Encoding") && lists(value, "chunked"):
			f.first = chunkSize
		case isWord(name, "Connection"):
			f.closing = lists(value, "close") || f.closing && !lists(value, "keep-alive")
		}
	}
	if e.method == "HEAD" || status == 204 || status == 304 {
		f.first, f.length = sizedBody, 0
	}
	f.closing = f.closing || f.first == bodyUntilEnd
	return f, nil
}

func isWord(b []byte, word string) bool {
	return len(b) == len(word) && bytes.EqualFold(b, []byte(word))
}

func lists(value []byte, word string) bool {
	for item := range bytes.SplitSeq(value, []byte{','}) {
		if isWord(bytes.TrimSpace(item), word) {
			return true
		}
	}
	return false
}
