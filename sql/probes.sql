-- A subquery or inner side that needs the nodes for each outer row asks about many rows at a time.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
SET jit = off;
CREATE ZONE z WITH PARTITIONS = 7;
CREATE TABLE visit (id int PRIMARY KEY, at int, place point) COLOCATE BY (id) ZONE z;
CREATE TABLE price (id int PRIMARY KEY, at int, place point, v int, note text) COLOCATE BY (id) ZONE z;
INSERT INTO visit SELECT i, nullif(i * 37 % 300, 7) * 20, point(i * 7 % 100, i * 13 % 100) FROM generate_series(1, 300) i;
INSERT INTO price SELECT i, i, point(100 * sin(i), 100 * cos(i * 3)), i % 50, 'n' || i FROM generate_series(1, 12000) i;
CREATE INDEX ON price (at);
CREATE INDEX ON price USING gist (place);
ANALYZE;
CALL test.make_plain_copies();
ANALYZE plain.price;

-- The rows are PostgreSQL's, and neither are they asked for one by one nor is the table fetched.
CREATE FUNCTION probed(query text) RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws(', ', test.compare(query),
        CASE WHEN test.trips(query) < 30 THEN 'few trips' ELSE 'many trips' END,
        (SELECT 'many rows' FROM jsonb_path_query(test.explain(query, 'ANALYZE'), 'strict $.**."Rows Transferred"', silent => true) n
         HAVING sum(n::int) > 3000))
$$;

SELECT test.check($$SELECT h.id, s.v FROM visit h, LATERAL (SELECT v FROM price WHERE at <= h.at ORDER BY at DESC LIMIT 1) s$$);
SELECT probed(query) FROM unnest(ARRAY[
    'SELECT h.id, s.v FROM visit h, LATERAL (SELECT v FROM price WHERE at <= h.at ORDER BY at DESC LIMIT 1) s',
    'SELECT h.id, s.id FROM visit h LEFT JOIN LATERAL (SELECT id FROM price ORDER BY place <-> h.place LIMIT 2) s ON true',
    'SELECT i, s.note FROM generate_series(1, 300) i, LATERAL (SELECT note FROM price WHERE at > i ORDER BY at LIMIT i % 3 OFFSET 1) s',
    'SELECT id, (SELECT note FROM price WHERE at >= h.at ORDER BY at LIMIT 1) FROM visit h',
    'SELECT id, (SELECT max(at) FROM price WHERE at < h.at) FROM visit h',
    'SELECT id, (SELECT note FROM price WHERE id = h.at) FROM visit h WHERE id <= 50',
    'SELECT sum((SELECT v FROM price WHERE at >= h.at ORDER BY at LIMIT 1)) FROM visit h',
    'SELECT id FROM visit h WHERE id % 50 > (SELECT v FROM price WHERE at > h.at ORDER BY at LIMIT 1)',
    'SELECT id, (SELECT v FROM price WHERE at > h.at ORDER BY at LIMIT 1) FROM visit h ORDER BY id LIMIT 200']) query;

-- What a node has sorted, hashed or kept for one outer row does not hold for the next.
SELECT test.compare(query) FROM unnest(ARRAY[
    'SELECT h.id, s.* FROM visit h, LATERAL (SELECT v % 3, count(*) FROM price WHERE at BETWEEN h.at AND h.at + 9 GROUP BY 1) s WHERE h.id < 60',
    'SELECT h.id, s.* FROM visit h, LATERAL (SELECT sum(v * g) FROM price, generate_series(1, h.id % 4) g WHERE price.id = h.at) s WHERE h.id < 60',
    'SELECT h.id, s.* FROM visit h, LATERAL (SELECT note FROM price WHERE at > h.at ORDER BY at / 10, at DESC LIMIT 1) s WHERE h.id < 12']) query;

-- Nor does an answer outlast the other values that it depends on.
SELECT test.compare($$SELECT g, (SELECT sum((SELECT v + g FROM price WHERE at > h.at ORDER BY at LIMIT 1))
    FROM (SELECT i % 5 AS at FROM generate_series(g - g, 40) i OFFSET 0) h) FROM generate_series(1, 3) g$$);
SELECT test.compare($$SELECT id, (SELECT v FROM price WHERE at > h.at + (SELECT min(at) FROM price WHERE at > h.id)
    ORDER BY at LIMIT 1) FROM (SELECT id, id % 2 AS at FROM visit WHERE id < 40 OFFSET 0) h$$);

-- Some answers are too large to be kept.
SELECT test.compare($$SELECT i, count(*), max(t) FROM generate_series(1, 40) i, LATERAL (SELECT note || repeat('x', 200) AS t FROM price
    WHERE at > i ORDER BY at LIMIT CASE WHEN i % 10 = 0 THEN 900 ELSE 1 END) s GROUP BY i$$);

