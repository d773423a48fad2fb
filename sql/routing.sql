-- Conditions on a key choose the partitions, and never change the rows.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE ZONE z WITH PARTITIONS = 16;
CREATE TYPE mood AS ENUM ('low', 'level', 'high');
CREATE TABLE d (dropped int, k bigint, v int) COLOCATE BY (k) ZONE z;
ALTER TABLE d DROP dropped;
CREATE TABLE rounded (k numeric(3, -1), c char(4)) COLOCATE BY (k, c) ZONE z;
CREATE TABLE moods (k mood, v mood[]) COLOCATE BY (k) ZONE z;
INSERT INTO d SELECT nullif(i, 50), i FROM generate_series(1, 50) i;
INSERT INTO rounded VALUES (115, 'a'), (5, 'bb  ');
INSERT INTO moods VALUES ('low', '{high}'), ('high', '{low,level}');
CALL test.make_plain_copies();

SELECT test.check($$SELECT * FROM d WHERE k = 7$$);
SELECT test.check($$SELECT * FROM d WHERE 7::smallint = k$$);
SELECT test.check($$SELECT * FROM d WHERE k = 7.0$$);
SELECT test.check($$SELECT * FROM d WHERE k IS NULL$$);
SELECT test.check($$SELECT * FROM d WHERE k IN (1, 2)$$);
SELECT test.check($$SELECT * FROM d WHERE k = 1 OR (k = 2 AND v > 0)$$);
SELECT test.check($$SELECT * FROM d WHERE k = 1 OR v = 2$$);
SELECT test.check($$SELECT * FROM d WHERE k <> ALL ('{1,2}')$$);
SELECT test.check($$SELECT count(*) FROM d WHERE k = ANY ('{}'::int[]) AND v > 0$$);
SELECT test.check($$SELECT * FROM d WHERE k = length(current_setting('server_encoding'))$$);
SELECT test.check($$SELECT * FROM rounded WHERE k = 120 AND c = 'a  '$$);
SELECT test.check($$SELECT * FROM rounded WHERE k = 10$$);
SELECT test.check($$SELECT * FROM moods WHERE k = 'high' AND v @> '{low}'$$);

-- One generic plan serves every key.
SET plan_cache_mode = force_generic_plan;
PREPARE by_key (int) AS SELECT count(*), sum(v) FROM d WHERE k = $1;
SELECT test.plan('EXECUTE by_key(1)');
EXECUTE by_key(1);
EXECUTE by_key(2);
EXECUTE by_key(NULL);
PREPARE by_keys (int[]) AS SELECT count(*), sum(v) FROM d WHERE k = ANY ($1);
EXECUTE by_keys('{1,2,3,NULL}');
EXECUTE by_keys('{}');
RESET plan_cache_mode;

-- Rows are read on the primary that the catalog names.
SELECT count(*) FROM (SELECT k, colocate.node_name() AS node FROM d) s
JOIN colocate.placements p ON p.zone = 'z' AND p.partition = colocate.partition_of('d', k)
WHERE p.node = s.node;

-- A ctid names one row of the whole table, and tableoid the table.
SELECT count(DISTINCT ctid), min(tableoid::regclass::text), count(DISTINCT tableoid) FROM d;
SELECT ctid AS seven FROM d WHERE k = 7 \gset
SELECT k FROM d WHERE ctid = :'seven';
SELECT test.compare($$DELETE FROM d WHERE ctid IN (SELECT ctid FROM d WHERE v < 4)$$);
