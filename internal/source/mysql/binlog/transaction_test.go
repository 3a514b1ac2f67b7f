package binlog

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/rows"
)

// A rawEvent is an event's type, then its body.
type rawEvent []byte

func statement(text string) rawEvent {
	return append(rawEvent{eventQuery}, queryBody(someStatus, text)...)
}

// script spells events: a number is a rows event of that size, "+" opens a group, and all else is a statement.
func script(text string) (events []rawEvent) {
	for word := range strings.SplitSeq(text, "; ") {
		var size int
		switch _, err := fmt.Sscan(word, &size); {
		case err == nil:
			events = append(events, unhex("13 010000000000 0000 016400 017400 01 01 00 00"),
				append(unhex("1e 010000000000 0100 0200"), make([]byte, size)...))
		case word == "+":
			events = append(events, rawEvent{eventAnonymousGTID})
		case word == "prepare":
			events = append(events, unhex("26 00 01000000 01000000 00000000 ab"))
		default:
			events = append(events, statement(word))
		}
	}
	return events
}

// delivered passes events through a receiver and a Reader, and spells what comes out. A boundary is ".".
func delivered(dir string, events []rawEvent) (string, error) {
	in := &receiver{options: &Options{Selected: func(change.TableName) bool { return true }}, queue: newQueue(),
		transaction: transaction{records: spool{dir: dir}}, xaTable: xaTable{held: map[string]*spool{}},
		selection: selection{byName: map[string]bool{}, byID: map[uint64]bool{}}}
	out := &Reader{queue: in.queue, mapsByID: map[uint64]*rows.TableMap{}, mapsByName: map[string]*rows.TableMap{}}
	var words []string
	for _, event := range events {
		err := in.assemble(header{kind: event[0], size: uint32(len(event))}, event[1:], Place{})
		if err == nil && in.outcome != undecided {
			err = in.conclude(0)
		}
		for err == nil {
			var e *Event
			if e, err = out.Next(); e == nil {
				break
			}
			words = append(words, spell(e))
		}
		if err != nil {
			return "", err
		}
	}
	return strings.Join(words, " "), nil
}

func spell(e *Event) string {
	switch {
	case e.Kind == change.Rows:
		return fmt.Sprint(len(e.Rows.Body))
	case e.Kind != change.Statement:
		return "."
	case e.Gap != "":
		return "gap"
	default:
		return string(e.Query.Text)
	}
}

var transactions = map[string]string{
	"+; BEGIN; 1; 2; COMMIT; +; DDL":                                           "1 2 . DDL .",
	"+; BEGIN; 1; +; BEGIN; 2; COMMIT; +; BEGIN; 3":                            "2 .",
	"+; BEGIN; 1; DML; ROLLBACK":                                               "DML .",
	"+; BEGIN; 1; SAVEPOINT `a`; 2; DML; ROLLBACK TO \"A\"; 3; COMMIT":         "1 DML 3 .",
	"+; BEGIN; 1; SAVEPOINT a; DML; 5000000; 2; ROLLBACK TO a; 3; COMMIT":      "1 DML 3 .",
	"+; BEGIN; 5000000; 1; SAVEPOINT a; 2; ROLLBACK TO a; 300000; COMMIT":      "5000000 1 300000 .",
	"+; BEGIN; SAVEPOINT é; 1; SAVEPOINT e; ROLLBACK TO é; COMMIT":             "1 gap .",
	"+; BEGIN; 1; ROLLBACK TO unknown; COMMIT":                                 "1 gap .",
	"+; XA START x; 1; prepare; +; BEGIN; 2; COMMIT; +; XA COMMIT X'AB',X'',1": ". 2 . 1 .",
	"+; XA START x; 1; DML; prepare; +; XA ROLLBACK X'ab',X'',1":               ". DML .",
	"+; XA COMMIT X'ab',X'',1":                                                 "gap .",
}

func TestOnlyWhatTookEffectIsDelivered(t *testing.T) {
	for text, want := range transactions {
		if got, err := delivered(t.TempDir(), script(text)); err != nil || got != want {
			t.Errorf("%s delivers %q, %v; want %q", text, got, err, want)
		}
	}
}

func FuzzEvents(f *testing.F) {
	separator := []byte("\xaa\xaa")
	for text := range transactions {
		if !strings.Contains(text, "00000") {
			var log []byte
			for _, event := range script(text) {
				log = slices.Concat(log, event, separator)
			}
			f.Add(log)
		}
	}
	f.Add(append([]byte{eventTaggedGTID}, taggedGTID("04")...))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, log []byte) {
		_, _ = parseHeader(log)
		parseHeartbeatV2(log)
		for kind := range plainKinds {
			if h, plain, err := new(dump).expand(header{kind: kind}, log); err == nil && int(h.size) <= len(plain) {
				t.Errorf("an event of %d bytes counts as %d", len(plain), h.size)
			}
		}
		if payload, err := new(dump).openPayload(bytes.NewReader(log)); payload == nil && err == nil {
			t.Error("a payload gave neither events nor an error")
		}
		var events []rawEvent
		for event := range bytes.SplitSeq(log, separator) {
			if len(event) > 0 {
				events = append(events, event)
			}
		}
		if got, _ := delivered(dir, events); got != "" && !strings.HasSuffix(got, ".") {
			t.Errorf("%q ends inside a transaction", got)
		}
	})
}
