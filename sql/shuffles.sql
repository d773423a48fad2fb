-- Rows that are not colocated go from node to node, and the answers stay the same.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE ZONE z WITH PARTITIONS = 7, REPLICAS = 2;
CREATE ZONE other WITH PARTITIONS = 5;
CREATE TYPE mood AS ENUM ('low', 'level', 'high');
CREATE TABLE d (k int, v int, m mood) COLOCATE BY (k) ZONE z;
CREATE TABLE e (k int, v bigint, m mood) COLOCATE BY (k) ZONE other;
CREATE TABLE small (k int, v int) COLOCATE BY (k) ZONE other;
CREATE TABLE copy (k int PRIMARY KEY, v bigint) ZONE z;
INSERT INTO d SELECT i, nullif(i * 7 % 6000, 7), 'low' FROM generate_series(1, 6000) i;
INSERT INTO e SELECT i, nullif(i + 3000, 3001), (enum_range(NULL::mood))[i % 3 + 1] FROM generate_series(1, 6000) i;
INSERT INTO small SELECT i, i * 100 FROM generate_series(1, 10) i;
ANALYZE;
CALL test.make_plain_copies();

-- Few rows are cheaper to gather.
SELECT test.check($$SELECT count(*) FROM small a JOIN small b ON a.k = b.v$$);

SET colocate.shuffle = always;

-- One side sits on the join key, neither does, or one is small.
SELECT test.check($$SELECT count(*), max(e.m) FROM d JOIN e ON d.k = e.v$$);
SELECT test.check($$SELECT * FROM d FULL JOIN e USING (v)$$);
SELECT test.check($$SELECT * FROM d JOIN small USING (v)$$);
SELECT test.check($$SELECT count(*) FROM d JOIN small ON d.v < small.v$$);
SELECT test.compare($$SELECT count(d.v) FROM d, small$$);

-- What equals a column beneath an outer join does not say where its NULLs are sent.
SELECT test.compare($$SELECT * FROM e JOIN (SELECT 200 AS k, count(*) FROM small a
    LEFT JOIN small b ON b.k = a.k AND b.v = 200 GROUP BY b.v) s USING (k)$$);

-- A broadcast row that the join keeps would be repeated.
SELECT test.check($$SELECT * FROM small LEFT JOIN d USING (v)$$);

-- An outer join's NULL makes this expression 0, in every partition.
SELECT test.compare($$SELECT count(*) FROM d LEFT JOIN e ON d.k = coalesce(e.v, 0)::int
                      JOIN d AS zero ON zero.k - 1 = coalesce(e.v, 0)::int$$);

SELECT test.check($$SELECT m, count(DISTINCT v) FROM e GROUP BY m$$);
SELECT test.check($$SELECT v % 10, avg(k) FROM d GROUP BY 1 HAVING count(*) > 1$$);
SELECT test.check($$SELECT k, rank() OVER (PARTITION BY v % 100 ORDER BY k) FROM d$$);
SELECT test.check($$INSERT INTO copy SELECT k + 1, v FROM e$$);
SELECT test.compare($$INSERT INTO copy SELECT k, v FROM e$$);

-- A shuffle sees the transaction's writes, and a cursor's those before it.
BEGIN;
DELETE FROM e WHERE k > 2000;
DECLARE c CURSOR FOR SELECT count(*) FROM d JOIN e ON d.k = e.v;
DELETE FROM e WHERE k > 1000;
SELECT count(*) FROM d JOIN e ON d.k = e.v;
FETCH c;
ROLLBACK;

-- Each of the ten rows goes to the two nodes that lack it.
SELECT jsonb_path_query(test.explain('SELECT count(*) FROM d JOIN small USING (v)', 'ANALYZE'),
    'strict $.** ? (@.Distribution == "broadcast")."Rows Transferred"');

-- More than fits in memory, or in one reply.
SET work_mem = '64kB';
SELECT test.compare($$SELECT count(*), sum(length(wide)) FROM
    (SELECT DISTINCT repeat(v::text, 300) AS wide FROM e) s$$);

-- Neither an error nor a finished statement leaves files behind.
SELECT count(*) FROM d JOIN e ON d.k = e.v WHERE 1 / (d.k - e.k - 3000) = 0;
SELECT count(*) FROM pg_ls_dir('base/pgsql_tmp');
