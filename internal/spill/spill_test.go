package spill

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"
)

func TestAFileGivesBackWhatTheDiskCannotRead(t *testing.T) {
	f, err := Create(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	random, secret := rand.New(rand.NewPCG(1, 0)), []byte("4111-1111-1111-1111")
	var want []byte
	for range 100 {
		from, piece := random.IntN(len(want)+1), bytes.Repeat(secret, 1+random.IntN(5000))
		want = append(want[:from], piece...)
		if n, err := f.WriteAt(piece, int64(from)); err != nil || n != len(piece) {
			t.Fatal(n, err)
		}
		from = random.IntN(len(want))
		if got, err := io.ReadAll(io.NewSectionReader(f, int64(from), int64(len(want)-from))); err != nil || !bytes.Equal(got, want[from:]) {
			t.Fatalf("other bytes came back from %d on: %v", from, err)
		}
	}
	if stored, err := io.ReadAll(f.file); err != nil || len(stored) < len(want) || bytes.Contains(stored, secret) {
		t.Errorf("the disk has %d bytes of %d, or shows the secret: %v", len(stored), len(want), err)
	}
}
