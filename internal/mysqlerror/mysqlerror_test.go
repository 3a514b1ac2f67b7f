package mysqlerror

import (
	"maps"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

func TestNumbersAreTheServersOwn(t *testing.T) {
	testenv.SkipIfShort(t)
	db := testenv.StartMySQL(t, testenv.MySQLOptions{}).DB(t, "")
	all := maps.Clone(passing)
	maps.Copy(all, passingWrites)
	delete(all, 3)    // of the file layer, which the server doesn't list
	delete(all, 1021) // MySQL has given these up, and MariaDB has not
	delete(all, 1152)
	for code, want := range all {
		var name string
		if err := db.QueryRow("SELECT ERROR_NAME FROM performance_schema.events_errors_summary_global_by_error WHERE ERROR_NUMBER = ?", code).Scan(&name); err != nil || name != want {
			t.Errorf("the server calls %d %q, not %s (%v)", code, name, want, err)
		}
	}
}
