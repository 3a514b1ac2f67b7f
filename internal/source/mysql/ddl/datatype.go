package ddl

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// The sizes of the TEXT and BLOB families, in bytes.
const (
	tinySize   = 1<<8 - 1
	plainSize  = 1<<16 - 1
	mediumSize = 1<<24 - 1
	longSize   = 1<<32 - 1
)

// A dataType is a type as written, before its character set is known. BINARY
// and BLOB are text in the binary character set, as they are to the server.
type dataType struct {
	change.Type
	charsetClause
	labels []literal
	// sized marks TEXT(n) and BLOB(n), whose Size is in characters.
	sized bool
	// binaryCollation marks the BINARY attribute, as in CHAR(3) BINARY.
	binaryCollation bool
	zerofill        bool
	serial          bool
	// unsupported names what makes the type one that we can't express.
	unsupported string
}

var integerBytes = map[string]int64{
	"TINYINT": 1, "INT1": 1, "BOOL": 1, "BOOLEAN": 1, "SMALLINT": 2, "INT2": 2,
	"MEDIUMINT": 3, "INT3": 3, "MIDDLEINT": 3, "INT": 4, "INTEGER": 4, "INT4": 4, "BIGINT": 8, "INT8": 8,
}

var largeSizes = map[string]int64{
	"TINYTEXT": tinySize, "TEXT": plainSize, "MEDIUMTEXT": mediumSize, "LONGTEXT": longSize,
	"TINYBLOB": tinySize, "BLOB": plainSize, "MEDIUMBLOB": mediumSize, "LONGBLOB": longSize,
}

var temporalKinds = map[string]change.Kind{
	"DATE": change.Date, "DATETIME": change.DateTime, "TIMESTAMP": change.Timestamp, "TIME": change.Time,
}

var shapes = wordSet(`GEOMETRY POINT LINESTRING POLYGON MULTIPOINT MULTILINESTRING MULTIPOLYGON
	GEOMETRYCOLLECTION GEOMCOLLECTION`)

func (p *parser) dataType() dataType {
	if p.peek().kind != wordToken {
		p.unexpected("a type")
	}
	plain := p.session.MariaDB && p.accept("MARIADB_SCHEMA", ".") // its own meaning, whatever sql_mode says
	name := strings.ToUpper(p.next().text)
	var t dataType

	if !p.numericType(name, &t) && !p.stringType(name, &t) && !p.otherType(name, &t) {
		t.unsupported = "the type " + name
		if p.at("(") {
			p.group()
		}
	}
	if !p.session.isMySQL8() && !plain && (p.session.hasMode(modeOracle) && (name == "DATE" || name == "BLOB") ||
		p.session.hasMode(modeMaxDB) && name == "TIMESTAMP") {
		t.unsupported = "what " + name + " means under this sql_mode"
	}
	return t
}

// dimensions reads an optional (size) or (size, scale) and counts the numbers.
func (p *parser) dimensions() (size int64, scale, given int) {
	if !p.accept("(") {
		return 0, 0, 0
	}
	size, given = p.integer(), 1
	if p.accept(",") {
		scale, given = int(p.integer()), 2
	}
	p.expect(")")
	return size, scale, given
}

func (p *parser) sizeOr(absent int64) int64 {
	if size, _, given := p.dimensions(); given > 0 {
		return size
	}
	return absent
}

func (p *parser) numericType(name string, t *dataType) bool {
	switch name {
	case "SERIAL":
		t.Type, t.serial = change.Type{Kind: change.Int, Size: 8, Unsigned: true}, true
	case "DECIMAL", "DEC", "NUMERIC", "FIXED":
		t.Kind = change.Decimal
		if t.Size, t.Scale, _ = p.dimensions(); t.Size == 0 && t.Scale == 0 {
			t.Size = 10
		}
	case "FLOAT", "FLOAT4", "DOUBLE", "FLOAT8", "REAL":
		p.floatType(name, t)
	case "YEAR", "SQL_TSI_YEAR":
		t.Kind = change.Year
		if p.sizeOr(4) == 2 {
			t.unsupported = "the type YEAR(2)"
		}
		p.skipAny("SIGNED", "UNSIGNED", "ZEROFILL")
	default:
		if integerBytes[name] == 0 {
			return false
		}
		t.Kind, t.Size = change.Int, integerBytes[name]
		displayWidth := p.sizeOr(0)
		t.Boolean = t.Size == 1 && (displayWidth == 1 || name == "BOOL" || name == "BOOLEAN")
	}
	for p.atAny("SIGNED", "UNSIGNED", "ZEROFILL") {
		t.Unsigned = t.Unsigned || !p.at("SIGNED")
		t.zerofill = p.next().is("ZEROFILL") || t.zerofill
	}
	t.Boolean = t.Boolean && !t.Unsigned // the server forgets the width then
	if t.Size > 255 || t.Scale > 38 {
		p.fail(fmt.Errorf("%s has too many digits", name))
	}
	return true
}

