package job

import (
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A Selection is the tables that one shard of a job copies from one server. It implements change.Selection.
type Selection struct {
	*Selector
	shard Shard
}

// Selection returns the job's choice of tables, on a server that may ignore the case of names.
func (j *Job) Selection(ignoresCase bool) Selection {
	if ignoresCase {
		return Selection{j.Source.Tables.FoldCase(), j.Shard}
	}
	return Selection{j.Source.Tables, j.Shard}
}

// Selects reports whether the job, and of its shards this one, wants a table of this name.
func (s Selection) Selects(name change.TableName) bool { return s.Match(name) && s.shard.Owns(name) }

// LeavesToOthers reports whether another shard of the job does.
func (s Selection) LeavesToOthers(name change.TableName) bool {
	return s.Match(name) && !s.shard.Owns(name)
}

// Divide returns those of a server's tables that this shard copies, and those that the job's other shards do.
func (s Selection) Divide(tables []change.TableName) (own, others []change.TableName) {
	for _, name := range tables {
		switch {
		case !s.Match(name):
		case s.shard.Owns(name):
			own = append(own, name)
		default:
			others = append(others, name)
		}
	}
	return own, others
}
