package verify

import (
	"context"
	"reflect"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// readyReplay has a changelog replayed for all the tables that are to be compared, as files hold them all. It starts again once a copy has changed.
func (v *verifier) readyReplay(t *catalog.Table) {
	if v.Sink.Replay == nil || reflect.DeepEqual(v.replayed[t.Name], t.Copy) {
		return
	}
	v.forgetReplay()
	v.replayed = map[change.TableName]*change.Copy{}
	var copies []*change.Copy
	for _, name := range v.names {
		if other := v.saved.Lookup(name); other != nil && other.State == catalog.Live {
			v.replayed[name], copies = other.Copy, append(copies, other.Copy)
		}
	}
	v.replay = v.Sink.Replay(copies, v.Job.Source.SpillDir)
}

func (v *verifier) forgetReplay() {
	if v.replay != nil {
		v.replay.Close()
	}
}

func (v *verifier) scanCopy(ctx context.Context, c *change.Copy, l change.Lookup, each func(row [][]byte) error) error {
	if v.replay != nil {
		return v.replay.Scan(ctx, c, l, each)
	}
	return v.Sink.Reader.Scan(ctx, c, l, each)
}
