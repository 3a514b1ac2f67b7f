package query

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A family is a set of types whose values have one form while they are computed.
type family uint8

const (
	nulls family = iota // the literal NULL
	booleans
	integers
	decimals
	floats
	texts
	binaries
	dates
	dateTimes
	instants
	times
)

func (f family) String() string {
	return [...]string{"NULL", "a truth value", "an integer", "a decimal", "a float", "text", "bytes", "a date", "a date and time", "a timestamp", "a time"}[f]
}

func (f family) isExact() bool  { return f >= booleans && f <= decimals }
func (f family) isNumber() bool { return f >= booleans && f <= floats }
func (f family) isString() bool { return f == texts || f == binaries }
func (f family) hasDate() bool  { return f >= dates && f <= instants }

// These are the limits of MySQL's DECIMAL, which every sink can hold.
const maxDigits, maxScale = 65, 30

// A valueType is that of an expression. size is as in change.Type, and whole counts an exact number's digits before the point.
type valueType struct {
	family       family
	size         int64
	whole, scale int
}

var (
	booleanType = valueType{family: booleans, size: 1, whole: 1}
	intType     = integerOf(4)
	bigintType  = integerOf(8)
	doubleType  = valueType{family: floats, size: 8}
	textType    = valueType{family: texts}
	dateType    = valueType{family: dates}
	momentType  = valueType{family: dateTimes, scale: 6}
)

func integerOf(bytes int64) valueType {
	return valueType{family: integers, size: bytes, whole: [...]int{1: 3, 2: 5, 3: 7, 4: 10, 8: 19}[bytes]}
}

func decimalOf(whole, scale int) valueType {
	return valueType{family: decimals, whole: max(min(whole, maxDigits-scale), 1-scale), scale: scale}
}

// typeOf is that of a column's values. As in SeaTunnel, a BIGINT UNSIGNED is a DECIMAL(20, 0).
func typeOf(t *change.Type) valueType {
	switch t.Kind {
	case change.Int, change.Bit, change.Year:
		switch width := int64(t.Width()); {
		case t.Boolean && t.Native != "":
			return booleanType
		case t.Kind == change.Int && !t.Unsigned:
			return integerOf(width)
		case width < 8 || t.Kind == change.Bit && t.Size < 64:
			return integerOf(min(2*width, 8))
		default:
			return decimalOf(20, 0)
		}
	case change.Decimal:
		return valueType{family: decimals, whole: int(t.Size) - t.Scale, scale: t.Scale}
	case change.Float, change.Double:
		return valueType{family: floats, size: int64(t.Width())}
	case change.Date:
		return dateType
	case change.DateTime:
		return valueType{family: dateTimes, scale: t.Scale}
	case change.Timestamp:
		return valueType{family: instants, scale: t.Scale}
	case change.Time:
		return valueType{family: times, scale: t.Scale}
	default:
		return valueType{family: map[bool]family{true: texts, false: binaries}[t.IsText()]}
	}
}

// Alike reports whether expressions give the same values after a column has widened from one type to another.
func Alike(before, after *change.Type) bool {
	was, is := typeOf(before), typeOf(after)
	return was.family == is.family && (was.scale == is.scale || !was.family.isExact()) && (was.size == is.size || was.family != floats)
}

// stored is the type of a column that holds such values.
func (t valueType) stored() change.Type {
	switch t.family {
	case booleans, integers:
		return change.Type{Kind: change.Int, Size: t.size, Boolean: t.family == booleans}
	case decimals:
		return change.Type{Kind: change.Decimal, Size: int64(t.whole + t.scale), Scale: t.scale}
	case floats:
		return change.Type{Kind: map[int64]change.Kind{4: change.Float, 8: change.Double}[t.size]}
	case binaries:
		return longBinary
	case dates, dateTimes, instants, times:
		return change.Type{Kind: [...]change.Kind{change.Date, change.DateTime, change.Timestamp, change.Time}[t.family-dates], Scale: t.scale}
	default:
		return sized(change.LongText, t.size)
	}
}

var longBinary = change.Type{Kind: change.Binary, Size: change.LongText.Size, Large: true}

