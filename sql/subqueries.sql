-- Subqueries run with their outer row where they can, and otherwise cost few round trips.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE ZONE z WITH PARTITIONS = 7;
CREATE ZONE copied WITH REPLICAS = ALL;
CREATE TABLE d (k int, v int) COLOCATE BY (k) ZONE z;
CREATE TABLE e (k int, v int, pad text) COLOCATE BY (k) ZONE z;
CREATE TABLE r (k int PRIMARY KEY, v int) ZONE copied;
CREATE INDEX ON e (k, v);
INSERT INTO d SELECT i, i % 400 FROM generate_series(1, 1000) i;
INSERT INTO e SELECT nullif(i % 300, 0), i, repeat('x', 100) FROM generate_series(1, 1200) i;
INSERT INTO r SELECT i, i * 2 FROM generate_series(1, 5) i;
ANALYZE;
CALL test.make_plain_copies();

SELECT test.check($$SELECT k, (SELECT max(v) FROM e WHERE e.k = d.k) FROM d$$);
SELECT test.check($$SELECT * FROM d WHERE v = 1 OR EXISTS (SELECT FROM e WHERE e.k = d.k AND e.v > 1100)$$);
SELECT test.check($$SELECT k, (SELECT v FROM r WHERE r.k = d.v) FROM d$$);
SELECT test.check($$SELECT * FROM d WHERE v NOT IN (SELECT k FROM r)$$);
SELECT test.check($$SELECT * FROM d WHERE k NOT IN (SELECT k FROM e)$$);
SELECT test.check($$SELECT * FROM d WHERE v > (SELECT avg(k) FROM e)$$);
SELECT test.check($$SELECT k, (SELECT count(*) FROM e WHERE e.k = d.v) FROM d$$);
SELECT test.check($$SELECT (SELECT max(v) FROM e WHERE k = d.k), (SELECT max(v) FROM e WHERE k = d.v) FROM d$$);
SELECT test.compare($$SELECT (SELECT v FROM e WHERE e.k = d.k) FROM d$$);

-- A condition on a LATERAL subquery's columns can depend on the outer row.
SELECT test.compare($$SELECT * FROM r LEFT JOIN LATERAL (SELECT k, coalesce(r.v, 0) AS top FROM d) s ON s.k < s.top$$);
SELECT test.compare($$SELECT * FROM r, LATERAL (SELECT k, r.v FROM d UNION ALL SELECT k, r.k FROM e) s WHERE s.k = s.v$$);

-- An index may be searched by a value that only the coordinator can compute.
CREATE FUNCTION scaled(int) RETURNS int STABLE LANGUAGE plpgsql
AS $$BEGIN RETURN $1 * (SELECT count(*) FROM d WHERE k < 3); END$$;
BEGIN;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off;
SELECT test.compare($$SELECT * FROM r, e WHERE scaled(r.k) = r.v AND e.k = r.v AND r.k > 2$$);
COMMIT;
SELECT test.compare($$SELECT * FROM r WHERE 9 NOT IN (SELECT k FROM r)$$);
SELECT test.compare($$WITH RECURSIVE w (k) AS (SELECT 1 UNION SELECT e.v FROM w JOIN e USING (k)) TABLE w$$);

-- 1,000 outer rows, and the inner table crosses once.
CREATE FUNCTION requests(query text) RETURNS numeric LANGUAGE sql AS $$
    SELECT sum(loops::numeric) FROM jsonb_path_query(test.explain(query, 'ANALYZE'),
        'strict $.** ? (@."Relation Name" == "e")."Actual Loops"') loops
$$;
SELECT requests($$SELECT (SELECT count(*) FROM e WHERE e.k = d.v) FROM d$$) < 30;
SELECT requests($$SELECT (SELECT count(*) FROM e WHERE e.v = d.v) FROM d$$) < 30;
SELECT requests($$SELECT * FROM d, LATERAL (SELECT v FROM e WHERE k = d.v ORDER BY v LIMIT 1) s$$) < 30;
SET work_mem = '64kB';
SELECT test.compare($$SELECT k, (SELECT max(pad || v) FROM e WHERE e.k = d.v) FROM d$$);
RESET work_mem;

-- A function that may query tables stays on the coordinator, and sees them whole.
CREATE FUNCTION matches(key int) RETURNS bigint STABLE LANGUAGE plpgsql
AS 'BEGIN RETURN (SELECT count(*) FROM e WHERE k = key); END';
SELECT test.check($$SELECT k FROM d WHERE k < 20 AND matches(v + 290) = 4$$);
SELECT test.check($$SELECT k FROM d WHERE v = matches(1)$$);

-- One that claims to be immutable is sent, and is refused there.
CREATE FUNCTION pretends(key int) RETURNS bigint IMMUTABLE LANGUAGE plpgsql
AS 'BEGIN RETURN (SELECT count(*) FROM public.e WHERE k = key); END';
SELECT summary FROM test.outcome('SELECT pretends(v) FROM d', 'public');
