package testenv

import (
	"bytes"
	"embed"
	"fmt"
	"hash/crc32"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

//go:embed java
var javaSources embed.FS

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
	avro, err := locate("get-jars", "avro")
	if err == nil {
		err = os.CopyFS(dir, javaSources)
	}
	if err != nil {
		return nil, err
	}
	d := &Debezium{dir: dir, classPath: strings.Join([]string{filepath.Join(jars, "*"), filepath.Join(avro, "*"), dir}, string(filepath.ListSeparator))}
	sources, _ := filepath.Glob(filepath.Join(dir, "java", "*.java")) // the pattern is sound
	if output, err := exec.Command("javac", append([]string{"-proc:none", "-d", dir, "-cp", d.classPath}, sources...)...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compile %s: %w\n%s", sources, err, output)
	}
	return d, nil
}

// Delivering turns a connector's command into one that ends after it has sent so many changes to a broker.
func (d *Debezium) Delivering(cmd *exec.Cmd, to *Kafka, changes int) *exec.Cmd {
	cmd.Args = append(cmd.Args[:slices.Index(cmd.Args, "-cp")+2], "Deliver", cmd.Args[len(cmd.Args)-3], to.Addr, fmt.Sprint(changes))
	return cmd
}

// Together returns one command that runs the connectors of several, and is quick to start.
func Together(commands ...*exec.Cmd) *exec.Cmd {
	all := exec.Command("java", append([]string{"-XX:TieredStopAtLevel=1"}, commands[0].Args[1:]...)...)
	for _, cmd := range commands[1:] {
		all.Args = append(all.Args, cmd.Args[len(cmd.Args)-3:]...)
	}
	return all
}

// ReadAvro returns a command that lists the records of the topics with a prefix, as Apache Avro's own library reads them.
// With latest it reads each value as the last version of its subject.
func (d *Debezium) ReadAvro(broker *Kafka, registry *Registry, prefix string, latest bool) *exec.Cmd {
	return exec.Command("java", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", d.classPath, "ReadAvro",
		broker.Addr, registry.URL, prefix, map[bool]string{true: "latest", false: "own"}[latest])
}

// Offset returns the last that the run of a name has stored, in JSON.
func (d *Debezium) Offset(name string) string {
	offsets, _ := os.ReadFile(filepath.Join(d.dir, name+".offsets")) // it has none yet
	return string(regexp.MustCompile(`\{"[^{}]*"(pos|lsn)"[^{}]*\}`).Find(offsets))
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
	if _, isAvro := settings["value.converter.schema.registry.url"]; isAvro {
		mode = "avro"
	}
	return exec.Command("java", "-XX:+UseParallelGC", "-Duser.timezone=UTC", "-cp", d.classPath, "Capture", base+".properties", file, mode),
		writeProperties(base+".properties", settings)
}

// HasStreamed reports whether the run of a name has stored an offset from after its snapshot.
func (d *Debezium) HasStreamed(name string) bool {
	offsets, err := os.ReadFile(filepath.Join(d.dir, name+".offsets"))
	return err == nil && bytes.Contains(offsets, []byte(`"pos"`)) &&
		(!bytes.Contains(offsets, []byte(`"snapshot"`)) || bytes.Contains(offsets, []byte(`"snapshot_completed":true`)))
}
