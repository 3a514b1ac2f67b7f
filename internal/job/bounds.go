package job

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// A StartMode says where a job with no checkpoint begins.
type StartMode int

// The values of startup.mode. Only the first two copy existing rows.
const (
	StartInitial   StartMode = iota // copy the tables, then follow the binlog
	StartSnapshot                   // copy the tables and end, reading no binlog
	StartEarliest                   // follow from the oldest binlog that the server has
	StartLatest                     // follow from the binlog's present end
	StartSpecific                   // follow from Start.File and Offset, or after Start.GTIDs
	StartTimestamp                  // follow from Start.Time
)

var startModes = []string{"initial", "snapshot", "earliest", "latest", "specific", "timestamp"}

func (m StartMode) String() string { return startModes[m] }

// CopiesHistory reports whether the mode copies the rows that tables already have.
func (m StartMode) CopiesHistory() bool { return m == StartInitial || m == StartSnapshot }

// A Start is where a job begins, unless it has a checkpoint. Fields that Mode doesn't use are zero.
type Start struct {
	Mode StartMode
	// File and Offset, which is at least 4, are where the first event to read begins.
	// StartSpecific has them, or GTIDs, or both.
	File   string
	Offset uint64
	// GTIDs are the transactions to take as done, as MySQL or MariaDB writes them, without spaces.
	GTIDs string
	// LSN takes the place of those three for PostgreSQL.
	LSN string
	// Done is what Debezium has read of a slot that StartEarliest begins in.
	Done change.Done
	// SkipEvents is how many events to pass over at that place, and SkipRows how many rows of the next.
	SkipEvents, SkipRows int
	// Time, in UTC, is that of the earliest change to take.
	Time time.Time
}

// A StopMode says when a job ends by itself.
type StopMode int

// The values of stop.mode.
const (
	StopNever     StopMode = iota // also with StartSnapshot, which ends regardless
	StopLatest                    // once every table is copied and the job has caught up
	StopSpecific                  // at Stop.File and Offset
	StopTimestamp                 // at Stop.Time
)

var stopModes = []string{"never", "latest", "specific", "timestamp"}

func (m StopMode) String() string { return stopModes[m] }

// A Stop is where a job ends. Fields that Mode doesn't use are zero.
type Stop struct {
	Mode StopMode
	// File and Offset are the place at or before which the last transaction to take ends.
	File   string
	Offset uint64
	// LSN takes their place for PostgreSQL.
	LSN string
	// Time, in UTC, is that of the latest change to take.
	Time time.Time
}

// Position is where StopSpecific ends, as change.Log.Parse reads it.
func (s *Stop) Position() string { return cmp.Or(s.LSN, fmt.Sprintf("%s:%d", s.File, s.Offset)) }

const (
	keyJobMode     = "env.job.mode"
	keyStartupMode = "source.startup.mode"
	keyStartFile   = "source.startup.specific-offset.file"
	keyStartOffset = "source.startup.specific-offset.pos"
	keyStartGTIDs  = "source.startup.specific-offset.gtid-set"
	keySkipEvents  = "source.startup.specific-offset.skip-events"
	keySkipRows    = "source.startup.specific-offset.skip-rows"
	keyStartLSN    = "source.startup.specific-offset.lsn"
	keyStopLSN     = "source.stop.specific-offset.lsn"
	keyStartTime   = "source.startup.timestamp"
	keyStopMode    = "source.stop.mode"
	keyStopFile    = "source.stop.specific-offset.file"
	keyStopOffset  = "source.stop.specific-offset.pos"
	keyStopTime    = "source.stop.timestamp"
)

