# Two writers of the same rows, through the access method and from different nodes. Each statement
# touches rows on every node.

setup
{
    SET client_min_messages = warning;
    CREATE ZONE IF NOT EXISTS z WITH PARTITIONS = 3, REPLICAS = 2;
    CREATE TABLE d (k int PRIMARY KEY, v int) ZONE z;
    CREATE TABLE bag (k int, v int) COLOCATE BY (k) ZONE z;
    INSERT INTO d SELECT i, 0 FROM generate_series(1, 9) i;
    INSERT INTO bag SELECT i % 9, 0 FROM generate_series(1, 18) i;
    CREATE OR REPLACE FUNCTION one() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
}
teardown { DROP TABLE d, bag; }

session a
setup           { BEGIN; }
step a_update   { UPDATE d SET v = v + one(); }
step a_delete   { DELETE FROM d WHERE k > one(); }
step a_move     { UPDATE d SET k = k + 100; }
step a_stay
{
    UPDATE d SET k = (SELECT min(i) FROM generate_series(100 * k, 100 * k + 99) i
                      WHERE colocate.partition_of('d', i) = colocate.partition_of('d', k));
}
step a_insert   { INSERT INTO d SELECT i, 1 FROM generate_series(10, 18) i; }
step a_twins    { UPDATE bag SET v = 1 WHERE ctid IN (SELECT min(ctid) FROM bag GROUP BY k); }
step a_commit   { COMMIT; }
step a_rollback { ROLLBACK; }

session b on node2
step b_begin_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM d; }
step b_update   { UPDATE d SET v = v + 10 * one(); }
step b_if_zero  { DELETE FROM d WHERE v = one() - 1; }
step b_move     { UPDATE d SET k = k + 200; }
step b_twice    { UPDATE d SET k = k + 200 FROM generate_series(2, 19) i WHERE k = i / 2; }
step b_again    { WITH m AS (UPDATE d SET k = k + 200 RETURNING k) DELETE FROM d USING m WHERE d.k = m.k - 200; }
step b_relock
{
    WITH m AS (UPDATE d SET k = k + 200 RETURNING k)
    SELECT count(*) FROM m, LATERAL (SELECT FROM d WHERE k = m.k - 200 FOR UPDATE) s;
}
step b_remerge  { MERGE INTO d USING (VALUES (1), (1)) s (i) ON k = i WHEN MATCHED THEN UPDATE SET k = 201; }
step b_fetch
{
    BEGIN;
    DECLARE c CURSOR FOR SELECT k FROM d WHERE k = 1 FOR UPDATE;
    SAVEPOINT s;
    MOVE c;
    ROLLBACK TO s;
}
step b_current  { DELETE FROM d WHERE CURRENT OF c; }
step b_merge    { MERGE INTO d USING generate_series(1, 9) i ON k = i WHEN MATCHED THEN UPDATE SET v = v + 10 * one(); }
step b_upsert   { INSERT INTO d SELECT i, 10 FROM generate_series(1, 18) i ON CONFLICT (k) DO UPDATE SET v = d.v + 10; }
step b_ignore   { INSERT INTO d SELECT i, 10 FROM generate_series(10, 18) i ON CONFLICT DO NOTHING; }
step b_twins    { DELETE FROM bag WHERE ctid IN (SELECT max(ctid) FROM bag WHERE v = 0 GROUP BY k); }
step b_commit   { COMMIT; }

session c on node3
step check
{
    SELECT count(*), sum(k) AS k, sum(v) AS v, (SELECT count(*) || '/' || sum(v) FROM bag) AS bag,
        (SELECT count(*) FROM colocate.verify()) AS faults
    FROM d;
}

# The second writer waits, and goes on with the new version.
permutation a_update b_update a_commit check
permutation a_update b_if_zero a_commit check
permutation a_update b_move a_commit check
permutation a_update b_merge a_commit check
permutation a_delete b_update a_commit check

# It cannot follow a row to another partition.
permutation a_move b_update a_commit check
permutation a_move b_update a_rollback check
permutation b_fetch a_move a_commit b_current b_commit check

# But it can if the new key has the same partition.
permutation a_stay b_update a_commit check
permutation b_fetch a_stay a_commit b_current b_commit check

# Nor does it blame the other writer if it meets a row again that it has moved itself.
permutation a_update b_twice a_commit check
permutation a_update b_again a_commit check
permutation a_update b_relock a_commit check
permutation a_update b_remerge a_commit check

permutation a_insert b_upsert a_commit check
permutation a_insert b_upsert a_rollback check
permutation a_delete b_upsert a_commit check

# A backup gives each of two equal rows to one writer, and neither waits.
permutation a_twins b_twins a_commit check

permutation b_begin_rr a_update b_update a_commit b_commit check
permutation b_begin_rr a_insert a_commit b_ignore b_commit check
