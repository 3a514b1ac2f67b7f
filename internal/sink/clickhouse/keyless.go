package clickhouse

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// A row of a keyless table is identified by a hash of its values, and by an id
// that tells equal rows apart. A snapshot counts ids up. An insert takes its
// version, so a replay writes the same row again. A delete puts a tombstone on
// the oldest equal row, and a replayed one finds its tombstone by its version.

type rowHash = [16]byte

// streamIDs puts inserted rows after the snapshot's, so that the oldest has the lowest id.
const streamIDs = 1 << 63

// hashRows leaves out values that equal a field's Initial, and goes by field ID
// and by text. So adding, renaming, moving and most widening keep every hash.
func hashRows(layout *change.Layout, b *change.Batch) proto.ColFixedStr16 {
	fields := layout.IdentityPositions()
	slices.SortFunc(fields, func(a, b int) int { return cmp.Compare(layout.Fields[a].ID, layout.Fields[b].ID) })
	hashes := make(proto.ColFixedStr16, b.Len())
	var spelt, text []byte
	for row := range hashes {
		spelt = spelt[:0]
		for _, at := range fields {
			f, v := &layout.Fields[at], &b.Columns[at]
			size := -1
			if text = text[:0]; !v.IsNull(row) {
				text = f.Type.AppendText(text, v.Value(row))
				size = len(text)
			}
			if f.Initial == nil || f.Initial.Null != v.IsNull(row) || !bytes.Equal(f.Initial.Text, text) {
				spelt = append(binary.AppendVarint(binary.AppendUvarint(spelt, uint64(f.ID)), int64(size)), text...)
			}
		}
		sum := sha256.Sum256(spelt)
		hashes[row] = rowHash(sum[:16])
	}
	return hashes
}

// CanAlter implements change.Rules. A keyless table's hashes must stay, if deletes look for them.
func (s *Sink) CanAlter(before, after *change.Layout) bool {
	if before.Custom != nil && !altersInPlace(shapeOf(before), shapeOf(after)) {
		return false
	}
	return !before.Keyless() || before.AppendOnly || !slices.ContainsFunc(before.Fields, func(f change.Field) bool {
		next := after.Field(f.ID)
		return f.Role.FromSource() && (next == nil || next.Role == change.Retained || f.Type.TextSuffix(&next.Type) != "" ||
			f.Type.Kind == change.Float && next.Type.Kind == change.Double)
	})
}

// candidates is what the table holds for the hashes that a batch deletes.
type candidates struct {
	wanted map[rowHash]int
	// live holds the oldest rows from before the batch, then the batch's own.
	live map[rowHash][]uint64
	// tombstones holds, by version, the rows that an earlier try of the batch's deletes hit.
	tombstones map[uint64]uint64
}

func (s *Sink) identifyRows(ctx context.Context, c *connection, w change.Write, hashes proto.ColFixedStr16) (proto.ColUInt64, error) {
	found, err := findCandidates(ctx, c, w, hashes)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	ids := make(proto.ColUInt64, len(hashes))
	for row, op := range w.Batch.Ops {
		hash, version := hashes[row], w.Batch.Versions[row]
		switch op {
		case change.Read:
			s.snapshotRows[w.Copy.ID]++
			ids[row] = s.snapshotRows[w.Copy.ID]
		case change.Delete:
			var exists bool
			if ids[row], exists = found.take(hash, version); !exists && !w.Lenient {
				return nil, sink.MissingRow()
			} else if !exists {
				ids[row] = streamIDs | version // a tombstone on no row, which a replay finds as it does any other
			}
		case change.Insert, change.Update:
			if ids[row] = streamIDs | version; found.wanted[hash] > 0 {
				found.live[hash] = append(found.live[hash], ids[row])
			}
		}
	}
	return ids, nil
}

func (c *candidates) take(hash rowHash, version uint64) (id uint64, exists bool) {
	live := c.live[hash]
	if id, exists = c.tombstones[version]; exists {
		if at := slices.Index(live, id); at > 0 {
			c.live[hash] = slices.Delete(live, at, at+1)
		} else if at == 0 {
			c.live[hash] = live[1:]
		}
		return id, true
	}
	if len(live) == 0 {
		return 0, false
	}
	c.live[hash] = live[1:]
	return live[0], true
}

func findCandidates(ctx context.Context, c *connection, w change.Write, hashes proto.ColFixedStr16) (*candidates, error) {
	found := &candidates{wanted: map[rowHash]int{}, live: map[rowHash][]uint64{}, tombstones: map[uint64]uint64{}}
	var asked proto.ColFixedStr16
	most := 0
	for row, op := range w.Batch.Ops {
		if op == change.Delete {
			if found.wanted[hashes[row]]++; found.wanted[hashes[row]] == 1 {
				asked.Append(hashes[row])
			}
			most = max(most, found.wanted[hashes[row]])
		}
	}
	if len(asked) == 0 {
		return found, nil
	}
	var hash proto.ColFixedStr16
	var id, version proto.ColUInt64
	var deleted proto.ColUInt8
	shape := shapeOf(w.Copy.Layout)
	return found, c.do(ctx, ch.Query{
		Body: fmt.Sprintf("SELECT h, i, max(v) AS latest, argMax(d, v) AS gone FROM "+
			"(SELECT %s AS h, %s AS i, %s AS v, %s AS d FROM (SELECT %[1]s, %[2]s, %[3]s, %[4]s FROM %[5]s WHERE %[1]s IN "+valuesTable+")) GROUP BY h, i "+
			"HAVING if(gone, latest BETWEEN %[6]d AND %[7]d, latest < %[6]d) ORDER BY h, gone, i LIMIT %[8]d BY h, gone",
			quoteName(shape.rowHash), quoteName(shape.rowID), quoteName(shape.version), quoteName(shape.deleted),
			quoteTable(w.Copy.Name), w.Batch.Versions[0], w.Batch.Versions[w.Batch.Len()-1], most),
		ExternalTable: valuesTable,
		ExternalData:  []proto.InputColumn{{Name: "hash", Data: asked}},
		Result:        proto.Results{{Data: &hash}, {Data: &id}, {Data: &version}, {Data: &deleted}},
		OnResult: func(context.Context, proto.Block) error {
			for i, h := range hash {
				if deleted[i] != 0 {
					found.tombstones[version[i]] = id[i]
				} else if len(found.live[h]) < found.wanted[h] {
					found.live[h] = append(found.live[h], id[i])
				}
			}
			return nil
		},
	})
}
