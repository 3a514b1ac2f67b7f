package cli

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
)

func TestJSONLogMasksAPasswordThatJSONWouldEscape(t *testing.T) {
	const password = "se\"sa\x01me"
	var out strings.Builder
	stderr := &redactor{out: &out}
	stderr.add(strings.NewReplacer(password, "***", "4711", "***").Replace)
	log := (&logging{format: jsonFormat}).logger(stderr)
	log.Info(password, "error", errors.New(password), "tables", []string{password}, "rows", 4711)
	want := `"level":"INFO","msg":"***","error":"***","tables":["***"],"rows":4711}` + "\n"
	if !json.Valid([]byte(out.String())) || !strings.HasSuffix(out.String(), want) {
		t.Errorf("got %s", &out)
	}
}

func TestTheFinalErrorKeepsItsLinesAndLosesItsEscapes(t *testing.T) {
	var out strings.Builder
	(&logging{}).fatal(&redactor{out: &out}, "two problems:\n  table a\x1b[2J")
	if want := "tailrace: two problems:\n  table a\\x1b[2J\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}
