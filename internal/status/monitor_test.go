package status

import (
	"log/slog"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

func TestALongAlterIsUnhealthyButNotStuck(t *testing.T) {
	m := NewMonitor("job", change.Pipeline{}, slog.New(slog.DiscardHandler))
	m.SetPhase(Running, "")
	m.heartbeat.SavedAt = time.Now().Add(-time.Hour)
	if s := m.Status(DefaultMaxLag); s.Phase != Stuck || s.Healthy {
		t.Errorf("an hour without a commit gave %+v", s)
	}
	m.SetAltering(true)
	m.wroteAt = m.heartbeat.SavedAt
	if s := m.Status(DefaultMaxLag); s.Phase != Running || s.Healthy {
		t.Errorf("an hour of altering gave %+v", s)
	}
}
