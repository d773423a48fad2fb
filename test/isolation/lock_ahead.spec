# Locking rows in batches takes no lock that one server would not, and keeps an order that was asked for.

setup
{
    SET client_min_messages = warning;
    CREATE ZONE IF NOT EXISTS z WITH PARTITIONS = 6;
    CREATE TABLE d (k int PRIMARY KEY, v int) ZONE z;
    CREATE TABLE counter (k int PRIMARY KEY, n int) ZONE z;
    INSERT INTO d SELECT i, 0 FROM generate_series(1, 200) i;
    INSERT INTO counter VALUES (1, 0);
    CREATE TABLE e (k int PRIMARY KEY, w int) ZONE z;
    CREATE INDEX ON e (w);
    INSERT INTO e SELECT i, i FROM generate_series(1, 5000) i;
    ANALYZE d, e;
    CREATE FUNCTION next_number() RETURNS int LANGUAGE sql AS 'UPDATE counter SET n = n + 1 RETURNING n';
    CREATE FUNCTION same(int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
}
teardown { DROP TABLE d, e, counter; DROP FUNCTION next_number, same; }

session a
setup           { BEGIN; }
step a_ordered  { SELECT count(*), sum(v) FROM (SELECT v FROM d ORDER BY k FOR UPDATE) s; }
step a_keys     { SELECT count(*) FROM (SELECT FROM d ORDER BY k FOR KEY SHARE) s; }
step a_limited  { SELECT count(*) FROM (SELECT FROM d ORDER BY k LIMIT 50 FOR UPDATE SKIP LOCKED) s; }
step a_stops    { SELECT count(*) FROM (SELECT FROM (SELECT FROM d ORDER BY k FOR UPDATE) s LIMIT 50) s; }
step a_loop
{
    DO $$
    DECLARE
        r record;
    BEGIN
        FOR r IN SELECT k FROM d ORDER BY k FOR UPDATE LOOP
            EXIT WHEN r.k = 60;
        END LOOP;
    END $$;
}
step a_advisory { SELECT count(pg_advisory_xact_lock(k)) FROM (SELECT k FROM d ORDER BY k FOR UPDATE) s; }
step a_merge    { MERGE INTO d USING generate_series(1, 200) i ON k = i WHEN MATCHED AND v + i <= 70 THEN UPDATE SET v = same(1); }
step a_merge_if { MERGE INTO d USING generate_series(1, 200) i ON k = i WHEN MATCHED AND v = 0 THEN UPDATE SET v = same(1); }
step a_number   { UPDATE d SET v = next_number(); }
step a_add      { UPDATE d SET v = same(v) + 1; }
step a_probed
{
    SET LOCAL enable_seqscan = off;
    UPDATE d SET v = (SELECT k FROM e WHERE e.w > d.k + d.v ORDER BY w LIMIT 1);
}
step a_commit   { COMMIT; }

session b on node2
setup           { BEGIN; }
step b_one      { UPDATE d SET v = 5 WHERE k = 40; }
step b_later    { UPDATE d SET v = 5 WHERE k > 40; }
step b_advisory { SELECT count(pg_advisory_xact_lock(30)); }
step b_number   { SELECT next_number(); }
step b_commit   { COMMIT; }

session c on node3
step free       { SELECT count(*), min(k) FROM (SELECT k FROM d FOR UPDATE SKIP LOCKED) s; }
step distinct   { SELECT count(DISTINCT v) FROM d; }
step total      { SELECT sum(v) FROM d; }

# While it waits for a row, it holds all earlier ones and no later one.
permutation b_one a_ordered free b_later b_commit free a_commit

# A key-share lock covers the version that is yet to commit.
permutation b_later a_keys b_commit free a_commit

# Nothing is locked beyond where the reader stops.
permutation a_limited free a_commit b_commit
permutation b_one a_limited free a_commit b_commit
permutation a_stops free a_commit b_commit
permutation a_loop free a_commit b_commit

# MERGE locks only what it changes, and tests a row again that has changed meanwhile.
permutation a_merge free a_commit b_commit
permutation b_later a_merge_if b_commit a_commit total

# A function's own locks come before that on its row.
permutation b_number a_number free b_later b_commit a_commit distinct
permutation b_advisory a_advisory free b_commit a_commit
permutation b_later a_add b_commit a_commit total

# A row that has changed meanwhile does not get the answer of its probe: 20,300 + 160 * 5.
permutation b_later a_probed b_commit a_commit total
