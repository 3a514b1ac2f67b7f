package console

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/tailrace-cdc/tailrace/internal/status"
)

const drawEvery = 250 * time.Millisecond

// A Screen keeps a few live lines at the foot of a terminal. What is written to
// it, in whole lines, scrolls above them.
//
// Between writes the terminal is in its ordinary modes, so a killed job leaves nothing to reset.
type Screen struct {
	terminal *os.File

	mu    sync.Mutex
	shown []string
}

// NewScreen returns nil unless out is a terminal that can move its cursor.
func NewScreen(out io.Writer) *Screen {
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &Screen{terminal: file}
}

// Show keeps the lines current until ctx ends, and then takes them away.
func (s *Screen) Show(ctx context.Context, gauge status.Gauge, redact func(string) string) {
	defer s.replace(nil)
	watch(ctx, gauge, drawEvery, func(r reading) {
		columns, rows, err := term.GetSize(int(s.terminal.Fd()))
		if err != nil || columns == 0 || rows == 0 {
			columns, rows = 80, 24
		}
		s.replace(frame(r, columns, rows, redact))
	})
}

func (s *Screen) Write(message []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(message), s.draw(string(message), s.shown)
}

func (s *Screen) replace(lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(lines, s.shown) {
		_ = s.draw("", lines) // a job outlives its terminal
	}
}

// draw takes one write, so that nothing flickers.
func (s *Screen) draw(message string, lines []string) error {
	// Without wrapping, a line takes one row even if its width was misjudged.
	const upAndErase, wrapOff, wrapOn = "\r\x1b[%dA\x1b[J", "\x1b[?7l", "\x1b[?7h"
	var out strings.Builder
	if len(s.shown) > 0 {
		fmt.Fprintf(&out, upAndErase, len(s.shown))
	}
	out.WriteString(message)
	if s.shown = lines; len(lines) > 0 {
		out.WriteString(wrapOff + strings.Join(lines, "\n") + wrapOn + "\n")
	}
	_, err := s.terminal.WriteString(out.String())
	return err
}
