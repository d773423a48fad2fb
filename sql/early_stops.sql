-- Work that one server is spared by a LIMIT, or by finding no row, is not done on the nodes either.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
SET jit = off;
CREATE ZONE z WITH PARTITIONS = 7;
CREATE TABLE d (k int PRIMARY KEY, v int, w int) COLOCATE BY (k) ZONE z;
CREATE TABLE small (k int PRIMARY KEY, v int) COLOCATE BY (k) ZONE z;
CREATE TABLE here (k int, v int) USING heap;
INSERT INTO d SELECT i, i * 37 % 5000, i FROM generate_series(1, 5000) i;
INSERT INTO small SELECT i, i FROM generate_series(1, 100) i;
INSERT INTO here SELECT i, i FROM generate_series(1, 3000) i;
CREATE INDEX ON d (w);
ANALYZE;
CALL test.make_plain_copies();

-- The most rows that any step of the plan has looked at.
CREATE FUNCTION work(statement text) RETURNS text LANGUAGE sql AS $$
    SELECT test.compare(statement) || CASE WHEN max(rows) < 50000 THEN ', little work' ELSE ', much work' END
    FROM jsonb_path_query(test.explain(statement, 'ANALYZE, TIMING OFF'), 'strict $.** ? (exists (@."Actual Loops"))', silent => true) n,
        LATERAL (SELECT (n->>'Actual Rows')::numeric * (n->>'Actual Loops')::numeric) r (rows)
$$;

-- The nodes sort one side of a join.
SELECT work('SELECT d.v FROM d JOIN here h ON h.v <> d.w ORDER BY d.v LIMIT 3');

-- No bet on early matches where hashing costs about the same.
SELECT work(format('SELECT w FROM d WHERE v::numeric IN (SELECT k + 0.5 FROM here) ORDER BY w LIMIT %s', n))
FROM unnest('{1, 2, 3}'::int[]) n;

-- A dear subquery runs only if a row needs it, as in the last statement.
SELECT work(statement) FROM unnest(ARRAY[
    'UPDATE small SET v = (SELECT count(*) FROM here a, here b WHERE a.k < 100 AND a.v < b.v) WHERE v < 0',
    'SELECT k FROM small WHERE v < 0 AND v > (SELECT count(*) FROM here a, here b WHERE a.k < 100 AND a.v < b.v)',
    'UPDATE small SET v = (SELECT count(*) FROM here a, here b WHERE a.k < 100 AND a.v < b.v) WHERE k < 3']) statement;
