package gyrenats

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/gyre/gyre/actor"
)

func FuzzStampAndName(f *testing.F) {
	const sender = inboxPrefix + "abcdefghijkl"
	for _, seed := range []string{sender + ".1f", sender + ".1.2.3.ffffffffff", sender + ".1.", sender, "_INBOX.a.b", "a.*>% \n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if s, ok := parseStamp(text); ok {
			if again, _ := parseStamp(string(s.append(nil))); again != s || s.timeout < 0 {
				t.Errorf("%+v came back as %+v", s, again)
			}
		}
		if token, err := subjectOf("", text); err == nil {
			if name, _ := url.PathUnescape(token); name != text || strings.Contains(token, ".") || !server.IsValidLiteralSubject(token) {
				t.Errorf("%q became %q", text, token)
			}
		}
	})
}

func TestOrderRefusesOvertakenMessagesInBoundedMemory(t *testing.T) {
	var o order
	admit := func(sender string, sequence uint64) bool {
		_, ok := o.of(sender, 0).admit(sequence)
		return ok
	}
	for i := range uint64(5 * rememberedSenders) {
		sequence := 2*i + 2
		if !admit("a", sequence) || !admit(fmt.Sprint(i), 1) {
			t.Fatal("a new message was refused")
		}
		if admit("a", sequence) || admit("a", sequence-1) {
			t.Fatal("an old message was admitted")
		}
	}
	if held := len(o.recent) + len(o.older); held > 2*rememberedSenders {
		t.Errorf("%d senders are remembered", held)
	}
}

func TestLosingCountShowsNoGapAndNoDisorder(t *testing.T) {
	var s sequences
	var h history
	for i := range 3 * countedSubjects {
		*s.of(fmt.Sprint(i))++
		if i%1000 == 0 {
			*s.of("a")++
			if skipped, ok := h.admit(*s.of("a")); skipped != 0 || !ok {
				t.Fatalf("after %d subjects: %d skipped, admitted %v", i, skipped, ok)
			}
		}
	}
	if len(s.latest) > countedSubjects {
		t.Errorf("%d subjects are counted", len(s.latest))
	}
}

func TestAbandonedAsksAreForgotten(t *testing.T) {
	var table askTable
	for serial := range uint64(10_000) {
		table.add(serial, new(actor.Reply[int]))
	}
	if len(table.replies) > 100 {
		t.Errorf("%d asks are held", len(table.replies))
	}
}

func checked[M any]() error {
	_, err := shapeOf[M](JSON{})
	return err
}

func TestJSONRefusesTypesThatWouldLoseSomething(t *testing.T) {
	type hidden struct{ N, n int }
	type tree struct {
		Children []*tree
		When     time.Time
		Skipped  hidden `json:"-"`
	}
	type embeds struct {
		tree
		actor.Reply[map[string]tree]
	}
	for i, err := range []error{checked[[]byte](), checked[*tree](), checked[embeds](), checked[actor.Reply[int]]()} {
		if err != nil {
			t.Errorf("good type %d: %v", i, err)
		}
	}
	for i, err := range []error{
		checked[hidden](), checked[map[string][]*hidden](), checked[struct{ R actor.Reply[hidden] }](), checked[error](),
		checked[struct{ To actor.Ref[int] }](), checked[struct{ R []actor.Reply[int] }](), checked[struct{ F func() }](),
	} {
		if !errors.Is(err, ErrCodec) {
			t.Errorf("bad type %d: %v", i, err)
		}
	}
	_ = hidden{}.n
}
