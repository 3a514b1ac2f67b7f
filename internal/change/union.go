package change

import (
	"fmt"
	"slices"
	"strings"
)

// Union returns the layout that holds the rows of a merged table and of one more member: all of their
// fields by name, each in the narrowest type that holds both. The table's own fields keep their IDs and places.
// Its error continues "the member can't be merged with the table, as".
func (l *Layout) Union(member *Layout) (*Layout, error) {
	if own, other := member.keySpelling(), l.keySpelling(); !strings.EqualFold(own, other) {
		return nil, fmt.Errorf("it has %s, and that one has %s; declare one key for both in source.table-names-config, or merge them into different tables", own, other)
	}
	union := l.Clone()
	for i := range union.Fields {
		f := &union.Fields[i]
		at := member.Find(f.Name)
		if at < 0 {
			f.Nullable = true
			continue
		}
		own := &member.Fields[at]
		t, exists := f.Type.union(&own.Type)
		if !exists {
			return nil, fmt.Errorf("its column %s is %s, and that one's is %s, and no type holds both exactly; give the column one type "+
				"at the source or with a define_sink_type transform, or merge them into different tables", own.Name, own.Type.Spelling(), f.Type.Spelling())
		}
		f.Type, f.Nullable, f.Boolean = t, f.Nullable || own.Nullable, f.Boolean && own.Boolean
	}
	for _, f := range member.Fields {
		if l.Find(f.Name) < 0 {
			union.LastFieldID++
			f.ID, f.Nullable, f.Initial = union.LastFieldID, true, &Literal{Null: true}
			union.Fields = append(union.Fields, f)
		}
	}
	return union, nil
}

func (l *Layout) keySpelling() string {
	var names []string
	for _, part := range l.Key {
		if names = append(names, l.Field(part.FieldID).Name); part.Prefix > 0 {
			names[len(names)-1] += fmt.Sprintf("(%d)", part.Prefix)
		}
	}
	spelling := "no key"
	if names != nil {
		spelling = "the key (" + strings.Join(names, ", ") + ")"
	}
	if l.MemberColumn != "" {
		spelling += " under " + l.MemberColumn
	}
	return spelling
}

func (t *Type) union(o *Type) (u Type, exists bool) {
	switch u = *t; {
	case t.Equal(o):
		return u, true
	case t.nativeFamily() != o.nativeFamily():
		return u, false
	case t.Kind == JSON && o.Kind == JSON:
		return Type{Kind: JSON}, true
	case t.IsText() && o.IsText() && (t.Kind != o.Kind || t.Kind == Text || t.Collation != o.Collation):
		u = t.textUnion(o)
	case o.WidensTo(t):
	case t.WidensTo(o):
		u = *o
	case t.Kind == Int && o.Kind == Int && max(t.signedSize(), o.signedSize()) <= 8:
		u = Type{Kind: Int, Size: max(t.signedSize(), o.signedSize())}
	case t.Kind == Int || t.Kind == Decimal:
		u = Type{Kind: Decimal, Scale: max(t.Scale, o.Scale)}
		u.Size = max(t.wholeDigits(), o.wholeDigits()) + int64(u.Scale)
	case t.Kind == Float || t.Kind == Double:
		u = Type{Kind: max(t.Kind, min(o.Kind, Double))}
	case t.Kind == Binary:
		u = Type{Kind: Binary, Size: max(t.Size, o.Size), Large: t.Large || o.Large}
	case t.Kind == Enum || t.Kind == Set:
		u.Labels = append(slices.Clone(t.Labels), slices.DeleteFunc(slices.Clone(o.Labels), func(label string) bool { return slices.Contains(t.Labels, label) })...)
	case t.Kind == Geometry:
		u.Shape = "geometry"
	}
	const mostDigits = 65
	return u, t.WidensTo(&u) && o.WidensTo(&u) && (u.Kind != Decimal || u.Native != "" || u.Size <= mostDigits)
}

// nativeFamily tells apart PostgreSQL's boolean, and its types that travel as text and are no strings. It is empty for all others.
func (t *Type) nativeFamily() string {
	name, _, _ := strings.Cut(t.Native, "(")
	if t.Width() > 0 && !t.Boolean || !strings.HasSuffix(t.Native, "]") && slices.Contains([]string{"text", "character", "character varying", "bytea", "json", "jsonb"}, name) {
		return ""
	}
	return t.Native
}

// textUnion goes by bytes where the collations differ, so that no member's keys fall together.
func (t *Type) textUnion(o *Type) Type {
	u := *t
	if t.Collation != o.Collation || t.Charset != o.Charset {
		u.Charset, u.Collation, u.CharBytes = LongText.Charset, LongText.Collation, LongText.CharBytes
	}
	u.Kind, u.Labels, u.UnreadLabels, u.Native = Text, nil, nil, ""
	u.Fixed, u.Large, u.Size = t.Fixed && o.Fixed, t.Large || o.Large, max(t.Size, o.Size)
	for _, label := range slices.Concat(t.Labels, o.Labels) {
		u.Size = max(u.Size, int64(len(label)))
	}
	if u.Large && (!t.WidensTo(&u) || !o.WidensTo(&u)) {
		u.Size = LongText.Size
	}
	return u
}

// signedSize is that of a signed integer which holds an Int's values.
func (t *Type) signedSize() int64 {
	if !t.Unsigned {
		return t.Size
	}
	return [...]int64{1: 2, 2: 3, 3: 4, 4: 8, 8: 16}[t.Size]
}

// wholeDigits counts the digits before the point that a Decimal needs for a number's values.
func (t *Type) wholeDigits() int64 {
	if t.Kind == Int {
		return [...]int64{1: 3, 2: 5, 3: 8, 4: 10, 8: 20}[t.Size]
	}
	return t.Size - int64(t.Scale)
}

// Spelling names the type in a message.
func (t *Type) Spelling() string {
	name := t.Kind.String()
	switch {
	case t.Native != "":
		return t.Native
	case t.Kind == Text && t.Shape != "":
		return t.Shape
	case t.Kind == Int:
		name = [...]string{1: "tinyint", 2: "smallint", 3: "mediumint", 4: "int", 8: "bigint"}[t.Size]
	case t.Kind == Decimal:
		name = fmt.Sprintf("decimal(%d,%d)", t.Size, t.Scale)
	case t.Kind == Binary && t.Large:
		name = "blob"
	case (t.Kind == Text || t.Kind == Binary) && !t.Large:
		name = fmt.Sprintf("%s%s(%d)", map[bool]string{false: "var"}[t.Fixed], map[Kind]string{Text: "char", Binary: "binary"}[t.Kind], t.Size)
	}
	return name + map[bool]string{true: " unsigned"}[t.Unsigned]
}
