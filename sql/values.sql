-- Values and expressions mean on the nodes what they mean on the coordinator.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
-- From here on, this node's OIDs differ from the others'.
CREATE TEMP TABLE only_here (k int, t text);
CREATE ZONE z WITH PARTITIONS = 7;
CREATE ZONE copied WITH REPLICAS = ALL;
CREATE TYPE pair AS (gone int, a int, b text);
ALTER TYPE pair DROP ATTRIBUTE gone;
CREATE DOMAIN view_name AS regclass;
CREATE TYPE link AS (target regclass);
CREATE VIEW target AS SELECT 1;
CREATE SCHEMA later;
CREATE TEXT SEARCH CONFIGURATION mine (COPY = english);
CREATE TABLE d (k int, v int, t text, p pair) COLOCATE BY (k) ZONE z;
CREATE TABLE names (k int, one view_name, many regnamespace[], l link, config regconfig) COLOCATE BY (k) ZONE z;
CREATE TABLE r (k int PRIMARY KEY, v int) ZONE copied;
INSERT INTO d SELECT i, i % 4, chr(232 + i % 3), (i, 'b')::pair FROM generate_series(1, 30) i;
INSERT INTO names SELECT k, 'target', '{later}', ROW('target')::link, 'mine' FROM d;
INSERT INTO r SELECT k, v FROM d;
CALL test.make_plain_copies();

-- Composites and records
CREATE FUNCTION bounds(OUT low int, OUT high int) STABLE LANGUAGE plpgsql
AS 'BEGIN low := 1; high := 2; END';
SELECT test.check($$SELECT (p).b, d, ROW(v, p) FROM d WHERE p > (20, 'a')::pair$$);
SELECT test.check($$SELECT * FROM d JOIN bounds() ON v BETWEEN low AND high$$);
SELECT test.check($$SELECT row_to_json(s) FROM (SELECT k, count(*) AS n FROM d GROUP BY k) s$$);

-- A reg* value is compared by the coordinator's OID, inside other types too.
SELECT test.check($$SELECT k FROM names WHERE one = 'target'::regclass$$);
SELECT test.compare($$SELECT many::oid[] FROM names$$);
SELECT test.compare($$SELECT (l).target::oid FROM names$$);
SELECT test.compare($$SELECT k FROM names WHERE config = 'mine'::regconfig$$);

-- A number that names nothing here does not come to name what has it on another node.
CREATE TABLE numbers (k int, n int, r regclass) COLOCATE BY (k) ZONE z;
INSERT INTO numbers SELECT k, n, n FROM generate_series(1, 4) k, generate_series(16384, 17383) n
WHERE n::regclass::text = n::text;
SELECT count(*) > 0 AS any, count(*) FILTER (WHERE r::oid <> n) AS changed FROM numbers;
DROP TABLE numbers;

CREATE TYPE parity AS ENUM ('0', '1');
SELECT test.compare($$SELECT hash_record(ROW(k, (k % 2)::text::parity)) FROM d$$);
SELECT test.check($$SELECT count(to_tsvector('mine', t)) FROM d$$);

-- An operator that only this node has
CREATE OPERATOR pg_temp.=== (LEFTARG = int, RIGHTARG = int, FUNCTION = int4eq);
SELECT test.check($$SELECT count(*) FROM d WHERE v OPERATOR(pg_temp.===) ANY ('{1,2}'::int[])$$);

-- An aggregate's state does not depend on the client's encoding.
SET client_encoding = latin1;
SELECT test.compare($$SELECT unnest(array_agg(t)) FROM d$$);
RESET client_encoding;

-- CASE and COALESCE evaluate no more than they need.
CREATE FUNCTION fails() RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RAISE division_by_zero; END';
SELECT test.check($$SELECT sum(CASE WHEN v < 0 THEN fails() ELSE v END) FROM d$$);
SELECT test.check($$SELECT sum(CASE WHEN v >= 0 THEN 1 WHEN fails() = 1 THEN 2 END) FROM d$$);
SELECT test.check($$SELECT sum(CASE v % 3 WHEN 0 THEN 1 WHEN 1 THEN 2 ELSE 3 END) FROM d$$);
SELECT test.compare($$SELECT coalesce(v, current_setting('no.such')::int) FROM d$$);
SELECT test.compare($$SELECT CASE WHEN (SELECT count(*) FROM r) = 1 THEN v + (SELECT v FROM r) END FROM d$$);
SELECT test.check($$SELECT sum(CASE WHEN v > 0 THEN sign(extract(year FROM now())) END) FROM d$$);

-- A row on every node has one xmin, which a client can use to detect a concurrent change.
CALL test.use_up_xids(1000);
CREATE TEMP TABLE seen AS SELECT k, xmin AS version FROM r;
WITH changed AS (UPDATE r SET v = v FROM seen WHERE seen.k = r.k AND r.xmin = version RETURNING 1)
SELECT count(*) FROM changed;

-- Each copy would list its rows in an order of its own.
SELECT test.plan($$SELECT * FROM d, (SELECT array_agg(k) FROM r) s$$);

-- Partitions are sampled independently, and a rescan finds the same sample.
SELECT count(DISTINCT n) > 2
FROM generate_series(1, 50) seed, LATERAL (SELECT count(*) AS n FROM d TABLESAMPLE SYSTEM (50) REPEATABLE (seed)) s;
SELECT count(DISTINCT (SELECT sum(k) FROM d TABLESAMPLE BERNOULLI (50) REPEATABLE (7) WHERE k > -i))
FROM generate_series(1, 20) i;
SELECT count(DISTINCT (SELECT sum(k) FROM d TABLESAMPLE BERNOULLI (50) WHERE k > -i))
FROM generate_series(1, 20) i;
CREATE FUNCTION own_method(internal) RETURNS tsm_handler LANGUAGE internal AS 'tsm_system_handler';
SELECT count(*) FROM d TABLESAMPLE own_method (100);
