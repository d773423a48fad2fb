-- A function that is reached without being named runs only where it would if it were named.
\pset tuples_only on
\pset format unaligned
\set VERBOSITY terse
CREATE ZONE z (PARTITIONS 6, REPLICAS 2);

-- Only node1 has rows in this table.
CREATE SCHEMA here;
CREATE TABLE here.banned (v int);
INSERT INTO here.banned VALUES (7);
\c :node2
CREATE TABLE here.banned (v int);
\c :node3
CREATE TABLE here.banned (v int);
\c :node1
CREATE FUNCTION allowed(int) RETURNS bool STABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN $1 NOT IN (TABLE here.banned); END';

CREATE DOMAIN checked AS int CHECK (allowed(VALUE));
CREATE TYPE pair AS (a checked);
CREATE TYPE span AS RANGE (subtype = checked);
CREATE TYPE mood AS ENUM ('good');
CREATE TYPE moody AS (m mood);
CREATE FUNCTION mood_json(mood) RETURNS json STABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN to_json(public.allowed(7)); END';
CREATE TABLE d (k int PRIMARY KEY, v int, m mood, a checked[], p point) COLOCATE BY (k) ZONE z;
INSERT INTO d SELECT i, 7, 'good', '{1}', point(i, 0) FROM generate_series(1, 12) i;
CALL test.make_plain_copies();

-- Each key by itself, so that the coordinator's share cannot raise the error for all.
CREATE FUNCTION each_key(statement text) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(DISTINCT test.compare(format(statement, 'k = ' || k)), ', ') || ': ' || statement
    FROM generate_series(1, 12) k
$$;

SELECT each_key(statement) FROM (VALUES
    ($$UPDATE d SET a = ('{' || v || '}')::checked[] WHERE %s$$),
    ($$SELECT ('(' || v || ')')::pair FROM d WHERE %s$$),
    ($$SELECT ('{(' || v || ')}')::pair[] FROM d WHERE %s$$),
    ($$SELECT ('[' || v || ',9]')::span FROM d WHERE %s$$),
    ($$SELECT ('{[' || v || ',9]}')::span_multirange FROM d WHERE %s$$),
    ($$SELECT jsonb_populate_record(NULL::pair, jsonb_build_object('a', v)) FROM d WHERE %s$$),
    ($$SELECT a2 FROM d, json_to_record(json_build_object('a2', v)) r (a2 checked) WHERE %s$$)
) t (statement);

-- A cached plan notices a new cast, and a change to its function.
PREPARE as_json AS SELECT string_agg(DISTINCT j, ' ') FROM (SELECT to_json(m)::text AS j FROM d GROUP BY k) s;
EXECUTE as_json;
CREATE CAST (mood AS json) WITH FUNCTION mood_json(mood);
EXECUTE as_json;
SELECT each_key(statement) FROM (VALUES
    ($$SELECT to_jsonb(ARRAY[ROW(m)::moody]) FROM d WHERE %s$$),
    ($$SELECT to_json(ROW(k, m)) FROM d WHERE %s$$),
    ($$SELECT row_to_json(d) FROM d WHERE %s$$),
    ($$SELECT row_to_json(s) FROM (SELECT m FROM d WHERE %s GROUP BY k) s$$),
    ($$SELECT json_build_array(VARIADIC ARRAY[m]) FROM d WHERE %s$$),
    ($$SELECT json_agg(m)::text, jsonb_object_agg(k, m) FROM d WHERE %s$$),
    ($$SELECT jsonb_object_agg(k, m) OVER () FROM d WHERE %s$$)
) t (statement);
CREATE OR REPLACE FUNCTION mood_json(mood) RETURNS json IMMUTABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN 1; END';
EXECUTE as_json;
SELECT test.plan($$SELECT count(to_json(m)) FROM d$$);
CREATE OR REPLACE FUNCTION mood_json(mood) RETURNS json STABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN (SELECT count(*) FROM public.d); END';
EXECUTE as_json;
SELECT to_json(m) FROM d WHERE k = 2;

