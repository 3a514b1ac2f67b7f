package change

import (
	"slices"
)

// A Customization is how a table departs from the one that its sink would make unasked:
// it is the user's own, or the job's options shape it.
type Customization struct {
	// Plain is the layout that the table stands in for. Schema changes apply to that.
	Plain *Layout
	// Options is a fingerprint of the options that went into the customization.
	Options string
	// Comment is the one that the user's table had. It follows the stamp.
	Comment string
	// Unindexed means that the table doesn't keep two rows from sharing the key.
	Unindexed bool

	// SortFields holds the fields by which the user has chosen to order the table.
	SortFields []int
	// SinkData holds what only the table's sink reads. Checkpoints store its keys, which therefore never change.
	SinkData map[string]string
}

// A UserType is a column whose type the user chose.
type UserType struct {
	// Type is in the sink's words, and says nothing of NULL.
	Type string
	// Declared means that the job's options give it, and not a table of the user's.
	Declared bool
	// Mirrors means that it is the source's type, and so changes with that.
	Mirrors bool
	// Computed means that the sink works the values out, and takes none.
	Computed bool
	// Zone relates instants to times as written, where the column holds the one and the source the other.
	Zone Zone
}

// Cure says how to make room for a value that the type can't hold.
func (g *UserType) Cure() string {
	if g.Declared {
		return "give the column another type in column-types of sink.tables, and start the job again; if the table is parked, also run tailrace resync for it"
	}
	return "change the column's type in the sink, and run tailrace resync for the table"
}

// Plain returns the layout without its customization. l may be nil.
func (l *Layout) Plain() *Layout {
	if l == nil || l.Custom == nil {
		return l
	}
	return l.Custom.Plain
}

// Customized returns a copy of a plain layout with an empty customization, to be edited.
func (l *Layout) Customized() *Layout {
	customized := l.Clone()
	customized.Custom = &Customization{Plain: l, SinkData: map[string]string{}}
	return customized
}

// Recustomize puts this layout's customization on the plain layout that a schema change
// has led to. It returns nil if the customization doesn't hold that one. Unless stale is
// empty, it names a field whose stored values are no longer what the source's convert to.
func (l *Layout) Recustomize(plain *Layout) (next *Layout, stale string) {
	if l.Custom == nil {
		return plain, ""
	}
	was, custom := l.Custom.Plain, *l.Custom
	if !slices.Equal(was.Key, plain.Key) || was.TransformsHash != plain.TransformsHash {
		return nil, ""
	}
	next, custom.Plain = plain.Clone(), plain
	next.Custom, next.Key = &custom, l.Key
	for _, old := range l.Fields {
		f, before := next.Field(old.ID), was.Field(old.ID)
		places := l.InKey(old.ID) || slices.Contains(custom.SortFields, old.ID)
		switch {
		case places && (f == nil || f.Role == Retained):
			return nil, ""
		case f == nil:
			continue
		case f.Name == before.Name:
			f.Name = old.Name
		}
		f.Nullable = old.Nullable || f.Nullable && !places && (!before.Nullable || f.Role == Retained && f.Fill == nil)
		retyped := !before.Type.Equal(&f.Type)
		if old.UserType == nil || old.UserType.Mirrors && retyped {
			continue
		}
		if retyped && (before.Type.TextSuffix(&f.Type) != "" && old.Type.Width() == 0 || before.Type.Kind != f.Type.Kind) {
			stale = f.Name
		}
		f.Type, f.Boolean, f.UserType = old.Type, old.Boolean, old.UserType
	}
	return next, stale
}

// TableOptions shape a table that a job creates.
type TableOptions struct {
	OrderBy     []string
	PartitionBy string
	Types       map[string]string
}

// FitOptions are what an Adopter must know of the job.
type FitOptions struct {
	// Zone is that of times which a column holds without one.
	Zone Zone
	// Encoding is sink.binary-encoding.
	Encoding    string
	ExactlyOnce bool
	// Foreign means that rows which the job didn't write will stay in the table.
	Foreign bool
}

// A FitResult is the result of Adopter.Fit.
type FitResult struct {
	// Layout is customized. It is nil if Mismatch says why the table can't serve.
	Layout   *Layout
	Mismatch string
	// Warning says what is not guaranteed in this table.
	Warning string
	// Outrank is a version that every new row must exceed.
	Outrank uint64
	// CanDeleteStale means that a DeleteStale step can tell old rows from new.
	CanDeleteStale bool
}
