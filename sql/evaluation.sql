-- What is evaluated, where, and when.
\pset tuples_only on
\pset format unaligned
CREATE ZONE z (PARTITIONS 6, REPLICAS 2);
CREATE TABLE d (k int PRIMARY KEY, v int, s text) COLOCATE BY (k) ZONE z;
CREATE TABLE heap (k int, s text) COLOCATE BY (k) ZONE z;
CREATE TABLE counter (k int PRIMARY KEY, n int) COLOCATE BY (k) ZONE z;
INSERT INTO d SELECT i, i, CASE WHEN i % 2 = 0 THEN i::text ELSE 'x' END FROM generate_series(1, 40) i;
INSERT INTO heap VALUES (1, 'x');
INSERT INTO counter VALUES (1, 0);
CALL test.make_plain_copies();

-- A value that fails raises its error only if a row needs it, and the plan stays on the nodes.
CREATE FUNCTION fails() RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RAISE division_by_zero; END';
SELECT test.check($$SELECT sum(v + fails()) FROM d WHERE v < 0$$);
SELECT test.check($$UPDATE d SET v = (SELECT v FROM d) WHERE k = 99$$);
SELECT test.compare(statement) || ': ' || statement FROM (VALUES
    ($$SELECT sum(v + fails()) FROM d WHERE v = 7$$),
    ($$SELECT current_setting('no.such') FROM d WHERE k = 99$$),
    ($$UPDATE d SET v = (SELECT v FROM d) WHERE k = 9$$),
    ($$SELECT v + (SELECT max(v) FROM d), fails() FROM d WHERE v < 0$$),
    ($$SELECT k FROM d WHERE v > 0 OR v = (SELECT s::int FROM heap)$$),
    ($$SELECT k FROM d WHERE v > 1 OR v = (SELECT s::int FROM heap)$$),
    ($$SELECT k FROM d WHERE v > 0 OR v = ANY (ARRAY(SELECT 1 / (v - 9) FROM d))$$),
    ($$SELECT k FROM d WHERE (k, v) < (SELECT min(k) + 2, 0 FROM d)$$),
    ($$INSERT INTO d VALUES (41, 41) ON CONFLICT (k) DO UPDATE SET v = fails()$$),
    ($$INSERT INTO d VALUES (41, 41) ON CONFLICT (k) DO UPDATE SET v = fails()$$),
    ($$WITH c AS MATERIALIZED (TABLE d) SELECT v + (SELECT v FROM c) FROM d WHERE v < 0$$),
    ($$WITH c AS MATERIALIZED (TABLE d) SELECT k FROM d WHERE v > (SELECT avg(v) FROM c)$$),
    ($$WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL
       (WITH w AS (TABLE r) SELECT k FROM d WHERE v = (SELECT max(n) + 1 FROM w))) TABLE r$$),
    ($$WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL (WITH w AS MATERIALIZED (TABLE r)
       SELECT k FROM d WHERE k < 5 AND v = (SELECT max(n) + 1 / count(*) FROM w))) SELECT n FROM r LIMIT 4$$),
    ($$SELECT k, (SELECT count(*) FROM d b WHERE b.s > (SELECT a.s || '')) FROM d a$$)
) t (statement);

SELECT test.explain($$SELECT * FROM d WHERE v > (SELECT max(v) FROM d)$$, 'ANALYZE')
    #>> '{0, Plan, Plans, 0, Plans, 0, Actual Loops}';

-- So does the value of a key.
CREATE FUNCTION find(x text) RETURNS bigint LANGUAGE sql
    AS $$SELECT count(*) FROM d WHERE x ~ '^[0-9]+$' AND k = x::int$$;
CREATE FUNCTION find_in_heap(x text, s text) RETURNS bigint LANGUAGE sql
    AS $$SELECT count(*) FROM heap WHERE s = $2 AND k = x::int$$;
