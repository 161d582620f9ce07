package http1

import (
	"bytes"
	"encoding/binary"
)

// Chunked is the Length of a body that comes in chunks.
const Chunked = -1

// A Head is a request's line and fields, as spans of the parsed bytes.
type Head struct {
	Fields []Field
	Summary
}

// A Summary is what a server needs to know of a head.
type Summary struct {
	Method, Target Span
	Path, Query    Span // Path is empty for "*", for CONNECT's authority, and for a URL without one
	Host           Span
	Length         int64 // of the body, or Chunked
	Old            bool  // HTTP/1.0
	Escaped        bool  // Path holds percent escapes
	Close          bool  // the client wants no further request on this connection
	Continue       bool  // the client waits for 100 Continue
	Upgrade        bool  // Connection lists "upgrade"

	absolute, hasHost, hasLength, hasCoding, keepAlive bool

	fault *Fault // in what the fields mean; it waits for the head's end, so that splitting changes nothing
}

// Progress remembers how much of an unfinished head has been seen, which keeps the work linear
// however the bytes arrive. The zero value starts a head.
type Progress struct {
	line    uint32 // where the first unfinished line starts
	scanned uint32 // no LF lies between line and here
}

// Seen returns how many bytes of the unfinished head have been looked at.
func (p *Progress) Seen() int { return int(p.scanned) }

// Parse reads the head at the start of b and returns its size. It returns zero for an unfinished head:
// call it again with the same Progress and a longer b. A line is judged once its LF has arrived.
func (h *Head) Parse(b []byte, p *Progress, limit int) (int, *Fault) {
	return h.parse(b, p, limit, true)
}

// ParseTrailers is like Parse, for the fields after the last chunk. Only Fields is of use afterwards.
func (h *Head) ParseTrailers(b []byte, p *Progress, limit int) (int, *Fault) {
	return h.parse(b, p, limit, false)
}

func (h *Head) parse(b []byte, p *Progress, limit int, request bool) (int, *Fault) {
	b = b[:min(len(b), limit)]
	if p.scanned == 0 || bytes.IndexByte(b[min(int(p.scanned), len(b)):], '\n') >= 0 {
		end, fault := h.lines(b, int(p.line), request)
		if fault == nil {
			if p.line > 0 {
				_, _ = h.lines(b, 0, request) // h has served other connections since the earlier lines passed
			}
			*p = Progress{}
			if request {
				return end, h.conclude()
			}
			return end, nil
		}
		if request && len(b) > 0 && classes[b[0]]&tokenByte == 0 {
			return 0, errRequestLine // another protocol, such as TLS, may never send an LF
		}
		if lf := bytes.IndexByte(b[end:], '\n'); lf >= 0 {
			if lf == 0 || b[end+lf-1] != '\r' {
				fault = errBareLF
			}
			return 0, fault
		}
		p.line = uint32(end)
	}
	p.scanned = max(p.scanned, uint32(len(b)))
	switch {
	case len(b) < limit:
		return 0, nil
	case request && p.line == 0:
		return 0, errLineTooLong
	}
	return 0, ErrHeadTooLarge
}

// lines parses from the line at i through the empty line, and returns the offset after that.
// With a fault, it returns the start of a line that is malformed or merely unfinished.
func (h *Head) lines(b []byte, i int, request bool) (int, *Fault) {
	h.Summary = Summary{}
	h.Fields = h.Fields[:0]
	if request && i == 0 {
		var fault *Fault
		if i, fault = h.RequestLine(b); fault != nil {
			return 0, fault
		}
	}
	for {
		colon := skip(b, i, tokenByte)
		if colon == i || colon >= len(b) || b[colon] != ':' {
			switch {
			case isLineEnd(b, i):
				return i + 2, nil
			case i < len(b) && isBlank(b[i]):
				return i, errFolded
			}
			return i, errFieldName
		}
		start := colon + 1
		for start < len(b) && isBlank(b[start]) {
			start++
		}
		cr := skipWords(b, start)
		for !isLineEnd(b, cr) {
			if cr == len(b) || b[cr] != '\t' && isControl(b[cr]) {
				return i, errFieldValue
			}
			cr = skipWords(b, cr+1)
		}
		end := cr
		for end > start && isBlank(b[end-1]) {
			end--
		}
		h.Fields = append(h.Fields, Field{span(i, colon), span(start, end)})
		if mayMatter[(colon-i)&31] == b[i]|0x20 {
			h.interpret(b[i:colon], b[start:end], span(start, end))
		}
		i = cr + 2
	}
}

func isLineEnd(b []byte, i int) bool { return i+2 <= len(b) && string(b[i:i+2]) == "\r\n" }

// mayMatter holds the first letter of each name that interpret knows, by the name's length.
var mayMatter = [32]byte{4: 'h', 6: 'e', 10: 'c', 14: 'c', 17: 't'}

// Setting bit 5 lowers a letter's case and keeps '-'. Of the other bytes, only controls
// could become one of those, and fields hold no control but the tab.
func folded8(b []byte) uint64 { return binary.LittleEndian.Uint64(b) | 0x20*eachByte }

