# Writers of one unique value, on different nodes and in different partitions.

setup
{
    SET client_min_messages = warning;
    CREATE ZONE IF NOT EXISTS z WITH PARTITIONS = 7, REPLICAS = 2;
    CREATE TABLE t (k int, id int PRIMARY KEY, late int, seat int UNIQUE INITIALLY DEFERRED, v int DEFAULT 0)
        COLOCATE BY (k) ZONE z;
    INSERT INTO t VALUES (1, 1, 1);
}
teardown { DROP TABLE t; }

# DDL then queues at once, where its retries could make other steps seem to wait.
session a
setup           { SET deadlock_timeout = '1ms'; }
step a_begin    { BEGIN; }
step a_insert   { INSERT INTO t VALUES (1, 2, 2); }
step a_seat     { INSERT INTO t VALUES (1, 3, 3, 7); }
step a_delete   { DELETE FROM t WHERE id = 1; }
step a_move     { UPDATE t SET k = 4 WHERE id = 1; }
step a_index    { CREATE UNIQUE INDEX ON t (late); }
step a_twins    { INSERT INTO t SELECT i, i, 1 FROM generate_series(2, 9) i; }
step a_dedup    { DELETE FROM t WHERE id > 1; }
step a_commit   { COMMIT; }
step a_rollback { ROLLBACK; }

session b on node2
step b_begin    { BEGIN; }
step b_begin_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t; }
step b_insert   { INSERT INTO t VALUES (3, 2, 2); }
step b_reinsert { INSERT INTO t VALUES (3, 1); }
step b_late     { INSERT INTO t VALUES (3, 5, 1); }
step b_seat     { INSERT INTO t VALUES (3, 4, 4, 7); }
step b_upsert   { INSERT INTO t VALUES (3, 1), (3, 2) ON CONFLICT (id) DO UPDATE SET v = t.v + 1; }
step b_find     { SELECT k FROM t WHERE id = 1; }
step b_find_new { SELECT k FROM t WHERE late = 1; }
step b_twins
{
    SELECT (SELECT count(*) FROM t WHERE late = 1) AS equal,
        (SELECT count(*) FROM t WHERE late IN (1, 2)) AS listed,
        (SELECT count(DISTINCT late) FROM t) AS different;
}
step b_commit   { COMMIT; }

session c on node3
step check
{
    SELECT string_agg(format('%s:%s:%s', id, k, v), ' ' ORDER BY id) AS rows,
        (SELECT count(*) FROM colocate.verify()) AS faults
    FROM t;
}

permutation a_begin a_insert b_insert a_commit check
permutation a_begin a_insert b_insert a_rollback check
permutation a_begin a_delete b_reinsert a_commit check
permutation a_begin a_delete b_reinsert a_rollback check
permutation a_begin a_insert b_upsert a_commit check
permutation a_begin a_insert b_upsert a_rollback check
permutation a_begin a_move b_upsert a_commit check
permutation a_begin a_delete b_upsert a_commit check
permutation a_begin a_seat b_begin b_seat b_commit a_commit check

# A snapshot finds a row where it was, even through an index that is newer than the row's end.
permutation b_begin_rr a_move b_find b_commit b_find
permutation b_begin_rr a_delete a_index b_find_new b_commit b_find_new
permutation b_begin_rr a_delete b_reinsert b_commit check

# It also finds the duplicates that had to go before the index could be made.
permutation a_twins b_begin_rr a_dedup a_index b_twins b_commit b_twins

# No row gets past a new index.
permutation b_begin b_late a_index b_commit check
permutation a_begin a_index b_late a_commit check