SELECT test.compare(statement) || ': ' || statement FROM (VALUES
    ($$SELECT find(s) FROM d$$),
    ($$SELECT k, (SELECT count(*) FROM d b WHERE a.s ~ '^\d+$' AND b.k = a.s::int) FROM d a$$),
    ($$SELECT k, (SELECT max(v) FROM d b WHERE a.s <> 'x' AND b.k IN (1, a.s::int)) FROM d a$$),
    ($$SELECT (SELECT count(*) FROM heap h WHERE h.s = 'y' AND h.k = a.s::int) FROM d a$$),
    ($$SELECT (SELECT count(*) FROM heap h WHERE h.s = 'x' AND h.k = a.s::int) FROM d a$$),
    ($$SELECT v FROM d WHERE k = fails()$$),
    ($$DELETE FROM heap WHERE s = 'y' AND k = (SELECT k FROM d)$$),
    ($$DELETE FROM heap WHERE s = 'x' AND k = (SELECT k FROM d)$$),
    ($$SELECT (SELECT v FROM d b WHERE b.k = g % 4 * 2 AND b.s::int > 0) FROM generate_series(1, 300) g$$)
) t (statement);
SELECT test.trips($$SELECT * FROM d WHERE k = 2 AND now() - interval '1 day' < now() + v * interval '1 s'$$),
       test.trips($$SELECT * FROM d WHERE k = 2$$);

-- A subquery with effects runs only when a row needs it, or to search an index.
CREATE FUNCTION take() RETURNS int LANGUAGE sql AS 'UPDATE counter SET n = n + 1 RETURNING n';
SELECT test.compare(statement) || ': ' || statement FROM (VALUES
    ($$UPDATE d SET v = (SELECT take()) WHERE k = 99$$),
    ($$UPDATE d SET v = (SELECT take()) WHERE k < 5$$),
    ($$INSERT INTO d VALUES (42, 42) ON CONFLICT (k) DO UPDATE SET v = (SELECT take())$$),
    ($$DELETE FROM d WHERE v < 0 AND s = (SELECT (SELECT take())::text)$$),
    ($$DELETE FROM heap WHERE s = 'y' AND k = (SELECT take())$$),
    ($$WITH c AS (SELECT take() AS n) UPDATE d SET v = (SELECT n FROM c) WHERE v < 0$$),
    ($$DELETE FROM d WHERE now() IS NULL AND k = (SELECT take())$$),
    ($$WITH c AS (UPDATE counter SET n = n + 1 RETURNING n)
       SELECT v + (SELECT max(v) FROM d) FROM d WHERE k = (SELECT n FROM c)$$)
) t (statement);
SELECT test.check($$UPDATE d SET v = v + 1 WHERE k = (SELECT take())$$);

-- A setting is no constant in a statement that changes it, and conditions keep their order.
CREATE FUNCTION bump() RETURNS bool LANGUAGE plpgsql COST 1 AS $$
BEGIN RETURN set_config('app.n', (current_setting('app.n')::int + 1)::text, false) IS NOT NULL; END$$;
CREATE FUNCTION peek() RETURNS int STABLE LANGUAGE plpgsql
    AS $$BEGIN RETURN current_setting('app.n'); END$$;
SET app.n = 0;
SELECT count(*) FROM d WHERE bump() AND v - v + peek() <= 10;
SET app.n = 0;
SELECT count(*) FROM plain.d WHERE bump() AND v - v + peek() <= 10;
SET app.n = 0;
SELECT count(*) FROM d WHERE bump() AND v + 1 < 0;
SHOW app.n;
CREATE FUNCTION is_number(text) RETURNS bool STABLE LANGUAGE plpgsql COST 1
    AS $$BEGIN RETURN $1 <> 'x'; END$$;
SELECT test.compare($$SELECT k FROM d WHERE is_number(s) AND s::int > 30$$);
SET app.n = 0;
SELECT count(DISTINCT n) FROM (SELECT peek() + v - v AS n FROM d OFFSET 0) s WHERE n >= 0 AND bump();
SELECT test.plan($$SELECT bump(), n FROM d LEFT JOIN counter USING (k) WHERE k = peek()$$);
BEGIN;
SET LOCAL TimeZone = 'UTC';
SELECT count(*) FROM d WHERE set_config('TimeZone', 'Asia/Tokyo', true) <> v::text
    AND to_char(to_timestamp(abs(abs(abs(v)))), 'HH24') = '09';