var boundOptions = []option{{
	key: keyStartupMode, fallback: "initial",
	help:    "Where a job with no checkpoint begins. See [Start and stop](start-and-stop.md).",
	binding: parsed(choices(startModes), parseStartMode, func(d *draft) *StartMode { return &d.job.Source.Start.Mode }),
}, {
	key:     keyStartFile,
	help:    "The binlog file at which `specific` starts.",
	binding: parsed("file name", parseBinlogFile, func(d *draft) *string { return &d.job.Source.Start.File }),
}, {
	key:     keyStartOffset,
	help:    "The position in that file.",
	binding: parsed("number", parseOffset, func(d *draft) *uint64 { return &d.job.Source.Start.Offset }),
}, {
	key:     keyStartGTIDs,
	help:    "The transactions that `specific` takes as done, with or in place of a file and position.",
	binding: parsed("GTID set", parseGTIDs, func(d *draft) *string { return &d.job.Source.Start.GTIDs }),
}, {
	key:     keySkipEvents,
	help:    "How many events `specific` passes over.",
	binding: count(func(d *draft) *int { return &d.job.Source.Start.SkipEvents }),
}, {
	key:     keySkipRows,
	help:    "How many rows it then passes over.",
	binding: count(func(d *draft) *int { return &d.job.Source.Start.SkipRows }),
}, {
	key:     keyStartLSN,
	help:    "Where `specific` starts in a PostgreSQL slot that already exists, such as `16/B374D848`.",
	binding: parsed("LSN", parseLSN, func(d *draft) *string { return &d.job.Source.Start.LSN }),
}, {
	key:     keyStartTime,
	help:    "Where `timestamp` starts: milliseconds since 1970, or a time such as `2026-01-31T08:00:00Z`.",
	binding: parsed("time", parseInstant, func(d *draft) *time.Time { return &d.job.Source.Start.Time }),
}, {
	key:     keyDebeziumOffset,
	help:    "Debezium's last offset, as JSON. The job [takes over](migrating-from-debezium.md) from there, and writes after its records.",
	binding: binding{takes: "text", apply: (*draft).setDebeziumOffset},
}, {
	key: keyStopMode, fallback: "never",
	help:    "When the job exits 0 by itself. `latest` finishes every backfill, and catches up with the source as it was at the start.",
	binding: enum(stopModes, func(d *draft) *StopMode { return &d.job.Source.Stop.Mode }),
}, {
	key:     keyStopFile,
	help:    "The binlog file at which `specific` stops.",
	binding: parsed("file name", parseBinlogFile, func(d *draft) *string { return &d.job.Source.Stop.File }),
}, {
	key:     keyStopOffset,
	help:    "The position in that file.",
	binding: parsed("number", parseOffset, func(d *draft) *uint64 { return &d.job.Source.Stop.Offset }),
}, {
	key:     keyStopLSN,
	help:    "Where `specific` stops in PostgreSQL's WAL.",
	binding: parsed("LSN", parseLSN, func(d *draft) *string { return &d.job.Source.Stop.LSN }),
}, {
	key:     keyStopTime,
	help:    "Where `timestamp` stops, written like `startup.timestamp`.",
	binding: parsed("time", parseInstant, func(d *draft) *time.Time { return &d.job.Source.Stop.Time }),
}}

func parseStartMode(text string) (StartMode, error) {
	aliases := map[string]StartMode{"snapshot-only": StartSnapshot, "committed-offset": StartEarliest}
	if mode, found := aliases[strings.ToLower(strings.ReplaceAll(text, "_", "-"))]; found {
		return mode, nil
	}
	return parseEnum[StartMode](startModes, text)
}

var (
	binlogFile = regexp.MustCompile(`^[^/\\]+\.\d+$`)
	gtidEntry  = regexp.MustCompile(`^(?i:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}((:[a-z_]\w*)?:\d+(-\d+)?)+|\d+-\d+-\d+)$`)
)

func parseBinlogFile(text string) (string, error) {
	if !binlogFile.MatchString(text) {
		return "", fmt.Errorf("%s is not a binlog file; write it as SHOW BINARY LOGS does, as in binlog.000042", tree.Shown(text))
	}
	return text, nil
}

func parseOffset(text string) (uint64, error) {
	const firstEvent = 4
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, fmt.Errorf("%s is not a binlog position; write a whole number, in digits only", tree.Shown(text))
	}
	return max(n, firstEvent), nil
}

func parseGTIDs(text string) (string, error) {
	set := strings.Join(strings.Fields(text), "")
	for entry := range strings.SplitSeq(set, ",") {
		if !gtidEntry.MatchString(entry) {
			return "", fmt.Errorf("%s is not a GTID set; write it as SELECT @@gtid_executed does", tree.Shown(text))
		}
	}
	return set, nil
}

func parseInstant(text string) (time.Time, error) {
	const leastMillis, mostMillis = 1e11, 1e14
	if millis, err := strconv.ParseInt(text, 10, 64); err == nil {
		if millis != 0 && (millis < leastMillis || millis >= mostMillis) {
			return time.Time{}, fmt.Errorf("%s doesn't look like milliseconds since 1970; write 13 digits", tree.Shown(text))
		}
		return time.UnixMilli(millis).UTC(), nil
	}
	t, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "T", 1))
	if err != nil {
		return t, fmt.Errorf("%s is not a time with a zone; write milliseconds since 1970, or 2026-01-31T08:00:00Z", tree.Shown(text))
	}
	return t.UTC(), nil
}

func shortKey(key string) string { return strings.TrimPrefix(key, "source.") }

