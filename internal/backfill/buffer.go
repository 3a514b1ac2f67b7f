package backfill

import "github.com/tailrace-cdc/tailrace/internal/change"

// A Buffer holds the rows that feeds have gathered for the sink, in a batch for each feed.
type Buffer struct {
	feeds    []*Feed
	bytes    int
	contents Contents
}

// Contents say whether rows of a backfill are among a buffer's, and whether they are the last of one.
type Contents struct{ Chunk, LastChunk bool }

// Gathered is one feed's rows.
type Gathered struct {
	Feed *Feed
	Rows *change.Batch
}

// Recycle gives the batch back, once the sink is done with it.
func (g Gathered) Recycle() { g.Feed.delivered.Put(g.Rows) }

func (b *Buffer) add(f *Feed, bytes int) {
	if !f.buffered {
		f.buffered, b.feeds = true, append(b.feeds, f)
	}
	b.bytes += bytes
}

// Bytes is the memory that the rows take.
func (b *Buffer) Bytes() int { return b.bytes }

// Empty reports whether no feed has gathered anything since the last Take.
func (b *Buffer) Empty() bool { return len(b.feeds) == 0 }

// HasChunk reports whether rows of a backfill are among them.
func (b *Buffer) HasChunk() bool { return b.contents.Chunk }

// Take empties the buffer. Feeds come in the order in which they first gathered.
func (b *Buffer) Take() (all []Gathered, contents Contents) {
	for _, f := range b.feeds {
		if f.gathered.Len() > 0 {
			all = append(all, Gathered{f, f.gathered})
		}
		f.gathered, f.buffered = nil, false
	}
	contents, *b = b.contents, Buffer{}
	return all, contents
}