-- An error is raised only if its row is needed, whichever node meets it and on whichever side.
CREATE TABLE series AS SELECT i FROM generate_series(1, 60) i;
ANALYZE series;
SELECT wanted, string_agg(DISTINCT test.compare(format(query, bad, wanted)), ' / ')
FROM unnest(ARRAY[
        'SELECT * FROM series, LATERAL (SELECT v / (i - %s) FROM price WHERE id = i OFFSET 0) s LIMIT %s',
        'SELECT * FROM series, LATERAL (SELECT v FROM price WHERE id = i + 0 / (i - %s) OFFSET 0) s LIMIT %s',
        'SELECT * FROM series, LATERAL (SELECT v FROM price WHERE at > i ORDER BY at LIMIT sign(abs(i - %s) * 2 - 1)) s LIMIT %s',
        'SELECT * FROM (SELECT i + 0 / (i - %s) AS i FROM series OFFSET 0) o,
             LATERAL (SELECT v FROM price WHERE id = i OFFSET 0) s LIMIT %s']) WITH ORDINALITY q (query, n),
    generate_series(11, 14) bad, unnest(ARRAY[10, 20]) wanted
GROUP BY n, wanted ORDER BY n, wanted;
BEGIN;
DECLARE c CURSOR FOR SELECT i, s.v FROM (SELECT i + 0 / (i - 11) AS i FROM series OFFSET 0) o,
    LATERAL (SELECT v FROM price WHERE id = i OFFSET 0) s;
MOVE 9 IN c;
FETCH c;
FETCH c;
ROLLBACK;
DO $$
DECLARE
    found_row record;
BEGIN
    SELECT * INTO found_row FROM (SELECT i + 0 / (i - 11) AS i FROM series OFFSET 0) o,
        LATERAL (SELECT v FROM price WHERE id = i OFFSET 0) s WHERE i + v = 20;
    RAISE WARNING '%', found_row;
END $$;

-- A volatile function runs once for each row that is read, on either side.
CREATE SEQUENCE calls;
SELECT count(*) FROM (SELECT FROM (SELECT nextval('calls')::int AS i FROM series OFFSET 0) o,
    LATERAL (SELECT v FROM price WHERE id = i OFFSET 0) s LIMIT 10) l;
SELECT last_value FROM calls;
SELECT count(DISTINCT u) FROM (SELECT i % 2 + 1 AS i FROM series OFFSET 0) o,
    LATERAL (SELECT gen_random_uuid() AS u FROM price WHERE id = i OFFSET 0) s;

-- Probes see the transaction's writes, and not those of their own statement.
BEGIN;
UPDATE price SET v = 100 WHERE at <= 61;
INSERT INTO price (id, at, v) SELECT -i, i + 1, s.v FROM series, LATERAL (SELECT sum(v) AS v FROM price WHERE at = i) s;
SELECT v, count(*) FROM price WHERE id < 0 GROUP BY v;
ROLLBACK;

-- A table with a condition that only the coordinator can test is still searched by a join's values.
SELECT probed($$SELECT p.id FROM visit h JOIN price p ON p.id = h.at
    WHERE h.id < 50 AND p.v < (SELECT v FROM price WHERE at > p.at ORDER BY at LIMIT 1) * (p.at % 3)$$);
CREATE FUNCTION is_cheap(v int) RETURNS boolean STABLE LANGUAGE plpgsql AS 'BEGIN RETURN v < 25; END';
SELECT probed($$SELECT p.id FROM visit h JOIN price p ON p.id = h.at WHERE h.id < 50 AND is_cheap(p.v)$$);

-- An inner side that is the same for all outer rows is fetched once, though one row was expected.
SELECT test.trips(query) < 10, test.compare(query) FROM unnest(ARRAY[
    'SELECT i, id FROM series LEFT JOIN price ON v < i AND note LIKE ''n1_'' WHERE i / 1 = i']) query;

-- On the nodes, a few rows search the indexes of a UNION ALL, and an empty side spares the other.
CREATE ZONE copied WITH REPLICAS = ALL;
CREATE TABLE kind (v int, w int) ZONE copied;
INSERT INTO kind SELECT i, i % 2 + 1 FROM generate_series(1, 50) i;
ANALYZE kind;
CREATE FUNCTION rows_read(query text) RETURNS numeric LANGUAGE sql AS $$
    SELECT sum((scan->>'Actual Rows')::numeric * (scan->>'Actual Loops')::numeric)
    FROM jsonb_path_query(test.explain(query, 'ANALYZE'), 'strict $.** ? (@."Relation Name" == "price")') scan
$$;
SELECT rows_read(query) < 100, test.compare(query) FROM unnest(ARRAY[
    'SELECT u.v FROM visit h JOIN (SELECT id, v FROM price UNION ALL SELECT id, -v FROM price) u USING (id) WHERE h.at < 100']) query;
SELECT rows_read('SELECT count(*) FROM price JOIN kind USING (v) WHERE kind.w::text IN (''0'', ''3'', ''4'', ''5'', ''6'', ''7'', ''8'', ''9'')') < 100;

-- A table that is on every node is probed on the coordinator.
CREATE TABLE label (id int PRIMARY KEY, name text) ZONE copied;
INSERT INTO label SELECT i, 'l' || i FROM generate_series(1, 50) i;
SELECT count(name), count(*) FILTER (WHERE name = 'l' || i) FROM series
LEFT JOIN LATERAL (SELECT name FROM label WHERE id = i OFFSET 0) s ON true;

-- A parallel operation allows no subtransaction, in which this node would answer its own probes.
CREATE FUNCTION total() RETURNS bigint STABLE PARALLEL RESTRICTED LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT sum(v) FROM series, LATERAL (SELECT v FROM price WHERE id = i OFFSET 0) s);
END $$;
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SELECT test.plan('SELECT total() FROM series WHERE i = 1');
SELECT total() FROM series WHERE i = 1;
ROLLBACK;

-- A cursor's answers do not outlast the user or the statement time that they were made for.
CREATE ROLE probes_reader;
GRANT SELECT ON price TO probes_reader;
CREATE FUNCTION next_as_reader(c refcursor, OUT result text) SECURITY DEFINER LANGUAGE plpgsql AS
    'BEGIN FETCH c INTO result; END';
ALTER FUNCTION next_as_reader OWNER TO probes_reader;
BEGIN;
DECLARE by_user CURSOR FOR SELECT max((SELECT note || ' ' || current_user FROM price WHERE id = i))
    FROM (SELECT i FROM series ORDER BY i OFFSET 0) o GROUP BY i ORDER BY i;
MOVE 10 IN by_user;
SELECT next_as_reader('by_user');
DECLARE by_time CURSOR FOR SELECT max((SELECT statement_timestamp() - make_interval(v * 0) FROM price WHERE id = i))
    FROM (SELECT i FROM series ORDER BY i OFFSET 0) o GROUP BY i ORDER BY i;
MOVE 10 IN by_time;
FETCH by_time \gset first_
FETCH by_time \gset second_
SELECT :'first_max'::timestamptz < :'second_max';
ROLLBACK;
DROP OWNED BY probes_reader;
DROP ROLE probes_reader;

-- A round does not keep what it took to find each probe's partitions.
BEGIN;
DECLARE c CURSOR FOR SELECT s.v FROM series, LATERAL (SELECT v FROM price
    WHERE id = ANY (array_fill(i, ARRAY[2000])) AND at >= i ORDER BY at LIMIT 1) s;
MOVE 10 IN c;
SELECT total_bytes < 1e6 FROM pg_backend_memory_contexts WHERE name = 'probes';
ROLLBACK;

-- A value that cannot be sent is no error in a row that is not needed, or that stays on this node.
CREATE TEMP TABLE naming (i int, name regclass);
INSERT INTO naming SELECT i, CASE i WHEN 15 THEN 'naming' ELSE 'pg_class' END::regclass FROM series;
ANALYZE naming;
SELECT count(*) FROM (SELECT FROM (SELECT i, row(name) AS r FROM naming OFFSET 0) o,
    LATERAL (SELECT FROM price WHERE id = i AND num_nulls(r, v) = 0 OFFSET 0) s LIMIT 10) l;
SELECT count(*) FROM (SELECT i, row(name) AS r FROM naming OFFSET 0) o,
    LATERAL (SELECT FROM label WHERE id = i AND num_nulls(r, label.name) = 0 OFFSET 0) s;

-- A series may have no end, so none is begun for a row that the statement may pass by.
SELECT test.trips(query) > 30, test.compare(query) FROM unnest(ARRAY[
    'SELECT * FROM series, LATERAL (SELECT count(*) FROM price, generate_series(1, i) g WHERE id = i AND g <> v) s']) query;

-- A write sends probes too.
SELECT test.compare(query), test.trips(query) < 30 FROM unnest(ARRAY[
    'UPDATE visit h SET place = (SELECT place FROM price WHERE at >= h.at ORDER BY at LIMIT 1)',
    'UPDATE visit h SET place = s.place FROM visit i, LATERAL (SELECT place FROM price WHERE at <= i.at ORDER BY at DESC LIMIT 1) s WHERE h.id = i.id',
    'DELETE FROM visit h WHERE 50 < (SELECT v FROM price WHERE at > h.at ORDER BY at LIMIT 1)']) query;
