package checkpoint

import "github.com/tailrace-cdc/tailrace/internal/change"

type storedSchema struct {
	Columns      []storedColumn `json:"columns"`
	Indexes      []storedIndex  `json:"indexes,omitempty"`
	Charset      string         `json:"charset,omitempty"`
	Collation    string         `json:"collation,omitempty"`
	Storage      string         `json:"engine,omitempty"`
	Versioned    bool           `json:"versioned,omitempty"`
	LastColumnID int            `json:"last_column_id"`
	BeforeCure   string         `json:"before_cure,omitempty"`
	SourceData   string         `json:"source_data,omitempty"`
}

func encodeSchema(s change.Schema) storedSchema {
	return storedSchema{each(s.Columns, encodeColumn), each(s.Indexes, encodeIndex), s.Charset, s.Collation, s.Storage, s.Versioned, s.LastColumnID, s.BeforeCure, s.SourceData}
}

func (s storedSchema) decode() change.Schema {
	return change.Schema{Columns: each(s.Columns, storedColumn.decode), Indexes: each(s.Indexes, storedIndex.decode),
		Charset: s.Charset, Collation: s.Collation, Storage: s.Storage, Versioned: s.Versioned, LastColumnID: s.LastColumnID, BeforeCure: s.BeforeCure, SourceData: s.SourceData}
}

// Only a source's own schemas are stored, so a column has no role.
type storedColumn struct {
	ID            int        `json:"id"`
	Name          string     `json:"name"`
	Type          storedType `json:"type"`
	Nullable      bool       `json:"nullable,omitempty"`
	AutoIncrement bool       `json:"auto_increment,omitempty"`
	Generated     string     `json:"generated,omitempty"`
}

func encodeColumn(c change.Column) storedColumn {
	return storedColumn{c.ID, c.Name, encodeType(&c.Type), c.Nullable, c.AutoIncrement, c.Generated}
}

func (s storedColumn) decode() change.Column {
	return change.Column{ID: s.ID, Name: s.Name, Type: s.Type.decode(), Nullable: s.Nullable, AutoIncrement: s.AutoIncrement, Generated: s.Generated}
}

type storedIndex struct {
	Name    string            `json:"name"`
	Primary bool              `json:"primary,omitempty"`
	Unique  bool              `json:"unique,omitempty"`
	Hashed  bool              `json:"hashed,omitempty"`
	Parts   []storedIndexPart `json:"parts"`
}

type storedIndexPart struct {
	ColumnID   int  `json:"column_id,omitempty"`
	Prefix     int  `json:"prefix,omitempty"`
	Descending bool `json:"descending,omitempty"`
}

func encodeIndex(i change.Index) storedIndex {
	return storedIndex{i.Name, i.Primary, i.Unique, i.Hashed, each(i.Parts, func(p change.IndexPart) storedIndexPart {
		return storedIndexPart{p.ColumnID, p.Prefix, p.Descending}
	})}
}

func (s storedIndex) decode() change.Index {
	return change.Index{Name: s.Name, Primary: s.Primary, Unique: s.Unique, Hashed: s.Hashed, Parts: each(s.Parts, func(p storedIndexPart) change.IndexPart {
		return change.IndexPart{ColumnID: p.ColumnID, Prefix: p.Prefix, Descending: p.Descending}
	})}
}

type storedType struct {
	Kind         storedKind `json:"kind"`
	Size         int64      `json:"size,omitempty"`
	Scale        int        `json:"scale,omitempty"`
	Unsigned     bool       `json:"unsigned,omitempty"`
	Boolean      bool       `json:"boolean,omitempty"`
	Fixed        bool       `json:"fixed,omitempty"`
	Large        bool       `json:"large,omitempty"`
	Charset      string     `json:"charset,omitempty"`
	Collation    string     `json:"collation,omitempty"`
	CharBytes    int        `json:"char_bytes,omitempty"`
	Labels       []string   `json:"labels,omitempty"`
	UnreadLabels []int      `json:"unread_labels,omitempty"`
	Shape        string     `json:"shape,omitempty"`
	Native       string     `json:"native,omitempty"`
}

func encodeType(t *change.Type) storedType {
	return storedType{Kind: storedKind{t.Kind}, Size: t.Size, Scale: t.Scale, Unsigned: t.Unsigned, Boolean: t.Boolean, Fixed: t.Fixed, Large: t.Large,
		Charset: t.Charset, Collation: t.Collation, CharBytes: t.CharBytes, Labels: t.Labels, UnreadLabels: t.UnreadLabels, Shape: t.Shape, Native: t.Native}
}

func (s *storedType) decode() change.Type {
	return change.Type{Kind: s.Kind.value, Size: s.Size, Scale: s.Scale, Unsigned: s.Unsigned, Boolean: s.Boolean, Fixed: s.Fixed, Large: s.Large,
		Charset: s.Charset, Collation: s.Collation, CharBytes: s.CharBytes, Labels: s.Labels, UnreadLabels: s.UnreadLabels, Shape: s.Shape, Native: s.Native}
}
