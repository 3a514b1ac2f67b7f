package mysql

import (
	"strings"
	"testing"
)

// The marks are those that each service documents. None was tried on the service itself.
func TestEachServiceIsKnownAndGetsItsOwnCure(t *testing.T) {
	for cure, c := range map[string]struct{ variable, value, addr string }{
		"in its DB cluster parameter group": {"aurora_version", "3.08.0", "db:3306"},
		"in its DB parameter group":         {"basedir", "/rdsdbbin/mysql-8.0.40.R1/", "db:3306"},
		"az mysql flexible-server":          {"version", "8.0.21", "Shop.MySQL.database.azure.com:3306"},
		"binlog_format=row to its database": {"version", "8.0.37-google", "10.0.0.3:3306"},
		"SET PERSIST binlog_format = 'ROW'": {"version", "8.4.2", "mysql.database.azure.com.example:3306"},
	} {
		s := server{version: 80402, service: serviceOf(map[string]string{c.variable: c.value}, c.addr)}
		if got := s.settingCure("binlog_format", "'ROW'").Error(); !strings.Contains(got, cure) || logBinCures[s.service] == "" {
			t.Errorf("%v gets the cure %q, want %q", c, got, cure)
		}
	}
}
