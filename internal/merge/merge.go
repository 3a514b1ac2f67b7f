// Package merge stands between a pipeline and its sink, and keeps the copies of several tables in one.
//
// To the pipeline each member has a copy of its own, whose name has a Member, and all that it does to a table it
// does to that copy. The sink sees one table with the union of the members' fields, led by a column that names the member.
// A member's shadow is a table of its own. In a changelog each member stays a stream, and only gains that column.
//
// Invariant: nothing that is done to one member changes a value in another's rows, and a member has NULL in each field that it lacks.
package merge

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
)

// An Opener opens one pipeline's sink, and holds what its connections share.
type Opener struct {
	// Source is the pipeline's name for it, if the job has sources. A merged table is then a view over a table for each.
	Source string
	Inner  func(context.Context) (*change.Sink, error)

	// published holds, by folded name, each merged table as the writer has last left it.
	published sync.Map
	// apart holds the names of those whose members are written one by one until the next commit, so that an error tells whose it is.
	apart sync.Map
}

// Open returns a sink that takes the copies of members too.
func (o *Opener) Open(ctx context.Context) (*change.Sink, error) {
	inner, err := o.Inner(ctx)
	if err != nil {
		return nil, err
	}
	s := &sink{Sink: inner, opener: o, unsaved: map[change.TableName]bool{}, named: map[*change.Copy]*change.Copy{}, joined: map[change.CopyID]*table{},
		shown: map[change.TableName]bool{}}
	s.forgetFacts()
	outer := *inner
	if outer.RowWriter, outer.SinkTables, outer.StateStore, outer.Rules = s, s, s, s; inner.Reader != nil {
		outer.Reader = reader{inner.Reader, s}
	}
	if inner.ShowCurrent != nil {
		outer.ShowCurrent = s.showCurrent
	}
	if inner.Adopter != nil {
		outer.Adopter = adopter{inner.Adopter}
	}
	return &outer, nil
}

type sink struct {
	*change.Sink
	opener *Opener
	// tables is by folded name, and nil until the checkpoint is loaded. unsaved holds the tables and members that have changed since a commit.
	tables   map[change.TableName]*table
	unsaved  map[change.TableName]bool
	isWriter bool
	// existing and highest spare the sink the same question for each member.
	existing map[change.TableName]change.ExistingTable
	highest  map[change.TableName]uint64
	// shown holds the merged tables whose views this process has made as they are now.
	shown map[change.TableName]bool
	// named holds own of the copies that are written, which a changelog knows by their addresses.
	named map[*change.Copy]*change.Copy
	// joined holds, by the ID that they were written under, the tables whose members have shared a write since the last commit.
	joined map[change.CopyID]*table
	// wroteApart means that members have been written one by one since then.
	wroteApart bool
}

type table struct {
	checkpoint.Merged
	members map[string]*checkpoint.Member
	// floor is the highest that this process has given it.
	floor uint64
	// spare recycles the batches that its members share.
	spare *sync.Pool
}

func (s *sink) forgetFacts() {
	s.existing, s.highest = map[change.TableName]change.ExistingTable{}, map[change.TableName]uint64{}
}

// isPart reports whether a name is that of rows within a merged table, and not of a table or a stream of their own.
func (s *sink) isPart(name change.TableName) bool {
	return name.Member != "" && !s.Changelog && !name.IsBookkeeping()
}

// holderOf names the table that holds a member's rows.
func (s *sink) holderOf(name change.TableName) change.TableName {
	if name = name.Whole(); s.opener.Source != "" {
		name.Table = change.Suffixed(name.Table, change.PartSeparator+s.opener.Source)
	}
	return name
}

// label is what a member's rows have in their first field.
func (s *sink) label(member string) string {
	if s.opener.Source == "" {
		return member
	}
	return s.opener.Source + "." + member
}

// memberField has room for the names of a source, a database and a table. Its ID is that of no other field.
var memberField = change.Field{ID: -1, Role: change.Computed, ColumnID: 1 << 40,
	Type: change.Type{Kind: change.Text, Size: 200, Charset: "utf8mb4", Collation: "utf8mb4_bin", CharBytes: 4}}

