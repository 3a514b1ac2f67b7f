package job

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// readJobText returns the text of a job file of either syntax.
func readJobText(path string) (string, error) {
	if strings.Contains(path, "://") {
		return "", errors.New("a URL was given in place of the job file; pass URLs with --from and --to")
	}
	data, err := readSmallFile(path)
	if err != nil {
		return "", tree.ProblemAt(tree.Place{Source: path}, "cannot read the job file: %v; check the path, or give the job with --from and --to", err)
	}
	return decodeText(data, path)
}

// readSmallFile reads a file or a pipe. Its errors leave the path out.
func readSmallFile(path string) (data []byte, err error) {
	f, err := os.Open(path)
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(f, tree.MaxFileBytes+1))
		err = errors.Join(err, f.Close())
	}
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		return nil, pathErr.Err
	}
	if len(data) > tree.MaxFileBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", tree.MaxFileBytes>>20)
	}
	return data, err
}

// decodeText returns UTF-8 or UTF-16 data as UTF-8 with \n line ends and no BOM.
func decodeText(data []byte, path string) (string, error) {
	text := string(data)
	if order := utf16Order(data); order != nil {
		if len(data)%2 != 0 {
			return "", tree.ProblemAt(tree.Place{Source: path}, "the file starts as UTF-16 but ends in half a character; save it as UTF-8")
		}
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		text = string(utf16.Decode(units))
	}
	text = strings.TrimLeft(text, "\ufeff")
	text = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(text)
	isControl := func(r rune) bool { return r != '\t' && unicode.IsControl(r) }
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.ContainsFunc(line, isControl) {
			return "", tree.ProblemAt(tree.Place{Source: path, Line: i + 1}, "this line is not text in UTF-8 or UTF-16; save the file as UTF-8, without control characters")
		}
	}
	return text, nil
}

// utf16Order recognises UTF-16 as YAML does: by a BOM or a leading ASCII character.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}
