package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// An inbox is a directory with a file for each request, apart from the journal that only the writer may touch. "" is none.
type inbox string

func (dir inbox) file(r change.Request) string { return filepath.Join(string(dir), r.ID+".json") }

// Ask implements changelog.Transport.
func (dir inbox) Ask(_ context.Context, r change.Request) error {
	if dir == "" {
		return errors.New("a job without --state takes no requests; start it again, and it prints every table afresh")
	}
	text, err := sink.EncodeRequest(r)
	if err != nil {
		return err
	}
	return cannotKeep(replaceFile(dir.file(r), text))
}

// Requests implements changelog.Transport.
func (dir inbox) Requests(context.Context) (requests []change.Request, _ error) {
	if dir == "" {
		return nil, nil
	}
	files, err := os.ReadDir(string(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, cannotKeep(err)
	}
	for _, file := range files {
		if filepath.Ext(file.Name()) != ".json" {
			continue
		}
		var r change.Request
		path := filepath.Join(string(dir), file.Name())
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) { // dismissed just now
			continue
		} else if err == nil {
			r, err = sink.DecodeRequest(text)
		}
		if err != nil {
			return nil, fmt.Errorf("read the request %s: %w; delete it", path, err)
		}
		requests = append(requests, r)
	}
	return requests, nil
}

// Dismiss implements changelog.Transport.
func (dir inbox) Dismiss(_ context.Context, requests []change.Request) error {
	for _, r := range requests {
		if err := os.Remove(dir.file(r)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return cannotKeep(err)
		}
	}
	return nil
}
