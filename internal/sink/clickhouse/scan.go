package clickhouse

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Scan implements change.CopyReader.
func (s *Sink) Scan(ctx context.Context, c *change.Copy, l change.Lookup, each func(row [][]byte) error) error {
	fields, shape := l.Selected(c.Layout), shapeOf(c.Layout)
	columns, expressions := make([]proto.ColNullable[string], len(fields)), make([]string, len(fields))
	var results proto.Results
	for i := range fields {
		columns[i].Values = new(proto.ColStr)
		results = append(results, proto.ResultColumn{Data: &columns[i]})
		expressions[i] = fmt.Sprintf("CAST(%s AS Nullable(String)) AS %s_%d", asText(&fields[i]), change.BookkeepingPrefix, i)
	}
	byKey := l.Positions != nil && slices.Equal(l.Positions, shape.KeyPositions())
	blockRows, err := s.rowsPerBlock(ctx, c.Name, fields, byKey)
	if err != nil {
		return err
	}
	row, printed := make([][]byte, len(fields)), make([][]byte, len(fields))
	query := ch.Query{Body: "SELECT " + map[bool]string{true: "DISTINCT "}[l.Distinct] + strings.Join(expressions, ", ") + " FROM " + shape.live(c.Name), Result: results,
		Settings: []ch.Setting{{Key: "max_block_size", Value: strconv.Itoa(blockRows)}},
		OnResult: func(_ context.Context, block proto.Block) error {
			for r := range block.Rows {
				for i := range fields {
					if row[i] = nil; columns[i].Nulls[r] == 0 {
						printed[i] = shape.appendRead(append(printed[i][:0], 0), &fields[i], columns[i].Values.(*proto.ColStr).RowBytes(r))
						row[i] = printed[i][1:] // never nil
					}
				}
				if err := each(row); err != nil {
					return err
				}
			}
			return nil
		}}
	return s.pool.with(ctx, func(conn *connection) error {
		if l.Positions == nil {
			return conn.do(ctx, query)
		}
		wanted := l.Rows(c.Layout)
		data, condition, err := conn.encoder.values(shape, wanted, l.Positions)
		if err != nil || wanted.Len() == 0 {
			return err
		}
		query.ExternalTable, query.ExternalData, query.Body = valuesTable, data, query.Body+" AND "+condition
		if slices.ContainsFunc(l.Positions, func(at int) bool { return slices.Contains(wanted.Columns[at].Nulls, 1) }) {
			query.Settings = append(query.Settings, ch.Setting{Key: "transform_null_in", Value: "1"})
		} else if !byKey && !c.Adopted() { // FINAL then merges only the ranges that hold some version of such a row
			query.Body += fmt.Sprintf(" AND (%s) IN (SELECT %[1]s FROM %s WHERE %s)", quoteNames(shape.sortingKey()), quoteTable(c.Name), condition)
		}
		return conn.do(ctx, query)
	})
}

// Highest implements change.CopyReader.
func (s *Sink) Highest(ctx context.Context, c *change.Copy, position int) ([]byte, error) {
	if err := s.finishBulks(ctx); err != nil {
		return nil, err
	}
	rows, err := s.query(ctx, 1, "SELECT toString(max("+quoteName(c.Layout.Fields[position].Name)+")) FROM "+quoteTable(c.Name)+" HAVING count() > 0")
	if len(rows) == 0 {
		return nil, err
	}
	return []byte(rows[0][0]), err
}

// Index implements change.CopyReader. A scan of a few columns is fast enough.
func (s *Sink) Index(context.Context, *change.Copy, []int) error { return nil }

// rowsPerBlock bounds the memory of a scan, as the server cuts its blocks by rows alone.
func (s *Sink) rowsPerBlock(ctx context.Context, table change.TableName, fields []change.Field, few bool) (int, error) {
	const blockBytes, perValue, maxRows, fewRows = 8 << 20, 32, 4096, 16
	rowBytes, unbounded := 0, []string{}
	for _, f := range fields {
		if rowBytes += perValue; f.Type.Width() == 0 && (f.Type.Size == 0 || f.Type.Size > 255) {
			unbounded = append(unbounded, f.Name)
		}
	}
	if len(unbounded) > 0 && few { // measuring the table would cost more than reading them
		return fewRows, nil
	} else if len(unbounded) > 0 {
		longest, err := s.query(ctx, 1, "SELECT toString(max(byteSize("+quoteNames(unbounded)+"))) FROM "+quoteTable(table))
		if err != nil {
			return 0, err
		}
		size, _ := strconv.Atoi(longest[0][0]) // the server printed it
		rowBytes += size
	}
	return max(1, min(blockBytes/rowBytes, maxRows)), nil
}

// asText selects dates as numbers, which ClickHouse doesn't print exactly at the ends of their range.
func asText(f *change.Field) string {
	name := quoteName(f.Name)
	if f.Boolean {
		return "toUInt8(" + name + ")"
	} else if givenName(f) == "FixedString" { // a cast would trim its zero bytes
		return "unhex(hex(" + name + "))"
	} else if givenName(f) == "DateTime" {
		name = "toDateTime64(" + name + ", 0)"
	}
	switch f.Type.Kind {
	case change.Date:
		return "toInt64(" + name + ") * 86400000000"
	case change.DateTime, change.Timestamp:
		return "toUnixTimestamp64Micro(" + name + ")"
	case change.Float:
		return "toFloat64(" + name + ")"
	case change.Embedding:
		return "arrayStringConcat(arrayMap(x -> reinterpretAsFixedString(x), " + name + "))"
	default:
		return name
	}
}

// appendRead undoes asText.
func (s shape) appendRead(dst []byte, f *change.Field, text []byte) []byte {
	kind, zone := f.Type.Kind, time.UTC
	if holdsBytes(f) {
		return appendDecoded(dst, s.encoding, &f.Type, text)
	} else if isZoned(f) {
		zone = f.UserType.Zone.Location()
	}
	if kind != change.Date && kind != change.DateTime && kind != change.Timestamp {
		return append(dst, text...)
	}
	micros, err := strconv.ParseInt(string(text), 10, 64)
	switch {
	case err != nil:
		return append(dst, text...)
	case kind == change.Timestamp && micros == 0:
		return change.Civil{}.AppendDate(dst)
	default:
		return time.UnixMicro(micros).In(zone).AppendFormat(dst, "2006-01-02 15:04:05.000000")
	}
}

// Stored implements change.CopyReader.
func (s *Sink) Stored(f *change.Field, value []byte) []byte {
	switch kind := f.Type.Kind; {
	case value == nil && kind == change.Embedding:
		return []byte{}
	case value == nil:
	case kind == change.Date:
		if days, exact := date32(change.Uint(value)); !exact {
			year, month, day := time.Unix(days*86400, 0).UTC().Date()
			return binary.LittleEndian.AppendUint32(nil, uint32(change.Civil{Year: year, Month: int(month), Day: day}.PackDate()))
		}
	case kind == change.DateTime:
		if !s.pool.calendar.holds(&f.Type, value) {
			return binary.LittleEndian.AppendUint64(nil, s.pool.calendar.nearest(change.Unpack(change.Uint(value))).Pack())
		}
	}
	return value
}
