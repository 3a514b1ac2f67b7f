package checkpoint

import (
	"encoding/json"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

type storedLayout struct {
	Fields         []storedField    `json:"fields"`
	Key            []storedKeyPart  `json:"key,omitempty"`
	DeclaredKey    []string         `json:"declared_key,omitempty"`
	TransformsHash string           `json:"recipe,omitempty"`
	Bindings       map[string]int   `json:"bindings,omitempty"`
	Excluded       map[string][]int `json:"excluded,omitempty"`
	Concealed      map[int]string   `json:"concealed,omitempty"`
	DeletedAt      int              `json:"deleted_at,omitempty"`
	MemberColumn   string           `json:"member_column,omitempty"`
	Lineage        []storedName     `json:"lineage,omitempty"`
	History        bool             `json:"history,omitempty"`
	AppendOnly     bool             `json:"append_only,omitempty"`
	LastFieldID    int              `json:"last_field_id"`
	Custom         *storedCustom    `json:"frame,omitempty"`
}

type storedKeyPart struct {
	FieldID int `json:"field_id"`
	Prefix  int `json:"prefix,omitempty"`
}

func encodeLayout(l change.Layout) storedLayout {
	key := each(l.Key, func(p change.KeyPart) storedKeyPart { return storedKeyPart{p.FieldID, p.Prefix} })
	return storedLayout{Fields: each(l.Fields, encodeField), Key: key, DeclaredKey: l.DeclaredKey, TransformsHash: l.TransformsHash,
		Bindings: l.Bindings, Excluded: l.Excluded, Lineage: each(l.Lineage, encodeName), History: l.History, AppendOnly: l.AppendOnly,
		Concealed: l.Concealed, DeletedAt: l.DeletedAt, MemberColumn: l.MemberColumn, LastFieldID: l.LastFieldID, Custom: optional(l.Custom, encodeCustom)}
}

func (s storedLayout) decode() change.Layout {
	key := each(s.Key, func(p storedKeyPart) change.KeyPart { return change.KeyPart{FieldID: p.FieldID, Prefix: p.Prefix} })
	return change.Layout{Fields: each(s.Fields, storedField.decode), Key: key, DeclaredKey: s.DeclaredKey, TransformsHash: s.TransformsHash,
		Bindings: s.Bindings, Excluded: s.Excluded, Lineage: each(s.Lineage, storedName.decode), History: s.History, AppendOnly: s.AppendOnly,
		Concealed: s.Concealed, DeletedAt: s.DeletedAt, MemberColumn: s.MemberColumn, LastFieldID: s.LastFieldID, Custom: optional(s.Custom, storedCustom.decode)}
}

type storedField struct {
	ID       int        `json:"id"`
	Name     string     `json:"name"`
	Type     storedType `json:"type"`
	Nullable bool       `json:"nullable,omitempty"`
	Boolean  bool       `json:"boolean,omitempty"`
	// ColumnID stands for the role too; see roleOf.
	ColumnID int              `json:"column_id,omitempty"`
	Fill     *storedLiteral   `json:"fill,omitempty"`
	Initial  *storedLiteral   `json:"initial,omitempty"`
	Default  storedDefault    `json:"default,omitzero"`
	Comment  string           `json:"comment,omitempty"`
	AsText   storedTextReason `json:"as_text,omitzero"`
	UserType *storedUserType  `json:"given,omitempty"`
}

// roleOf reads a field's role from its column's ID, which is all that format 1 has.
func roleOf(columnID int) change.Role {
	const firstRepeat, firstComputed = 1 << 20, 1 << 40
	switch {
	case columnID >= firstComputed:
		return change.Computed
	case columnID < 0:
		return change.Metadata
	case columnID == 0:
		return change.Retained
	case columnID >= firstRepeat:
		return change.Repeated
	default:
		return change.Copied
	}
}

func encodeField(f change.Field) storedField {
	return storedField{ID: f.ID, Name: f.Name, Type: encodeType(&f.Type), Nullable: f.Nullable, Boolean: f.Boolean, ColumnID: f.ColumnID,
		Fill: optional(f.Fill, encodeLiteral), Initial: optional(f.Initial, encodeLiteral), AsText: storedTextReason{f.AsText},
		Default: storedDefault{f.Default.Constant, f.Default.Now, []byte(f.Default.Text)}, Comment: f.Comment, UserType: optional(f.UserType, encodeUserType)}
}

func (s storedField) decode() change.Field {
	return change.Field{ID: s.ID, Name: s.Name, Type: s.Type.decode(), Nullable: s.Nullable, Boolean: s.Boolean, Role: roleOf(s.ColumnID), ColumnID: s.ColumnID,
		Fill: optional(s.Fill, storedLiteral.decode), Initial: optional(s.Initial, storedLiteral.decode), AsText: s.AsText.value,
		Default: change.Default{Constant: s.Default.Constant, Now: s.Default.Now, Text: string(s.Default.Text)}, Comment: s.Comment,
		UserType: optional(s.UserType, storedUserType.decode)}
}

type storedDefault struct {
	Constant bool   `json:"constant,omitempty"`
	Now      bool   `json:"now,omitempty"`
	Text     []byte `json:"text,omitempty"`
}

// IsZero has the JSON leave it out.
func (s storedDefault) IsZero() bool { return !s.Constant && !s.Now }

type storedLiteral struct {
	Null bool   `json:"null,omitempty"`
	Text []byte `json:"text,omitempty"`
}

func encodeLiteral(l change.Literal) storedLiteral { return storedLiteral{l.Null, l.Text} }
func (s storedLiteral) decode() change.Literal     { return change.Literal{Null: s.Null, Text: s.Text} }

type storedUserType struct {
	Type     string     `json:"type"`
	Declared bool       `json:"declared,omitempty"`
	Mirrors  bool       `json:"mirrors,omitempty"`
	Computed bool       `json:"computed,omitempty"`
	Zone     storedZone `json:"zone,omitzero"`
}

type storedZone struct {
	Name   string `json:"name"`
	Offset int    `json:"offset,omitempty"`
}

func encodeUserType(u change.UserType) storedUserType {
	return storedUserType{u.Type, u.Declared, u.Mirrors, u.Computed, storedZone{u.Zone.Name, u.Zone.Offset}}
}

func (s storedUserType) decode() change.UserType {
	return change.UserType{Type: s.Type, Declared: s.Declared, Mirrors: s.Mirrors, Computed: s.Computed, Zone: change.Zone{Name: s.Zone.Name, Offset: s.Zone.Offset}}
}

// A storedCustom is one object, in which the sink's own keys stand beside those of known.
type storedCustom struct {
	known    knownCustom
	sinkData map[string]string
}

type knownCustom struct {
	Plain      storedLayout `json:"plain"`
	Options    string       `json:"options,omitempty"`
	Comment    string       `json:"comment,omitempty"`
	Unindexed  bool         `json:"unindexed,omitempty"`
	SortFields []int        `json:"order_by,omitempty"`
}

func encodeCustom(c change.Customization) storedCustom {
	return storedCustom{knownCustom{encodeLayout(*c.Plain), c.Options, c.Comment, c.Unindexed, c.SortFields}, c.SinkData}
}

func (s storedCustom) decode() change.Customization {
	k := &s.known
	return change.Customization{Plain: new(k.Plain.decode()), Options: k.Options, Comment: k.Comment, Unindexed: k.Unindexed, SortFields: k.SortFields, SinkData: s.sinkData}
}

func (s storedCustom) MarshalJSON() ([]byte, error) {
	known, err := json.Marshal(s.known)
	if err != nil {
		return nil, err
	}
	set := map[string]string{}
	for key, value := range s.sinkData {
		if value != "" {
			set[key] = value
		}
	}
	if len(set) == 0 {
		return known, nil
	}
	sinks, err := json.Marshal(set)
	return fmt.Appendf(known[:len(known)-1], ",%s", sinks[1:]), err
}

func (s *storedCustom) UnmarshalJSON(text []byte) error {
	var all map[string]any
	if err := json.Unmarshal(text, &all); err != nil {
		return err
	}
	s.sinkData = map[string]string{}
	for key, value := range all {
		if value, isText := value.(string); isText && key != "options" && key != "comment" {
			s.sinkData[key] = value
		}
	}
	return json.Unmarshal(text, &s.known)
}
