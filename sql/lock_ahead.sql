-- Rows that the coordinator writes or locks itself cost no round trip each.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE ZONE z WITH PARTITIONS = 7, REPLICAS = 2;
CREATE TABLE d (k int PRIMARY KEY, v int, note text) COLOCATE BY (k) ZONE z;
CREATE TABLE stamped (k int PRIMARY KEY, v int, note text) COLOCATE BY (k) ZONE z;
CREATE TABLE event (k int, month int, v int) PARTITION BY LIST (month) COLOCATE BY (k) ZONE z;
CREATE TABLE event_1 PARTITION OF event FOR VALUES IN (1);
CREATE TABLE event_2 PARTITION OF event FOR VALUES IN (2);
CREATE SCHEMA plain;
CREATE TABLE plain.d (LIKE d INCLUDING ALL) USING heap;
CREATE TABLE plain.stamped (LIKE stamped INCLUDING ALL) USING heap;
CREATE TABLE plain.event (LIKE event) PARTITION BY LIST (month);
CREATE TABLE plain.event_1 PARTITION OF plain.event FOR VALUES IN (1);
CREATE TABLE plain.event_2 PARTITION OF plain.event FOR VALUES IN (2);
SELECT test.compare(statement) FROM unnest(ARRAY[
    'INSERT INTO d SELECT i, i % 10 FROM generate_series(1, 3000) i',
    'INSERT INTO stamped SELECT * FROM d',
    'INSERT INTO event SELECT k, 1 + k % 2, v FROM d']) statement;
