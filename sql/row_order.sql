-- Orders that no ORDER BY promises, but that every serial plan of PostgreSQL's keeps.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE ZONE z WITH PARTITIONS = 7;
CREATE ZONE copied WITH REPLICAS = ALL;
CREATE TABLE own (k int, v int, t text) COLOCATE BY (k) ZONE z;
CREATE TABLE usual (k int, v int, t text) COLOCATE BY (k) ZONE z;
CREATE TABLE r (k int PRIMARY KEY) ZONE copied;
CREATE TABLE log (id serial, k int, t text) COLOCATE BY (k) ZONE z;
CREATE TABLE once (v int PRIMARY KEY, t text) ZONE z;
CREATE TABLE here (t text);
INSERT INTO own SELECT i, i % 2, 'own' FROM generate_series(1, 20) i;
INSERT INTO usual SELECT i, i % 3, 'usual' FROM generate_series(1, 20) i;
INSERT INTO r SELECT generate_series(1, 20);
ANALYZE;
CALL test.make_plain_copies();
CREATE SEQUENCE plain.log_id;
ALTER TABLE plain.log ALTER id SET DEFAULT nextval('plain.log_id');
CREATE VIEW public.either WITH (security_barrier) AS TABLE public.own UNION ALL TABLE public.usual;
CREATE VIEW plain.either WITH (security_barrier) AS TABLE plain.own UNION ALL TABLE plain.usual;

CREATE FUNCTION in_order(statement text) RETURNS text LANGUAGE sql AS $$
    SELECT CASE WHEN (d.summary, d.rows) = (p.summary, p.rows) THEN 'same order: ' || d.summary
        ELSE format('DIFFERENT: %s, but plain tables give %s', d, p) END
    FROM test.outcome(statement, 'public') d, test.outcome(statement, 'plain, public') p
$$;

-- The branches of UNION ALL come one after another, and each stops at the LIMIT.
SELECT test.plan($$SELECT t FROM own WHERE v = 1 UNION ALL SELECT t FROM usual LIMIT 1$$);
SELECT in_order($$SELECT t FROM own UNION ALL SELECT t FROM usual$$);
SELECT in_order($$SELECT t FROM own UNION ALL SELECT t FROM usual OFFSET 18 FETCH FIRST 4 ROWS ONLY$$);
SELECT in_order($$SELECT t FROM own UNION ALL SELECT t FROM usual OFFSET 20$$);
SELECT in_order($$SELECT t FROM own UNION ALL (SELECT t FROM usual UNION ALL SELECT 'last' FROM own) LIMIT 42$$);
SELECT in_order($$(SELECT k FROM own ORDER BY -k LIMIT 3) UNION ALL (SELECT k FROM usual ORDER BY k) LIMIT 9$$);
SELECT in_order($$(SELECT k FROM r ORDER BY -k) UNION ALL (SELECT v FROM own WHERE k = 3 ORDER BY v) LIMIT 21$$);
SELECT in_order($$SELECT upper(t) FROM either LIMIT 21$$);
SELECT in_order($$WITH u AS MATERIALIZED (TABLE own UNION ALL TABLE usual) SELECT t FROM u$$);
SELECT in_order($$SELECT ARRAY(SELECT t FROM own UNION ALL SELECT t FROM usual)$$);
SELECT in_order($$SELECT (SELECT t FROM own WHERE k % 20 = r.k UNION ALL SELECT t FROM usual LIMIT 1) FROM r ORDER BY k$$);
SELECT in_order($$SELECT string_agg(t, ''), json_agg(t) FROM (TABLE own UNION ALL TABLE usual) u$$);
SELECT in_order($$SELECT t, row_number() OVER () FROM (TABLE own UNION ALL TABLE usual) u ORDER BY 2$$);
SELECT in_order($$SELECT t, count(*) OVER (ROWS UNBOUNDED PRECEDING) FROM either ORDER BY 2$$);
SELECT in_order($$SELECT t, i FROM (TABLE own UNION ALL TABLE usual) u, generate_series(1, length(t)) i$$);
SELECT in_order($$SELECT DISTINCT ON (n) t FROM (SELECT k / 99 n, t FROM own WHERE k + 0 = 1 UNION ALL SELECT k / 99, t FROM usual) u$$);

