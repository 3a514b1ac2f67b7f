package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

func (a *arena) intoFiles(follows bool) contender {
	return a.ours("files", follows, func(name string) (string, error) { return "file:" + filepath.Join(a.dir, name), nil },
		func(name string) error { return a.checkFiles(filepath.Join(a.dir, name)) })
}

// debeziumSettings are for the same bare envelopes, with the larger batches that its manual suggests for speed.
var debeziumSettings = map[string]string{
	"key.converter.schemas.enable": "false", "value.converter.schemas.enable": "false", "tombstones.on.delete": "false",
	"max.batch.size": "8192", "max.queue.size": "32768", "poll.interval.ms": "10",
}

func (a *arena) compileDebezium() (err error) {
	if a.connector == nil {
		a.connector, err = testenv.CompileDebezium(a.dir)
	}
	return err
}

func (a *arena) debezium(who string, follows bool) contender {
	// runUntil counts from Debezium's start until done, which sees its last line.
	runUntil := func(name string, done func(lastLine []byte) bool) (sample, error) {
		dir := filepath.Join(a.dir, name)
		err := cmp.Or(os.MkdirAll(dir, 0o777), a.compileDebezium())
		if err != nil {
			return sample{}, err
		}
		path := filepath.Join(dir, "events.jsonl")
		_ = os.Remove(path) // an earlier run's, if there was one
		var cmd *exec.Cmd
		if settings := maps.Clone(debeziumSettings); a.postgres != nil {
			settings["snapshot.mode"], settings["publication.name"] = "no_data", "peers"
			cmd, err = a.connector.PostgresCommand(name, a.postgres, database, path, false, settings)
		} else {
			cmd, err = a.connector.Command(name, a.source, database, path, false, settings)
		}
		if err != nil {
			return sample{}, err
		}
		return a.execute(cmd, func() (bool, error) { return done(lastLine(path)), nil })
	}
	c := contender{name: "Debezium", run: func(run int) (sample, error) {
		name, last := runName(who, follows, run), `"snapshot":"last"`
		if follows { // churn ends with a delete
			last = fmt.Sprintf(`{"before":{"id":%d,`, a.lastDeleted())
		}
		s, err := runUntil(name, func(line []byte) bool {
			return bytes.Contains(line, []byte(last)) && bytes.Contains(line, []byte(`"after":null`)) == follows
		})
		if err != nil {
			return s, err
		}
		return s, a.checkFiles(filepath.Join(a.dir, name))
	}}
	if follows {
		c.prepare = func(run int) error {
			name := runName(who, follows, run)
			if a.postgres != nil {
				return a.createSlot(name)
			}
			_, err := runUntil(name, func([]byte) bool { return a.connector.HasStreamed(name) })
			return err
		}
	}
	return c
}

// lastLine returns nil unless a file ends in a whole line.
func lastLine(path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	_, _ = file.Seek(-4096, io.SeekEnd) // a shorter file is read whole
	text, _ := io.ReadAll(io.LimitReader(file, 4096))
	text, whole := bytes.CutSuffix(text, []byte("\n"))
	if !whole {
		return nil
	}
	return text[bytes.LastIndexByte(text, '\n')+1:]
}

// checkFiles adds up each after image of orders and takes away each before. What is left must
// have the source's count and quantities, and the very bytes that every other run has left.
func (a *arena) checkFiles(dir string) error {
	paths, err := filepath.Glob(filepath.Join(dir, "*.jsonl"))
	var got replay
	if a.postgres != nil {
		got.byID = map[int64]imageSums{}
	}
	for i := 0; i < len(paths) && err == nil; i++ {
		err = got.addFile(paths[i])
	}
	return cmp.Or(err, a.checkReplay(&got), os.RemoveAll(dir))
}

func (a *arena) checkReplay(got *replay) error {
	var want imageSums
	if err := a.db.QueryRowContext(a.ctx, "SELECT COUNT(*), SUM(id * quantity) FROM orders").Scan(&want.rows, &want.quantities); err != nil {
		return err
	}
	a.imageChecksums = cmp.Or(a.imageChecksums, got.checksums)
	if want.checksums = a.imageChecksums; got.imageSums != want {
		return fmt.Errorf("the events add up to %+v, and should to %+v", got.imageSums, want)
	}
	return nil
}

type imageSums struct{ rows, quantities, checksums int64 }

// A replay adds up images. For events that lack their before images, it keeps what each order has added.
type replay struct {
	imageSums
	byID map[int64]imageSums
}

func (r *replay) addFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for lines.Buffer(make([]byte, 1<<20), 1<<20); lines.Scan(); {
		r.add(lines.Bytes())
	}
	return lines.Err()
}

func (r *replay) add(event []byte) {
	rest, isRow := bytes.CutPrefix(event, []byte(`{"before":`))
	if !isRow {
		return
	}
	before, rest, _ := bytes.Cut(rest, []byte(`,"after":`))
	after, _, _ := bytes.Cut(rest, []byte(`,"source":`))
	gone, come := sumsOf(before), sumsOf(after)
	if id := cmp.Or(numberIn(after, `"id":`), numberIn(before, `"id":`)); r.byID != nil {
		gone, r.byID[id] = r.byID[id], come
	}
	r.imageSums = imageSums{r.rows + come.rows - gone.rows, r.quantities + come.quantities - gone.quantities, r.checksums + come.checksums - gone.checksums}
}

func numberIn(image []byte, label string) int64 {
	_, rest, _ := bytes.Cut(image, []byte(label))
	digits, _, _ := bytes.Cut(rest, []byte(","))
	n, _ := strconv.ParseInt(string(digits), 10, 64) // 0 makes the sum wrong
	return n
}

func sumsOf(image []byte) imageSums {
	if string(image) == "null" {
		return imageSums{}
	}
	return imageSums{1, numberIn(image, `"id":`) * numberIn(image, `"quantity":`), int64(crc32.ChecksumIEEE(image))}
}
