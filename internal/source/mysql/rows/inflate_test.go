package rows

import (
	"bytes"
	"compress/zlib"
	"testing"
)

func FuzzInflater(f *testing.F) {
	f.Add([]byte("la la la la"))
	f.Add(unhex("81 03 789c 4b4c4a0600"))
	f.Fuzz(func(t *testing.T, input []byte) {
		var z Inflater
		if plain, err := z.Append(nil, input); err == nil && uint64(len(plain)) != bigEndian(input[1:1+input[0]&7]) {
			t.Errorf("%x gave %d bytes", input, len(plain))
		}
		packed := bytes.NewBuffer([]byte{0x83, byte(len(input) >> 16), byte(len(input) >> 8), byte(len(input))})
		writer := zlib.NewWriter(packed)
		if _, err := writer.Write(input); err != nil || writer.Close() != nil {
			t.Fatal(err)
		}
		if plain, err := z.Append([]byte("x"), packed.Bytes()); err != nil || !bytes.Equal(plain[1:], input) {
			t.Errorf("%x came back as %x, %v", input, plain, err)
		}
	})
}
