package http1

// A Body takes the framing off a request's body. It stops before the trailers.
type Body struct {
	remaining int64 // of the body, or of the current chunk
	excess    int32 // bytes of chunk extensions beyond the bytes of data
	digits    uint8
	state     bodyState
}

type bodyState uint8

// A chunk is: size *( ";" name [ "=" ( token / quoted ) ] ) CR LF data CR LF.
const (
	bodyDone bodyState = iota
	inPlainBody
	atTrailers
	inData
	atDataCR
	atDataLF
	atSizeLF
	inSize
	atName // this state and the later ones lie within extensions
	inName
	atValue
	inToken
	inQuotes
	atEscaped
	afterQuotes
	malformed
)

// maxExcess stops a client from sending endless extensions, which no limit on the data would count.
const maxExcess = 16 << 10

// NewBody starts on a body of the given Head.Length.
func NewBody(length int64) Body {
	switch length {
	case 0:
		return Body{}
	case Chunked:
		return Body{state: inSize}
	}
	return Body{state: inPlainBody, remaining: length}
}

// Done reports whether all the data has been returned.
func (d *Body) Done() bool { return d.state == bodyDone || d.state == atTrailers }

// AtTrailers reports whether a trailer section, perhaps an empty one, comes next.
func (d *Body) AtTrailers() bool { return d.state == atTrailers }

// Announced returns how many more bytes of data the client has promised so far.
// A chunk's size counts only once its line has ended, since that may yet prove malformed.
func (d *Body) Announced() int64 {
	if d.state != inPlainBody && d.state != inData {
		return 0
	}
	return d.remaining
}

// Skip notes that n of the announced bytes have been taken elsewhere.
func (d *Body) Skip(n int) {
	d.excess -= int32(min(n, int(d.excess)))
	if d.remaining -= int64(n); d.remaining == 0 {
		if d.state == inData {
			d.state = atDataCR
		} else {
			d.state = bodyDone
		}
	}
}

// Next consumes n bytes of b and returns the data among them, which is a part of b.
// It consumes something unless b is empty or the body is done.
func (d *Body) Next(b []byte) (data []byte, n int, fault *Fault) {
	for ; n < len(b) && !d.Done(); n++ {
		if d.state == inPlainBody || d.state == inData {
			size := int(min(d.remaining, int64(len(b)-n)))
			d.Skip(size)
			return b[n : n+size : n+size], n + size, nil
		}
		if d.state >= atName {
			if d.excess++; d.excess > maxExcess {
				return nil, n, errChunkExcess
			}
		}
		if d.state = d.after(b[n]); d.state == malformed {
			return nil, n, errChunk
		}
	}
	return nil, n, nil
}

// after returns the state that a byte of framing leads to.
func (d *Body) after(c byte) bodyState {
	token := classes[c]&tokenByte != 0
	switch state := d.state; {
	case state == inSize && hexDigit(c) >= 0 && d.digits < 16 && d.remaining < 1<<58:
		d.remaining = d.remaining<<4 | int64(hexDigit(c))
		d.digits++
		return inSize
	case state == inSize && d.digits > 0, (state == inName || state == inToken) && !token, state == afterQuotes:
		switch {
		case c == '\r':
			return atSizeLF
		case c == ';':
			return atName
		case c == '=' && state == inName:
			return atValue
		}
	case state == atSizeLF && c == '\n':
		if d.digits = 0; d.remaining == 0 {
			return atTrailers
		}
		return inData
	case state == atDataCR && c == '\r':
		return atDataLF
	case state == atDataLF && c == '\n':
		return inSize
	case state == atName && isBlank(c):
		return atName
	case (state == atName || state == inName) && token:
		return inName
	case (state == atValue || state == inToken) && token:
		return inToken
	case state == inQuotes && c == '"':
		return afterQuotes
	case state == inQuotes && c == '\\':
		return atEscaped
	case state == atValue && c == '"', (state == inQuotes || state == atEscaped) && (c == '\t' || !isControl(c)):
		return inQuotes
	}
	return malformed
}
