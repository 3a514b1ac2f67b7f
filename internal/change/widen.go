package change

import (
	"slices"
	"strings"
)

// WidensTo reports whether the source keeps every value when a column of type t
// is redefined as type to. When in doubt it says no, which costs a new copy.
func (t *Type) WidensTo(to *Type) bool {
	if t.Equal(to) {
		return true
	}
	if t.Kind != to.Kind {
		return t.widensToOtherKind(to)
	}
	keepsSign := t.Unsigned || !to.Unsigned
	switch t.Kind {
	case Int:
		return keepsSign && (to.Size > t.Size || to.Size == t.Size && t.Unsigned == to.Unsigned)
	case Decimal:
		return keepsSign && to.Scale >= t.Scale && to.Size-int64(to.Scale) >= t.Size-int64(t.Scale)
	case Float, Double:
		return keepsSign && (to.Size == 0 || to.Size >= t.Size && t.Size > 0 && to.Scale == t.Scale)
	case DateTime, Timestamp, Time:
		return to.Scale >= t.Scale
	case Bit, Embedding:
		return to.Size >= t.Size
	case Binary:
		return !to.Fixed && to.Size >= t.Size
	case Text:
		return t.Shape == to.Shape && t.charsetWidensTo(to) && (t.Fixed || !to.Fixed) && t.textFitsIn(to)
	case Enum, Set:
		return t.charsetWidensTo(to) && t.labelsSurviveIn(to)
	case Geometry:
		return to.Shape == "geometry"
	default:
		return false
	}
}

func (t *Type) widensToOtherKind(to *Type) bool {
	switch {
	case t.Kind == Float && to.Kind == Double:
		return to.Size == 0 && (t.Unsigned || !to.Unsigned)
	case t.Kind == Int && to.Kind == Decimal:
		return (t.Unsigned || !to.Unsigned) && to.wholeDigits() >= t.wholeDigits()
	case t.Kind == Enum && to.Kind == Text:
		fits := !slices.ContainsFunc(t.Labels, func(label string) bool { return int64(len(label)) > to.Size/to.bytesPerUnit() })
		return t.charsetWidensTo(to) && fits && to.Shape == ""
	default:
		return false
	}
}

func (t *Type) charsetWidensTo(to *Type) bool {
	return t.Charset == to.Charset || to.Charset == "utf8mb4" ||
		to.Charset == "utf8mb3" && (t.CharBytes == 1 || t.Charset == "ucs2")
}

// bytesPerUnit is the most of a Text's Size that one character can take.
func (t *Type) bytesPerUnit() int64 {
	if t.Large {
		return int64(t.CharBytes)
	}
	return 1
}

func (t *Type) textFitsIn(to *Type) bool {
	if t.Large && to.Large && (t.Charset == to.Charset || t.Charset == "utf8mb3") {
		return to.Size >= t.Size
	}
	return to.Size/to.bytesPerUnit() >= t.Size
}

// labelsSurviveIn wants a Set's labels in their old order, since its values print in that order.
func (t *Type) labelsSurviveIn(to *Type) bool {
	last := -1
	for _, label := range t.Labels {
		at := slices.Index(to.Labels, label)
		if at < 0 || t.Kind == Set && at < last {
			return false
		}
		last = at
	}
	return true
}

// TextSuffix is what a value's text gains when t widens to type to: zeros after
// the point. Floats aside, nothing else changes.
func (t *Type) TextSuffix(to *Type) string {
	if to.Scale <= t.Scale || to.Kind == Float || to.Kind == Double {
		return ""
	}
	zeros := strings.Repeat("0", to.Scale-t.Scale)
	if t.Scale == 0 {
		return "." + zeros
	}
	return zeros
}
