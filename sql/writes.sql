-- Every kind of write gives what plain tables give, on primaries and backups alike.
CREATE ZONE z WITH PARTITIONS = 7, REPLICAS = 2;
CREATE ZONE everywhere WITH REPLICAS = ALL;
CREATE TABLE d (gone int, k int PRIMARY KEY, v int, note text DEFAULT 'none',
                twice int GENERATED ALWAYS AS (v * 2) STORED, CHECK (v >= 0)) ZONE z;
ALTER TABLE d DROP gone;
CREATE INDEX ON d (lower(note)) WHERE v > 2;
CREATE TABLE x (id int PRIMARY KEY, k int, v int) ZONE z;
CREATE TABLE r (k int PRIMARY KEY, name text UNIQUE) ZONE everywhere;
CREATE TABLE bag (k int, v int, doc json, p point) COLOCATE BY (k) ZONE z;
CALL test.make_plain_copies();
\pset tuples_only on
\pset format unaligned

-- INSERT
SELECT test.compare($$INSERT INTO d (k, v) SELECT i, i % 5 FROM generate_series(1, 200) i RETURNING *$$);
SELECT test.compare($$INSERT INTO x SELECT k + 1000, k / 2, v FROM d$$);
SELECT test.compare($$INSERT INTO r SELECT i, 'r' || i FROM generate_series(0, 4) i$$);
SELECT test.compare($$INSERT INTO d (k, v) SELECT k + 200, v FROM d$$);
SELECT test.compare($$INSERT INTO d (k, v) SELECT i, 1 FROM generate_series(400, 500) i$$);
SELECT test.compare($$INSERT INTO d (k, v) VALUES (501, 1), (502, -1)$$);
SELECT test.compare($$INSERT INTO d (k, v) VALUES (501, 1), (NULL, 1)$$);
SELECT test.compare($$INSERT INTO r VALUES (9, 'r1')$$);

-- UPDATE and DELETE, over any join
SELECT test.compare($$UPDATE d SET v = v + 1, note = 'Changed' WHERE k % 3 = 0 RETURNING *$$);
SELECT test.compare($$UPDATE d SET v = d.v + s.n FROM (SELECT k, count(*) n FROM x GROUP BY k) s WHERE s.k = d.k RETURNING *$$);
SELECT test.compare($$UPDATE d SET note = 'once' FROM x WHERE x.k = d.k$$);
SELECT test.compare($$UPDATE r SET name = name || (SELECT count(*) FROM d WHERE v = r.k)$$);
SELECT test.compare($$DELETE FROM d USING x, r WHERE x.k = d.k AND r.k = x.v AND r.k = 2 RETURNING d.*$$);
SELECT test.compare($$UPDATE d SET v = 1 / (d.k - 77) + 1 FROM x WHERE x.id = d.k + 1000$$);

-- A new key takes the row to another partition.
SELECT test.compare($$UPDATE d SET k = k + 1000 WHERE k > 300 RETURNING *$$);
SELECT test.compare($$SELECT * FROM d WHERE k = 1350$$);
SELECT test.compare($$UPDATE d SET k = 1350 WHERE k = 1351$$);
SELECT test.compare($$UPDATE d SET k = d.k + 5000 FROM x WHERE x.k = d.k$$);
SELECT test.compare($$UPDATE x SET id = id - 1$$);

-- ON CONFLICT
SELECT test.compare($$INSERT INTO d (k, v) SELECT i, 7 FROM generate_series(90, 120) i ON CONFLICT DO NOTHING RETURNING *$$);
SELECT test.compare($$INSERT INTO d (k, v) SELECT i, 8 FROM generate_series(80, 130) i
    ON CONFLICT (k) DO UPDATE SET v = d.v + excluded.v WHERE d.k % 2 = 0 RETURNING *, xmax = 0$$);
SELECT test.compare($$INSERT INTO d (k, v) SELECT i / 2, 1 FROM generate_series(6000, 6020) i ON CONFLICT DO NOTHING$$);
SELECT test.compare($$INSERT INTO d (k, v) SELECT i / 2, 1 FROM generate_series(7000, 7020) i ON CONFLICT (k) DO UPDATE SET v = 2$$);
SELECT test.compare($$INSERT INTO d (k, v) SELECT i, 1 FROM generate_series(80, 90) i ON CONFLICT (k) DO UPDATE SET k = d.k + 9000 RETURNING *$$);
SELECT test.compare($$INSERT INTO d (k, v) VALUES (91, 1) ON CONFLICT (k) DO UPDATE SET k = 9090$$);
SELECT test.compare($$INSERT INTO r SELECT k + 10, name FROM r ON CONFLICT (name) DO UPDATE SET k = excluded.k RETURNING *$$);
SELECT test.compare($$INSERT INTO r SELECT k + 10, name FROM r ON CONFLICT (k) DO NOTHING$$);

-- MERGE
SELECT test.compare($$MERGE INTO d USING (SELECT id - 950 AS k, v FROM x) s ON d.k = s.k
    WHEN MATCHED AND s.v = 0 THEN DELETE WHEN MATCHED AND s.v = 1 THEN UPDATE SET k = d.k + 20000
    WHEN MATCHED AND s.v = 2 THEN DO NOTHING WHEN MATCHED THEN UPDATE SET v = s.v
    WHEN NOT MATCHED THEN INSERT (k, v) VALUES (s.k, s.v)$$);
