package websocket

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/gobwas/ws"

	"github.com/gyre/gyre/reactor"
)

const (
	maxControlBytes = ws.MaxControlFramePayloadSize
	codeBytes       = 2
	// gapShare sets when a partial message is moved over the gap behind it: once the gap is this fraction of it.
	// That bounds both the bytes held and the bytes moved for each byte received.
	gapShare = 8
)

// A codec is the scratch space with which headers are read and written without allocating.
type codec struct {
	reader  bytes.Reader
	writer  bytes.Buffer
	scratch [ws.MaxHeaderSize]byte
	accept  []byte
	awaited int
}

var codecs = reactor.NewLocal(func(*reactor.Loop) *codec { return new(codec) })

// header returns the header of a whole frame, valid until the next call.
func (c *codec) header(op ws.OpCode, length int) []byte {
	c.writer.Reset()
	_ = ws.WriteHeaderBuffer(&c.writer, ws.Header{Fin: true, OpCode: op, Length: int64(length)}, c.scratch[:]) // a Buffer takes all
	return c.writer.Bytes()
}

// A decoder finds messages in a stream's unconsumed input. It unmasks and joins fragments in place,
// so a partial message needs no buffer of its own, and counts against the group's memory budget.
//
// The input is the fragments joined so far, then a gap where headers and control frames were, then the next frame.
type decoder struct {
	limit  int32
	joined int32
	gap    int32
	op     ws.OpCode // of the message whose fragments are being joined, or OpContinuation
}

// A frame is a control frame or a whole message. Its op is OpContinuation for a fragment that ends no message.
type frame struct {
	op      ws.OpCode
	payload []byte
}

// errIncomplete asks for more input.
var errIncomplete = errors.New("incomplete frame")

// mostHeld bounds the input that is left unconsumed.
func (d *decoder) mostHeld() int {
	return int(d.limit+d.limit/gapShare) + ws.MaxHeaderSize + maxControlBytes
}

// next decodes one frame. Its payload is valid until release. With errIncomplete, the codec says how much input is awaited.
func (d *decoder) next(c *codec, input []byte) (frame, error) {
	c.awaited = 0
	rest := input[d.joined+d.gap:]
	c.reader.Reset(rest)
	h, err := ws.ReadHeaderBuffer(&c.reader, c.scratch[:])
	headerBytes := len(rest) - c.reader.Len()
	c.reader.Reset(nil)
	if err == io.EOF || err == io.ErrUnexpectedEOF { //nolint:errorlint // io.ReadFull gives them bare
		return frame{}, errIncomplete
	}
	if err == nil {
		state := ws.StateServerSide
		if d.op != ws.OpContinuation {
			state |= ws.StateFragmented
		}
		err = ws.CheckHeader(h, state)
	}
	switch {
	case err != nil:
		return frame{}, fmt.Errorf("%w: %w", ErrProtocol, err)
	case h.OpCode.IsData() && h.Length > int64(d.limit-d.joined):
		return frame{}, ErrTooBig
	case h.Length > int64(len(rest)-headerBytes):
		c.awaited = int(d.joined+d.gap) + headerBytes + int(h.Length)
		return frame{}, errIncomplete
	}

	end := headerBytes + int(h.Length)
	f := frame{h.OpCode, rest[headerBytes:end:end]}
	ws.Cipher(f.payload, h.Mask, 0)
	d.gap += int32(end)
	if !h.Fin || f.op == ws.OpContinuation {
		f = d.join(input, f, h.Fin)
	}
	if f.op == ws.OpText && !utf8.Valid(f.payload) {
		return frame{}, ErrInvalidText
	}
	return f, nil
}

func (d *decoder) join(input []byte, fragment frame, last bool) frame {
	if fragment.op != ws.OpContinuation {
		d.op = fragment.op
	}
	moved := int32(copy(input[d.joined:], fragment.payload))
	d.joined += moved
	d.gap -= moved
	if !last {
		return frame{}
	}
	message := frame{d.op, input[:d.joined:d.joined]}
	d.op, d.joined, d.gap = ws.OpContinuation, 0, d.gap+d.joined
	return message
}

// release returns how much of the input is no longer needed, which the caller must consume.
func (d *decoder) release(input []byte) int {
	gap := d.gap
	if gap < d.joined/gapShare {
		return 0
	}
	copy(input[gap:], input[:d.joined])
	d.gap = 0
	return int(gap)
}

func parseClose(payload []byte) (Status, error) {
	switch len(payload) {
	case 0:
		return Status{Code: NoStatus}, nil
	case 1:
		return Status{}, fmt.Errorf("%w: half a close code", ErrProtocol)
	}
	code, reason := ws.ParseCloseFrameData(payload)
	if err := ws.CheckCloseFrameData(code, ""); err != nil {
		return Status{}, fmt.Errorf("%w: %w", ErrProtocol, err)
	}
	if !utf8.ValidString(reason) {
		return Status{}, ErrInvalidText
	}
	return Status{Code: Code(code), Reason: reason}, nil
}

func closePayload(code Code, reason string) []byte {
	if code == NoStatus {
		return nil
	}
	return append(binary.BigEndian.AppendUint16(nil, uint16(code)), reason...)
}

// fitReason makes any text fit a close frame, which browsers refuse if it ends within a character.
func fitReason(reason string) string {
	reason = strings.ToValidUTF8(reason, "\uFFFD")
	return strings.ToValidUTF8(reason[:min(len(reason), maxControlBytes-codeBytes)], "")
}

// check returns why a message cannot be sent.
func check(kind Kind, data []byte) error {
	switch {
	case kind != Text && kind != Binary:
		panic(fmt.Sprintf("websocket: %d is neither Text nor Binary", kind))
	case kind == Text && !utf8.Valid(data):
		return ErrInvalidText
	}
	return nil
}
