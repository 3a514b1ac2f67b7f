package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
)

// format rises when an older version could no longer read a checkpoint.
const format = 1

// An envelope is one stored entry.
type envelope struct {
	Format   int             `json:"format"`
	Checksum uint32          `json:"checksum"`
	Body     json.RawMessage `json:"body"`
}

func seal(stored any) ([]byte, error) {
	body, err := json.Marshal(stored)
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, `{"format":%d,"checksum":%d,"body":%s}`, format, crc32.ChecksumIEEE(body), body), nil
}

var errNewerFormat = errors.New("the checkpoint was written by a newer version of tailrace, and is left as it is; upgrade this one")

func unseal(entry []byte, into any) error {
	var e envelope
	switch err := json.Unmarshal(entry, &e); {
	case e.Format > format:
		return fmt.Errorf("%w (its format is %d, and this version reads %d)", errNewerFormat, e.Format, format)
	case err != nil:
		return err
	case e.Format != format || crc32.ChecksumIEEE(e.Body) != e.Checksum:
		return errors.New("its checksum is wrong")
	default:
		return json.Unmarshal(e.Body, into)
	}
}

func damaged(entry string, err error) error {
	if errors.Is(err, errNewerFormat) {
		return err
	}
	// The cause is not wrapped, as a cut-off entry must not pass for a cut connection.
	return fmt.Errorf("%w (entry %s: %s), and is left as it is; restore the sink from a backup, "+
		"or start anew under another --name with sink.data_save_mode = DROP_DATA", ErrCorrupt, entry, err.Error())
}
