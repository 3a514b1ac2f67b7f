package mysql

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestServersThatCannotBeFollowedAreRefused(t *testing.T) {
	for want, s := range map[string]server{
		"'scan.binlog.newly-added-table.snapshot.enabled'": {version: 50725, variables: map[string]string{"version": "5.7.25-OceanBase_CE-v4.3.5"}},
		"upgrade it to 5.7": {version: 50651, variables: map[string]string{"version": "5.6.51-log"}},
		"--log-bin":         {version: 80402, variables: map[string]string{"log_bin": "OFF"}},
	} {
		if got := fmt.Sprint(errors.Join(s.settingProblems()...)); !strings.Contains(got, want) {
			t.Errorf("%v gave %s, want %s", s.variables, got, want)
		}
	}
}