ROLLBACK;
CREATE FUNCTION bump_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM bump(); RETURN NEW; END';
BEGIN;
CREATE TRIGGER bump BEFORE UPDATE ON d FOR EACH ROW EXECUTE FUNCTION bump_row();
UPDATE d SET v = peek();
SELECT count(DISTINCT v) FROM d;
ROLLBACK;

-- Nor is it one between two fetches.  A cursor follows it, or refuses to go on.
BEGIN;
SET LOCAL app.n = 0;
DECLARE shown CURSOR FOR SELECT current_setting('app.n'), peek() FROM d;
DECLARE filtered CURSOR FOR SELECT 1 FROM d WHERE v > current_setting('app.n')::int;
DECLARE zoned CURSOR FOR SELECT to_timestamp(v - v)::date IS NULL FROM d;
FETCH shown \; FETCH filtered \; FETCH zoned;
SET LOCAL app.other = 1;
FETCH filtered \; FETCH zoned;
SET LOCAL app.n = 99;
SET LOCAL TimeZone = 'Asia/Tokyo';
FETCH shown;
SAVEPOINT s;
FETCH filtered;
ROLLBACK TO s;
FETCH zoned;
ROLLBACK;
BEGIN;
DECLARE timed CURSOR FOR SELECT 1 FROM d WHERE to_timestamp(v) < statement_timestamp() - interval '1 day';
FETCH timed;
SET LOCAL app.other = 2;
FETCH timed;
ROLLBACK;

-- A row beyond where its reader stops raises no error.
SET enable_seqscan = off;
SET enable_sort = off;
SELECT test.compare(format('SELECT 100 / (k - 5) FROM d ORDER BY k LIMIT %s', n))
FROM generate_series(4, 5) n;
SELECT test.compare(format('SELECT k FROM d WHERE 100 / (k - 5) < 0 ORDER BY k LIMIT %s', n))
FROM generate_series(4, 5) n;
SELECT test.check($$SELECT k + 1 FROM d WHERE v % 2 = 0 ORDER BY k LIMIT 3$$);
SELECT test.plan($$SELECT k FROM d WHERE v > current_setting('app.n')::int AND length(v::text) > 1 ORDER BY k LIMIT 3$$);
CREATE TABLE place (k int, p point) COLOCATE BY (k) ZONE z;
CREATE INDEX ON place USING gist (p);
SELECT test.plan($$SELECT k FROM place WHERE p <-> '(0,0)' < 9 ORDER BY p <-> '(0,0)' LIMIT 3$$);
RESET enable_seqscan;
RESET enable_sort;
CREATE TABLE long (k int, v int) COLOCATE BY (k) ZONE z;
INSERT INTO long SELECT i, 1 FROM generate_series(1, 60) i;
INSERT INTO long SELECT i, 0 FROM generate_series(1, 60) i;
SELECT EXISTS (SELECT FROM long WHERE 1 / v = 1);
BEGIN;
INSERT INTO long SELECT i, 0 FROM generate_series(1, 60) i;
SELECT 1 / v FROM long LIMIT 2;
DECLARE c CURSOR FOR SELECT 1 / v FROM long WHERE k = 2;
FETCH c;
SAVEPOINT s;
FETCH c;
ROLLBACK TO s;
COMMIT;
SELECT count(*) FROM long;

-- After setseed(), random() gives the series of one server, also under a cached plan.
PREPARE draw AS SELECT array_agg(r ORDER BY r) AS drawn FROM (SELECT random() AS r FROM d) s;
EXECUTE draw \gset
SET seed = 0.25;
EXECUTE draw \gset
SELECT setseed(0.25);
SELECT array_agg(r ORDER BY r) = :'drawn' FROM (SELECT random() AS r FROM plain.d) s;
CREATE FUNCTION pick() RETURNS int[] LANGUAGE plpgsql
    AS 'BEGIN PERFORM setseed(0.5); RETURN ARRAY(SELECT k FROM d ORDER BY random() LIMIT 5); END';
SELECT pick() AS picked \gset
\c :node2
SELECT pick() = :'picked';
\c :node1

