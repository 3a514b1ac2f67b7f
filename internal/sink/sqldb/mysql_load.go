package sqldb

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// load writes many rows with LOAD DATA, which spares the server its parser. That statement turns errors into
// warnings. So if there are any, it takes its rows back and reports false, and an INSERT tells what is wrong.
func (d *mysqlDialect) load(ctx context.Context, w change.Write, rows []int, replaces bool) (loaded bool, err error) {
	if !d.loadsData || len(rows) < bulkRows {
		return false, nil
	}
	layout, written := w.Copy.Layout, sink.Written(w.Copy.Layout)
	var text []byte
	stream := &rowStream{rows: rows, spell: func(dst []byte, row int) ([]byte, error) {
		for _, i := range written {
			switch t, v := &layout.Fields[i].Type, &w.Batch.Columns[i]; {
			case v.IsNull(row):
				dst = append(dst, `\N`...)
			case travelsInHex(t):
				dst = hex.AppendEncode(dst, v.Value(row))
			case t.Kind == change.Float || t.Kind == change.Double:
				dst = strconv.AppendFloat(dst, t.Float(v.Value(row)), 'e', -1, 64)
			case t.Width() > 0:
				dst = t.AppendText(dst, v.Value(row))
			default:
				text = t.AppendText(text[:0], v.Value(row))
				dst = appendCopyEscaped(dst, text)
			}
			dst = append(dst, '\t')
		}
		dst[len(dst)-1] = '\n'
		return dst, nil
	}}
	defer stream.end()
	// The driver gives a server whichever stream it names, so the name is a secret of this statement's.
	name := rand.Text()
	mysql.RegisterReaderHandler(name, func() io.Reader { return stream })
	defer mysql.DeregisterReaderHandler(name)
	count, err := d.script(ctx, "SAVEPOINT unloaded", fmt.Sprintf("LOAD DATA LOCAL INFILE 'Reader::%s' %s INTO TABLE %s CHARACTER SET utf8mb4 %s",
		name, map[bool]string{true: "REPLACE"}[replaces], d.quoteTable(w.Copy.Name), loadedColumns(layout))+countWarnings)
	switch {
	case change.IsTransient(err):
		return false, err
	case err != nil: // as when a proxy or a privilege is in the way
		d.loadsData = false
	case len(count) == 1 && count[0][0] == strconv.Itoa(enumErrorValues(w, rows)):
		return true, nil
	}
	return false, d.exec(ctx, "ROLLBACK TO unloaded")
}

func travelsInHex(t *change.Type) bool {
	return t.Width() == 0 && (!t.IsText() || t.Charset == "binary")
}

// loadedColumns converts the values that their text would not give.
func loadedColumns(layout *change.Layout) string {
	var assignments []string
	columns := "(" + list(sink.Written(layout), ", ", func(at int) string {
		f := &layout.Fields[at]
		name, variable := sink.Backquote(f.Name), fmt.Sprint("@field", at)
		switch {
		case travelsInHex(&f.Type):
			assignments = append(assignments, name+" = UNHEX("+variable+")")
		case f.Type.Kind == change.Bit || f.Type.Kind == change.Year:
			assignments = append(assignments, name+" = CAST("+variable+" AS UNSIGNED)")
		default:
			return name
		}
		return variable
	}) + ")"
	if assignments == nil {
		return columns
	}
	return columns + " SET " + strings.Join(assignments, ", ")
}
