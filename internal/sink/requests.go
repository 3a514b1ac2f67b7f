package sink

import (
	"encoding/json"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A StoredName is a change.TableName as format 1 spells it.
type StoredName struct {
	Database string `json:"database,omitempty"`
	Table    string `json:"table"`
	Member   string `json:"member,omitempty"`
}

type storedRequest struct {
	ID     string          `json:"id"`
	All    bool            `json:"all,omitempty"`
	Tables []StoredName    `json:"tables,omitempty"`
	Keys   []change.RowKey `json:"keys,omitempty"`
	CopyID string          `json:"copy_id,omitempty"`
}

// EncodeRequest spells a request as every sink stores it.
func EncodeRequest(r change.Request) ([]byte, error) {
	stored := storedRequest{ID: r.ID, All: r.All, Keys: r.Keys, CopyID: r.CopyID.String()}
	for _, name := range r.Tables {
		stored.Tables = append(stored.Tables, StoredName(name))
	}
	return json.Marshal(stored)
}

// DecodeRequest reverses EncodeRequest.
func DecodeRequest(text []byte) (change.Request, error) {
	var stored storedRequest
	err := json.Unmarshal(text, &stored)
	r := change.Request{ID: stored.ID, All: stored.All, Keys: stored.Keys, CopyID: change.ParseCopyID(stored.CopyID)}
	for _, name := range stored.Tables {
		r.Tables = append(r.Tables, change.TableName(name))
	}
	return r, err
}

// ParseRequests reads stored requests from the first column of a result.
func ParseRequests(rows [][]string) (_ []change.Request, err error) {
	requests := make([]change.Request, len(rows))
	for i, row := range rows {
		if requests[i], err = DecodeRequest([]byte(row[0])); err != nil {
			return nil, fmt.Errorf("a row of %s is damaged: %w; delete it", RequestTable, err)
		}
	}
	return requests, nil
}
