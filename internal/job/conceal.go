package job

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// concealing returns the step for one glob. Its tables match in any case, since a miss would leak.
func concealing(glob, how string, at tree.Place) (change.Transform, error) {
	p, err := parseColumnPattern(glob)
	if err != nil {
		return change.Transform{}, err
	}
	parts := tree.SplitUnquoted(glob, ".")
	return change.Transform{Origin: at.String(),
		Applies: func(name change.TableName) bool {
			return (p.database == nil || p.database.match(name.Database, true)) && p.table.match(name.Table, true)
		},
		Conceal: &change.Concealment{Glob: glob, Column: strings.ToLower(tree.Unwrap(parts[len(parts)-1], "`", "`")), How: how,
			Matches: func(column string) bool { return p.column.match(column, true) }},
	}, nil
}

// setExcludedColumns puts its steps ahead of all transforms.
func (d *draft) setExcludedColumns(a tree.Argument) error {
	var steps []change.Transform
	err := a.Each(func(glob string) error {
		t, err := concealing(glob, change.Exclude, a.At)
		if err == nil {
			steps = append(steps, t)
		}
		return err
	})
	d.job.Transforms = append(steps, d.job.Transforms...)
	return err
}

// addMasks adds a step for each glob.
func (d *draft) addMasks(o *object) {
	var key Secret
	earlier := len(*o.errs)
	o.use("key", func(text string) error {
		key = NewSecret(text)
		d.job.secrets = append(d.job.secrets, key)
		return nil
	})
	keyFailed := len(*o.errs) > earlier
	var columns []tree.Field
	if a, given := o.get("columns"); given {
		columns = tree.Leaves(a.Value)
	}
	if len(columns) == 0 {
		o.errs.Addf(o.At, `columns is missing or empty; write {"*.email": hash}`)
	}
	for _, f := range columns {
		var t change.Transform
		how, err := tree.Argument{Value: f.Value, Env: d.env}.Trimmed()
		if err == nil {
			how, err = parseWord(change.Masks, how)
		}
		if err == nil {
			t, err = concealing(strings.TrimSpace(f.Key), how, o.At)
		}
		if err == nil && how == change.Hash && !keyFailed && strings.TrimSpace(key.Reveal()) == "" {
			err = fmt.Errorf("%s needs a secret, or anyone could hash guesses; give one, as in key: ${MASK_KEY}", how)
		}
		if o.errs.Add(f.At, tree.Shown(f.Key), err); err == nil {
			t.Conceal.Key, d.job.Transforms = key.Reveal, append(slices.Clip(d.job.Transforms), t)
		}
	}
	o.lenient = false // an option that is passed over might leave a column in the clear
	o.finish()
}
