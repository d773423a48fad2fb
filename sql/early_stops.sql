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
CREATE ZONE everywhere WITH PARTITIONS = 1, REPLICAS = ALL;
CREATE TABLE copied (k int PRIMARY KEY, v int) ZONE everywhere;
INSERT INTO copied SELECT i, i FROM generate_series(1, 3000) i;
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
SELECT work('SELECT d.v, h.v FROM d JOIN here h ON h.v <> d.w ORDER BY d.v, h.v LIMIT 3');

-- And make few rows ahead that are dear.
CREATE FUNCTION same(int) RETURNS int STABLE COST 1 LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
CREATE FUNCTION dear(int) RETURNS boolean IMMUTABLE COST 10000 LANGUAGE plpgsql AS 'BEGIN RETURN true; END';
SELECT sum(n::int) < 500 FROM jsonb_path_query(test.explain('SELECT w, same(k) FROM d WHERE dear(v) ORDER BY 1, 2 LIMIT 3', 'ANALYZE'),
    'strict $.**."Rows Transferred"', silent => true) n;

-- Where a node cannot merge its partitions, each stops at the LIMIT by itself.
SELECT work(statement) FROM unnest(ARRAY[
    'SELECT w FROM d WHERE 0 < (SELECT count(*) FROM copied c WHERE c.v < d.v AND c.k < 200) ORDER BY w DESC LIMIT 3 OFFSET 2',
    'SELECT d.w FROM d JOIN copied c ON c.v - d.v % 100 = 2901 AND c.k > 2800 OR c.k < 3 ORDER BY w FETCH FIRST 4 ROWS WITH TIES',
    'SELECT w, c.k FROM d JOIN copied c ON c.v - d.v = 0 WHERE c.k > 2800 ORDER BY w LIMIT 3']) statement;

-- An index serves a few outer rows, also inside an outer join or beside a column of the outer row.
SELECT work('SELECT sum(b.v) FROM here h LEFT JOIN (copied a CROSS JOIN copied b) ON h.k = a.k WHERE h.v > 2997');
SELECT work('SELECT s.k, count(*) FROM here h, LATERAL (SELECT h.k FROM d WHERE d.w = h.v) s WHERE h.v < 40 GROUP BY ROLLUP (s.k)');

-- No bet on early matches where hashing costs about the same.
SELECT work(format('SELECT w FROM d WHERE v::numeric IN (SELECT k + 0.5 FROM here) ORDER BY w LIMIT %s', n))
FROM unnest('{1, 2, 3}'::int[]) n;

-- A dear subquery runs only if a row needs it, as in the last statement.
SELECT work(statement) FROM unnest(ARRAY[
    'UPDATE small SET v = (SELECT count(*) FROM here a, here b WHERE a.k < 100 AND a.v < b.v) WHERE v < 0',
    'SELECT k FROM small WHERE v < 0 AND v > (SELECT count(*) FROM here a, here b WHERE a.k < 100 AND a.v < b.v)',
    'UPDATE small SET v = (SELECT count(*) FROM here a, here b WHERE a.k < 100 AND a.v < b.v) WHERE k < 3']) statement;