-- xmin finds the transaction's own rows on every node.
\c :node3
CALL test.use_up_xids(2000);
\c :node1
CALL test.use_up_xids(1000);
BEGIN;
INSERT INTO long SELECT i, 2 FROM generate_series(1, 12) i;
SELECT count(*) FROM long WHERE xmin = pg_current_xact_id()::xid;
SELECT count(*) FROM long WHERE xmin::text <> (txid_current() % 4294967296)::text;
SELECT count(*) FROM long WHERE xmin IN (SELECT pg_current_xact_id_if_assigned()::xid);
WITH me AS (SELECT pg_current_xact_id()::xid AS id)
SELECT count(*) FILTER (WHERE x = id) FROM (SELECT xmin AS x FROM long OFFSET 0) s, me;
SELECT pg_current_xact_id()::xid AS own \gset
SELECT count(*) FROM long WHERE xmin = :'own';
WITH c AS (UPDATE d SET v = v RETURNING xmin) SELECT bool_and(xmin = pg_current_xact_id()::xid) FROM c;
WITH c AS (DELETE FROM long RETURNING xmin = pg_current_xact_id()::xid AS own)
SELECT count(*) FILTER (WHERE own) FROM c;
ROLLBACK;

-- It is also a row's version, from any node and within its own transaction.
CREATE FUNCTION save(key int, version xid) RETURNS xid LANGUAGE sql
    AS 'UPDATE d SET v = v + 1 WHERE k = key AND xmin = version RETURNING xmin';
SELECT array_agg(xmin ORDER BY k) AS versions FROM d \gset
\c :node3
SELECT count(save(k::int, save(k::int, x))) FROM unnest(:'versions'::xid[]) WITH ORDINALITY u (x, k);
SELECT count(save(k::int, x)) FROM unnest(:'versions'::xid[]) WITH ORDINALITY u (x, k);
\c :node1

-- So it is in a row that a write on the coordinator has locked.
BEGIN;
CREATE TRIGGER bump BEFORE UPDATE ON d FOR EACH ROW EXECUTE FUNCTION bump_row();
SET LOCAL app.n = 0;
CREATE TEMP TABLE seen (k int, version xid);
WITH c AS (UPDATE d SET v = v RETURNING k, xmin) INSERT INTO seen TABLE c;
SAVEPOINT s;
WITH c AS (INSERT INTO d SELECT k FROM seen ON CONFLICT (k) DO UPDATE SET v = 0
           WHERE d.xmin = (SELECT version FROM seen WHERE k = d.k) AND d.xmin = pg_current_xact_id()::xid
           RETURNING 1)
SELECT count(*) FROM c;
ROLLBACK TO s;
MERGE INTO d USING seen ON seen.k = d.k WHEN MATCHED THEN UPDATE SET s = (d.xmin = version)::text;
SELECT s, count(*) FROM d GROUP BY s;
ROLLBACK TO s;
WITH c AS (DELETE FROM d RETURNING k, xmin AS version) SELECT count(*) FROM c NATURAL JOIN seen;
ROLLBACK TO s;
DROP TRIGGER bump ON d;
SELECT pg_current_xact_id()::xid AS own \gset
INSERT INTO d SELECT k FROM d ON CONFLICT (k) DO UPDATE SET s = (d.xmin = :'own')::text;
SELECT s, count(*) FROM d GROUP BY s;
ROLLBACK;

