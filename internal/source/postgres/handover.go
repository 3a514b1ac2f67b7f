package postgres

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Prepare implements change.Slot. A table is copied again when the rows of the catalog that publish it have changed, so the
// function that it returns gives a definition those of this publication. They are as of now, so any later change still shows.
func (s slot) Prepare(ctx context.Context, job string, tables []change.TableName) (change.AdoptFunc, error) {
	o, err := s.source.open(ctx)
	if err != nil {
		return nil, err
	}
	_, err = o.prepare(ctx, job)
	if o.conn.close(); err != nil {
		return nil, err
	}
	published := map[oid]string{}
	for _, name := range tables {
		schema, err := s.source.Describe(ctx, name)
		for try := 0; errors.Is(err, change.ErrLocked) && pause(ctx, try) == nil; try++ {
			schema, err = s.source.Describe(ctx, name)
		}
		if change.IsTransient(err) {
			return nil, err
		} else if err != nil { // the new shard deals with it as with any table that is not published
			continue
		}
		for id, leaf := range stateOf(schema).Leaves {
			published[id] = leaf.Published
		}
	}
	return func(schema *change.Schema) *change.Schema {
		state := stateOf(schema)
		for id, leaf := range state.Leaves {
			if now, known := published[id]; known && leaf.Published != "" {
				state.Leaves[id] = leafState{File: leaf.File, Published: now}
			}
		}
		schema = schema.Clone()
		schema.SourceData = state.encode()
		return schema
	}, ctx.Err()
}

// Bequeath implements change.Slot.
func (s slot) Bequeath(ctx context.Context, job, heir string) error {
	p, err := s.source.publication(ctx)
	if err == nil && p.maker == leaseKey(job) {
		_, err = s.source.pool.query(ctx, "COMMENT ON PUBLICATION "+quote(s.source.config.Publication)+" IS "+quoteText(makerPrefix+leaseKey(heir)))
	}
	return err
}

// unite is change.Source.Unite. Each shard has had its own last commit, so the result knows none.
func unite(saved []change.Bookmark) (_ change.Bookmark, aligned bool) {
	var united bookmark
	for i, text := range saved {
		var b bookmark
		if json.Unmarshal(text, &b) != nil {
			return nil, false
		} else if i == 0 {
			united = bookmark{System: b.System, Database: b.Database, Timeline: b.Timeline, LSN: b.LSN, Last: commit{LSN: b.LSN}, NotBefore: b.NotBefore}
		}
		if b.LSN != united.LSN || b.Timeline != united.Timeline || b.Part != nil {
			return nil, false
		}
		united.Unseen = append(united.Unseen, b.Unseen...)
	}
	text, err := json.Marshal(united)
	return text, err == nil
}