SELECT test.compare($$MERGE INTO d USING x ON d.k = x.k WHEN MATCHED THEN UPDATE SET v = 1$$);
SELECT test.compare($$MERGE INTO d USING x ON d.k = x.k WHEN MATCHED THEN DELETE$$);

-- Statements in WITH do not see each other.
SELECT test.compare($$WITH gone AS (DELETE FROM x WHERE v = 3 RETURNING *)
    INSERT INTO d (k, v) SELECT id + 30000, v FROM gone RETURNING k, (SELECT count(*) FROM x)$$);
SELECT test.compare($$WITH unread AS (INSERT INTO x SELECT id + 5000, k, v FROM x) SELECT count(*) FROM x$$);
SELECT test.compare($$WITH first AS (UPDATE d SET v = 50 WHERE v = 4 RETURNING k)
    UPDATE d SET v = 60 WHERE k IN (SELECT k FROM first) OR v = 3 RETURNING *$$);

-- Without a key, backups find rows by their values, which need no equality operator.
SELECT test.compare($$INSERT INTO bag SELECT nullif(i % 4, 0), i % 3, '{"a": 1}', '(1,2)' FROM generate_series(1, 120) i$$);
SELECT test.compare($$UPDATE bag SET v = v + 1$$);
SELECT test.compare($$UPDATE bag SET k = v WHERE k IS NULL OR v = 1$$);
DELETE FROM bag WHERE ctid IN (SELECT min(ctid) FROM bag GROUP BY k, v);
DELETE FROM plain.bag WHERE ctid IN (SELECT min(ctid) FROM plain.bag GROUP BY k, v);
SELECT test.compare($$DELETE FROM bag WHERE v = 2$$);

-- A volatile function runs once for a row and its backup.
UPDATE bag SET v = random() * 1000000;
INSERT INTO bag SELECT random() * 100, random() * 100 FROM generate_series(1, 50);
DROP TABLE plain.bag;

-- RETURNING gives the row's real place.
CREATE TEMP TABLE written (k int, place tid);
WITH new AS (INSERT INTO x SELECT i, 0, 0 FROM generate_series(1, 20) i RETURNING id, ctid)
    INSERT INTO written SELECT * FROM new;
SELECT count(*) FROM x JOIN written w ON w.k = x.id AND w.place = x.ctid;
WITH new AS (UPDATE x SET id = -id WHERE id <= 20 RETURNING id, ctid) INSERT INTO written SELECT * FROM new;
SELECT count(*) FROM x JOIN written w ON w.k = x.id AND w.place = x.ctid;
DELETE FROM x WHERE id < 0;

-- Savepoints
BEGIN;
SELECT test.compare($$INSERT INTO x SELECT i, 1, 1 FROM generate_series(1, 30) i$$);
SAVEPOINT s;
UPDATE x SET id = -id, v = 9;
INSERT INTO x SELECT i, 1, 1 FROM generate_series(-1, 20) i;
ROLLBACK TO s;
SELECT test.compare($$UPDATE x SET id = id + 100 WHERE id <= 10$$);
COMMIT;

-- A function's rollback neither undoes its caller's rows, nor catches their errors.
CREATE FUNCTION attempt(i int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO r VALUES (100 + i % 4, i);
    RETURN (SELECT count(*) FROM x);
EXCEPTION WHEN unique_violation THEN
    RETURN -(SELECT count(*) FROM x);
END $$;
SELECT test.compare($$INSERT INTO x SELECT i, 0, attempt(i) FROM generate_series(201, 220) i RETURNING *$$);
SELECT test.compare($$INSERT INTO x SELECT i, 0, attempt(i) FROM unnest('{190, 191, 201, 192, 193}'::int[]) i$$);

-- A volatile function in a subquery sees the rows that were updated before.
CREATE TABLE ranked (k int PRIMARY KEY, v int, own oid GENERATED ALWAYS AS (tableoid) STORED) ZONE z;
INSERT INTO ranked SELECT i, 0 FROM generate_series(1, 20) i;
CREATE FUNCTION next_rank(int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT max(v) + 1 FROM ranked); END';
UPDATE ranked SET v = (SELECT next_rank(k));
SELECT count(DISTINCT v) FROM ranked;

-- A generated column gets the table's OID on the client's node.
UPDATE ranked SET v = 0;
SELECT count(*) FROM ranked WHERE own = 'ranked'::regclass;

-- Rows of more than a batch, whose changes overflow a node's memory.
CREATE TABLE wide (k int PRIMARY KEY, filler text) ZONE z;
INSERT INTO wide SELECT i, repeat(md5(i::text), 30) FROM generate_series(1, 4000) i;
UPDATE wide SET filler = upper(filler);
UPDATE wide SET k = k + 10000;
SELECT count(*), min(k) FROM wide WHERE filler = upper(repeat(md5((k - 10000)::text), 30));

-- Toasted values, changed again by the transaction that stored them.
BEGIN;
INSERT INTO wide SELECT i, (SELECT string_agg(md5((i * j)::text), '') FROM generate_series(1, 500) j) FROM generate_series(1, 10) i;
UPDATE wide SET filler = filler || 'x' WHERE k <= 10;
UPDATE wide SET k = k + 10 WHERE k <= 10;
DELETE FROM wide WHERE k <= 15;
COMMIT;
SELECT k, length(filler) FROM wide WHERE k <= 20 ORDER BY k;

SELECT * FROM colocate.verify();