// sized limits a string's length, unless that is 0.
func sized(t change.Type, length int64) change.Type {
	const longestVarchar = 16383
	if length > 0 && length <= longestVarchar {
		t.Size, t.Large = length, false
	}
	return t
}

// typeNames holds the types by SeaTunnel's names and by those of the sinks. INT8 is missing, as they differ on it.
var typeNames = func() map[string]change.Type {
	named := map[string]change.Type{}
	for names, t := range map[string]change.Type{
		"STRING VARCHAR NVARCHAR CHAR NCHAR CHARACTER TEXT TINYTEXT MEDIUMTEXT LONGTEXT": change.LongText,
		"BYTES BINARY VARBINARY BLOB MEDIUMBLOB LONGBLOB BYTEA":                          longBinary,

		"BOOLEAN BOOL": booleanType.stored(), "TINYINT BYTE": integerOf(1).stored(), "SMALLINT INT2 INT16": integerOf(2).stored(),
		"MEDIUMINT": integerOf(3).stored(), "INT INTEGER INT4 INT32": intType.stored(), "BIGINT LONG INT64": bigintType.stored(),
		"UINT8": {Kind: change.Int, Size: 1, Unsigned: true}, "UINT16": {Kind: change.Int, Size: 2, Unsigned: true},
		"UINT32": {Kind: change.Int, Size: 4, Unsigned: true}, "UINT64": {Kind: change.Int, Size: 8, Unsigned: true},
		"FLOAT FLOAT4 FLOAT32": {Kind: change.Float}, "DOUBLE FLOAT8 FLOAT64": {Kind: change.Double}, "DECIMAL NUMERIC": {Kind: change.Decimal},
		"DATE DATE32": {Kind: change.Date}, "TIMESTAMP DATETIME DATETIME64": momentType.stored(), "TIME": {Kind: change.Time, Scale: 6},
	} {
		for name := range strings.FieldsSeq(names) {
			named[name] = t
		}
	}
	return named
}()

// ParseType reads the name of a type, as CAST takes it.
func ParseType(text string) (change.Type, error) {
	tokens, err := tokenize(text)
	if err != nil {
		return change.Type{}, err
	}
	p := &parser{tokens: tokens}
	t := p.dataType()
	if p.peek().kind != endToken {
		p.unexpected("the end of the type")
	}
	return t, p.err
}

func (p *parser) dataType() change.Type {
	name := p.next()
	t, known := typeNames[strings.ToUpper(name.text)]
	if !known {
		p.fail("%s is not one of the types STRING, VARCHAR(n), BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, "+
			"DECIMAL(p,s), DATE, TIME, TIMESTAMP and BYTES", name)
	}
	_ = t.Kind == change.Double && p.accept("PRECISION") || t.Kind == change.Text && p.accept("VARYING")
	var sizes []int
	for more := p.accept("("); more; more = p.accept(",") {
		size, err := strconv.Atoi(p.next().text)
		if sizes = append(sizes, size); err != nil {
			p.fail("the size of %s is not a whole number", name)
		}
	}
	if sizes != nil {
		p.expect(")")
	}
	if err := resize(&t, sizes); err != nil {
		p.fail("%s %w", name, err)
	}
	t.Unsigned = t.Unsigned || t.Kind == change.Int && p.accept("UNSIGNED")
	return t
}

func resize(t *change.Type, sizes []int) error {
	switch first := append(sizes, 0, 0); {
	case t.Kind == change.Decimal:
		if t.Size, t.Scale = int64(first[0]), first[1]; len(sizes) > 2 || t.Size < 1 || t.Size > maxDigits || t.Scale > min(maxScale, first[0]) {
			return fmt.Errorf("needs up to %d digits, of which up to %d follow the point, as in DECIMAL(12,2)", maxDigits, maxScale)
		}
	case sizes == nil || t.Kind == change.Int && len(sizes) == 1: // which is a display width
	case t.Width() == 0 && len(sizes) == 1 && sizes[0] > 0:
		*t = sized(*t, int64(sizes[0]))
	case t.Scale > 0 && len(sizes) == 1 && sizes[0] <= t.Scale:
		t.Scale = sizes[0]
	default:
		return fmt.Errorf("can't have the size %v", sizes)
	}
	return nil
}
