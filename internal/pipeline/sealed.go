package pipeline

import (
	"context"
	"crypto/aes"
	"crypto/cipher"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A sealingReader encrypts the keys of a table with a SecretOrder, since the checkpoint holds those at which its chunks end.
type sealingReader struct {
	change.Reader
	cipher cipher.AEAD
}

func sealKeys(reader change.Reader, secret []byte) (change.Reader, error) {
	block, err := aes.NewCipher(secret)
	if err != nil {
		return nil, err
	}
	sealer, err := cipher.NewGCMWithRandomNonce(block)
	return sealingReader{reader, sealer}, err
}

// sealing gives a read its range in the clear, and seals the key that it returns.
func (s sealingReader) sealing(t *change.Table, r change.Range, read func(change.Range) (change.Key, error)) (sealed change.Key, err error) {
	if !t.SecretOrder {
		return read(r)
	}
	if r, err = s.opened(r); err != nil {
		return nil, err
	}
	key, err := read(r)
	for _, part := range key {
		sealed = append(sealed, s.cipher.Seal(nil, nil, part, nil))
	}
	return sealed, err
}

func (s sealingReader) opened(r change.Range) (change.Range, error) {
	var bounds [2]change.Key
	for i, bound := range []change.Key{r.After, r.Through} {
		for _, part := range bound {
			opened, err := s.cipher.Open([]byte{}, nil, part, nil)
			if err != nil {
				return r, &change.RecopyError{Reason: "its backfill was begun under another key of the masks"}
			}
			bounds[i] = append(bounds[i], opened)
		}
	}
	return change.Range{After: bounds[0], Through: bounds[1]}, nil
}

func (s sealingReader) Split(ctx context.Context, t *change.Table, r change.Range, rows int) (change.Key, error) {
	return s.sealing(t, r, func(r change.Range) (change.Key, error) { return s.Reader.Split(ctx, t, r, rows) })
}

func (s sealingReader) LastKey(ctx context.Context, t *change.Table, r change.Range) (change.Key, error) {
	return s.sealing(t, r, func(r change.Range) (change.Key, error) { return s.Reader.LastKey(ctx, t, r) })
}

func (s sealingReader) ReadChunk(ctx context.Context, t *change.Table, r change.Range, limit change.ChunkLimit, into *change.Batch) (change.Key, error) {
	return s.sealing(t, r, func(r change.Range) (change.Key, error) { return s.Reader.ReadChunk(ctx, t, r, limit, into) })
}

func (s sealingReader) Orderer(t *change.Table) change.Orderer {
	inner := s.Reader.Orderer(t)
	if inner == nil || !t.SecretOrder {
		return inner
	}
	return func(ctx context.Context, b *change.Batch, sealed []change.Range) (_ change.Ordering, err error) {
		// A sealed part has a nonce of its own, so a key's first tells it from all others.
		ranges, keys := make([]change.Range, len(sealed)), map[string]change.Key{}
		for i, r := range sealed {
			if ranges[i], err = s.opened(r); err != nil {
				return nil, err
			}
			if r.After != nil {
				keys[string(r.After[0])] = ranges[i].After
			}
			if r.Through != nil {
				keys[string(r.Through[0])] = ranges[i].Through
			}
		}
		order, err := inner(ctx, b, ranges)
		return func(b *change.Batch, row int, k change.Key) int { return order(b, row, keys[string(k[0])]) }, err
	}
}
