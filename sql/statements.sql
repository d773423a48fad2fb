-- A statement means the same however it is written, cached or set up.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE ZONE z WITH PARTITIONS = 7, REPLICAS = 2;
CREATE ZONE other WITH PARTITIONS = 5;
CREATE ZONE copied WITH REPLICAS = ALL;
CREATE TABLE d (gone int, k int PRIMARY KEY, a int, b int, c int, at timestamptz) ZONE z;
CREATE TABLE e (k int, v int) COLOCATE BY (k) ZONE z;
CREATE TABLE x (k int, v int) COLOCATE BY (k) ZONE other;
CREATE TABLE r (k int PRIMARY KEY, v int) ZONE copied;
CREATE TABLE "it's ""odd""" (":relid" int, "{a b}" int) COLOCATE BY (":relid") ZONE z;
INSERT INTO d SELECT 0, i, i % 3, i % 4, i % 2, timestamptz '2024-02-01 20:00+00' + i * interval '1 day'
FROM generate_series(1, 40) i;
INSERT INTO e SELECT k, 41 - k FROM d;
INSERT INTO x SELECT k * 2, k FROM d WHERE k < 10;
INSERT INTO r VALUES (1, 1);
INSERT INTO "it's ""odd""" SELECT k, a FROM d;
CALL test.make_plain_copies();

-- Names
SELECT test.check($$UPDATE d SET (c, a) = (SELECT 3, 1) WHERE k < 5$$);
SELECT test.check($$SELECT DISTINCT ON (d.a, d.b) a, c AS b FROM d ORDER BY d.a, d.b, k$$);
SELECT test.check($$SELECT "{a b}" AS "20000", sum(":relid") FROM "it's ""odd""" ":relid" GROUP BY 1$$);
CREATE FUNCTION public.abs(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 0; END';
PREPARE built_in AS SELECT sum(pg_catalog.abs(k)), sum(abs(k)) FROM d;
EXECUTE built_in;
SET search_path = public, pg_catalog;
EXECUTE built_in;
RESET search_path;

-- The elements of a set keep their order within that of the rows, also when an index gives it.
SET enable_sort = off;
SELECT test.check($$SELECT k, generate_series(9, 1, -1) FROM d ORDER BY k$$);
SELECT test.compare($$SELECT k, unnest(ARRAY[3, 1, 2, 9, 8]) FROM d ORDER BY k DESC LIMIT 7$$);
SELECT test.compare($$SELECT k, count(*), generate_series(9, 1, -1) FROM d GROUP BY k ORDER BY k LIMIT 20$$);
RESET enable_sort;

-- Writes that owe every partition work, or whose rows change partition
SELECT test.check($$SELECT * FROM (SELECT k FROM d UNION SELECT k FROM x) s$$);
SELECT test.check($$INSERT INTO e SELECT k, v FROM e$$);
SELECT test.check($$INSERT INTO e SELECT v, k FROM e$$);
SELECT test.check($$INSERT INTO x SELECT k, v FROM e WHERE v < 3$$);
SELECT test.check($$DELETE FROM e WHERE k > 30 AND (true OR v > (SELECT v FROM r))$$);
SELECT test.check($$UPDATE d SET k = x.k + 100 FROM x WHERE d.k = x.v AND x.k = 2 * x.v$$);
SELECT test.compare($$SELECT * FROM d WHERE k = 104$$);
SELECT test.check($$DELETE FROM e WHERE v = 20 AND random() <= 1$$);

-- Before PostgreSQL 17 and 18, these two are errors on both sides.
SELECT test.compare($$MERGE INTO x USING r ON r.k + 1 = x.k WHEN NOT MATCHED BY SOURCE AND x.v > 4 THEN DELETE$$) ~ '^same';
SELECT test.compare($$DELETE FROM e WHERE k = 7 RETURNING new.tableoid$$) ~ '^same';

-- Volatile work is done once for a row, under EXPLAIN ANALYZE too, and once for all its copies.
SELECT test.plan($$UPDATE d SET c = s.z FROM (SELECT k, random() * 2e9 AS z FROM d) s WHERE s.k = d.k$$);
BEGIN;
UPDATE d SET c = s.z FROM (SELECT k, random() * 2e9 AS z FROM d) s WHERE s.k = d.k;
SELECT count(DISTINCT c) > 30 FROM d;
ROLLBACK;
SELECT test.explain($$WITH w AS (UPDATE r SET v = v + 1 RETURNING v) SELECT * FROM d, w$$, 'ANALYZE') IS NOT NULL;
SELECT test.explain($$UPDATE r SET v = v + 1$$, 'ANALYZE') IS NOT NULL;
SELECT v FROM r;
ALTER TABLE r ADD t timestamptz DEFAULT clock_timestamp(), ADD u timestamptz DEFAULT now();
UPDATE r SET v = random() * 1e9;
SELECT * FROM colocate.verify();
DROP TABLE plain.r;

-- Settings
SET TimeZone = 'Asia/Tokyo';
SET DateStyle = 'SQL, DMY';
SET IntervalStyle = sql_standard;
SET extra_float_digits = -10;
SELECT test.check($$SELECT at::date, count(*) FROM d GROUP BY 1$$);
SELECT test.check($$SELECT max(at::date - date '2024-02-03'), max((at - '01/02/2024')::text), max((k / 7::float8)::text) FROM d$$);
BEGIN;
SET LOCAL TimeZone = 'America/Lima';
SELECT test.compare($$SELECT at::text FROM d$$);
ROLLBACK;
SELECT test.compare($$SELECT at::text FROM d$$);
RESET ALL;

-- A generic plan follows its parameters, and changes to what it uses.
SET plan_cache_mode = force_generic_plan;
CREATE FUNCTION scaled(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
PREPARE add_two (int, int) AS INSERT INTO d (k, a) VALUES ($1, 50), ($2, 50);
PREPARE total (int, int) AS SELECT count(*), sum(scaled(a)) FROM d WHERE k IN ($1, $2);
SELECT test.plan('EXECUTE add_two(1, 2)');
EXECUTE add_two(201, 202);
EXECUTE total(201, 202);
ALTER TABLE d DROP gone;
EXECUTE add_two(203, 204);
EXECUTE total(201, 204);
CREATE OR REPLACE FUNCTION scaled(int) RETURNS int STABLE LANGUAGE plpgsql
AS 'BEGIN RETURN $1 * (SELECT count(*) FROM d WHERE k > 200); END';
EXECUTE total(202, 203);
REINDEX TABLE d;
ANALYZE d;
EXECUTE total(202, 203);
RESET plan_cache_mode;

-- The genetic optimizer, and a parallel scan of a local table in the same statement
CREATE SCHEMA here;
CREATE TABLE here.big AS SELECT i AS k FROM generate_series(1, 500) i;
SET geqo_threshold = 2;
SELECT test.compare($$SELECT e.* FROM e JOIN e f USING (k) JOIN x ON x.k = f.v JOIN (VALUES (2), (4)) c (v) ON c.v = x.v$$);
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT test.check($$SELECT count(*) FROM e WHERE k < (SELECT avg(k) / 20 FROM here.big)$$);
