package change

import (
	"context"
	"errors"
)

// LogOf returns a source's Log. For a source without one it returns a log that has
// one position, at which every read is, and no events. So reads need no second protocol.
func LogOf(s *Source) Log {
	if s.Log == nil {
		return noLog{s.Reader}
	}
	return s.Log
}

var errNoLog = errors.New("a job that only takes a snapshot has no log")

type noLog struct{ reader Reader }

func (noLog) Check(context.Context, []TableName) ([]Finding, error) { return nil, nil }
func (noLog) Audit(context.Context) ([]Risk, error)                 { return nil, nil }
func (noLog) Start(context.Context, string) (Bookmark, error)       { return nil, errNoLog }
func (noLog) Watch([]TableName)                                     {}
func (noLog) Parse(string) (Position, error)                        { return nil, errNoLog }
func (noLog) Passed(Bookmark, Position) bool                        { return false }
func (noLog) Head(context.Context) (Position, error)                { return noPosition{}, nil }
func (noLog) Fence(context.Context, Position) error                 { return nil }

func (l noLog) Follow(_ context.Context, _ string, from Bookmark) (Stream, Continuity, error) {
	bookmark, err := l.reader.BookmarkWithoutLog(from)
	if err != nil {
		return nil, SameServer, err
	}
	return emptyStream{bookmark}, SameServer, nil
}

func (l noLog) Probe(_ context.Context, _ string, from Bookmark) error {
	_, err := l.reader.BookmarkWithoutLog(from)
	return err
}

type noPosition struct{}

func (noPosition) Covers(Position) bool { return true }
func (noPosition) String() string       { return "snapshot:0" }

type emptyStream struct{ bookmark Bookmark }

func (emptyStream) Next() (*Event, error)                                { return nil, nil }
func (emptyStream) Ready() <-chan struct{}                               { return nil }
func (emptyStream) Decode(context.Context, *Table, uint64, *Batch) error { return errNoLog }
func (emptyStream) Interpret(context.Context, Schemas) (Effects, error)  { return Effects{}, errNoLog }
func (emptyStream) Position() Position                                   { return noPosition{} }
func (emptyStream) Origin() Origin                                       { return Origin{} }
func (emptyStream) Reached(Position) bool                                { return true }
func (s emptyStream) Bookmark() (Bookmark, error)                        { return s.bookmark, nil }
func (emptyStream) Acknowledge(Bookmark)                                 {}
func (emptyStream) Close()                                               {}