// checkBounds leaves a Start and a Stop that are complete and agree.
func (d *draft) checkBounds() {
	start, stop := &d.job.Source.Start, &d.job.Source.Stop
	if d.failed[keyStartupMode] || d.failed[keyStopMode] {
		return
	}
	if start.Mode == StartSnapshot && stop.Mode != StopNever {
		d.errs.Addf(d.at(keyStopMode), "'startup.mode = snapshot' can't be combined with 'stop.mode = %s'; "+
			"remove one, or use 'startup.mode = initial' for a consistent copy", stop.Mode)
		return
	}
	d.applyJobMode()
	if d.given[keyDebeziumOffset] != nil {
		d.onlyFor(false, "a start without Debezium's offset", keyStartFile, keyStartOffset, keyStartGTIDs, keyStartLSN, keySkipEvents, keySkipRows)
	} else if !d.onlyWith(start.Mode == StartSpecific, keyStartupMode, "specific", keyStartFile, keyStartOffset, keyStartGTIDs, keyStartLSN, keySkipEvents, keySkipRows) {
		*start = Start{Mode: start.Mode, Time: start.Time}
	} else if d.readsPostgres() {
		d.needs(keyStartupMode, "specific", keyStartLSN)
	} else if d.given[keyStartGTIDs] == nil || d.given[keyStartFile] != nil || d.given[keyStartOffset] != nil {
		d.needs(keyStartupMode, "specific", keyStartFile, keyStartOffset)
	}
	if d.onlyWith(start.Mode == StartTimestamp, keyStartupMode, "timestamp", keyStartTime) {
		d.needs(keyStartupMode, "timestamp", keyStartTime)
	} else {
		start.Time = time.Time{}
	}
	if !d.onlyWith(stop.Mode == StopSpecific, keyStopMode, "specific", keyStopFile, keyStopOffset, keyStopLSN) {
		stop.File, stop.Offset, stop.LSN = "", 0, ""
	} else if d.readsPostgres() {
		d.needs(keyStopMode, "specific", keyStopLSN)
	} else {
		d.needs(keyStopMode, "specific", keyStopFile, keyStopOffset)
	}
	if d.onlyWith(stop.Mode == StopTimestamp, keyStopMode, "timestamp", keyStopTime) {
		d.needs(keyStopMode, "timestamp", keyStopTime)
	} else {
		stop.Time = time.Time{}
	}
	if !stop.Time.IsZero() && stop.Time.Before(start.Time) {
		d.errs.Addf(d.at(keyStopTime), "'stop.timestamp' is before 'startup.timestamp'; correct one")
	}
	if stop.LSN != "" && stop.LSN < start.LSN {
		d.errs.Addf(d.at(keyStopLSN), "'stop.specific-offset' is before 'startup.specific-offset'; correct one")
	}
	if stop.File != "" && len(stop.File) == len(start.File) && (stop.File < start.File || stop.File == start.File && stop.Offset < start.Offset) {
		d.errs.Addf(d.at(keyStopFile), "'stop.specific-offset' is before 'startup.specific-offset'; correct one")
	}
}

// applyJobMode gives a batch job an end, if it has none.
func (d *draft) applyJobMode() {
	source := &d.job.Source
	switch {
	case !d.batch || source.Start.Mode == StartSnapshot || source.Stop.Mode != StopNever:
	case d.given[keyStopMode] == nil:
		source.Stop.Mode = StopLatest
		if d.given[keyJobMode] == nil {
			d.warnf("job.mode is BATCH by default, so the job ends once it has caught up; set job.mode = STREAMING in env to keep following")
		}
	case d.given[keyJobMode] != nil:
		d.errs.Addf(d.at(keyJobMode), "'job.mode = BATCH' can't be combined with 'stop.mode = never'; remove one")
	}
}

// onlyWith returns chosen. If that is false, it objects to any of the keys that only that mode uses.
func (d *draft) onlyWith(chosen bool, modeKey, mode string, keys ...string) bool {
	for _, key := range keys {
		switch v := d.given[key]; {
		case chosen || v == nil:
		case d.job.Source.Start.Mode == StartSnapshot && strings.HasPrefix(key, "source."):
			d.errs.Addf(v.At, "'startup.mode = snapshot' can't be combined with '%s'; remove one", shortKey(key))
		case v.Literal:
			d.warnf("%s: '%s' is ignored without '%s = %s'", v.At, shortKey(key), shortKey(modeKey), mode)
		default:
			d.errs.Addf(v.At, "'%s' requires '%s = %s'.", shortKey(key), shortKey(modeKey), mode)
		}
	}
	return chosen
}

func (d *draft) needs(modeKey, mode string, keys ...string) {
	for _, key := range keys {
		if d.given[key] == nil {
			d.errs.Addf(d.at(modeKey), "'%s = %s' requires '%s'.", shortKey(modeKey), mode, shortKey(key))
		}
	}
}
