package mysql

import "testing"

func FuzzParsePosition(f *testing.F) {
	for _, text := range []string{"binlog.000001:4", "a:b.000002:4294967300", ":4", "binlog", "binlog:", "binlog:-1"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := parsePosition(text)
		if err != nil {
			return
		}
		if again, err := parsePosition(p.String()); err != nil || again.String() != p.String() || !again.Covers(p) {
			t.Errorf("%q is read as %v, and that as %v, %v", text, p, again, err)
		}
	})
}
