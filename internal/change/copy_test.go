package change

import "testing"

// Stamps hold these spellings.
var copyIDs = map[string]CopyID{
	"":                            {},
	"k3xq7mzp2a-12":               {Instance{Token: "k3xq7mzp2a"}, 12, false},
	"k3xq7mzp2a-12-adopted":       {Instance{Token: "k3xq7mzp2a"}, 12, true},
	"k3xq7mzp2a_0_of_3-4":         {Instance{"k3xq7mzp2a", 0, 3}, 4, false},
	"k3xq7mzp2a_2_of_3-4-adopted": {Instance{"k3xq7mzp2a", 2, 3}, 4, true},
	"typed-by-hand-007":           {Instance: Instance{Token: "typed-by-hand-007"}},
}

func TestCopyIDsAreSpeltAsInFormat1(t *testing.T) {
	for text, id := range copyIDs {
		if got := ParseCopyID(text); got != id || id.String() != text {
			t.Errorf("%q is read as %#v, and %#v is spelt %q", text, got, id, id.String())
		}
	}
}

func FuzzParseCopyID(f *testing.F) {
	for text := range copyIDs {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if again := ParseCopyID(text).String(); again != text {
			t.Errorf("%q comes back as %q", text, again)
		}
	})
}
