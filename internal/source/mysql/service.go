package mysql

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// A service is who runs a server, which decides how its settings are changed. The empty one is the user.
type service string

const (
	amazonRDS    service = "Amazon RDS"
	amazonAurora service = "Amazon Aurora"
	azure        service = "Azure Database for MySQL"
	cloudSQL     service = "Cloud SQL"
)

func serviceOf(variables map[string]string, addr string) service {
	host, _, _ := net.SplitHostPort(addr)
	switch version := variables["version"]; {
	case variables["aurora_version"] != "":
		return amazonAurora
	case strings.HasPrefix(variables["basedir"], "/rdsdbbin/"):
		return amazonRDS
	case strings.Contains(version, "-azure"), strings.HasSuffix(strings.ToLower(host), ".mysql.database.azure.com"):
		return azure
	case strings.Contains(version, "-google"):
		return cloudSQL
	default:
		return ""
	}
}

// settingCure says how to give a global variable a value for good.
func (s *server) settingCure(name, value string) error {
	plain := strings.Trim(value, "'")
	switch {
	case s.service == amazonRDS:
		return fmt.Errorf("set %s = %s in its DB parameter group", name, plain)
	case s.service == amazonAurora:
		return fmt.Errorf("set %s = %s in its DB cluster parameter group, and reboot the writer", name, plain)
	case s.service == azure:
		return fmt.Errorf("run: az mysql flexible-server parameter set --resource-group GROUP --server-name SERVER --name %s --value %s", name, plain)
	case s.service == cloudSQL:
		return fmt.Errorf("add %s=%s to its database flags", name, strings.ToLower(plain))
	case s.mariaDB || s.version < 80000:
		return change.Fixed(fmt.Sprintf("put %s = %s in its option file, and ", name, plain), "SET GLOBAL "+name+" = "+value)
	default:
		return change.Fixed("", "SET PERSIST "+name+" = "+value)
	}
}

// logBinCures say how a service turns the binlog on.
var logBinCures = map[service]string{
	"":           "start the server with --log-bin and a --server-id",
	amazonRDS:    "turn on automated backups, with a retention period above 0",
	amazonAurora: "set binlog_format = ROW in its DB cluster parameter group, reboot the writer, and connect to that",
	azure:        "connect to a Flexible Server, where it is always on",
	cloudSQL:     "turn on point-in-time recovery, as by: gcloud sql instances patch INSTANCE --enable-bin-log",
}

const (
	day = 24 * time.Hour
	// A binlog that is kept for less than shortRetention won't outlast a weekend.
	shortRetention, advisedRetention = 3 * day, 7 * day
)

// retention returns how long the server keeps its binlog as of now, or 0 if that is not set, and whether the user may see that.
func (s *server) retention(conn *wire.Conn) (kept time.Duration, isKnown bool, err error) {
	query := "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('binlog_expire_logs_seconds', 'expire_logs_days', 'binlog_expire_logs_auto_purge')"
	switch s.service {
	case cloudSQL:
		return 0, false, nil
	case amazonRDS, amazonAurora:
		query = "SELECT name, value FROM mysql.rds_configuration WHERE name = 'binlog retention hours'"
	}
	rows, err := conn.Query(query)
	if change.IsTransient(err) {
		return 0, false, err
	}
	units := map[string]time.Duration{"binlog_expire_logs_seconds": time.Second, "expire_logs_days": day, "binlog retention hours": time.Hour}
	for _, row := range rows {
		if row[1] == "OFF" {
			return 0, true, nil
		}
		amount, _ := strconv.ParseFloat(row[1], 64) // NULL is none
		kept = cmp.Or(kept, time.Duration(amount*float64(units[row[0]])))
	}
	return kept, len(rows) > 0, nil
}

// retentionFindings tell of a binlog that is purged soon. To some services no retention at all is what 0 means.
func (s *server) retentionFindings(conn *wire.Conn) ([]change.Finding, error) {
	kept, isKnown, err := s.retention(conn)
	if err != nil {
		return nil, err
	}
	cure := s.settingCure("binlog_expire_logs_seconds", fmt.Sprint(int(advisedRetention.Seconds()))).Error()
	if s.variables["binlog_expire_logs_seconds"] == "" {
		cure = s.settingCure("expire_logs_days", fmt.Sprint(int(advisedRetention/day))).Error()
	}
	switch s.service {
	case amazonRDS, amazonAurora:
		if cure = fmt.Sprintf("run: CALL mysql.rds_set_configuration('binlog retention hours', %d)", int(advisedRetention.Hours())); !isKnown {
			return []change.Finding{{Advice: true, Text: fmt.Sprintf("the source is %s, which purges its binlog as soon as it can unless 'binlog retention hours' is set, "+
				"and the job can't see that without SELECT on mysql.rds_configuration; %s", s.service, cure)}}, nil
		}
	case cloudSQL:
		return []change.Finding{{Advice: true, Text: "the source is Cloud SQL, which keeps its binlog for as long as its transaction log retention says, and a job that is " +
			"stopped for longer must copy everything again; run: gcloud sql instances patch INSTANCE --retained-transaction-log-days=7"}}, nil
	}
	switch {
	case kept == 0 && s.service != "":
		return []change.Finding{{Text: fmt.Sprintf("the source is %s and has no binlog retention set, so it purges its binlog as soon as it can, "+
			"and a job that stops or falls behind must copy everything again; %s", s.service, cure)}}, nil
	case kept > 0 && kept < shortRetention:
		return []change.Finding{{Advice: true, Text: fmt.Sprintf("the source keeps its binlog for only %s, and a job that is "+
			"stopped for longer must copy everything again; %s", kept, cure)}}, nil
	default:
		return nil, nil
	}
}
