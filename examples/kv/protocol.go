package main

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
)

const (
	maxRequest = 8 << 20
	maxWords   = 1 << 16
	maxInline  = 64 << 10
	maxHeader  = len("$+2147483647\r\n")
)

var (
	lineEnd = []byte("\r\n")

	errTooLarge = fmt.Errorf("a request is at most %d bytes and %d words, or %d bytes inline", maxRequest, maxWords, maxInline)
	errHeader   = errors.New("expected *COUNT or $LENGTH, then CR LF")
	errEnd      = errors.New("expected CR LF after a string")
	errQuotes   = errors.New("an inline command cannot have quotes")
)

// parser reads requests: arrays of strings, or words on a line. It remembers how far it has come,
// so that a request in many pieces is read once.
type parser struct {
	at, left int      // the offset reached, and the strings still to come
	spans    [][2]int // offsets, because the input may move between calls
	words    [][]byte
}

// parse returns the first request, whose words point into input, and its length. That is zero if more must come.
// Input is not empty, and starts at the same byte until a request is returned.
func (p *parser) parse(input []byte) (words [][]byte, used int, err error) {
	if input[0] != '*' {
		return p.parseInline(input)
	}
	if p.at == 0 {
		if p.left, p.at, err = header(input, '*'); p.left > maxWords {
			err = errTooLarge
		}
		if p.spans = p.spans[:0]; err != nil || p.at == 0 {
			return nil, 0, err
		}
	}
	for ; p.left > 0; p.left-- {
		size, length, err := header(input[p.at:], '$')
		start := p.at + length
		switch end := start + size; {
		case err != nil || length == 0:
			return nil, 0, err
		case end+len(lineEnd) > maxRequest:
			return nil, 0, errTooLarge
		case end+len(lineEnd) > len(input):
			return nil, 0, nil
		case !bytes.HasPrefix(input[end:], lineEnd):
			return nil, 0, errEnd
		default:
			p.spans, p.at = append(p.spans, [2]int{start, end}), end+len(lineEnd)
		}
	}
	used, p.at = p.at, 0
	return p.wordsIn(input), used, nil
}

func (p *parser) wordsIn(input []byte) [][]byte {
	p.words = p.words[:0]
	for _, span := range p.spans {
		p.words = append(p.words, input[span[0]:span[1]])
	}
	return p.words
}

// awaited is for when parse needs more. If that is only the rest of the request's last string,
// it returns the words before that, and the string's offset and size.
func (p *parser) awaited(input []byte) (words [][]byte, start, size int) {
	if input[0] != '*' || p.at == 0 || p.left != 1 {
		return nil, 0, 0
	}
	size, length, _ := header(input[p.at:], '$') // parse has reported any error
	return p.wordsIn(input), p.at + length, size
}

// abandon readies the parser for the next request.
func (p *parser) abandon() { p.at = 0 }

func (p *parser) parseInline(input []byte) (words [][]byte, used int, err error) {
	input = input[:min(len(input), maxInline)]
	end := bytes.IndexByte(input[p.at:], '\n')
	if end < 0 {
		if p.at = len(input); p.at == maxInline {
			err = errTooLarge
		}
		return nil, 0, err
	}
	if used, p.at = p.at+end+1, 0; bytes.ContainsAny(input[:used], `"'`) {
		return nil, 0, errQuotes
	}
	return bytes.Fields(input[:used]), used, nil
}

// header reads a marker, a number and a line end. Its length is zero if more must come.
func header(input []byte, marker byte) (number, length int, err error) {
	for i, b := range input {
		switch {
		case i == 0 && b == marker:
		case i > 0 && i < maxHeader && b >= '0' && b <= '9':
			if number = number*10 + int(b-'0'); number > maxRequest {
				return 0, 0, errTooLarge
			}
		case i > 1 && b == '\r' && i+1 == len(input):
		case i > 1 && b == '\r' && input[i+1] == '\n':
			return number, i + 2, nil
		default:
			return 0, 0, errHeader
		}
	}
	return 0, 0, nil
}

// parseInteger takes only the form that it would print, as Redis does.
func parseInteger(text []byte) (n int64, valid bool) {
	var printed [20]byte
	if len(text) > len(printed) {
		return 0, false
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil || !bytes.Equal(text, strconv.AppendInt(printed[:0], n, 10)) {
		return 0, false
	}
	return n, true
}

// answer is a reply, or the start of an array of them.
type answer struct {
	marker byte
	number int64
	bytes  []byte
}

var (
	okay         = answer{marker: '+', bytes: []byte("OK")}
	pong         = answer{marker: '+', bytes: []byte("PONG")}
	null         = answer{marker: '$', number: -1}
	notAnInteger = failure("value is not an integer or out of range")
)

func failure(text string) answer { return answer{marker: '-', bytes: []byte("ERR " + text)} }
func integer(n int64) answer     { return answer{marker: ':', number: n} }
func array(length int) answer    { return answer{marker: '*', number: int64(length)} }
func bulk(value []byte) answer   { return answer{'$', int64(len(value)), value} }

// isBulk reports whether the bytes and a line end follow the header.
func (a answer) isBulk() bool { return a.marker == '$' && a.number >= 0 }

func (a answer) appendHeader(b []byte) []byte {
	if b = append(b, a.marker); a.marker == '+' || a.marker == '-' {
		b = append(b, a.bytes...)
	} else {
		b = strconv.AppendInt(b, a.number, 10)
	}
	return append(b, lineEnd...)
}
