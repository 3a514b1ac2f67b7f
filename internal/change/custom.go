package change

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Customization is how a table departs from the one that its sink would make unasked:
// it is the user's own, or the job's options shape it.
type Customization struct {
	// Plain is the layout that the table stands in for. Schema changes apply to that.
	Plain *Layout `json:"plain"`
	// Options is a fingerprint of the options that went into the frame.
	Options string `json:"options,omitempty"`
	// Comment is the one that the user's table had. It follows the stamp.
	Comment string `json:"comment,omitempty"`
	// Unindexed means that the table doesn't keep two rows from sharing the key.
	Unindexed bool `json:"unindexed,omitempty"`

	// Engine is the family of a ClickHouse table of the user's. Version, Deleted and Sign name its columns, where it has them.
	Engine  string `json:"engine,omitempty"`
	Version string `json:"version,omitempty"`
	Deleted string `json:"deleted,omitempty"`
	Sign    string `json:"sign,omitempty"`
	// Encoding is how bytes are spelt, unless they are raw.
	Encoding string `json:"encoding,omitempty"`
	// OrderBy holds the fields that lead the sorting key, and PartitionBy is an expression.
	OrderBy     []int  `json:"order_by,omitempty"`
	PartitionBy string `json:"partition_by,omitempty"`
}

// A UserType is a column whose type the user chose.
type UserType struct {
	// Type is in the sink's words, and says nothing of NULL.
	Type string `json:"type"`
	// Declared means that the job's options give it, and not a table of the user's.
	Declared bool `json:"declared,omitempty"`
	// Mirrors means that it is the source's type, and so changes with that.
	Mirrors bool `json:"mirrors,omitempty"`
	// Computed means that the sink works the values out, and takes none.
	Computed bool `json:"computed,omitempty"`
	// Zone relates instants to times as written, where the column holds the one and the source the other.
	Zone Zone `json:"zone,omitzero"`
}

// Cure says how to make room for a value that the type can't hold.
func (g *UserType) Cure() string {
	if g.Declared {
		return "give the column another type in column-types of sink.tables, and start the job again; if the table is parked, also run tailrace resync for it"
	}
	return "change the column's type in the sink, and run tailrace resync for the table"
}

// A Zone is a time zone that a checkpoint can store. The zero Zone is UTC.
type Zone struct {
	Name string `json:"name"`
	// Offset is in seconds, and counts only if Name is not in the zone database.
	Offset int `json:"offset,omitempty"`
}

// ZoneOf describes a location, which may be nil for UTC.
func ZoneOf(location *time.Location) Zone {
	if location == nil || location.String() == "UTC" {
		return Zone{}
	}
	_, offset := time.Unix(0, 0).In(location).Zone()
	return Zone{location.String(), offset}
}

var locations sync.Map

// Location reverses ZoneOf.
func (z Zone) Location() *time.Location {
	if known, found := locations.Load(z); found {
		return known.(*time.Location)
	}
	location, err := time.LoadLocation(z.Name)
	if err != nil {
		location = time.FixedZone(z.Name, z.Offset)
	}
	locations.Store(z, location)
	return location
}

// CivilOf is what a clock in the moment's zone shows.
func CivilOf(moment time.Time) Civil {
	year, month, day := moment.Date()
	hour, minute, second := moment.Clock()
	return Civil{year, int(month), day, hour, minute, second, moment.Nanosecond() / 1000}
}

// In returns a moment at which a zone's clocks show c, if they ever do.
func (c Civil) In(zone *time.Location) (moment time.Time, exists bool) {
	moment = time.Date(c.Year, time.Month(c.Month), c.Day, c.Hour, c.Minute, c.Second, 1000*c.Micro, zone)
	return moment, CivilOf(moment) == c
}

// Plain returns the layout without its frame. l may be nil.
func (l *Layout) Plain() *Layout {
	if l == nil || l.Custom == nil {
		return l
	}
	return l.Custom.Plain
}

// Customized returns a copy of a plain layout with an empty frame, to be edited.
func (l *Layout) Customized() *Layout {
	customized := l.Clone()
	customized.Custom = &Customization{Plain: l}
	return customized
}

// Recustomize puts this layout's frame around the plain layout that a schema change
// has led to. It returns nil if the frame doesn't hold that one. Unless stale is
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
		places := l.InKey(old.ID) || slices.Contains(custom.OrderBy, old.ID)
		switch {
		case places && (f == nil || f.ColumnID == 0):
			return nil, ""
		case f == nil:
			continue
		case f.Name == before.Name:
			f.Name = old.Name
		}
		f.Nullable = old.Nullable || f.Nullable && !places && (!before.Nullable || f.ColumnID == 0 && f.Fill == nil)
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

// AdoptedSuffix ends the ID of a copy that is the user's table. The mark is in
// the ID so that the table's stamp tells a later job too.
const AdoptedSuffix = "-adopted"

// Adopted reports whether the user made the table. c may be nil.
func (c *Copy) Adopted() bool { return c != nil && strings.HasSuffix(c.ID, AdoptedSuffix) }

// A Host is a Sink that converts rows for tables which it didn't design. It also takes the steps SetAside, Run and DeleteStale.
type Host interface {
	// Fit works out how an existing table can stand in for a plain layout.
	Fit(ctx context.Context, name TableName, plain *Layout, terms FitOptions) (FitResult, error)
}

// A Tailor is a Sink whose new tables take options.
type Tailor interface {
	// Tailor frames a plain layout.
	Tailor(ctx context.Context, plain *Layout, options TableOptions) (*Layout, error)
}

// TableOptions shape a table that a job creates.
type TableOptions struct {
	OrderBy     []string
	PartitionBy string
	Types       map[string]string
}

// FitOptions are what a Host must know of the job.
type FitOptions struct {
	// Zone is that of times which a column holds without one.
	Zone Zone
	// Encoding is sink.binary-encoding.
	Encoding    string
	ExactlyOnce bool
	// Foreign means that rows which the job didn't write will stay in the table.
	Foreign bool
}

// A FitResult is the result of Host.Fit.
type FitResult struct {
	// Layout is framed. It is nil if Mismatch says why the table can't serve.
	Layout   *Layout
	Mismatch string
	// Warning says what is not guaranteed in this table.
	Warning string
	// Outrank is a version that every new row must exceed.
	Outrank uint64
	// CanDeleteStale means that a DeleteStale step can tell old rows from new.
	CanDeleteStale bool
}