func (p *parser) floatType(name string, t *dataType) {
	const singlePrecisionBits = 24
	t.Kind = change.Double
	if name == "FLOAT" || name == "FLOAT4" || name == "REAL" && p.session.hasMode(modeRealAsFloat) {
		t.Kind = change.Float
	}
	p.accept("PRECISION")
	switch size, scale, given := p.dimensions(); {
	case given == 2:
		t.Size, t.Scale = size, scale
	case size > singlePrecisionBits:
		t.Kind = change.Double
	}
}

func (p *parser) stringType(name string, t *dataType) bool {
	switch name {
	case "NATIONAL", "NCHAR", "NVARCHAR":
		t.charset = "utf8mb3"
		if name == "NATIONAL" {
			name = p.next().keyword()
		}
		t.Fixed = !strings.HasSuffix(name, "VARCHAR") && !p.acceptAny("VARYING", "VARCHAR", "VARCHARACTER")
		t.Size = p.sizeOr(1)
	case "CHAR", "CHARACTER":
		t.Fixed = !p.accept("VARYING")
		t.Size = p.sizeOr(1)
	case "VARCHAR", "VARCHARACTER":
		t.Size = p.sizeOr(1)
	case "BINARY", "VARBINARY":
		t.charset, t.Fixed, t.Size = binaryCharset, name == "BINARY", p.sizeOr(1)
	case "LONG":
		t.Large, t.Size = true, mediumSize
		if p.accept("VARBINARY") {
			t.charset = binaryCharset
		} else if !p.accept("CHAR", "VARYING") && !p.accept("CHARACTER", "VARYING") {
			p.acceptAny("VARCHAR", "VARCHARACTER")
		}
	default:
		if largeSizes[name] == 0 {
			return false
		}
		t.Large, t.Size = true, largeSizes[name]
		if strings.HasSuffix(name, "BLOB") {
			t.charset = binaryCharset
		}
		if size, _, given := p.dimensions(); size > 0 || given > 0 && p.session.isMySQL8() {
			t.Size, t.sized = size, true
		}
	}
	t.Kind = change.Text
	return true
}

func (p *parser) otherType(name string, t *dataType) bool {
	switch {
	case temporalKinds[name] != 0:
		t.Kind, t.Scale = temporalKinds[name], int(min(p.sizeOr(0), 6))
	case name == "ENUM":
		t.Kind, t.labels = change.Enum, p.labels()
	case name == "SET":
		t.Kind, t.labels = change.Set, p.labels()
	case name == "BIT":
		t.Kind, t.Size = change.Bit, min(max(p.sizeOr(1), 1), 64)
	case name == "JSON" && p.session.MariaDB:
		t.Type = change.Type{Kind: change.Text, Large: true, Size: longSize}
		t.charsetClause = charsetClause{"utf8mb4", "utf8mb4_bin"}
	case name == "JSON":
		t.Kind = change.JSON
	case ownTypes[name] > 0 && p.session.MariaDB:
		t.Type = ownType(name)
	case name == "VECTOR":
		t.Kind, t.Size = change.Embedding, p.sizeOr(2048)
	case shapes[name]:
		t.Kind, t.Shape = change.Geometry, strings.Replace(strings.ToLower(name), "geomc", "geometryc", 1)
	default:
		return false
	}
	return true
}

func (p *parser) labels() []literal {
	var labels []literal
	p.expect("(")
	for more := true; more; more = p.accept(",") {
		label, ok := p.stringLiteral()
		if !ok {
			p.unexpected("a label")
		}
		labels = append(labels, label)
	}
	p.expect(")")
	return labels
}

// acceptTypeAttribute reads one of the attributes that choose a collation.
func (p *parser) acceptTypeAttribute(t *dataType) bool {
	switch {
	case p.accept("BINARY"):
		t.binaryCollation = true
	case p.accept("ASCII"):
		t.charset = "latin1"
	case p.accept("UNICODE"):
		t.charset = "ucs2"
	case p.accept("BYTE"):
		t.charset = binaryCharset
	default:
		return p.acceptCharset(&t.charsetClause)
	}
	return true
}

