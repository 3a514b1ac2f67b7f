package testenv

import (
	"bytes"
	_ "embed" // for the source below
	"fmt"
	"hash/crc32"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
)

//go:embed java/Capture.java
var captureSource []byte

// Debezium is its MySQL and PostgreSQL connectors, embedded in a program that writes each record as a line.
type Debezium struct {
	dir, classPath string
}

// CompileDebezium prepares the program in a directory.
func CompileDebezium(dir string) (*Debezium, error) {
	jars, err := locate("get-jars", "debezium")
	if err != nil {
		return nil, err
	}
	d := &Debezium{dir: dir, classPath: filepath.Join(jars, "*") + string(filepath.ListSeparator) + dir}
	source := filepath.Join(dir, "Capture.java")
	if err := os.WriteFile(source, captureSource, 0o600); err != nil {
		return nil, err
	}
	if output, err := exec.Command("javac", "-proc:none", "-cp", d.classPath, source).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compile %s: %w\n%s", source, err, output)
	}
	return d, nil
}

// Command returns one that copies a database into a file until it is killed. Its
// lines are whole records, or else their values alone. A run of the same name resumes.
func (d *Debezium) Command(name string, server *MySQL, database, file string, wholeRecords bool, properties map[string]string) (*exec.Cmd, error) {
	host, port, err := net.SplitHostPort(server.Addr)
	if err != nil {
		return nil, err
	}
	base := filepath.Join(d.dir, name)
	settings := map[string]string{
		"connector.class":         "io.debezium.connector.mysql.MySqlConnector",
		"schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory", "schema.history.internal.file.filename": base + ".history",
		"database.hostname": host, "database.port": port, "database.user": "root", "database.connectionTimeZone": "UTC",
		"database.server.id": fmt.Sprint(1000 + crc32.ChecksumIEEE([]byte(name))%1e9), "database.include.list": database,
	}
	return d.command(name, file, wholeRecords, settings, properties)
}

// PostgresCommand is Command for that source. The name is also the slot's.
func (d *Debezium) PostgresCommand(name string, server *Postgres, database, file string, wholeRecords bool, properties map[string]string) (*exec.Cmd, error) {
	host, port, err := net.SplitHostPort(server.Addr)
	if err != nil {
		return nil, err
	}
	return d.command(name, file, wholeRecords, map[string]string{
		"connector.class": "io.debezium.connector.postgresql.PostgresConnector", "plugin.name": "pgoutput", "slot.name": name, "publication.name": name,
		"database.hostname": host, "database.port": port, "database.user": "postgres", "database.dbname": database,
	}, properties)
}

func (d *Debezium) command(name, file string, wholeRecords bool, settings, properties map[string]string) (*exec.Cmd, error) {
	base := filepath.Join(d.dir, name)
	maps.Copy(settings, map[string]string{"name": name, "topic.prefix": name, "offset.storage.file.filename": base + ".offsets", "offset.flush.interval.ms": "500"})
	maps.Copy(settings, properties)
	mode := map[bool]string{true: "records", false: "values"}[wholeRecords]
	return exec.Command("java", "-XX:+UseParallelGC", "-Duser.timezone=UTC", "-cp", d.classPath, "Capture", base+".properties", file, mode),
		writeProperties(base+".properties", settings)
}

// HasStreamed reports whether the run of a name has stored an offset from after its snapshot.
func (d *Debezium) HasStreamed(name string) bool {
	offsets, err := os.ReadFile(filepath.Join(d.dir, name+".offsets"))
	return err == nil && bytes.Contains(offsets, []byte(`"pos"`)) &&
		(!bytes.Contains(offsets, []byte(`"snapshot"`)) || bytes.Contains(offsets, []byte(`"snapshot_completed":true`)))
}
