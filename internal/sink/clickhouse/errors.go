package clickhouse

import (
	"fmt"
	"strings"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// passingCodes are the errors of a server that is overloaded, short of room, stopping, or waiting for
// its Keeper, its replicas or its object store. A test holds each number to its name in the server's own list.
var passingCodes = map[proto.Error]string{
	3: "UNEXPECTED_END_OF_FILE", 32: "ATTEMPT_TO_READ_AFTER_EOF", 33: "CANNOT_READ_ALL_DATA", 75: "CANNOT_WRITE_TO_FILE_DESCRIPTOR",
	76: "CANNOT_OPEN_FILE", 95: "CANNOT_READ_FROM_SOCKET", 96: "CANNOT_WRITE_TO_SOCKET", 159: "TIMEOUT_EXCEEDED",
	160: "TOO_SLOW", 173: "CANNOT_ALLOCATE_MEMORY", 198: "DNS_ERROR", 201: "QUOTA_EXCEEDED", 202: "TOO_MANY_SIMULTANEOUS_QUERIES",
	203: "NO_FREE_CONNECTION", 204: "CANNOT_FSYNC", 209: "SOCKET_TIMEOUT", 210: "NETWORK_ERROR", 216: "QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING",
	225: "NO_ZOOKEEPER", 236: "ABORTED", 241: "MEMORY_LIMIT_EXCEEDED", 242: "TABLE_IS_READ_ONLY", 243: "NOT_ENOUGH_SPACE",
	244: "UNEXPECTED_ZOOKEEPER_ERROR", 252: "TOO_MANY_PARTS", 254: "NO_ACTIVE_REPLICAS", 265: "NO_AVAILABLE_REPLICA",
	279: "ALL_CONNECTION_TRIES_FAILED", 285: "TOO_FEW_LIVE_REPLICAS", 286: "UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE",
	289: "REPLICA_IS_NOT_IN_QUORUM", 319: "UNKNOWN_STATUS_OF_INSERT", 341: "UNFINISHED", 364: "RECEIVED_ERROR_TOO_MANY_REQUESTS",
	369: "ALL_REPLICAS_ARE_STALE", 384: "PART_IS_TEMPORARILY_LOCKED", 394: "QUERY_WAS_CANCELLED", 439: "CANNOT_SCHEDULE_TASK",
	473: "DEADLOCK_AVOIDED", 499: "S3_ERROR", 500: "AZURE_BLOB_STORAGE_ERROR", 517: "CANNOT_ASSIGN_ALTER", 529: "NOT_A_LEADER",
	571: "DATABASE_REPLICATION_FAILED", 667: "NOT_INITIALIZED", 692: "TOO_MANY_MUTATIONS", 733: "TABLE_IS_BEING_RESTARTED",
	735: "QUERY_WAS_CANCELLED_BY_CLIENT", 745: "SERVER_OVERLOADED", 999: "KEEPER_EXCEPTION",
}

func classify(err error) error {
	const accessDenied = 497
	exception, refused := ch.AsException(err)
	switch {
	case err == nil:
		return nil
	case !refused:
		return change.Transient(err)
	case passingCodes[exception.Code] != "" || strings.Contains(exception.Message, "No space left on device"):
		return change.Busy(exception)
	case exception.IsCode(accessDenied):
		return fmt.Errorf("%w; grant that to the sink's user", exception)
	case exception.IsCode(proto.ErrUnknownTable, proto.ErrNoSuchColumnInTable):
		return fmt.Errorf("%w; if it was dropped or altered by hand, run tailrace resync for it", exception)
	default:
		return exception
	}
}