// withMember returns a member's layout as the sink has it, and any other as it is.
func withMember(l *change.Layout) *change.Layout {
	if l == nil || l.MemberColumn == "" {
		return l
	}
	f, led := memberField, l.Clone()
	f.Name = l.MemberColumn
	if led.Fields, led.MemberColumn = slices.Insert(led.Fields, 0, f), ""; !l.Keyless() {
		led.Key = slices.Insert(led.Key, 0, change.KeyPart{FieldID: f.ID})
	}
	return led
}

// own returns, as the sink has it, a copy that is a table or a stream of its own. c may be nil.
func (s *sink) own(c *change.Copy) *change.Copy {
	switch {
	case c == nil || c.Name.Member == "":
		return c
	case s.Changelog:
		name := c.Name
		name.Member = s.label(name.Member)
		return c.At(name).WithLayout(withMember(c.Layout))
	default:
		return c.At(c.Name.Whole()).WithLayout(withMember(c.Layout))
	}
}

// tableOf returns the merged table that a member's name is in, or nil.
func (s *sink) tableOf(name change.TableName) *table { return s.tables[s.Sink.Fold(name.Whole())] }

// memberOf returns nil unless the table holds that very copy. t may be nil.
func (t *table) memberOf(c *change.Copy) *checkpoint.Member {
	if t == nil || t.members[c.Name.Member] == nil || t.members[c.Name.Member].ID != c.ID {
		return nil
	}
	return t.members[c.Name.Member]
}

// Load implements change.StateStore.
func (s *sink) Load(ctx context.Context) (change.Entries, error) { return s.take(s.Sink.Load(ctx)) }

// Claim implements change.StateStore.
func (s *sink) Claim(ctx context.Context) (change.Entries, error) {
	s.isWriter = true
	s.opener.published.Clear()
	return s.take(s.Sink.Claim(ctx))
}

func (s *sink) take(entries change.Entries, err error) (change.Entries, error) {
	if err != nil {
		return nil, err
	}
	tables, members, err := checkpoint.TakeMerged(entries)
	s.tables = map[change.TableName]*table{}
	for _, stored := range tables {
		s.publish(&table{Merged: stored, members: map[string]*checkpoint.Member{}, spare: &sync.Pool{}})
	}
	for i, m := range members {
		if t := s.tables[m.Name.Whole()]; t != nil {
			t.members[m.Name.Member] = &members[i]
		}
	}
	return entries, err
}

func (s *sink) publish(t *table) {
	if s.tables[t.Name] = t; s.isWriter {
		s.opener.published.Store(t.Name, new(t.Copy))
	}
}

// enrol makes a copy one of a table's members, in the place of any of its name.
func (s *sink) enrol(t *table, step *change.Step) {
	m := &checkpoint.Member{Name: s.Fold(step.Copy.Name), ID: step.Copy.ID, Step: step.ID}
	for _, f := range step.Copy.Layout.Fields {
		m.Columns = append(m.Columns, f.Name)
	}
	t.members[m.Name.Member], s.unsaved[m.Name] = m, true
}

func (s *sink) forget(t *table) {
	for _, m := range t.members {
		s.unsaved[m.Name] = true
	}
	delete(s.tables, t.Name)
	s.unsaved[t.Name] = true
}

// save commits a table's state, and with it the rows that a step has written.
func (s *sink) save(ctx context.Context, t *table) error {
	s.publish(t)
	s.unsaved[t.Name] = true
	return s.commit(ctx, nil)
}

func (s *sink) commit(ctx context.Context, changed change.Entries) (err error) {
	if len(s.unsaved) == 0 {
		return s.Sink.Commit(ctx, changed)
	}
	entries := change.Entries{}
	maps.Copy(entries, changed)
	for name := range s.unsaved {
		entry, t := checkpoint.MergedEntry(name), s.tables[name.Whole()]
		if entries[entry] = nil; t != nil && name.Member == "" {
			entries[entry], err = t.Encode()
		} else if t != nil && t.members[name.Member] != nil {
			entries[entry], err = t.members[name.Member].Encode()
		}
		if err != nil {
			return err
		}
	}
	clear(s.unsaved)
	return s.Sink.Commit(ctx, entries)
}
