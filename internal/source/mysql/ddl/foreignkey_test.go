package ddl

import (
	"fmt"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// foreignKeyCases gives each key as its columns, parent, referenced columns, and actions on delete and on update.
var foreignKeyCases = map[string]string{
	"CREATE TABLE t (a INT, CONSTRAINT `x,(` FOREIGN KEY (`a`) REFERENCES `p` (`id`) ON DELETE CASCADE)":                               "[a] d.p [id] 1 0;",
	"CREATE TABLE t (a INT, b INT, FOREIGN KEY k (a, b) REFERENCES o.p (x, y) MATCH FULL ON UPDATE SET NULL ON DELETE NO ACTION)":      "[a b] o.p [x y] 0 2;",
	"CREATE TABLE t (a INT COMMENT 'FOREIGN KEY', CONSTRAINT c CHECK (a > 0), FOREIGN KEY (a) REFERENCES p (id) ON DELETE RESTRICT)":   "",
	"CREATE TABLE t (a INT, FOREIGN KEY (a) REFERENCES t (a) ON DELETE SET NULL, FOREIGN KEY (a) REFERENCES p (id) ON UPDATE CASCADE)": "[a] d.t [a] 2 0;[a] d.p [id] 0 1;",
}

func TestForeignKeysAreTheSameInADefinitionAndInTheLog(t *testing.T) {
	spell := func(keys []change.ForeignKey) (text string) {
		for _, k := range keys {
			text += fmt.Sprintf("%v %s %v %d %d;", k.Columns, k.Parent, k.Referenced, k.OnDelete, k.OnUpdate)
		}
		return text
	}
	for statement, want := range foreignKeyCases {
		printed, err := ParseForeignKeys(statement, change.TableName{Database: "d", Table: "t"}, Session{})
		k := newTracker("d")
		k.session.Database = "d"
		if logged := k.mustFollow(t, statement).Tables[0].ForeignKeys; err != nil || spell(printed) != want || spell(logged) != want {
			t.Errorf("%s has %s and %s, want %s; %v", statement, spell(printed), spell(logged), want, err)
		}
	}
}
