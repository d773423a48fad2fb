-- Subqueries run with their outer row where they can, and otherwise cost few round trips.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE ZONE z WITH PARTITIONS = 7;
CREATE ZONE copied WITH REPLICAS = ALL;
CREATE TABLE d (k int, v int) COLOCATE BY (k) ZONE z;
CREATE TABLE e (k int, v int, pad text) COLOCATE BY (k) ZONE z;
CREATE TABLE r (k int PRIMARY KEY, v int) ZONE copied;
CREATE TABLE parent (k int, id int, PRIMARY KEY (k, id)) COLOCATE BY (k) ZONE z;
CREATE TABLE child (id int) COLOCATE BY (id) REFERENCES parent (id) ZONE z;
CREATE INDEX ON e (k, v);
INSERT INTO d SELECT i, i % 400 FROM generate_series(1, 1000) i;
INSERT INTO e SELECT nullif(i % 300, 0), i, repeat('x', 100) FROM generate_series(1, 1200) i;
INSERT INTO r SELECT i, i * 2 FROM generate_series(1, 5) i;
INSERT INTO parent SELECT i % 10, i FROM generate_series(1, 30) i;
INSERT INTO child SELECT id FROM parent;
CREATE FUNCTION in_session(int) RETURNS int STABLE LANGUAGE plpgsql
AS $$BEGIN RETURN $1 * coalesce(current_setting('app.factor', true)::int, 0); END$$;
SET app.factor = 1;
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

-- What a LATERAL join knows of its own columns says nothing of the query around it.
SELECT test.compare($$SELECT count(*) FROM parent p JOIN (SELECT parent.id FROM parent,
    LATERAL (SELECT FROM e WHERE e.k = parent.k OFFSET 0) l OFFSET 0) s USING (id)$$);
SELECT test.compare($$SELECT v, (SELECT count(*) FROM e WHERE k = s.v) FROM (SELECT d.v FROM d,
    LATERAL (SELECT FROM parent WHERE k = d.k OFFSET 0) l OFFSET 0) s$$);

-- A total or an unmatched row is not in the partition of a second key that no row has.
SELECT test.compare($$SELECT * FROM (SELECT count(*) FROM parent WHERE k = 1 AND id = 5) s, child WHERE id = 5$$);
SELECT test.compare($$SELECT * FROM child JOIN (SELECT 5 AS id, count(*) FROM parent WHERE k = 1 AND id = 5) s USING (id)$$);
SELECT test.compare($$SELECT count(*) + 5 IN (SELECT id FROM child WHERE id = 5) FROM parent WHERE k = 1 AND id = 5$$);
SELECT test.compare($$SELECT * FROM child c, LATERAL (SELECT count(*) FROM parent WHERE k = 1 AND id = c.id) s$$);
SELECT test.compare($$SELECT * FROM child c, LATERAL (SELECT p.id FROM d
    LEFT JOIN parent p ON p.k = d.k AND p.id = c.id WHERE d.k = 1 OFFSET 0) s$$);

-- Nor is it in the partition of a second value for the same key.
SELECT test.compare($$SELECT * FROM parent a JOIN LATERAL (SELECT a.k, count(*) FROM d WHERE k = a.k AND k = 1) s USING (k)$$);
SELECT test.compare($$SELECT * FROM parent a, LATERAL (SELECT a.id, count(*) FROM d WHERE k = a.k AND k = a.id) s, e WHERE e.k = s.id$$);
SELECT DISTINCT split_part(test.compare(format(statement, format(total, format('in_session(%s)', other)))), ':', 1)
FROM generate_series(1, 3) other,
    unnest(ARRAY[
        'SELECT %1$s AS k, count(*) AS n FROM d WHERE k = 1 AND k = %1$s',
        'SELECT 1 AS k, count(*) AS n FROM d WHERE k = %1$s AND k = in_session(1) HAVING count(*) < 2',
        'SELECT in_session(1) AS k, count(*) AS n FROM d WHERE k = %1$s AND k = in_session(1)',
        'SELECT %1$s AS k, count(*) AS n FROM d WHERE k = 1 AND k = %1$s GROUP BY GROUPING SETS ((), ())',
        'SELECT %1$s AS k, sum(count(*)) OVER () AS n FROM d JOIN e USING (k) WHERE k = 1 AND k = %1$s']) total,
    unnest(ARRAY[
        'SELECT * FROM (%s) s LEFT JOIN d USING (k)',
        'SELECT * FROM parent LEFT JOIN (%s) s USING (k)',
        'SELECT (SELECT count(*) FROM e WHERE k = s.k) FROM (%s) s',
        'SELECT * FROM (%s UNION ALL SELECT k, id FROM parent) s JOIN d USING (k)']) statement;
BEGIN;
\set total '(SELECT in_session(2) AS k, count(*) AS n FROM d WHERE k = 1 AND k = in_session(2)) s'
SELECT test.compare('UPDATE d SET v = n FROM ' || :'total' || ' WHERE d.k = s.k');
SELECT test.compare('INSERT INTO d SELECT * FROM ' || :'total');
SELECT test.compare('MERGE INTO d USING ' || :'total' || ' ON d.k = s.k WHEN MATCHED THEN DELETE');
ROLLBACK;

-- The value that chose its partition is a key.
SELECT test.check($$SELECT * FROM (SELECT 7 AS k, count(*) FROM e WHERE k = 7) s LEFT JOIN d USING (k)$$);

