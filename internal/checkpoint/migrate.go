package checkpoint

import (
	"cmp"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// migrate fills in what the first release stored elsewhere or not at all. It changes nothing that a later one wrote.
func migrate(t *catalog.Table, head *storedHead) {
	t.Warning = cmp.Or(t.Warning, head.Warnings[t.ID])
	if t.Copy.Adopted() {
		return
	}
	// In a table that the job made, only its options can have chosen a type.
	for _, c := range []*change.Copy{t.Copy, t.Shadow, {Layout: t.Layout}} {
		if c == nil || c.Layout == nil {
			continue
		}
		for _, f := range c.Layout.Fields {
			if f.UserType != nil {
				f.UserType.Declared = true
			}
		}
	}
}
