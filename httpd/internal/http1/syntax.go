// Package http1 reads requests and writes responses in the syntax of RFC 9112.
// It does no I/O, and allocates only to grow the slices that its caller reuses.
package http1

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"
)

// A Fault is a reason to refuse a request and close its connection.
type Fault struct {
	Status int
	Reason string
}

func (f *Fault) Error() string { return f.Reason }

// ErrHeadTooLarge reports fields that pass the caller's limit. Parsing may go on under a higher one.
var ErrHeadTooLarge = &Fault{431, "header fields too large"}

var (
	errLineTooLong = &Fault{414, "request line too long"}
	errRequestLine = &Fault{400, "malformed request line"}
	errTarget      = &Fault{400, "malformed request target"}
	errVersion     = &Fault{505, "only HTTP/1.0 and HTTP/1.1 are supported"}
	errBareLF      = &Fault{400, "line ends in LF without CR"}
	errFolded      = &Fault{400, "header line starts with white space"}
	errFieldName   = &Fault{400, "malformed header name"}
	errFieldValue  = &Fault{400, "control character in header value"}
	errHost        = &Fault{400, "missing, repeated or malformed Host"}
	errLength      = &Fault{400, "repeated or malformed Content-Length"}
	errAmbiguous   = &Fault{400, "Transfer-Encoding with Content-Length or HTTP/1.0"}
	errCoding      = &Fault{400, "Transfer-Encoding must be chunked, once"}
	errOtherCoding = &Fault{501, "only the chunked transfer coding is supported"}
	errExpectation = &Fault{417, "only 100-continue is supported"}
	errChunk       = &Fault{400, "malformed chunk"}
	errChunkExcess = &Fault{400, "chunk extensions too large"}
)

// A Span locates text by offsets, so that it stays right when the text is copied.
type Span struct{ Start, End uint32 }

func span(start, end int) Span { return Span{uint32(start), uint32(end)} }

// In returns the span's part of b. Appending to the result leaves b alone.
func (s Span) In(b []byte) []byte { return b[s.Start:s.End:s.End] }

// A Field is a header or trailer line. Its value has no white space at either end.
type Field struct{ Name, Value Span }

const (
	tokenByte = 1 << iota
	hostByte
	plainPathByte // needs no further look
)

var classes = func() (table [256]uint8) {
	const alphanumeric = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	for _, c := range alphanumeric + "!#$%&'*+-.^_`|~" {
		table[c] |= tokenByte
	}
	for _, c := range alphanumeric + "!$%&'()*+,-.:;=[]_~" {
		table[c] |= hostByte
	}
	for c := '!'; c < 256; c++ {
		if c != '%' && c != '?' && c != '#' && c != 0x7f {
			table[c] |= plainPathByte
		}
	}
	return table
}()

// skip returns the offset of the first byte from i on that is outside the class.
func skip[T string | []byte](b T, i int, class uint8) int {
	for uint(i) < uint(len(b)) && classes[b[i]]&class != 0 {
		i++
	}
	return i
}

// IsToken reports whether s may be a method or a field's name.
func IsToken(s string) bool { return s != "" && skip(s, 0, tokenByte) == len(s) }

const (
	eachByte = 0x0101010101010101
	highBits = 0x8080808080808080
)

func isControl(c byte) bool { return c < ' ' || c == 0x7f }

// skipWords goes eight bytes at a time from i to the first control character, or to within seven bytes of the end.
// It is small enough to be inlined.
func skipWords(b []byte, i int) int {
	for ; i+8 <= len(b); i += 8 {
		// Adding one within seven bits turns DEL into zero, which leaves a single comparison.
		w := binary.LittleEndian.Uint64(b[i : i+8])
		if w = highBits &^ ((w&^highBits+eachByte)&^highBits + (0x80-0x21)*eachByte | w); w != 0 {
			return i + bits.TrailingZeros64(w)>>3
		}
	}
	return i
}

// nextControl returns the offset of the first control character from i on, or len(b).
func nextControl(b []byte, i int) int {
	i = skipWords(b, i)
	for i < len(b) && !isControl(b[i]) {
		i++
	}
	return i
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

func lower(c byte) byte {
	if c-'A' < 26 {
		return c | 0x20
	}
	return c
}

// EqualFold compares without regard to ASCII case. Unicode folding would equate K and the Kelvin sign.
func EqualFold[T string | []byte](a T, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(b) {
		if a[i] != b[i] && lower(a[i]) != lower(b[i]) {
			return false
		}
	}
	return true
}

// elements yields the members of a comma-separated list.
func elements(list []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for element := range bytes.SplitSeq(list, []byte{','}) {
			if !yield(bytes.Trim(element, " \t")) {
				return
			}
		}
	}
}

// HasToken reports whether a comma-separated list holds the token, in any case.
func HasToken(list []byte, token string) bool {
	for element := range elements(list) {
		if EqualFold(element, token) {
			return true
		}
	}
	return false
}

// hexDigit returns c's value, or -1.
func hexDigit(c byte) int {
	switch {
	case c-'0' < 10:
		return int(c - '0')
	case c|0x20-'a' < 6:
		return int(c|0x20-'a') + 10
	}
	return -1
}

func isEscape(b []byte) bool {
	return len(b) >= 3 && b[0] == '%' && hexDigit(b[1]) >= 0 && hexDigit(b[2]) >= 0
}

// AppendUnescaped appends text with its percent escapes decoded, and with plus in place of each '+'.
// A malformed escape stays as it is.
func AppendUnescaped(dst, text []byte, plus byte) []byte {
	for len(text) > 0 {
		c, size := text[0], 1
		if c == '%' || c == '+' {
			c, size = unescapeFirst(text, plus)
		}
		dst, text = append(dst, c), text[size:]
	}
	return dst
}

func unescapeFirst(text []byte, plus byte) (c byte, size int) {
	switch {
	case text[0] == '+':
		return plus, 1
	case isEscape(text):
		return byte(hexDigit(text[1])<<4 | hexDigit(text[2])), 3
	}
	return text[0], 1
}

// FormValue returns the value, still escaped, of the first field of that name in a query or a form, or nil.
func FormValue(form []byte, name string) []byte {
	for len(form) > 0 {
		end := bytes.IndexByte(form, '&')
		if end < 0 {
			end = len(form)
		}
		if value, found := cutName(form[:end:end], name); found && end > 0 {
			return value
		}
		form = form[min(end+1, len(form)):]
	}
	return nil
}

// cutName decodes a field's name only as far as it matches.
func cutName(field []byte, name string) (value []byte, found bool) {
	for i := range len(name) {
		if len(field) == 0 || field[0] == '=' {
			return nil, false
		}
		c, size := unescapeFirst(field, ' ')
		if c != name[i] {
			return nil, false
		}
		field = field[size:]
	}
	if len(field) == 0 {
		return field, true
	}
	return field[1:], field[0] == '='
}

// parseLength returns the value of up to 18 decimal digits, or -1.
func parseLength[T string | []byte](digits T) int64 {
	if len(digits) == 0 || len(digits) > 18 {
		return -1
	}
	var n int64
	for i := range len(digits) {
		if digits[i]-'0' > 9 {
			return -1
		}
		n = n*10 + int64(digits[i]-'0')
	}
	return n
}