CREATE FUNCTION twice(int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 2 * $1; END';
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.note := 'was ' || OLD.v;
    RETURN CASE WHEN OLD.k % 7 = 0 THEN NULL WHEN TG_OP = 'DELETE' THEN OLD ELSE NEW END;
END $$;
CREATE TRIGGER stamp BEFORE UPDATE OR DELETE ON stamped FOR EACH ROW EXECUTE FUNCTION stamp();
CREATE TRIGGER stamp BEFORE UPDATE OR DELETE ON plain.stamped FOR EACH ROW EXECUTE FUNCTION stamp();
ANALYZE;

-- Each statement has 1,000 rows or more on other nodes.
CREATE FUNCTION batched(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    trips bigint;
BEGIN
    BEGIN
        trips := test.trips(statement);
        RAISE SQLSTATE 'UNDO0';
    EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    END;
    RETURN test.compare(statement) || CASE WHEN trips < 100 THEN ', few trips' ELSE ', many trips' END;
END $$;

-- Functions and triggers between the rows
SELECT batched(statement) FROM unnest(ARRAY[
    'UPDATE d SET v = twice(v)',
    'UPDATE d SET (v, note) = (SELECT twice(d.v), d.k::text)',
    'UPDATE d SET v = v + 1 RETURNING twice(v)',
    'UPDATE d SET v = twice(i) % 10 FROM generate_series(1, 3000) i WHERE k = i',
    'UPDATE stamped SET v = v + 1',
    'UPDATE stamped SET k = k + 7000',
    'DELETE FROM stamped WHERE v > 1',
    'UPDATE event SET month = 3 - month',
    'UPDATE event SET v = twice(v)']) statement;

-- Also if a trigger runs a query.
CREATE TEMPORARY TABLE audit (k int);
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit VALUES (OLD.k); RETURN NEW; END';
CREATE TRIGGER audit BEFORE UPDATE ON d FOR EACH ROW EXECUTE FUNCTION audit();
SELECT test.trips('UPDATE d SET v = v') < 2500;
SELECT count(*), count(DISTINCT k) FROM audit;
DROP TRIGGER audit ON d;

-- A MERGE that leaves some rows alone
SELECT batched('MERGE INTO ' || rest) FROM unnest(ARRAY[
    'd USING generate_series(1, 3100) i ON k = i WHEN MATCHED AND v > i % 7 THEN UPDATE SET k = k + 5000',
    'd USING generate_series(1, 9000) i ON k = i WHEN MATCHED AND v = 0 THEN DO NOTHING
         WHEN MATCHED AND v = 2 THEN DELETE WHEN MATCHED THEN UPDATE SET v = twice(v)',
    'd USING generate_series(1, 9000, 2) i ON k = i WHEN MATCHED THEN DO NOTHING
         WHEN NOT MATCHED THEN INSERT VALUES (i, twice(i) % 10)',
    'event USING generate_series(1, 3000) i ON k = i WHEN MATCHED AND v < 9 THEN UPDATE SET month = 3 - month']) rest;

-- A join that comes to a row again, also after the row cache has forgotten it
CREATE TABLE pg_temp.again USING heap AS SELECT i % 9000 AS k FROM generate_series(1, 27000) i;
ANALYZE pg_temp.again;
SET work_mem = '64kB';
SELECT batched('UPDATE d SET v = v + 1 FROM pg_temp.again a WHERE a.k = d.k');
RESET work_mem;
SELECT batched('DELETE FROM d USING pg_temp.again a WHERE a.k = d.k AND d.k > 3000');
SELECT batched('UPDATE stamped SET v = 0 FROM pg_temp.again a WHERE a.k = stamped.k % 7000');
SELECT test.compare('MERGE INTO d USING pg_temp.again a ON a.k = d.k WHEN MATCHED AND v >= 0 THEN UPDATE SET v = 0');

-- Locks in an order
SELECT test.plan('SELECT k FROM d ORDER BY k FOR UPDATE');
SELECT batched('SELECT k FROM d ORDER BY k FOR UPDATE');
SELECT batched('SELECT k FROM d WHERE k / 1 = k AND v / 1 = v ORDER BY k FOR UPDATE');
SELECT batched('SELECT array_agg(k) FROM (SELECT k FROM d ORDER BY k LIMIT 1500 FOR NO KEY UPDATE SKIP LOCKED) s');
SELECT batched('SELECT array_agg(s) FROM (SELECT * FROM event ORDER BY k FOR SHARE NOWAIT) s');
SELECT batched('SELECT array_agg(s) FROM (SELECT * FROM d JOIN event USING (k) ORDER BY k FOR UPDATE) s');
SELECT batched('SELECT array_agg(s) FROM (SELECT * FROM d JOIN event e ON d.k = e.k + 1 ORDER BY d.k FOR KEY SHARE) s');
SELECT batched('INSERT INTO d SELECT -k FROM d ORDER BY k FOR UPDATE');

-- Each row's function sees the rows before it written, and may write later ones.
CREATE TABLE counted (k int PRIMARY KEY, v bigint) COLOCATE BY (k) ZONE z;
INSERT INTO counted SELECT generate_series(1, 200);
CREATE FUNCTION written(k int) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    IF nextval('calls') < 30 THEN
        RETURN -1;
    END IF;
    RETURN (SELECT count(v) FROM counted) - currval('calls');
END $$;
CREATE SEQUENCE calls;
UPDATE counted SET v = written(k);
SELECT v, count(*) FROM counted GROUP BY v;
CREATE FUNCTION clear_all() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    IF nextval('calls') = 230 THEN
        UPDATE counted SET v = NULL;
    END IF;
    RETURN 0;
END $$;
\set VERBOSITY sqlstate
UPDATE counted SET v = clear_all();

-- FOR UPDATE skips a row that the function has deleted by then.
CREATE TABLE job (k int PRIMARY KEY) COLOCATE BY (k) ZONE z;
INSERT INTO job SELECT generate_series(1, 100);
CREATE FUNCTION drop_next(int) RETURNS int LANGUAGE sql AS 'DELETE FROM job WHERE k = $1 + 1; SELECT -2';
BEGIN;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off;
SET LOCAL enable_material = off;
UPDATE counted c SET v = drop_next(s.k) FROM (SELECT k FROM job ORDER BY k FOR UPDATE) s WHERE c.k = s.k;
SELECT count(*) FROM counted WHERE v = -2;
COMMIT;

-- A table whose subtables are all excluded
UPDATE event SET v = twice(v) WHERE month = 3;
UPDATE event SET v = twice(v) WHERE month < 0 AND month > 0;
SET constraint_exclusion = on;
UPDATE event SET v = twice(v) WHERE v < 0 AND v > 0;
RESET constraint_exclusion;
DELETE FROM event WHERE v < 0 AND v > 0;
MERGE INTO event USING (VALUES (1)) s (i) ON v < 0 AND v > 0 WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (1, 1);

-- PostgreSQL's own volatile functions keep their order too.
WITH u AS (UPDATE counted SET v = nextval('calls') RETURNING v = currval('calls') AS current)
SELECT count(*) FILTER (WHERE current) FROM u;
BEGIN;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off;
SET LOCAL enable_seqscan = off;
MERGE INTO counted USING (SELECT i, nextval('calls') FROM generate_series(1, 200) i) s (i, n) ON k = i
WHEN MATCHED THEN UPDATE SET v = currval('calls') - n WHEN NOT MATCHED THEN INSERT VALUES (i);
SELECT v, count(*) FROM counted GROUP BY v;
COMMIT;
CREATE FUNCTION check_current() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    ASSERT NEW.v = currval('calls');
    RETURN NEW;
END $$;
CREATE TRIGGER check_current BEFORE UPDATE ON counted FOR EACH ROW EXECUTE FUNCTION check_current();
UPDATE counted SET v = nextval('calls');
UPDATE counted SET v = currval('calls') WHERE nextval('calls') > k - k;

-- The keys of a chain may be exchanged, however the new ones are found.
CREATE TABLE album (album int, artist int, PRIMARY KEY (album, artist)) COLOCATE BY (artist) ZONE z;
CREATE TABLE track (track int, album int) COLOCATE BY (album) REFERENCES album (album) ZONE z;
CREATE TABLE map (k int PRIMARY KEY, old int, new int) COLOCATE BY (k) ZONE z;
CREATE INDEX ON map (old);
INSERT INTO album SELECT i, i FROM generate_series(1, 4000) i;
INSERT INTO map SELECT i, i, 4001 - i FROM generate_series(1, 4000) i;
ANALYZE album, map;
UPDATE album SET album = (SELECT new FROM map WHERE old >= album ORDER BY old LIMIT 1);
BEGIN;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off;
UPDATE album SET album = m.new FROM (SELECT * FROM map ORDER BY k FOR UPDATE) m WHERE album = m.old;
COMMIT;
SELECT count(*) FROM album WHERE album = artist;
