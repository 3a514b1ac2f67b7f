package transform

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A LayoutBuilder applies LayoutRules to tables as a Chain leaves them.
type LayoutBuilder struct {
	LayoutRules LayoutRules
	Chain       Chain
	// NarrowBooleans makes TINYINT(1) and BIT(1) booleans.
	NarrowBooleans bool
	// NeedsBefores is the sink's change.Capabilities.NeedsBefores.
	NeedsBefores bool
}

// Fit is LayoutRules.Fit. Under other transforms than before, the layout starts afresh.
func (d *LayoutBuilder) Fit(table change.TableName, schema *change.Schema, previous *change.Layout) (*change.Layout, error) {
	plan, err := d.Chain.Plan(table, schema, previous)
	if err != nil {
		return nil, err
	}
	usedIDs := 0
	if previous != nil && !plan.Fits(previous) {
		usedIDs, previous = previous.LastFieldID, nil
	}
	layout, err := d.rules(plan, previous).Fit(table, plan.Schema, previous)
	if err != nil {
		return nil, err
	}
	layout.LastFieldID += usedIDs // no field may pass for one of the old copy's
	for i := range layout.Fields {
		layout.Fields[i].ID += usedIDs
	}
	for i := range layout.Key {
		layout.Key[i].FieldID += usedIDs
	}
	layout.DeclaredKey = d.declaredKey(plan, table)
	return layout, d.finish(plan, layout, &change.Layout{})
}

// Follow is LayoutRules.Follow.
func (d *LayoutBuilder) Follow(layout *change.Layout, before *change.Schema, c *change.SchemaChange) (_ *change.Layout, recopy string, err error) {
	was, err := d.Chain.Plan(c.From, before, layout)
	if err != nil {
		return nil, "", err
	}
	layout = d.Chain.renamed(layout, was, c)
	plan, err := d.Chain.Plan(c.To, c.Schema, layout)
	if err != nil {
		return nil, "", err
	}
	if !plan.Fits(layout) {
		next, err := d.Fit(c.To, c.Schema, layout)
		return next, "other transforms or masks apply to it under its new names", err
	}
	next, recopy, err := d.rules(plan, layout).Follow(layout, was.Schema, plan.derivedChange(c))
	if err != nil {
		return nil, "", err
	}
	if recopy == "" && !plan.readsAlike(was) {
		recopy = "a column that a WHERE, an expression or a mask reads has changed"
	}
	return next, recopy, d.finish(plan, next, layout)
}

// Outdated is LayoutRules.Outdated.
func (d *LayoutBuilder) Outdated(table change.TableName, schema *change.Schema, layout *change.Layout) string {
	plan, err := d.Chain.Plan(table, schema, layout)
	if err != nil || !plan.Fits(layout) {
		return "its transforms changed"
	}
	return d.rules(plan, layout).Outdated(table, plan.Schema, layout)
}

// Unmirrored says how a layout lags behind what the filter of schema changes now allows, or returns "". plan may be nil.
func (d *LayoutBuilder) Unmirrored(plan *Plan, layout *change.Layout) string {
	if plan == nil {
		return ""
	}
	return d.LayoutRules.unmirrored(plan.Schema, layout)
}

func (d *LayoutBuilder) declaredKey(plan *Plan, table change.TableName) []string {
	if plan.AppendOnly {
		return nil
	}
	return d.LayoutRules.DeclaredKey(table)
}

// rules lets the job's options call a column by its name before the transforms or after.
func (d *LayoutBuilder) rules(plan *Plan, layout *change.Layout) *LayoutRules {
	s := d.LayoutRules
	s.AsText = func(table change.TableName, column string) bool {
		c := plan.view[plan.Schema.Find(column)]
		return d.LayoutRules.AsText(table, column) || (c.Role == change.Copied || c.Role == change.Repeated) &&
			d.LayoutRules.AsText(table, plan.source.Columns[plan.source.Position(c.baseID)].Name)
	}
	if plan.memberColumn != "" { // each member has its own
		s.Defaults, s.Comments = false, false
	}
	s.DeclaredKey = func(table change.TableName) []string {
		names := slices.Clone(d.declaredKey(plan, table))
		if layout != nil && slices.Equal(names, layout.DeclaredKey) {
			return names // the layout knows which columns they are
		}
		for i, name := range names {
			if at := plan.source.Find(name); at >= 0 && plan.Schema.Find(name) < 0 {
				if at = plan.Schema.Position(plan.source.Columns[at].ID); at >= 0 {
					names[i] = plan.Schema.Columns[at].Name
				}
			}
		}
		return names
	}
	return &s
}

// finish records the plan in a layout. A field that was there before stays a boolean while its type does.
func (d *LayoutBuilder) finish(plan *Plan, layout, before *change.Layout) error {
	layout.TransformsHash, layout.Bindings, layout.AppendOnly = plan.fingerprint, plan.bindings, plan.AppendOnly
	if layout.Lineage, layout.Excluded = plan.last.Lineage, plan.excluded; len(plan.excluded) == 0 {
		layout.Excluded = nil
	}
	if layout.History = plan.AppendOnly || plan.Omits(change.Delete); len(plan.bindings) == 0 {
		layout.Bindings = nil
	}
	if layout.MemberColumn, layout.Concealed = plan.memberColumn, plan.concealed; len(plan.concealed) == 0 {
		layout.Concealed = nil
	}
	if layout.DeletedAt = 0; plan.deletedAt != 0 {
		layout.DeletedAt = layout.Fields[layout.PositionOfColumn(plan.deletedAt)].ID
	}
	if err := plan.checkMaskedKey(layout); err != nil {
		return err
	}
	for i := range layout.Fields {
		f := &layout.Fields[i]
		if old := before.Field(f.ID); old != nil {
			f.Boolean = old.Boolean && old.Type.Equal(&f.Type)
		} else {
			f.Boolean = (d.NarrowBooleans || f.Type.Native != "") && (f.Type.Boolean || f.Type.Kind == change.Bit && f.Type.Size == 1)
		}
		if layout.InKey(f.ID) && f.Role != change.Copied && f.Role != change.Retained {
			return fmt.Errorf("its declared key includes %s, which is no column of the source; correct the key", f.Name)
		}
	}
	switch {
	case plan.AppendOnly:
		return plan.source.NeedsBefore("an audit trail")
	case layout.KeepsDeleted():
		return cmp.Or(plan.source.CheckKey(layout), plan.source.NeedsBefore("soft_delete"))
	case plan.Filters():
		return plan.source.NeedsBefore("a WHERE")
	case d.NeedsBefores:
		return plan.source.NeedsBefore("this sink.format")
	default:
		return plan.source.CheckKey(layout)
	}
}
