package binlog

import (
	"encoding/hex"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"
)

const someServer = "ff000000-0000-0000-0000-000000000001"

func unhex(text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

func taggedGTID(number string) []byte {
	return unhex("02 78 00 0002 02 fd03" + strings.Repeat("00", 14) + "02 04" + number + "06 04 6869 0800")
}

func TestGTIDEvents(t *testing.T) {
	for number, want := range map[string]int64{"04": 1, "2103": 100, "ff feffffffffffffff": 1<<63 - 1} {
		if got, err := parseTaggedGTID(taggedGTID(number)); err != nil || got != (gtid{uuid.MustParse(someServer), "hi", want}) {
			t.Errorf("number %s gives %v, %v; want %d", number, got, err, want)
		}
	}
	if got, err := parseTaggedGTID(taggedGTID("04")[:20]); err == nil {
		t.Errorf("half an event gives %v", got)
	}
	if got, err := parseGTID(unhex("01 ff000000000000000000000000000001 0000000001000000")); err != nil || got.String() != someServer+":4294967296-4294967296" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestGTIDSetsGrowAndGiveUpPreparedTransactions(t *testing.T) {
	set, err := mysql.ParseMysqlGTIDSet(someServer + ":1-2")
	if err != nil {
		t.Fatal(err)
	}
	log, server := gtidLog{set: set}, uuid.MustParse(someServer)
	for _, g := range []gtid{{server, "", 4}, {server, "", 5}, {server, "tag", 6}, {server, "", 3}, {server, "", 9}} {
		log.add(g)
	}
	log.fold()
	rest, err := without(log.set, []Prepared{{GTID: someServer + ":2-2"}, {GTID: someServer + ":tag:6-6"}})
	if err != nil || log.set.String() != someServer+":1-5:9:tag:6" || rest.String() != someServer+":1:3-5:9" {
		t.Errorf("got %v, then %v, %v", log.set, rest, err)
	}
}

func TestPositionsOrderPastTheirUsualWidths(t *testing.T) {
	ascending := []Position{{File: "a.b.000009", Offset: 1<<32 - 1}, {File: "a.b.000009", Offset: 1 << 32},
		{File: "a.b.999999", Offset: 1 << 40}, {File: "a.b.1000000", Offset: 4}}
	for i := range ascending {
		for j := range ascending {
			if got := ascending[i].Covers(&ascending[j]); got != (i >= j) {
				t.Errorf("%v covers %v is %t", &ascending[i], &ascending[j], got)
			}
		}
	}
	for _, c := range [][2]uint64{{4, 4}, {4, 120}, {1<<32 - 10, 1 << 32}, {1<<32 - 10, 1<<32 + 30}, {3 << 32, 3<<32 + 1<<30}} {
		if got := widenOffset(c[0], uint32(c[1])); got != c[1] {
			t.Errorf("after %d comes %d, want %d", c[0], got, c[1])
		}
	}
	if file, offset := parseHeartbeatV2(unhex("01 03 612e31 02 09 fe0500000001000000 00")); file != "a.1" || offset != 1<<32+5 {
		t.Errorf("the heartbeat is at %s:%d", file, offset)
	}
}

// queryBody is a statement in database d.
func queryBody(status, text string) []byte {
	return append(unhex(fmt.Sprintf("0000000000000000 01 0000 %02x00 %s 6400", len(unhex(status)), status)), text...)
}

const someStatus = "0000000000 010400000000000000 0603737464 04 0800 2100 ff00 0503555443 0c0261006200 1000 122d00 7f"

func TestQueryEventsCarryTheirSession(t *testing.T) {
	want := Query{Text: []byte("DROP TABLE t"), Database: "d", SQLMode: 4, ClientCollation: 8, ServerCollation: 255,
		DefaultCollations: []int{45}, TimeZone: "UTC", ImplicitTimestampDefaults: true, Used: []string{"a", "b"}}
	if got, err := parseQuery(eventQuery, queryBody(someStatus, "DROP TABLE t"), false); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestOnlyTheCommitOfATwoPhaseAlterCounts(t *testing.T) {
	const collations, start, zone = "8301 2d000009 ", " 0700000000000000", " 0503555443"
	for phase, undecided := range map[string]bool{"8200": false, "8202": true, "8204" + start: false, "8208" + start: true} {
		got, err := parseQuery(eventQuery, queryBody(collations+phase+zone, "ALTER TABLE t FORCE"), true)
		if err != nil || got.Undecided != undecided || got.TimeZone != "UTC" {
			t.Errorf("%s gave %+v, %v", phase, got, err)
		}
	}
}
