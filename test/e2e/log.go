package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Messages that tests wait for.
const (
	// Following is logged, with the log's name, once the job streams.
	Following = "following the "
	// Standby is logged by a process that waits for another.
	Standby = "another process runs this job; waiting as its standby"
	// TableCopying is logged, with table and reason, at each admission that reads the source.
	TableCopying = "table is being copied"
	// TableLive is logged, with table, when a backfill ends.
	TableLive = "table is live"
	// TableParked is logged, with table, when a table waits for a person.
	TableParked = "table is parked, and its copy is not kept current until tailrace resync"
	// AllLive is logged each time that no backfill is left.
	AllLive = "all tables are live"
)

// A Record is the attributes of one log line, "msg" and "level" among them.
type Record map[string]string

// Logged returns the job's records so far that have the given message and
// attributes, as in Logged(TableLive, "table", "shop.orders").
func (j *Job) Logged(message string, attributes ...string) []Record {
	var records []Record
	for line := range strings.Lines(j.Stderr()) {
		if record := parseRecord(line); (record["msg"] == message || message == Following && strings.HasPrefix(record["msg"], message)) && record.has(attributes) {
			records = append(records, record)
		}
	}
	return records
}

// WaitLog waits until Logged has a record.
func (j *Job) WaitLog(message string, attributes ...string) {
	j.t.Helper()
	j.WaitLogCount(1, message, attributes...)
}

// WaitLogCount waits until Logged has at least n records.
func (j *Job) WaitLogCount(n int, message string, attributes ...string) {
	j.t.Helper()
	Eventually(j.t, fmt.Sprintf("the log message %q %v", message, attributes), func() error {
		if got := len(j.Logged(message, attributes...)); got < n {
			return fmt.Errorf("logged %d times, want %d", got, n)
		}
		return nil
	}, j)
}

func (r Record) has(attributes []string) bool {
	for i := 0; i < len(attributes); i += 2 {
		if r[attributes[i]] != attributes[i+1] {
			return false
		}
	}
	return true
}

// logAttribute matches key=value as slog's text handler writes it.
var logAttribute = regexp.MustCompile(`([^\s=]+)=("(?:[^"\\]|\\.)*"|\S*)`)

func parseRecord(line string) Record {
	record := Record{}
	for _, match := range logAttribute.FindAllStringSubmatch(line, -1) {
		key, value := match[1], match[2]
		if unquoted, err := strconv.Unquote(value); err == nil && value[0] == '"' {
			value = unquoted
		}
		record[key] = value
	}
	return record
}

// An output collects a stream that is read while it is being written.
type output struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.text.String()
}

func (o *output) tail() string {
	const limit = 32 << 10
	text := o.String()
	if len(text) > limit {
		return "..." + text[len(text)-limit:]
	}
	return text
}
