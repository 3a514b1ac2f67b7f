package cli

import (
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"slices"
	"sync"
)

// A redactor is the last line of defence for passwords. Each write is a whole message.
type redactor struct {
	out   io.Writer
	mutex sync.RWMutex
	// redactions has one for each reading of the job. A password that was replaced stays a secret.
	redactions []func(string) string
}

func (r *redactor) add(redact func(string) string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.redactions = append(r.redactions, redact)
}

func (r *redactor) Write(message []byte) (int, error) {
	_, err := io.WriteString(r.out, r.text(string(message)))
	return len(message), err
}

func (r *redactor) text(text string) string {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	for _, redact := range slices.Backward(r.redactions) {
		text = redact(text)
	}
	return text
}

// attribute masks a value before it becomes JSON. Afterwards a password could
// hide behind an escape, and masking one could break the syntax.
func (r *redactor) attribute(_ []string, a slog.Attr) slog.Attr {
	switch value := a.Value.Any().(type) {
	case bool, int64, uint64, float64:
		return a
	case []string:
		masked := make([]string, len(value))
		for i, text := range value {
			masked[i] = r.text(text)
		}
		return slog.Any(a.Key, masked)
	default:
		if a.Value.Kind() == slog.KindTime {
			return a
		}
		return slog.String(a.Key, r.text(fmt.Sprint(value)))
	}
}

var login = regexp.MustCompile(`(://[^:/\s]*:).*@`)

// maskLogins hides the password of anything that looks like a URL.
func maskLogins(text string) string { return login.ReplaceAllString(text, "$1***@") }