-- And a new check, a new field, and a new step of an aggregate.
CREATE DOMAIN later AS int;
CREATE TYPE growing AS (b int);
CREATE FUNCTION step(int, int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 0; END';
CREATE AGGREGATE stepped(int) (sfunc = step, stype = int);
PREPARE by_domain AS SELECT ('{' || v || '}')::later[] FROM d WHERE k = 2;
PREPARE by_field AS SELECT json_populate_record(NULL::growing, json_build_object('a', v))::text
    FROM d WHERE k = 2;
PREPARE by_step AS SELECT stepped(v) FROM d WHERE k = 2;
SELECT colocate.node_name() <> 'node1' FROM d WHERE k = 2;
EXECUTE by_domain;
EXECUTE by_field;
EXECUTE by_step;
ALTER DOMAIN later ADD CHECK (allowed(VALUE));
EXECUTE by_domain;
ALTER TYPE growing ADD ATTRIBUTE a checked;
EXECUTE by_field;
CREATE OR REPLACE FUNCTION step(int, int) RETURNS int STABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN (SELECT count(*) FROM here.banned); END';
EXECUTE by_step;

CREATE FUNCTION fits(int) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN true; END';
ALTER TABLE d ADD CONSTRAINT fits CHECK (fits(v));
PREPARE by_check AS UPDATE d SET v = v WHERE k = 2;
EXECUTE by_check;
CREATE OR REPLACE FUNCTION fits(int) RETURNS bool STABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN public.allowed($1); END';
EXECUTE by_check;

-- Operator classes: the order is descending only on node1.
CREATE FUNCTION point_cmp(a point, b point) RETURNS int STABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN CASE WHEN public.allowed(7) THEN 0 ELSE sign(b[0] - a[0]) END; END';
CREATE FUNCTION point_before(a point, b point) RETURNS bool IMMUTABLE RETURN a[0] > b[0];
CREATE FUNCTION point_after(a point, b point) RETURNS bool IMMUTABLE RETURN a[0] < b[0];
CREATE FUNCTION point_same(a point, b point) RETURNS bool IMMUTABLE RETURN a[0] = b[0];
CREATE OPERATOR <<< (function = point_before, leftarg = point, rightarg = point);
CREATE OPERATOR >>> (function = point_after, leftarg = point, rightarg = point);
CREATE OPERATOR === (function = point_same, leftarg = point, rightarg = point);
CREATE OPERATOR CLASS backwards FOR TYPE point USING btree AS
    OPERATOR 1 <<<, OPERATOR 3 ===, OPERATOR 5 >>>, FUNCTION 1 point_cmp;
SELECT test.compare($$SELECT k FROM d ORDER BY p USING <<< LIMIT 2$$);
SELECT test.compare($$SELECT array_agg(x ORDER BY point(x, k) USING <<<) FROM d, generate_series(1, 3) x GROUP BY k$$);
DROP OPERATOR FAMILY backwards USING btree;
CREATE OPERATOR CLASS backwards DEFAULT FOR TYPE point USING btree AS
    OPERATOR 1 <<<, OPERATOR 3 ===, OPERATOR 5 >>>, FUNCTION 1 point_cmp;
SELECT test.compare(statement) || ': ' || statement FROM (VALUES
    ($$SELECT k FROM d ORDER BY p LIMIT 2$$),
    ($$SELECT greatest(p, point(6, 0)) FROM d$$),
    ($$SELECT k FROM d WHERE ARRAY[p] < ARRAY[point(6, 0)]$$),
    ($$SELECT count(DISTINCT point(x, k)) FROM d, generate_series(1, 3) x GROUP BY k$$)
) t (statement);
DROP OPERATOR FAMILY backwards USING btree;

-- A check that writes runs once for each value that is made, and not when one is sent.
CREATE TABLE here.log (v int);
CREATE FUNCTION logged(int) RETURNS bool LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO here.log VALUES ($1); RETURN true; END';
CREATE DOMAIN noisy AS int CHECK (logged(VALUE));
CREATE TABLE n (k int, a noisy[]) COLOCATE BY (k) ZONE z;
INSERT INTO n SELECT k, ('{' || k || '}')::noisy[] FROM d;
SELECT count(a[1]) FROM (SELECT a FROM n ORDER BY a OFFSET 0) s;
SELECT count(*) FROM here.log;
SELECT count(k + 1::noisy) FROM d;
SELECT count(*) FROM here.log;

-- A function that claims to be IMMUTABLE is not shown another node's rows.
CREATE FUNCTION pretends(int) RETURNS bool IMMUTABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN $1 NOT IN (TABLE here.banned); END';
SELECT count(*) FROM d WHERE pretends(v);
CREATE TEMP TABLE mine (v int);
CREATE FUNCTION pretends_too(int) RETURNS bool IMMUTABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN $1 NOT IN (TABLE mine); END';
SELECT (test.outcome('SELECT count(*) FROM d WHERE pretends_too(v)', 'public')).summary;
CREATE INDEX ON d (pretends(v));
TRUNCATE n;
CREATE INDEX ON n (pretends(k));
INSERT INTO n SELECT generate_series(1, 12);
