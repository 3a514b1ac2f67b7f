package files

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"

	"github.com/tailrace-cdc/tailrace/internal/sink/changelog"
)

// Consume implements changelog.Consumer. It reads up to the journal's tail, from the staged lines if those are not in their place yet.
func (d *Directory) Consume(ctx context.Context, _ string, lanes changelog.Lanes, each func(*changelog.Event) error) error {
	state, err := d.journal.read()
	lane, last := lanes.At(0), state.Tail
	lane.Next = max(lane.Next, 1<<changelog.OffsetBits)
	for err == nil && lane.Next < int64(last.File)<<changelog.OffsetBits+last.To {
		number, offset := uint64(lane.Next>>changelog.OffsetBits), lane.Next&(1<<changelog.OffsetBits-1)
		path, start, end := d.file(number), int64(0), int64(math.MaxInt64)
		if number == last.File && offset < last.From {
			end = last.From
		} else if number == last.File {
			path, start, end = d.own(last.Staged), last.From, last.To
		}
		if err = readLines(ctx, path, offset-start, end-offset, lane, each); errors.Is(err, fs.ErrNotExist) && path != d.file(number) {
			err = readLines(ctx, d.file(number), offset, end-offset, lane, each)
		}
		if errors.Is(err, fs.ErrNotExist) {
			lane.HasGap, err = true, nil
		}
		if lane.Next = int64(number+1) << changelog.OffsetBits; number == last.File {
			lane.Next = int64(number)<<changelog.OffsetBits + end
		}
	}
	return err
}

func readLines(ctx context.Context, path string, offset, size int64, lane *changelog.Lane, each func(*changelog.Event) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(io.NewSectionReader(file, offset, size))
	lines.Buffer(make([]byte, 1<<20), math.MaxInt)
	for ctx.Err() == nil && lines.Scan() {
		if err := each(&changelog.Event{Value: lines.Bytes(), Offset: lane.Next}); err != nil {
			return err
		}
		lane.Next += int64(len(lines.Bytes())) + 1
	}
	return errors.Join(lines.Err(), ctx.Err())
}