-- Rows that are made up are computed in their own partition only, since that can fail in any other.
SELECT test.compare($$SELECT * FROM d LEFT JOIN (SELECT 7 AS k, 1 / count(*) FROM e WHERE k = 7) s USING (k)$$);
SELECT test.compare($$SELECT * FROM d LEFT JOIN (SELECT e.k, 1 / coalesce(e.v, 0) FROM r
    LEFT JOIN e ON e.k = 7 AND e.v > r.v OFFSET 0) s USING (k)$$);
SELECT test.compare($$SELECT * FROM d LEFT JOIN (SELECT 7 AS k, 1 / count(*) FROM e WHERE k = 7) s ON s.k = d.k
    WHERE d.k IN (1, 2, 3)$$);

-- A total for an outer join's NULL is in any partition.
SELECT test.compare($$SELECT s.k, count(*) FROM d LEFT JOIN parent p USING (k),
    LATERAL (SELECT p.k, count(*) FROM e WHERE e.k = p.k) s GROUP BY 1$$);

-- What equals a key beneath an outer join need not be NULL with it.
SELECT test.compare($$SELECT * FROM d JOIN (SELECT 1 AS k FROM parent p
    LEFT JOIN e ON e.k = p.k AND e.k = 1 OFFSET 0) s USING (k)$$);

-- A confined side of an outer join runs in other partitions too, where its subquery finds nothing.
SELECT test.compare($$SELECT * FROM d LEFT JOIN parent p ON p.k = d.k AND p.k = in_session(4)
    AND p.id NOT IN (SELECT v FROM e WHERE k = in_session(4))$$);

-- IN removes duplicates by all its columns, also where the first join needs only one.
SELECT test.compare($$SELECT * FROM parent p, r WHERE (p.k, r.v) IN (SELECT k, in_session(id) FROM parent)$$);

SELECT test.compare($$SELECT * FROM r WHERE 9 NOT IN (SELECT k FROM r)$$);
SELECT test.compare($$WITH RECURSIVE w (k) AS (SELECT 1 UNION SELECT e.v FROM w JOIN e USING (k)) TABLE w$$);

-- 1,000 outer rows, and the inner table crosses once.
CREATE FUNCTION uses_lookup(query text) RETURNS boolean LANGUAGE sql AS $$
    SELECT test.explain(query, 'ANALYZE') @? 'strict $.** ? (@."Custom Plan Provider" == "Lookup")'
$$;
SELECT uses_lookup(query), test.trips(query) < 30 FROM unnest(ARRAY[
    'SELECT (SELECT count(*) FROM e WHERE e.k = d.v) FROM d',
    'SELECT (SELECT count(*) FROM e WHERE e.v = d.v) FROM d',
    'SELECT * FROM d, LATERAL (SELECT v FROM e WHERE k = d.v ORDER BY v LIMIT 1) s']) query;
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

-- The key is not to blame for a subquery in an aggregate.
SELECT jsonb_path_query(test.explain($$SELECT sum((SELECT count(*) FROM e WHERE e.k = d.k)) FROM d$$),
    'strict $.**.Reason', silent => true) LIMIT 1;

-- A probe is for a row that may never reach the subquery, so it must not run for as long as that row says.
CREATE TABLE job (k int, steps int) COLOCATE BY (k) ZONE z;
CREATE TABLE step (k int PRIMARY KEY) COLOCATE BY (k) ZONE z;
INSERT INTO job SELECT i, CASE WHEN i % 7 = 0 THEN 2000000000 ELSE 2 END FROM generate_series(1, 49) i;
INSERT INTO step SELECT generate_series(1, 5000);
ANALYZE job, step;
CREATE FUNCTION count_to(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql
AS 'BEGIN FOR i IN 1..n LOOP END LOOP; RETURN n; END';
SET statement_timeout = '20s';
SELECT count(*) FROM job WHERE in_session(steps) < 10
    AND 2 = (SELECT count(*) FROM step, generate_series(1, steps) WHERE step.k = job.k + 1);
SELECT sum((SELECT count_to(steps) FROM step WHERE step.k = job.k + 1)) FILTER (WHERE steps < 10) FROM job;
RESET statement_timeout;

-- Nor is one sent for a row that a policy hides, unless it is the policy's own.
CREATE ROLE reader;
GRANT SELECT ON job, step, r TO reader;
ALTER TABLE job ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON job USING (k % 10 = (SELECT in_session(0) FROM step WHERE step.k = job.k + 1));
CREATE FUNCTION rows_sent(query text) RETURNS bigint LANGUAGE sql AS $$
    SELECT sum(n::int) FROM jsonb_path_query(test.explain(query, 'ANALYZE'),
        'strict $.** ? (@.Plans[0].Alias == "other")."Rows Transferred"', silent => true) n
$$;
SET ROLE reader;
SELECT rows_sent(query) <= 4, test.trips(query) < 20 FROM unnest(ARRAY[
    'SELECT k FROM job WHERE 0 < (SELECT k FROM step other WHERE other.k = job.k + 2)',
    'SELECT * FROM r LEFT JOIN (SELECT k, coalesce((SELECT k FROM step other WHERE other.k = job.k + 2), 0) FROM job) j
         ON r.k / 1 = j.k / 10']) query;
RESET ROLE;
DROP OWNED BY reader;
DROP ROLE reader;