// A resolver completes the types of one table's columns.
type resolver struct {
	Session
	// tableCollation is empty where it is unknown.
	tableCollation string
	// converting means that tableCollation overrides what columns say.
	converting bool
	// printedByServer marks the output of SHOW CREATE TABLE.
	printedByServer bool
}

func (r resolver) resolve(written dataType) (change.Type, error) {
	t := written.Type
	if written.unsupported != "" {
		return t, fmt.Errorf("%s is not supported", written.unsupported)
	}
	if !hasCharset(t) {
		return t, nil
	}
	collation, err := r.columnCollation(written)
	if err != nil {
		return t, err
	}
	charset := charsetOf(collation)
	for _, label := range written.labels {
		text, ok := r.textOf(label, charset)
		if r.printedByServer && label.kind == stringLiteral {
			text, ok = label.text, holds("utf8mb4", label.text)
		}
		if !ok {
			return t, fmt.Errorf("can't tell what the label %q is in %s", abbreviate(label.text), charset)
		}
		if charset != binaryCharset {
			text = strings.TrimRight(text, " ")
		}
		t.Labels = append(t.Labels, text)
	}
	if written.sized {
		t.Size = largeSizeFor(t.Size * int64(charsets[charset].charBytes))
	}
	return withCollation(t, collation), nil
}

func (r resolver) columnCollation(written dataType) (string, error) {
	collation, err := r.collation(written.charsetClause, r.tableCollation)
	switch {
	case err != nil:
		return "", err
	case collation == "":
		return "", errors.New("it takes the default character set, which is unknown")
	case collation == binaryCharset:
		return collation, nil
	case r.converting && written.charset != "":
		return r.tableCollation, nil
	case r.converting:
		collation = r.tableCollation
	}
	if written.binaryCollation && collation != binaryCharset {
		return charsetOf(collation) + "_bin", nil
	}
	return collation, nil
}

func hasCharset(t change.Type) bool {
	return t.IsCollated() || t.Kind == change.Enum || t.Kind == change.Set
}

// withCollation gives a text type its collation, and the form that follows.
func withCollation(t change.Type, collation string) change.Type {
	t.Charset, t.Collation = charsetOf(collation), collation
	t.CharBytes = charsets[t.Charset].charBytes
	if t.Kind != change.Text {
		return t
	}
	if bytes := t.Size * int64(t.CharBytes); !t.Large && !t.Fixed && bytes > plainSize {
		t.Large, t.Size = true, largeSizeFor(bytes)
	}
	if collation == binaryCharset {
		return change.Type{Kind: change.Binary, Size: t.Size, Fixed: t.Fixed, Large: t.Large}
	}
	return t
}

// converted returns what CONVERT TO CHARACTER SET makes of an existing type.
func (s Session) converted(t change.Type, collation string) (change.Type, error) {
	if !hasCharset(t) || t.Charset == binaryCharset {
		return t, nil
	}
	charset := charsetOf(collation)
	// The server keeps the labels' bytes and reads them in the new character set.
	for _, label := range t.Labels {
		sameBytes := charset == t.Charset ||
			isASCII(label) && extendsASCII(charset) && extendsASCII(t.Charset) ||
			isUTF8(t.Charset) && isUTF8(charset) && holds(charset, label)
		if !sameBytes {
			return t, fmt.Errorf("the label %q may not survive conversion to %s", abbreviate(label), charset)
		}
	}
	// MySQL takes the length of a VARCHAR that overflows for bytes, like a TEXT's.
	charBytes := int64(charsets[charset].charBytes)
	if t.Large || s.isMySQL8() && t.Size*charBytes > plainSize {
		t.Large = true
		t.Size = largeSizeFor(characters(t) * charBytes)
	}
	return withCollation(t, collation), nil
}

// characters returns how many characters a string type is sure to hold.
func characters(t change.Type) int64 {
	if t.Large {
		return t.Size / int64(max(t.CharBytes, 1))
	}
	return t.Size
}

func largeSizeFor(bytes int64) int64 {
	for _, size := range [...]int64{tinySize, plainSize, mediumSize} {
		if bytes <= size {
			return size
		}
	}
	return longSize
}

// HasDoubtfulLabels reports whether the labels that [ParseCreateTable] gave a
// type may differ from the real ones. The server prints definitions in utf8mb3,
// in information_schema too, so that an emoji in a label shows as a question mark.
func HasDoubtfulLabels(t *change.Type) bool {
	if t.CharBytes < 4 && t.Charset != binaryCharset {
		return false
	}
	return strings.Contains(strings.Join(t.Labels, ""), "?")
}
