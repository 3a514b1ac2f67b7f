package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
)

func (a *arena) clickHouseURL(database string) (string, error) {
	return "clickhouse://" + a.clickhouse.DirectAddr + "/" + database, nil
}

func (a *arena) intoClickHouse(follows bool) contender {
	return a.ours("clickhouse", follows, a.clickHouseURL, a.checkClickHouse)
}

func (a *arena) checkClickHouse(database string) error { return a.checkRounded(database, false) }

// checkRounded may forgive the last digits of a DOUBLE, which mysql() gets wrong: it reads 0.3125 as 0.31250000000000006.
func (a *arena) checkRounded(database string, rounds bool) error {
	if err := a.check(func(t *table) (string, error) {
		if a.postgres != nil {
			return a.clickhouse.Do(a.ctx, ordersInClickHouse+database+".orders FINAL")
		}
		row := strings.Join(t.inClickHouse, ", ")
		for i := 0; i < len(t.doubles) && rounds; i++ {
			row = strings.ReplaceAll(row, "`"+t.doubles[i]+"`", "round(`"+t.doubles[i]+"`, 9)")
		}
		return a.clickhouse.Do(a.ctx, fmt.Sprintf("SELECT count(), sum(CRC32(concatWithSeparator('|', %s))) FROM %s.%s FINAL", row, database, t.name))
	}); err != nil {
		return err
	}
	_, err := a.clickhouse.Do(a.ctx, "DROP DATABASE "+database+" SYNC")
	return err
}

// clickHouseItself reads the source's one table into a table that tailrace has made, so both fill the same.
func (a *arena) clickHouseItself() contender {
	c, function := a.ours("peer", true, a.clickHouseURL, nil), "mysql"
	if a.workload.fromPostgres {
		function = "postgresql"
	}
	c.name, c.run = "INSERT … SELECT FROM "+function+"()", func(run int) (sample, error) {
		into, table := runName("peer", true, run), a.tables[0].name
		var arguments string
		if a.postgres != nil {
			arguments = fmt.Sprintf("('%s', '%s', '%s', 'postgres', '')", a.postgres.Addr, database, table)
		} else {
			arguments = fmt.Sprintf("('%s', '%s', '%s', 'root', '') SETTINGS mysql_datatypes_support_level = 'decimal,datetime64,date2Date32'", a.source.Addr, database, table)
		}
		s, err := a.timed(func() error {
			_, err := a.clickhouse.Do(a.ctx, "INSERT INTO "+into+"."+table+" SELECT *, 1, 0 FROM "+function+arguments)
			return err
		})
		if err != nil {
			return s, err
		}
		return s, a.checkRounded(into, true)
	}
	return c
}

// goMySQL only decodes, so what is checked is that it has seen as many changes as the source has made.
func (a *arena) goMySQL() contender {
	return contender{name: "go-mysql, decoding only", run: func(int) (sample, error) {
		_, port, _ := net.SplitHostPort(a.source.Addr)
		cmd := exec.Command(a.decoder, "-port", port, "-from", a.start.file, "-from-offset", a.start.offset, "-to", a.end.file, "-to-offset", a.end.offset)
		var printed strings.Builder
		cmd.Env, cmd.Stdout = append(os.Environ(), "GOGC=400"), &printed
		s, err := a.execute(cmd, nil)
		if err != nil {
			return s, err
		}
		var changes, most int
		_, err = fmt.Sscan(printed.String(), &changes)
		if err == nil { // the server also counts updates that change nothing
			err = a.db.QueryRowContext(a.ctx, "SELECT SUM(COUNT_WRITE) FROM performance_schema.table_io_waits_summary_by_table WHERE OBJECT_SCHEMA = ?", database).Scan(&most)
		}
		if err == nil && (changes > most || changes < most*99/100) {
			err = fmt.Errorf("it decoded %d changes of %d", changes, most)
		}
		return s, err
	}}
}