var (
	connectionStart, connectionEnd = folded8([]byte("connecti")), folded8([]byte("nnection"))
	keepAliveStart, keepAliveEnd   = folded8([]byte("keep-ali")), folded8([]byte("ep-alive"))
)

func (h *Head) interpret(name, value []byte, at Span) {
	switch {
	case len(name) == 4 && name[1]|0x20 == 'o' && name[2]|0x20 == 's' && name[3]|0x20 == 't':
		if h.hasHost || skip(value, 0, hostByte) < len(value) {
			h.fault = errHost
		}
		if h.hasHost = true; !h.absolute {
			h.Host = at
		}
	case len(name) == 10 && folded8(name) == connectionStart && folded8(name[2:]) == connectionEnd:
		if len(value) == 10 && folded8(value) == keepAliveStart && folded8(value[2:]) == keepAliveEnd {
			h.keepAlive = true
		} else {
			h.connectionOptions(value)
		}
	case EqualFold(name, "Content-Length"):
		if h.Length = parseLength(value); h.Length < 0 || h.hasLength {
			h.fault = errLength
		}
		h.hasLength = true
	case EqualFold(name, "Transfer-Encoding"):
		if h.hasCoding || !EqualFold(value, "chunked") {
			h.fault = codingFault(value)
		}
		h.hasCoding = true
	case EqualFold(name, "Expect"):
		if h.Continue = EqualFold(value, "100-continue"); !h.Continue && len(value) > 0 && h.fault == nil {
			h.fault = errExpectation
		}
	}
}

func (h *Head) connectionOptions(list []byte) {
	for option := range elements(list) {
		h.Close = h.Close || EqualFold(option, "close")
		h.keepAlive = h.keepAlive || EqualFold(option, "keep-alive")
		h.Upgrade = h.Upgrade || EqualFold(option, "upgrade")
	}
}

// codingFault tells codings that are well framed but unknown from those that leave the framing in doubt.
func codingFault(list []byte) *Fault {
	comma := bytes.LastIndexByte(list, ',')
	if comma > 0 && HasToken(list[comma:], "chunked") && !HasToken(list[:comma], "chunked") {
		return errOtherCoding
	}
	return errCoding
}

func (h *Head) conclude() *Fault {
	if h.hasCoding {
		if h.hasLength || h.Old {
			return errAmbiguous
		}
		h.Length = Chunked
	}
	if h.Old {
		h.Close = h.Close || !h.keepAlive
		h.Continue, h.Upgrade = false, false
	} else if !h.hasHost {
		return errHost
	}
	return h.fault
}

// RequestLine parses the first line alone and returns its size. After a fault, the spans hold what came before it.
func (h *Head) RequestLine(b []byte) (int, *Fault) {
	i := skip(b, 0, tokenByte)
	if i == 0 || i+1 >= len(b) || b[i] != ' ' {
		return 0, errRequestLine
	}
	h.Method = span(0, i)
	target := i + 1
	if i = target; b[i] != '/' {
		if i = h.beforePath(b, i); i < 0 {
			return 0, errTarget
		}
	}
	path := i
	for i = skip(b, i, plainPathByte); isEscape(b[i:]); i = skip(b, i+3, plainPathByte) {
		h.Escaped = true
	}
	h.Path = span(path, i)
	if i < len(b) && b[i] == '?' {
		query := i + 1
		for i < len(b) && (b[i] == '?' || b[i] == '%') {
			i = skip(b, i+1, plainPathByte)
		}
		h.Query = span(query, i)
	}
	h.Target = span(target, i)
	const tail = len(" HTTP/1.1\r\n")
	if i < len(b) && b[i] != ' ' {
		return 0, errTarget
	}
	if i+tail > len(b) {
		return 0, errRequestLine
	}
	if version := b[i : i+tail]; string(version) != " HTTP/1.1\r\n" {
		switch {
		case string(version[:6]) != " HTTP/" || version[6]-'0' > 9 || version[7] != '.' || version[8]-'0' > 9 || !isLineEnd(version, 9):
			return 0, errRequestLine
		case version[6] != '1':
			return 0, errVersion
		}
		h.Old = version[8] == '0'
	}
	return i + tail, nil
}

// beforePath parses a target that does not start with a slash, up to its path. It returns that offset, or -1.
func (h *Head) beforePath(b []byte, i int) int {
	method := h.Method.In(b)
	if string(method) == "OPTIONS" && bytes.HasPrefix(b[i:], []byte("* ")) {
		return i + 1
	}
	followers := " "
	if string(method) != "CONNECT" {
		colon := skip(b, i, tokenByte)
		if scheme := b[i:colon]; !EqualFold(scheme, "http") && !EqualFold(scheme, "https") || !bytes.HasPrefix(b[colon:], []byte("://")) {
			return -1
		}
		i, followers = colon+len("://"), " /?"
	}
	end := skip(b, i, hostByte)
	if end == i || end == len(b) || !bytes.ContainsAny(b[end:end+1], followers) {
		return -1
	}
	h.Host, h.absolute = span(i, end), true
	return end
}
