package job

import (
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A Selection is the tables that one shard of a job copies from one server. It implements change.Selection.
type Selection struct {
	*Selector
	job *Job
}

// Selection returns the job's choice of tables, on a server that may ignore the case of names.
func (j *Job) Selection(ignoresCase bool) Selection {
	if ignoresCase {
		return Selection{j.Source.Tables.FoldCase(), j}
	}
	return Selection{j.Source.Tables, j}
}

// Match reports whether some shard of the job takes a table: it is selected, and no TableFilter leaves it out.
func (s Selection) Match(name change.TableName) bool {
	return s.Selector.Match(name) && s.passesFilters(name)
}

func (s Selection) passesFilters(name change.TableName) bool {
	_, _, passes := change.Trace(s.job.Transforms, name)
	return passes
}

// Owns reports whether a table is a shard's. The members of a merged table are all one shard's.
func (j *Job) Owns(s Shard, name change.TableName) bool {
	if s.Count == 0 {
		return true
	}
	if target, merged, _ := change.Trace(j.Transforms, name); merged {
		name = change.TableName{Table: target.Table}
	}
	return s.Owns(name)
}

// Selects reports whether the job, and of its shards this one, wants a table of this name.
func (s Selection) Selects(name change.TableName) bool {
	return s.Match(name) && s.job.Owns(s.job.Shard, name)
}

// LeavesToOthers reports whether another shard of the job does.
func (s Selection) LeavesToOthers(name change.TableName) bool {
	return s.Match(name) && !s.job.Owns(s.job.Shard, name)
}

// Divide returns those of a server's tables that this shard copies, those that the job's other shards do, and those
// that are selected but that a TableFilter leaves out.
func (s Selection) Divide(tables []change.TableName) (own, others, filtered []change.TableName) {
	for _, name := range tables {
		switch {
		case !s.Selector.Match(name):
		case !s.passesFilters(name):
			filtered = append(filtered, name)
		case s.job.Owns(s.job.Shard, name):
			own = append(own, name)
		default:
			others = append(others, name)
		}
	}
	return own, others, filtered
}
