package clickhouse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

var neededGrants = []string{"SELECT", "INSERT", "CREATE TABLE", "DROP TABLE", "ALTER COLUMN", "ALTER CONSTRAINT", "ALTER MODIFY COMMENT"}

// Check implements change.SinkTables.
func (s *Sink) Check(ctx context.Context, copies []*change.Copy) (findings []change.Finding, err error) {
	for _, database := range sink.Databases(s.config.Database, copies) {
		needed := neededGrants
		found, err := s.query(ctx, 1, "SELECT name FROM system.databases WHERE name = "+quoteText(database))
		if err != nil {
			return nil, err
		}
		if s.config.ViewSuffix != "" {
			needed = append(slices.Clone(needed), "CREATE VIEW", "DROP VIEW")
		}
		if len(found) == 0 {
			needed = append(slices.Clone(needed), "CREATE DATABASE")
		}
		missing, err := s.missingGrants(ctx, database, needed)
		if err != nil {
			return nil, err
		}
		if len(missing) > 0 {
			findings = append(findings, sink.LacksPrivileges(fmt.Sprintf("GRANT %s ON %s.* TO %s", strings.Join(missing, ", "), quoteName(database), quoteName(s.config.User))))
		}
	}
	warn := func(applies bool, text string) {
		if applies {
			findings = append(findings, change.Finding{Text: text})
		}
	}
	warn(s.server.version < oldestVersion, "the sink is older than ClickHouse 24.8, the oldest that is supported; upgrade it")
	warn(s.cluster != "", "sink.cluster has not been tested against running replicas; check the copy on each with tailrace verify")
	warn(s.server.shared, "databases with the engine Shared, as in ClickHouse Cloud, have not been tested; check the copy with tailrace verify")
	for _, c := range copies {
		if findings = append(findings, s.pool.calendar.lossyDates(c)...); !s.fitsFile(c.Name) {
			findings = append(findings, change.Finding{Fatal: true, Text: fmt.Sprintf("the name %s is too long for the sink's files; choose a shorter one in sink.table", c.Name)})
		}
	}
	return findings, nil
}

func (s *Sink) missingGrants(ctx context.Context, database string, grants []string) (missing []string, err error) {
	err = s.pool.with(ctx, func(c *connection) error {
		for _, grant := range grants {
			var granted proto.ColUInt8
			if err := c.do(ctx, ch.Query{Body: "CHECK GRANT " + grant + " ON " + quoteName(database) + ".*", Result: proto.Results{{Data: &granted}},
				OnResult: func(context.Context, proto.Block) error {
					if slices.Contains(granted, 0) {
						missing = append(missing, grant)
					}
					return nil
				}}); err != nil {
				return err
			}
		}
		return nil
	})
	if ch.IsErr(err, proto.ErrSyntaxError) { // a server from before CHECK GRANT will name the grant when it is needed
		return nil, nil
	}
	return missing, err
}

func (k calendar) lossyDates(c *change.Copy) []change.Finding {
	var names []string
	for _, f := range c.Layout.Fields {
		if (f.Type.Kind == change.Date || f.Type.Kind == change.DateTime) && !c.Layout.InKey(f.ID) {
			names = append(names, f.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	kinds := "DATE"
	if k.narrow {
		kinds = "DATE or, before ClickHouse 26.7, a DATETIME"
	}
	return []change.Finding{{Advice: true, Text: fmt.Sprintf("in %s, %s can't hold zero dates, nor a %s outside 1900 to 2299: %s",
		c.Name, strings.Join(names, ", "), kinds, dateRule)}}
}
