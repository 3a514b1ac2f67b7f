package rows

import (
	"encoding/hex"
	"strings"
	"testing"
)

func unhex(text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

// nested is {"a": [1, "x"]}.
const nested = "00 0100 1800 0b00 0100 020c00 61 0200 0c00 050100 0c0a00 0178"

// documents gives each stored document's text, or "" if it is malformed.
var documents = map[string]string{
	"":                                    "null",
	"04 02":                               "false",
	"05 0080":                             "-32768",
	"0a ffffffffffffffff":                 "18446744073709551615",
	"0b 0000000000000080":                 "-0.0",
	"0b 00003426f56b0c43":                 "1e15",
	"0b 0100000000000000":                 "5e-324",
	"0c 05 22 0a 1f c3a9":                 `"\"\n\u001fé"`,
	"0f f6 04 03 02 7ecd":                 "-1.50",
	"0f 0b 08 ffffffffffffffff":           `"-00:00:00.000001"`,
	"0f 0f 3a" + strings.Repeat("00", 58): `"base64:type15:` + strings.Repeat("A", 76) + `\nAA=="`,
	"03 01000000 0d000000 07ffffffff":     "[-1]",
	nested:                                `{"a": [1, "x"]}`,
	"0b 000000000000f07f":                 "",
	"0c 05 61":                            "",
	"02 0100 0700 020000":                 "", // an array that holds itself
	"0d":                                  "",
}

func TestJSONPrintsAsTheServerDoes(t *testing.T) {
	for stored, want := range documents {
		if got, err := appendJSON(nil, unhex(stored), false); (err != nil) != (want == "") || err == nil && string(got) != want {
			t.Errorf("%s gives %s, %v; want %s", stored, got, err, want)
		}
	}
}

func diff(operation byte, path string) string {
	text := string([]byte{operation, byte(len(path))}) + path
	if operation != diffRemove {
		text += "\x02\x04\x01" // true
	}
	return text
}

// patches gives the text of nested after each list of differences, or "" if they don't fit.
var patches = map[string]string{
	diff(diffReplace, "$.a[last]"):                             `{"a": [1, true]}`,
	diff(diffInsert, "$.a[9]"):                                 `{"a": [1, "x", true]}`,
	diff(diffRemove, "$.a[last-1]"):                            `{"a": ["x"]}`,
	diff(diffInsert, `$."a\"b"`) + diff(diffInsert, "$.b"):     `{"a": [1, "x"], "b": true, "a\"b": true}`,
	diff(diffRemove, "$.a") + diff(diffReplace, "$.a"):         "",
	diff(diffReplace, "$.a[2]"):                                "",
	diff(diffReplace, "$.a[0]")[:len(diff(diffRemove, "$.a"))]: "",
}

func TestJSONDifferencesApplyInOrder(t *testing.T) {
	for diffs, want := range patches {
		if got, err := appendPatchedJSON(nil, unhex(nested), []byte(diffs)); (err != nil) != (want == "") || err == nil && string(got) != want {
			t.Errorf("%q gives %s, %v; want %s", diffs, got, err, want)
		}
	}
}

func FuzzJSON(f *testing.F) {
	for stored := range documents {
		f.Add(unhex(stored), []byte{})
	}
	for diffs := range patches {
		f.Add(unhex(nested), []byte(diffs))
	}
	f.Fuzz(func(t *testing.T, stored, diffs []byte) {
		_, _ = appendPatchedJSON(nil, stored, diffs)
		plain, err := appendJSON(nil, stored, false)
		unpatched, errToo := appendPatchedJSON(nil, append([]byte{}, stored...), nil)
		if (err == nil) != (errToo == nil) || err == nil && string(plain) != string(unpatched) {
			t.Errorf("no differences turn %s, %v into %s, %v", plain, err, unpatched, errToo)
		}
	})
}
