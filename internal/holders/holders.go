// Package holders has the queries that name the session which is in a job's way, for sources and sinks alike.
// Each gives at most one row of one column. None selects a statement's text, which may hold values.
package holders

// MySQL takes a table's database and name. It needs SELECT on the Performance Schema, and prefers a session that writes.
// A job's own sessions are known by their named locks.
const MySQL = `SELECT CONCAT('session ', t.PROCESSLIST_ID, ' of ', t.PROCESSLIST_USER, '@', t.PROCESSLIST_HOST)
	FROM performance_schema.metadata_locks l JOIN performance_schema.threads t ON t.THREAD_ID = l.OWNER_THREAD_ID
	WHERE l.OBJECT_SCHEMA = ? AND l.OBJECT_NAME = ? AND l.LOCK_STATUS = 'GRANTED' AND t.PROCESSLIST_ID IS NOT NULL AND l.OWNER_THREAD_ID NOT IN
		(SELECT OWNER_THREAD_ID FROM performance_schema.metadata_locks WHERE OBJECT_TYPE = 'USER LEVEL LOCK' AND OBJECT_NAME LIKE 'tailrace-writer-%')
	ORDER BY l.LOCK_TYPE = 'SHARED_READ', t.PROCESSLIST_TIME DESC LIMIT 1`

// MySQLGuess is for a server that doesn't show its metadata locks. It needs PROCESS.
const MySQLGuess = `SELECT CONCAT('perhaps session ', p.ID, ' of ', p.USER, ', whose transaction is the oldest that is idle')
	FROM information_schema.INNODB_TRX x JOIN information_schema.PROCESSLIST p ON p.ID = x.trx_mysql_thread_id
	WHERE p.COMMAND = 'Sleep' AND p.TIME > 2 ORDER BY x.trx_started LIMIT 1`

// Postgres takes a table's quoted name, and prefers a session that writes.
const Postgres = `SELECT concat('session ', a.pid, ' of ', a.usename, '@' || host(a.client_addr))
	FROM pg_locks l JOIN pg_stat_activity a USING (pid)
	WHERE l.relation = to_regclass($1) AND a.datname = current_database() AND l.granted AND a.application_name <> 'tailrace'
	ORDER BY l.mode = 'AccessShareLock', a.xact_start LIMIT 1`

// PostgresOldestWriter names the session whose transaction has been writing for longest.
const PostgresOldestWriter = `SELECT concat('session ', pid, ' of ', usename, '@' || host(client_addr))
	FROM pg_stat_activity WHERE backend_xid IS NOT NULL ORDER BY age(backend_xid) DESC LIMIT 1`
