package sink_test

import (
	"reflect"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

func TestRequestsAreStoredAsInFormat1(t *testing.T) {
	const stored = `{"id":"r","all":true,"tables":[{"database":"d","table":"t"}],"keys":[["MQ=="]],"copy_id":"job-3"}`
	want := change.Request{ID: "r", All: true, Tables: []change.TableName{{Database: "d", Table: "t"}}, Keys: []change.RowKey{{[]byte("1")}},
		CopyID: change.CopyID{Instance: change.Instance{Token: "job"}, Serial: 3}}
	if got, err := sink.DecodeRequest([]byte(stored)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("it is read as %+v, %v", got, err)
	}
	if got, err := sink.EncodeRequest(want); err != nil || string(got) != stored {
		t.Errorf("it is stored as %s, %v", got, err)
	}
}
