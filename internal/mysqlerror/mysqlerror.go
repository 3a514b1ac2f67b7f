// Package mysqlerror tells which errors of a MySQL or MariaDB server may pass by themselves.
// A test holds each number that MySQL lists to its name there.
package mysqlerror

// passing holds the errors of a server that is busy, stopping, or has cut one statement short.
var passing = map[uint16]string{
	1037: "ER_OUTOFMEMORY", 1040: "ER_CON_COUNT_ERROR", 1041: "ER_OUT_OF_RESOURCES", 1047: "ER_UNKNOWN_COM_ERROR", // the last also from a Galera node that is not ready
	1053: "ER_SERVER_SHUTDOWN", 1135: "ER_CANT_CREATE_THREAD", 1152: "ER_ABORTING_CONNECTION", 1154: "ER_NET_READ_ERROR_FROM_PIPE",
	1156: "ER_NET_PACKETS_OUT_OF_ORDER", 1157: "ER_NET_UNCOMPRESS_ERROR", 1158: "ER_NET_READ_ERROR", 1159: "ER_NET_READ_INTERRUPTED",
	1160: "ER_NET_ERROR_ON_WRITE", 1161: "ER_NET_WRITE_INTERRUPTED", 1184: "ER_NEW_ABORTING_CONNECTION", 1203: "ER_TOO_MANY_USER_CONNECTIONS",
	LockWaitTimeout: "ER_LOCK_WAIT_TIMEOUT", 1213: "ER_LOCK_DEADLOCK", 1226: "ER_USER_LIMIT_REACHED", 1297: "ER_GET_TEMPORARY_ERRMSG",
	1317: "ER_QUERY_INTERRUPTED", 1412: "ER_TABLE_DEF_CHANGED", 1461: "ER_MAX_PREPARED_STMT_COUNT_REACHED", 1615: "ER_NEED_REPREPARE",
	1637: "ER_TOO_MANY_CONCURRENT_TRXS", 1689: "ER_LOCK_ABORTED", 3024: "ER_QUERY_TIMEOUT", 3032: "ER_SERVER_OFFLINE_MODE",
	3058: "ER_USER_LOCK_DEADLOCK", 3168: "ER_SERVER_ISNT_AVAILABLE", 3169: "ER_SESSION_WAS_KILLED", 4031: "ER_CLIENT_INTERACTION_TIMEOUT",
	4081: "ER_DA_GLOBAL_CONN_LIMIT",
}

// passingOnMariaDB holds those under numbers that MySQL doesn't use.
var passingOnMariaDB = map[uint16]string{1028: "ER_FILSORT_ABORT", 1927: "ER_CONNECTION_KILLED", 1969: "ER_STATEMENT_TIMEOUT"}

// passingWrites holds the errors of a server that is out of room or, as in a failover, read-only.
var passingWrites = map[uint16]string{
	3: "EE_WRITE", 1021: "ER_DISK_FULL", 1026: "ER_ERROR_ON_WRITE", 1030: "ER_GET_ERRNO", 1114: "ER_RECORD_FILE_FULL", 1180: "ER_ERROR_DURING_COMMIT",
	1181: "ER_ERROR_DURING_ROLLBACK", ReadOnly: "ER_OPTION_PREVENTS_STATEMENT", 1598: "ER_BINLOG_LOGGING_IMPOSSIBLE",
	ReadOnlyTransaction: "ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION", 1836: "ER_READ_ONLY_MODE", 1874: "ER_INNODB_READ_ONLY",
	3100: "ER_RUN_HOOK_ERROR", 3101: "ER_TRANSACTION_ROLLBACK_DURING_COMMIT", 3675: "ER_DISK_FULL_NOWAIT", 3989: "ER_SCHEMA_READ_ONLY",
}

// The passing errors that callers tell apart.
const (
	LockWaitTimeout     = 1205
	ReadOnly            = 1290
	ReadOnlyTransaction = 1792
)

// Passes reports whether a statement that reads may succeed if it is tried again.
func Passes(code uint16) bool {
	// A proxy passes on the client library's errors for a server that it can't reach, or has lost.
	lost := code == 2002 || code == 2003 || code == 2006 || code == 2013
	return lost || passing[code] != "" || passingOnMariaDB[code] != ""
}

// PassesForWrite is Passes for a statement that writes.
func PassesForWrite(code uint16) bool { return Passes(code) || passingWrites[code] != "" }
