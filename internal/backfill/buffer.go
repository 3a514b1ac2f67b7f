package backfill

import "github.com/tailrace-cdc/tailrace/internal/change"

// A Buffer holds the rows that feeds have gathered for the sink, in a batch for each feed.
type Buffer struct {
	feeds    []*Feed
	mended   []Gathered
	bytes    int
	contents Contents
}

// Contents say whether rows of a backfill are among a buffer's, whether they are the last of one, and whether rows of a Comparison are.
type Contents struct{ Chunk, LastChunk, Mended bool }

// Gathered is one feed's rows.
type Gathered struct {
	Feed *Feed
	Rows *change.Batch
	// Mended means that they are a Comparison's, and so already in the layout of the copy.
	Mended bool
}

// Recycle gives the batch back, once the sink is done with it.
func (g Gathered) Recycle() {
	if !g.Mended {
		g.Feed.delivered.Put(g.Rows)
	}
}

func (b *Buffer) add(f *Feed, bytes int) {
	if !f.buffered {
		f.buffered, b.feeds = true, append(b.feeds, f)
	}
	b.bytes += bytes
}

// Bytes is the memory that the rows take.
func (b *Buffer) Bytes() int { return b.bytes }

// Empty reports whether no feed has gathered anything since the last Take.
func (b *Buffer) Empty() bool { return len(b.feeds)+len(b.mended) == 0 }

// HasChanges reports whether it holds any rows but those of Comparisons.
func (b *Buffer) HasChanges() bool { return len(b.feeds) > 0 }

// Targets counts the tables in the sink that its changes are for.
func (b *Buffer) Targets() int {
	targets := map[change.TableName]bool{}
	for _, f := range b.feeds {
		targets[f.Copy.Name.Whole()] = true
	}
	return len(targets)
}

// HasChunk reports whether rows of a backfill are among them.
func (b *Buffer) HasChunk() bool { return b.contents.Chunk }

// Take empties the buffer. Feeds come in the order in which they first gathered. Mended rows
// go ahead of them, since any other change to one of those is later.
func (b *Buffer) Take() (all []Gathered, contents Contents) {
	all = b.mended
	for _, f := range b.feeds {
		if f.gathered.Len() > 0 {
			all = append(all, Gathered{Feed: f, Rows: f.gathered})
		}
		f.gathered, f.buffered = nil, false
	}
	contents, *b = b.contents, Buffer{}
	return all, contents
}
