# Advisory locks between sessions of different nodes.  The answers are those of one PostgreSQL.

setup
{
	CREATE TABLE job (id int PRIMARY KEY, done int, far bool);
	SELECT colocate.distribute('job', colocate_by => '{id}');
	INSERT INTO job SELECT generate_series(1, 30), 0;
	UPDATE job SET far = true FROM colocate.tables t JOIN colocate.placements p USING (zone)
		WHERE node = 'node3' AND role = 'primary' AND partition = colocate.partition_of('job', id);
	CREATE VIEW free AS
		SELECT count(*) FILTER (WHERE pg_try_advisory_xact_lock_shared(k)) AS shared,
			   count(*) FILTER (WHERE pg_try_advisory_xact_lock(k)) AS exclusive
		FROM generate_series(1, 6) k;
}
teardown { DROP VIEW free; DROP TABLE job; }

session a
step a_lock       { SELECT pg_advisory_lock(1); }
step a_share      { SELECT pg_advisory_lock_shared(1); }
step a_unlock     { SELECT pg_advisory_unlock(1); }
step a_unshare    { SELECT pg_advisory_unlock_shared(1); }
step a_all        { SELECT count(pg_advisory_lock(k)) FROM generate_series(1, 6) k; }
step a_kinds      { BEGIN; SELECT pg_advisory_xact_lock(1), pg_advisory_xact_lock_shared(2),
					pg_try_advisory_lock(3), pg_try_advisory_lock_shared(4), pg_advisory_lock(0, 5); }
step a_own        { SELECT objid, objsubid, mode FROM pg_locks
					WHERE locktype IN ('advisory', 'userlock') AND pid = pg_backend_pid() ORDER BY 1; }
step a_savepoint  { BEGIN READ ONLY; SAVEPOINT s; SELECT pg_advisory_xact_lock(1), pg_advisory_lock(2); }
step a_back       { ROLLBACK TO s; }
step a_fail       { SELECT 1 / 0; }
step a_begin      { BEGIN; }
step a_serial     { BEGIN ISOLATION LEVEL SERIALIZABLE;
					SELECT count(pg_advisory_xact_lock(k)) FROM generate_series(1, 6) k;
					UPDATE job SET done = 1 WHERE id = 1; }
step a_next       { BEGIN; SELECT id FROM (SELECT id FROM job ORDER BY id OFFSET 0) j
					WHERE pg_try_advisory_xact_lock(id) LIMIT 2; }
step a_any        { BEGIN; SELECT count(*) FROM
					(SELECT FROM job WHERE pg_try_advisory_xact_lock(id) LIMIT 1) j; }
step a_count      { SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid(); }
step a_update     { UPDATE job SET done = done + 1 WHERE far; }
step a_two        { SELECT pg_advisory_lock(2); }
step a_commit     { COMMIT; }
step a_unlock_all { SELECT pg_advisory_unlock_all(); }
step a_discard    { DISCARD ALL; }

session b on node2
step b_lock       { SELECT pg_advisory_lock(1); }
step b_share      { SELECT pg_advisory_lock_shared(1); }
step b_unlock     { SELECT pg_advisory_unlock(1); }
step b_two        { SELECT pg_advisory_lock(2); }
step b_pair       { SELECT pg_try_advisory_xact_lock(0, 5) AS five, pg_try_advisory_xact_lock(0, 1) AS one; }
step b_next       { BEGIN; SELECT id FROM job WHERE pg_try_advisory_xact_lock(id) ORDER BY id LIMIT 2; }
step b_update     { BEGIN; UPDATE job SET done = done + 10 WHERE far; }
step b_commit     { COMMIT; }
step b_timeout    { BEGIN; SET LOCAL lock_timeout = '10ms'; SELECT pg_advisory_lock(1); }
step b_too_long   { BEGIN; SET LOCAL statement_timeout = '100ms'; SELECT pg_advisory_lock(1); }
step b_unlock_all { SELECT pg_advisory_unlock_all(); }

session c on node3
step c_free       { TABLE free; }
step c_lock       { SELECT pg_advisory_xact_lock(1); }
step c_share      { SELECT pg_advisory_xact_lock_shared(1); }

session d on node3
step d_waits      { SELECT locktype, mode, session_node, blocking_session_node
					FROM colocate.lock_waits ORDER BY 3; }
step d_try        { SELECT pg_try_advisory_xact_lock_shared(1); }

# Each kind, and where it ends.
permutation a_kinds c_free b_pair a_own a_commit c_free a_unlock_all c_free
permutation a_all c_free a_discard c_free
permutation a_lock a_lock b_unlock a_unlock c_free a_unlock c_free a_unlock
permutation a_savepoint c_free a_back c_free a_fail a_commit c_free a_unlock_all
permutation a_serial c_free a_commit c_free

# Waiters are served in order, and a newcomer does not pass them.
permutation a_lock b_lock c_lock d_waits a_unlock b_unlock
permutation a_share b_lock d_try c_share a_unshare b_unlock
permutation a_lock b_share c_share a_unlock b_unlock_all

# A holder passes those who wait for it.
permutation a_share b_lock a_share a_lock a_unlock_all b_unlock
permutation a_lock b_lock a_share a_unlock_all b_unlock

# A wait that is given up leaves nothing.
permutation a_lock b_timeout(*) b_commit b_too_long(*) b_commit a_unlock c_free

# Only the rows that are asked for are locked.
permutation a_next b_next c_free a_commit b_commit
permutation a_any a_count a_commit

# Deadlocks: among locks of earlier transactions, of two upgrades, and with row locks.
permutation a_lock b_two a_two b_lock(*) b_unlock_all a_unlock_all
permutation a_share b_share a_lock b_lock(*) b_unlock_all a_unlock_all
permutation a_lock a_begin b_update a_update b_lock(*) b_commit a_commit a_unlock
