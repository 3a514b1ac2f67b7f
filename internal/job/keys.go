package job

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// A declaredKey is one entry of table-names-config.
type declaredKey struct {
	table   change.TableName
	columns []string
	at      tree.Place
}

const declaredKeyForm = "{table: db.table, primaryKeys: [column, ...]}"

func (d *draft) setDeclaredKeys(a tree.Argument) error {
	if a.Kind != tree.ListValue {
		return errors.New("a list belongs here; write [" + declaredKeyForm + "]")
	}
	var errs tree.Problems
	for i, item := range a.Items {
		k, err := d.parseDeclaredKey(a.With(item))
		errs.Add(item.At, fmt.Sprintf("entry %d", i+1), err)
		if err == nil && len(k.columns) > 0 {
			d.declaredKeys = append(d.declaredKeys, k)
		}
	}
	return errs.OrNil()
}

func (d *draft) parseDeclaredKey(a tree.Argument) (declaredKey, error) {
	k := declaredKey{at: a.At}
	var errs tree.Problems
	seen := map[string]bool{}
	for _, f := range a.Fields {
		switch {
		case f.Key != "table" && f.Key != "primaryKeys" && a.Literal:
			d.warnf("%s: %s: %s is ignored", f.At, keyDeclaredKeys, tree.KeyCharacters.FindString(f.Key))
		case f.Key != "table" && f.Key != "primaryKeys":
			errs.Addf(f.At, "%s; the keys here are table and primaryKeys", tree.DescribeUnknown(f))
		case seen[f.Key]:
			errs.Addf(f.At, "%s is given twice; remove one", f.Key)
		case f.Key == "table":
			errs.Add(f.At, f.Key, k.setTable(a.With(f.Value)))
		default:
			errs.Add(f.At, f.Key, a.With(f.Value).Each(k.addColumn))
		}
		seen[f.Key] = true
	}
	if len(errs) == 0 && (k.table.IsZero() || len(k.columns) == 0 && !a.Literal) {
		errs.Addf(a.At, "a table and at least one column are needed; write %s", declaredKeyForm)
	}
	return k, errs.OrNil()
}

func (k *declaredKey) setTable(a tree.Argument) error {
	text, err := a.Trimmed()
	if err != nil {
		return err
	}
	parts, err := parseExactName(text, 2)
	if err != nil {
		return err
	}
	k.table = change.TableName{Database: parts[0], Table: parts[1]}
	return nil
}

func (k *declaredKey) addColumn(text string) error {
	column := tree.Unwrap(text, "`", "`")
	if column == "" || slices.ContainsFunc(k.columns, func(c string) bool { return change.SameColumnName(c, column) }) {
		return fmt.Errorf("%s is empty or repeated; name each column once", tree.Shown(text))
	}
	k.columns = append(k.columns, column)
	return nil
}
