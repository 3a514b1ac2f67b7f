package clickhouse

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A view's comment marks it as a job's. It goes on with a digest of the view's query and the name of its table.
const currentComment = "the current rows, kept by tailrace: "

// currentQuery leaves out the columns that this sink adds, and the rows that soft_delete keeps.
func currentQuery(c *change.Copy) string {
	var names []string
	from := shapeOf(c.Layout).live(c.Name)
	for _, f := range c.Layout.Fields {
		if f.ID == c.Layout.DeletedAt {
			from += " AND " + quoteName(f.Name) + " IS NULL"
		} else {
			names = append(names, f.Name)
		}
	}
	return "SELECT " + quoteNames(names) + " FROM " + from
}

// showCurrent is change.Capabilities.ShowCurrent. A view keeps the types that it was made with, so those count as its query does.
func (s *Sink) showCurrent(ctx context.Context, copies []*change.Copy) error {
	var databases []string
	for _, c := range copies {
		if !slices.Contains(databases, c.Name.Database) {
			databases = append(databases, c.Name.Database)
		}
	}
	if databases = append(databases, s.viewDatabases...); len(databases) == 0 {
		return nil
	}
	s.viewDatabases = slices.Compact(slices.Sorted(slices.Values(databases)))
	rows, err := s.query(ctx, 3, "SELECT database, name, comment FROM system.tables WHERE database IN ("+quoteTexts(s.viewDatabases)+")")
	comments, wanted := map[change.TableName]string{}, map[change.TableName]change.TableName{}
	for _, row := range rows {
		comments[change.TableName{Database: row[0], Table: row[1]}] = row[2]
	}
	for _, c := range copies {
		if _, exists := comments[c.Name]; err == nil && exists && c.Layout != nil {
			if wanted[c.Name] = (change.TableName{}); s.config.ViewSuffix != "" {
				wanted[c.Name] = change.TableName{Database: c.Name.Database, Table: c.Name.Table + s.config.ViewSuffix}
				err = s.makeView(ctx, wanted[c.Name], c, comments)
			}
		}
	}
	for view, comment := range comments {
		rest, isOurs := strings.CutPrefix(comment, currentComment)
		_, table, _ := strings.Cut(rest, " ")
		base := change.TableName{Database: view.Database, Table: table}
		_, exists := comments[base]
		if name, isKnown := wanted[base]; err == nil && isOurs && (!exists || isKnown && name != view) {
			err = s.exec(ctx, "DROP VIEW IF EXISTS "+quoteTable(view)+s.cluster.on())
		}
	}
	return err
}

// makeView never replaces what is not a job's view.
func (s *Sink) makeView(ctx context.Context, name change.TableName, of *change.Copy, comments map[change.TableName]string) error {
	query := currentQuery(of)
	comment := fmt.Sprintf("%s%.8x %s", currentComment, sha256.Sum256(fmt.Append(nil, query, shapeOf(of.Layout).columns())), of.Name.Table)
	found, exists := comments[name]
	if found == comment {
		return nil
	}
	err := fmt.Errorf("the sink already has a table or view %s", name)
	if !exists || strings.HasPrefix(found, currentComment) {
		err = s.exec(ctx, "CREATE OR REPLACE VIEW "+quoteTable(name)+s.cluster.on()+" AS ("+query+") COMMENT "+quoteText(comment))
	}
	if err == nil || change.IsTransient(err) {
		return err
	}
	if !s.viewless[name] && s.config.Log != nil {
		s.config.Log.Warn("a copy goes without its view of current rows", "copy", of.Name.String(), "error", err, "cure", "remove what is in the way, or choose another sink.view-suffix")
	}
	s.viewless[name] = true
	return nil
}
