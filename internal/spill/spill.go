// Package spill is the temporary file for whatever doesn't fit in memory.
//
// Invariant: the disk never holds a readable row. The log's rows spill before any
// column is left out, so each file is encrypted under a key that dies with the process.
package spill

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"os"
)

// Storage is read and written at any offset, by one goroutine at a time.
type Storage interface {
	io.ReaderAt
	io.WriterAt
	Close()
}

// A File is Storage on disk.
type File struct {
	file    *os.File
	key     cipher.Block
	scratch []byte
}

// Create makes a file in dir, or for "" in the system's temporary directory. It is unlinked, so it goes with the process, however that ends.
func Create(dir string) (*File, error) {
	var secret [16]byte
	_, _ = rand.Read(secret[:]) // it never fails
	key, err := aes.NewCipher(secret[:])
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "tailrace-*")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &File{file: file, key: key}, nil
}

// keystream returns the cipher's counter mode from an offset on.
func (f *File) keystream(offset int64) cipher.Stream {
	var block [aes.BlockSize]byte
	binary.BigEndian.PutUint64(block[8:], uint64(offset/aes.BlockSize))
	stream, skipped := cipher.NewCTR(f.key, block[:]), block[:offset%aes.BlockSize]
	stream.XORKeyStream(skipped, skipped)
	return stream
}

// WriteAt implements io.WriterAt.
func (f *File) WriteAt(p []byte, offset int64) (written int, err error) {
	const step = 64 << 10
	for stream := f.keystream(offset); written < len(p) && err == nil; {
		f.scratch = append(f.scratch[:0], p[written:min(len(p), written+step)]...)
		stream.XORKeyStream(f.scratch, f.scratch)
		var n int
		n, err = f.file.WriteAt(f.scratch, offset+int64(written))
		written += n
	}
	return written, err
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(p, offset)
	f.keystream(offset).XORKeyStream(p[:n], p[:n])
	return n, err
}

// Close frees the file's space.
func (f *File) Close() { _ = f.file.Close() }
