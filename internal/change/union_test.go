package change

import "testing"

// Whatever two members have, and in whichever order they come, the union holds the values of both or doesn't exist.
func TestAUnionHoldsBothTypesInEitherOrder(t *testing.T) {
	varchar := func(size int64) Type {
		return Type{Kind: Text, Size: size, Charset: "latin1", Collation: "latin1_swedish_ci", CharBytes: 1}
	}
	types := []Type{varchar(5), varchar(90), LongText, {Kind: Decimal, Size: 10, Scale: 2}, {Kind: Decimal, Size: 65}, {Kind: Decimal, Size: 6, Scale: 5},
		{Kind: Float}, {Kind: Double}, {Kind: Date}, {Kind: DateTime}, {Kind: DateTime, Scale: 6}, {Kind: Timestamp}, {Kind: Binary, Size: 4}, {Kind: JSON}}
	for _, size := range []int64{1, 2, 3, 4, 8} {
		types = append(types, Type{Kind: Int, Size: size}, Type{Kind: Int, Size: size, Unsigned: true})
	}
	found := map[string]string{}
	for _, a := range types {
		for _, b := range types {
			u, exists := a.union(&b)
			reverse, existsToo := b.union(&a)
			if exists != existsToo || exists && (!a.WidensTo(&u) || !b.WidensTo(&u) || u.Spelling() != reverse.Spelling()) {
				t.Errorf("%s and %s give %s (%t), and in reverse %s (%t)", a.Spelling(), b.Spelling(), u.Spelling(), exists, reverse.Spelling(), existsToo)
			}
			if exists {
				found[a.Spelling()+" + "+b.Spelling()] = u.Spelling()
			}
		}
	}
	for pair, want := range map[string]string{
		"int + int unsigned": "bigint", "tinyint + bigint unsigned": "decimal(20,0)", "int + decimal(10,2)": "decimal(12,2)", "decimal(10,2) + decimal(6,5)": "decimal(13,5)",
		"varchar(5) + varchar(90)": "varchar(90)", "float + double": "double",
		"bigint + double": "", "decimal(65,0) + decimal(10,2)": "", "int + varchar(90)": "", "datetime + timestamp": "",
	} {
		if found[pair] != want {
			t.Errorf("%s is %q, want %q", pair, found[pair], want)
		}
	}
}