-- The ids of two rows can be compared only if the rows are sure to be on one node.
CREATE FUNCTION outcome(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN EXECUTE statement; RETURN 'runs'; EXCEPTION WHEN feature_not_supported THEN RETURN 'refused'; END$$;
SELECT outcome(statement) || ': ' || statement FROM (VALUES
    ($$SELECT FROM d a JOIN d b ON a.xmin = b.xmin$$),
    ($$SELECT FROM d JOIN counter c ON c.k = d.v WHERE c.xmin::text::int8 - d.xmin::text::int8 > 0$$),
    ($$SELECT FROM d JOIN plain.d p USING (k) WHERE d.xmin = p.xmin$$),
    ($$SELECT FROM d WHERE xmin = (SELECT xmin FROM d WHERE k = 1)$$),
    ($$SELECT FROM d WHERE xmin IN (SELECT xmax FROM d)$$),
    ($$SELECT FROM d WHERE xmin = ANY (ARRAY(SELECT xmin FROM counter))$$),
    ($$SELECT CASE a.xmin WHEN b.xmin THEN 1 END FROM d a, d b$$),
    ($$WITH c AS (SELECT xmin AS x FROM d) SELECT FROM c a JOIN c b USING (x)$$),
    ($$SELECT count(*) FROM d GROUP BY xmin$$),
    ($$SELECT DISTINCT x FROM (SELECT xmin AS x FROM d) s$$),
    ($$SELECT k FROM d ORDER BY xmin::text::int8 DESC, k LIMIT 1$$),
    ($$SELECT count(DISTINCT xmin::text) FROM d$$),
    ($$SELECT max(xmin::text::int8) FROM d$$),
    ($$SELECT rank() OVER (ORDER BY xmin::text) FROM d$$),
    ($$SELECT xmin = lag(xmin) OVER (ORDER BY k) FROM d$$),
    ($$SELECT xmin FROM d WHERE k = 1 UNION SELECT xmin FROM d WHERE k = 2$$),
    ($$SELECT xmin, xmin = xmax, xmax::text::int8 > 0 FROM d ORDER BY k, xmin::text$$),
    ($$SELECT FROM d LEFT JOIN counter c USING (k) WHERE d.xmin = c.xmin$$),
    ($$UPDATE d SET v = v FROM (SELECT k, xmin AS x FROM d) s WHERE s.k = d.k AND d.xmin = x$$),
    ($$WITH c AS (SELECT xmin AS x FROM d WHERE k = 1) DELETE FROM d WHERE k = 1 AND xmin <> (TABLE c)$$),
    ($$SELECT FROM d WHERE (k, xmin::text) IN (SELECT k, xmin::text FROM counter)$$),
    ($$SELECT FROM d WHERE EXISTS (SELECT FROM counter c WHERE c.k = d.k AND c.xmin = d.xmin)$$),
    ($$SELECT count(*) FROM long WHERE k = 1 GROUP BY xmin$$),
    ($$SELECT k, max(xmin::text::int8) FROM long GROUP BY k$$),
    ($$SELECT count(*) FROM d GROUP BY xmax = 0$$),
    ($$SELECT md5(string_agg(xmin::text, ',' ORDER BY k)) = 'seen' FROM d$$),
    ($$SELECT k, xmin FROM d EXCEPT SELECT k, xmin FROM counter$$),
    ($$SELECT FROM d WHERE xmin::text::int8 > 1234$$),
    ($$SELECT FROM (SELECT xmin::text::int8 AS x FROM d) s WHERE 1234 <= x$$),
    ($$SELECT FROM d WHERE k = 1 AND xmin::text::int8 > 1234$$),
    ($$SELECT FROM d WHERE xmin::text::int8 > 0$$),
    ($$SELECT CASE xmax WHEN 0 THEN 'inserted' ELSE 'updated' END, count(*) FROM d GROUP BY 1$$),
    ($$SELECT CASE v WHEN 0 THEN xmin END FROM d GROUP BY 1$$),
    ($$SELECT xmin FROM d UNION ALL SELECT xmin FROM counter$$)
) t (statement);
SELECT DISTINCT xmin FROM d;
SELECT age(xmin) FROM d;
\set VERBOSITY sqlstate
SELECT pg_xact_commit_timestamp(x) FROM (SELECT xmin AS x FROM d) s;
SELECT pg_xact_status(xmin::text::xid8) FROM d;
SELECT k FROM d WHERE xmin::text::xid8 < pg_snapshot_xmin(pg_current_snapshot());
SELECT count(age(p.xmin)) FROM plain.d p JOIN d USING (k);

-- MERGE prepares the transition tables of events that it does not cause.
CREATE TRIGGER gone AFTER DELETE ON d REFERENCING OLD TABLE AS gone EXECUTE FUNCTION bump_row();
MERGE INTO d USING counter c ON c.k = d.k WHEN MATCHED THEN UPDATE SET v = -1;
SELECT k FROM d WHERE v = -1;
