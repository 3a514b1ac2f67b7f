package change

import (
	"slices"
)

// A Kind is a family of column types that share one representation in a Vector.
type Kind uint8

// Fixed-width representations are little-endian.
const (
	Int       Kind = iota + 1 // two's complement in 1, 2, 4 or 8 bytes
	Float                     // IEEE 754 single
	Double                    // IEEE 754 double
	Decimal                   // value times 10^Scale, two's complement in 4, 8, 16 or 32 bytes
	Bit                       // uint64
	Year                      // uint16
	Date                      // Civil.PackDate, 4 bytes
	DateTime                  // Civil.Pack, 8 bytes
	Timestamp                 // int64 microseconds since 1970 UTC; 0 is the zero timestamp
	Time                      // int64 microseconds, signed
	Text                      // UTF-8
	Binary                    // bytes
	Enum                      // the label in UTF-8
	Set                       // the labels in UTF-8, joined by commas
	JSON                      // the text that the source prints
	Geometry                  // 4 bytes of SRID, then well-known binary
	Embedding                 // IEEE 754 singles, end to end
)

var kindNames = []string{"", "int", "float", "double", "decimal", "bit", "year", "date", "datetime",
	"timestamp", "time", "text", "binary", "enum", "set", "json", "geometry", "vector"}

func (k Kind) String() string { return kindNames[k] }

// A Type is a column's type.
type Type struct {
	Kind Kind
	// Size is bytes for Int (1, 2, 3, 4 or 8), Binary and Large Text; characters
	// for other Text; digits for Decimal, and for Float and Double where they
	// are declared; bits for Bit; and dimensions for Embedding.
	Size int64
	// Scale is the number of digits after the point, of a number or of seconds.
	Scale    int
	Unsigned bool
	// Boolean marks TINYINT(1), which is a hint and no part of the type.
	Boolean bool
	// Fixed marks CHAR and BINARY, and Large the TEXT and BLOB families.
	Fixed bool
	Large bool
	// Charset, Collation and CharBytes (the longest character) describe how the
	// source stores Text, Enum and Set.
	Charset   string
	Collation string
	CharBytes int
	Labels    []string
	// UnreadLabels lists the labels, by position, whose spelling the source would not reveal.
	UnreadLabels []int
	// Shape is the declared type, in lower case, of a Geometry, or of Text that the source stores in a form of its own, such as "uuid".
	// A Timestamp has one if it holds the last moment that its server knows, which may be after 2038.
	Shape string
	// Native is the type as PostgreSQL spells it, if that is the source. Its floats may be NaN or infinite.
	Native string
}

// LongText is the type of text of any length, whose values are equal only where their bytes are.
var LongText = Type{Kind: Text, Size: 1<<32 - 1, Large: true, Charset: "utf8mb4", Collation: "utf8mb4_0900_bin", CharBytes: 4}

// These are the Shapes of Native types: two of extensions, and one whose column takes its default from a sequence or at random.
const (
	Hstore = "hstore"
	Ltree  = "ltree"
	Serial = "serial"
)

// verbatim is the Shape of a Native type that travels as the source's text, since its usual kind has failed to hold a value.
const verbatim = "verbatim"

// AsVerbatim returns the type that holds every value of a Native one.
func (t *Type) AsVerbatim() Type {
	text := LongText
	text.Native, text.Shape = t.Native, verbatim
	if t.Width() > 0 && t.Kind != Decimal {
		text.Large, text.Size = false, 80
	}
	return text
}

// IsVerbatim reports whether the type came from AsVerbatim.
func (t *Type) IsVerbatim() bool { return t.Shape == verbatim }

// Equal reports whether two types are the same in every respect.
func (t *Type) Equal(o *Type) bool {
	return t.Kind == o.Kind && t.Size == o.Size && t.Scale == o.Scale && t.Unsigned == o.Unsigned &&
		t.Fixed == o.Fixed && t.Large == o.Large && t.Charset == o.Charset && t.Collation == o.Collation &&
		t.Shape == o.Shape && t.Native == o.Native && slices.Equal(t.Labels, o.Labels) && slices.Equal(t.UnreadLabels, o.UnreadLabels)
}

// Width is the size of a value in a Vector, or 0 where it varies.
func (t *Type) Width() int {
	switch t.Kind {
	case Int:
		if t.Size == 3 {
			return 4
		}
		return int(t.Size)
	case Year:
		return 2
	case Float, Date:
		return 4
	case Double, Bit, DateTime, Timestamp, Time:
		return 8
	case Decimal:
		return decimalWidth(t.Size)
	default:
		return 0
	}
}

func decimalWidth(digits int64) int {
	switch {
	case digits <= 9:
		return 4
	case digits <= 18:
		return 8
	case digits <= 38:
		return 16
	default:
		return 32
	}
}

// Blank returns a value that stands in where any will do.
func (t *Type) Blank() []byte {
	value := make([]byte, t.Width())
	if t.Kind == Date || t.Kind == DateTime || t.Kind == Timestamp {
		value, _ = t.Parse(nil, []byte("2000-01-01"))
	}
	return value
}

// IsText reports whether values of the type are UTF-8 text.
func (t *Type) IsText() bool {
	return t.Kind == Text || t.Kind == Enum || t.Kind == Set || t.Kind == JSON
}

// IsCollated reports whether the source may deem two texts of the type equal although they differ.
func (t *Type) IsCollated() bool { return t.Kind == Text && t.Shape == "" }
