package gyrenats

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/gyre/gyre/actor"
)

var (
	// ErrClosed refuses a message for a node that has closed. It matches [actor.ErrStopped].
	ErrClosed = fmt.Errorf("gyrenats: the node has closed: %w", actor.ErrStopped)
	// ErrDisconnected fails an ask that was under way when the connection broke. The actor may have handled it.
	ErrDisconnected = errors.New("gyrenats: the connection to NATS broke")
	// ErrTooLarge is for a message or answer over the server's max_payload.
	ErrTooLarge = errors.New("gyrenats: over the server's size limit")
	// ErrCodec is for a message or answer that cannot be encoded or decoded.
	ErrCodec = errors.New("gyrenats: cannot encode or decode")
)

func tooLarge(size int, limit int64) error {
	return fmt.Errorf("%w: %d bytes, of %d", ErrTooLarge, size, limit)
}

// errorHeader marks an answer as a failure. Its value is a key of errorKinds or "other", and the body is the text.
const errorHeader = "Gyre-Error"

var errorKinds = map[string]error{
	"stopped": actor.ErrStopped, "full": actor.ErrMailboxFull, "absent": actor.ErrNotFound,
	"timeout": actor.ErrTimeout, "size": ErrTooLarge, "codec": ErrCodec,
}

func codeOf(err error) string {
	// An actor may have stopped because of one of the others, so that comes first.
	for _, code := range []string{"stopped", "full", "absent", "timeout", "size", "codec"} {
		if errors.Is(err, errorKinds[code]) {
			return code
		}
	}
	return "other"
}

type remoteError struct {
	text string
	kind error
}

func (e *remoteError) Error() string { return e.text }
func (e *remoteError) Unwrap() error { return e.kind }

const (
	actorSubjects = "gyre.actor."
	topicSubjects = "gyre.topic."
	// maxName keeps a protocol line well within the server's default limit, past which it would disconnect.
	maxName = 255
)

// subjectOf makes one token of a name, whatever is in it. Different names give different tokens.
func subjectOf(prefix, name string) (string, error) {
	if name == "" || len(name) > maxName {
		return "", fmt.Errorf("gyrenats: a name has 1 to %d bytes, not %d", maxName, len(name))
	}
	subject := []byte(prefix)
	for _, c := range []byte(name) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '_' {
			subject = append(subject, c)
		} else {
			subject = fmt.Appendf(subject, "%%%02X", c)
		}
	}
	return string(subject), nil
}

const (
	inboxPrefix = "_INBOX.~"
	inboxLength = len(inboxPrefix) + 12
)

func newInbox() string {
	var id [9]byte
	_, _ = rand.Read(id[:]) // never fails
	return inboxPrefix + base64.RawURLEncoding.EncodeToString(id[:])
}

// stamp is the reply subject of a message: SENDER.SEQUENCE, and for an ask .SERIAL.FIELD.MILLISECONDS too, in hexadecimal.
// Even a plain message has one, so that the server reports an absent actor and the receiver sees disorder and gaps.
type stamp struct {
	sender   string
	sequence uint64
	isAsk    bool
	serial   uint64 // among the sender's asks
	field    int
	timeout  time.Duration // or zero for none
}

func (s *stamp) append(b []byte) []byte {
	b = strconv.AppendUint(append(append(b, s.sender...), '.'), s.sequence, 16)
	if s.isAsk {
		b = strconv.AppendUint(append(b, '.'), s.serial, 16)
		b = strconv.AppendInt(append(b, '.'), int64(s.field), 16)
		milliseconds := (min(s.timeout, 1<<39*time.Millisecond) + time.Millisecond - 1) / time.Millisecond
		b = strconv.AppendInt(append(b, '.'), int64(milliseconds), 16)
	}
	return b
}

func parseStamp(subject string) (s stamp, ok bool) {
	if len(subject) <= inboxLength || !strings.HasPrefix(subject, inboxPrefix) {
		return stamp{}, false
	}
	var numbers [4]uint64
	count, rest := 0, subject[inboxLength:]
	for ; rest != "" && count < len(numbers); count++ {
		if numbers[count], rest, ok = cutNumber(rest); !ok {
			return stamp{}, false
		}
	}
	if rest != "" || count != 1 && count != len(numbers) || numbers[2] > math.MaxUint16 {
		return stamp{}, false
	}
	timeout := time.Duration(min(numbers[3], 1<<39)) * time.Millisecond
	return stamp{subject[:inboxLength], numbers[0], count > 1, numbers[1], int(numbers[2]), timeout}, true
}

// cutNumber reads a dot and 1 to 16 digits.
func cutNumber(text string) (n uint64, rest string, ok bool) {
	i := 1
	for ; i < len(text) && text[i] != '.'; i++ {
		digit := text[i] - '0'
		if digit > 9 {
			if digit = text[i] - 'a'; digit > 5 {
				return 0, "", false
			}
			digit += 10
		}
		n = n<<4 | uint64(digit)
	}
	return n, text[i:], text[0] == '.' && i > 1 && i <= 17
}