-- A caller may read only the first row, and a branch that is not reached is not evaluated.
CREATE FUNCTION first_by_sql(int) RETURNS text LANGUAGE sql
AS 'SELECT t FROM own WHERE k + 0 = $1 UNION ALL SELECT t || 1 / (v - v) FROM usual';
CREATE FUNCTION first_by_into(key int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    SELECT t INTO result FROM own WHERE k + 0 = key UNION ALL SELECT t || 1 / (v - v) FROM usual;
    RETURN result;
END $$;
SELECT DISTINCT first_by_sql(i), first_by_into(i) FROM generate_series(1, 7) i;
SELECT in_order($$SELECT t FROM own UNION ALL SELECT t || 1 / (v - v) FROM usual LIMIT 20$$);
SELECT in_order($$SELECT t FROM own UNION ALL SELECT t || 1 / (v - v) FROM usual LIMIT 21$$);
BEGIN;
DECLARE c CURSOR FOR SELECT t FROM own UNION ALL SELECT t FROM usual;
MOVE 18 IN c;
FETCH 4 FROM c;
SET LOCAL app.rows = 40;
DECLARE bounded CURSOR FOR TABLE own UNION ALL TABLE usual LIMIT current_setting('app.rows')::int;
MOVE 1 IN bounded;
SET LOCAL app.rows = 1;
MOVE ALL IN bounded;
\echo :ROW_COUNT
COMMIT;

-- What is written can show the order too.
SELECT in_order($$INSERT INTO log (k, t) SELECT 1, t FROM (TABLE own UNION ALL TABLE usual) u RETURNING *$$);
SELECT in_order($$INSERT INTO log SELECT 0, k, t FROM either RETURNING t$$);
SELECT test.compare($$INSERT INTO once SELECT k % 19, t FROM own UNION ALL SELECT k * 2 % 19, t FROM usual ON CONFLICT DO NOTHING$$);
SELECT in_order($$INSERT INTO here SELECT t FROM own UNION ALL SELECT t FROM usual$$);
SELECT in_order($$TABLE here$$);

-- Where the order cannot show, the branches run together.
SELECT test.check($$SELECT count(*) FROM either$$);
SELECT test.check($$SELECT k FROM own UNION ALL SELECT k FROM usual ORDER BY k LIMIT 3$$);
SELECT test.check($$SELECT DISTINCT ON (k) k, t FROM (TABLE own UNION ALL TABLE usual) u ORDER BY k, t$$);
SELECT test.check($$SELECT rank() OVER (PARTITION BY k ORDER BY t) FROM (TABLE own UNION ALL TABLE usual) u$$);
SELECT test.check($$SELECT * FROM own JOIN either USING (k)$$);
SELECT test.check($$INSERT INTO log SELECT v, k, t FROM own UNION ALL SELECT v, k, t FROM usual$$);

-- A sorted subquery's order lasts, also where rows would be shuffled.
SET colocate.shuffle = always;
SELECT in_order($$SELECT k + 1 FROM (SELECT * FROM own ORDER BY v, -k) s WHERE k <> 4 LIMIT 12$$);
SELECT in_order($$WITH s AS (SELECT k FROM r ORDER BY -k) SELECT k, row_number() OVER () FROM s$$);
SELECT in_order($$SELECT array_agg(k), string_agg(k::text, ','), jsonb_agg(k) FROM (SELECT * FROM own ORDER BY -k) s$$);
SELECT in_order($$SELECT v, string_agg(k::text, ',') FROM (SELECT * FROM own ORDER BY v, -k) s GROUP BY v ORDER BY v$$);
SELECT in_order($$SELECT i FROM generate_series(20, 1, -1) i, LATERAL (SELECT FROM own WHERE k + 0 = i OFFSET 0) s$$);
SELECT in_order($$SELECT k, t, rank() OVER (PARTITION BY k ORDER BY t DESC) FROM either LIMIT 5$$);
SELECT in_order($$SELECT -k, rank() OVER (PARTITION BY v ORDER BY k + 1) FROM own OFFSET 15$$);
SELECT in_order($$SELECT k, rank() OVER (PARTITION BY k ORDER BY random()) FROM own LIMIT 5$$);
SELECT in_order($$INSERT INTO log (k) SELECT k FROM own ORDER BY -k RETURNING *$$);
SELECT in_order($$INSERT INTO log SELECT 0, k FROM own ORDER BY -k RETURNING k$$);
SELECT in_order($$INSERT INTO log SELECT 0, k FROM r ORDER BY -k RETURNING k$$);
SELECT in_order($$INSERT INTO log SELECT 0, id FROM log WHERE k = 1 ORDER BY -id RETURNING k$$);
SELECT in_order($$INSERT INTO log (k) VALUES (5), (3), (1), (4), (2), (7), (6) RETURNING *$$);
SELECT in_order($$INSERT INTO once VALUES (25), (3), (21), (4), (22) ON CONFLICT (v) DO UPDATE SET t = 'again' RETURNING *$$);

-- A queue takes its rows in order, and fetches few that it does not lock.
CREATE TABLE queue (id int PRIMARY KEY) ZONE z;
INSERT INTO queue SELECT generate_series(1, 20000);
ANALYZE queue;
SELECT jsonb_path_query(test.explain('SELECT * FROM queue ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED', 'ANALYZE'),
                        'strict $.**."Rows Transferred"')::int < 100;
SELECT array_agg(id) = ARRAY(SELECT generate_series(1, 500)) FROM (SELECT * FROM queue ORDER BY id LIMIT 500 FOR UPDATE) locked;
