package clickhouse

import (
	"context"
	"fmt"
	"strings"

	"github.com/ClickHouse/ch-go"
)

// A server holds what the sink goes by of the server that it has reached.
type server struct {
	// version is the year and month of its release, such as 2408.
	version int
	// shared means that it is one of several behind one address, as in ClickHouse Cloud.
	shared bool
}

const (
	oldestVersion = 2408
	// wideDatesVersion is the first known to read a DateTime64 outside 1900 to 2299 as what it is.
	wideDatesVersion = 2607
)

// limits are the settings that would cut a long statement or a large result short, some without a word.
var limits = []string{"max_execution_time", "max_estimated_execution_time", "max_rows_to_read", "max_bytes_to_read",
	"max_result_rows", "max_result_bytes", "limit", "offset"}

// inspectServer must precede all else, as it decides the settings of later queries.
func (s *Sink) inspectServer(ctx context.Context) error {
	// The server refuses a query that changes a constrained setting, so those stay as they are. It shows limit as changed, but as 0.
	facts, err := s.query(ctx, 3, "SELECT version(), toString('Shared' IN (SELECT engine FROM system.databases)), arrayStringConcat(groupArray(name), ' ') "+
		"FROM system.settings WHERE name IN ("+quoteTexts(limits)+") AND (changed OR value != '0') AND NOT readonly AND `min` IS NULL AND `max` IS NULL")
	if err != nil {
		return err
	}
	var year, month int
	if len(facts) == 0 {
		return fmt.Errorf("the sink at %s doesn't tell its version; remove the setting offset from its user's profile", s.config.Addr)
	} else if _, err := fmt.Sscanf(facts[0][0], "%d.%d", &year, &month); err != nil {
		return fmt.Errorf("the sink reports the version %q, which is not ClickHouse's; correct sink.url", facts[0][0])
	}
	s.server = server{version: 100*year + month, shared: facts[0][1] != "0"}
	s.pool.calendar = calendar{narrow: s.server.version < wideDatesVersion}
	for _, name := range strings.Fields(facts[0][2]) {
		s.pool.settings = append(s.pool.settings, ch.Setting{Key: name, Value: "0"})
	}
	if s.server.shared { // or a query could miss the rows and the checkpoint that another server has just stored
		s.pool.settings = append(s.pool.settings, ch.Setting{Key: "select_sequential_consistency", Value: "1"})
	}
	return nil
}
