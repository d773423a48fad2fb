-- Reads and writes of partitioned tables, and their plans.
\pset format unaligned
\pset tuples_only on
CREATE ZONE z WITH PARTITIONS = 6, REPLICAS = 2;
CREATE SCHEMA plain;
SELECT test.compare($$CREATE TABLE device (id int PRIMARY KEY, name text) COLOCATE BY (id) ZONE z$$);
SELECT test.compare($$CREATE TABLE reading (device int REFERENCES device ON DELETE CASCADE, day date, v int, PRIMARY KEY (device, day)) PARTITION BY RANGE (day) COLOCATE BY (device) ZONE z$$);
SELECT test.compare($$CREATE TABLE jan PARTITION OF reading FOR VALUES FROM ('2026-01-01') TO ('2026-02-01')$$);
-- Its columns are in another order.
SELECT test.compare($$CREATE TABLE feb (v int, gone int, day date NOT NULL, device int NOT NULL)$$);
SELECT test.compare($$ALTER TABLE feb DROP gone$$);
SELECT test.compare($$ALTER TABLE reading ATTACH PARTITION feb FOR VALUES FROM ('2026-02-01') TO ('2026-03-01')$$);
SELECT test.compare($$CREATE TABLE rest PARTITION OF reading DEFAULT PARTITION BY HASH (day)$$);
SELECT test.compare($$CREATE TABLE rest0 PARTITION OF rest FOR VALUES WITH (MODULUS 2, REMAINDER 0)$$);
SELECT test.compare($$CREATE TABLE rest1 PARTITION OF rest FOR VALUES WITH (MODULUS 2, REMAINDER 1)$$);
SELECT test.compare($$INSERT INTO device SELECT i, 'd' || i FROM generate_series(1, 20) i$$);
SELECT test.compare($$INSERT INTO reading SELECT i, date '2026-01-01' + d * 7, i * d FROM generate_series(1, 20) i, generate_series(0, 14) d$$);
ANALYZE;

-- One Exchange, however many subtables.
SELECT test.check($$SELECT count(*), sum(v) FROM reading$$);
SELECT test.check($$SELECT name, sum(v) FROM device JOIN reading ON device = id GROUP BY id$$);
SELECT test.check($$SELECT device, max(day) FROM reading WHERE day < '2026-02-10' GROUP BY device$$);
SELECT test.check($$SELECT * FROM reading WHERE device = 4$$);
SELECT test.check($$SELECT * FROM reading WHERE device = 4 AND day = '2026-02-05'$$);
SELECT test.check($$SELECT a.v + b.v FROM reading a JOIN reading b USING (device) WHERE a.day = '2026-01-08' AND b.day < '2026-02-10'$$);
SELECT test.compare($$SELECT * FROM reading WHERE day IS NULL$$);
SELECT test.compare($$SELECT * FROM ONLY reading$$);
SELECT test.compare($$SELECT * FROM reading ORDER BY day DESC, device LIMIT 5$$);
SELECT test.compare($$SELECT min(day), max(v) FROM reading$$);
SELECT test.compare($$SELECT tableoid::regclass::text, r FROM reading r$$);
SELECT test.compare($$SELECT tableoid::regclass::text, count(*) FROM reading GROUP BY tableoid$$);
SELECT test.compare($$SELECT * FROM device WHERE EXISTS (SELECT FROM reading WHERE device = id AND v = 28)$$);
SELECT test.compare($$SELECT id, (SELECT max(day) FROM reading WHERE device = id AND v < 30) FROM device$$);
SELECT test.compare($$SELECT * FROM device, LATERAL (SELECT * FROM reading WHERE device = id ORDER BY day LIMIT 2) r$$);
SELECT test.compare($$SELECT * FROM device LEFT JOIN reading ON v = id$$);
SET enable_partitionwise_join = on;
SET enable_partitionwise_aggregate = on;
SELECT test.compare($$SELECT day, sum(a.v + b.v) FROM reading a JOIN reading b USING (device, day) GROUP BY day$$);
SELECT test.compare($$SELECT device, count(*) FROM reading GROUP BY device$$);
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SELECT test.compare($$SELECT id, (SELECT count(*) FROM reading a JOIN reading b USING (device, day) WHERE a.v = d.id AND a.day < '2026-03-01' AND b.day < '2026-03-01') FROM device d$$);
RESET ALL;
SELECT test.compare($$CREATE INDEX ON reading (day)$$);
SET enable_sort = off;
SELECT test.compare($$SELECT day FROM reading WHERE day > '2026-02-20' AND v IN ((SELECT 8), (SELECT 9)) ORDER BY day LIMIT 5$$);
RESET ALL;

-- Pruning at run time, which the nodes do.
CREATE FUNCTION scanned(statement text) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(DISTINCT name #>> '{}', ' ') FROM jsonb_path_query(test.explain(statement, 'ANALYZE'),
        'strict $.** ? (@."Actual Loops" > 0)."Relation Name"') name
$$;
-- The plain copies are on this node, so only this part runs on another.
\c :node2
SET plan_cache_mode = force_generic_plan;
PREPARE one(int, date) AS SELECT v FROM reading WHERE device = $1 AND day = $2;
EXECUTE one(4, '2026-02-05');
EXECUTE one(5, '2026-01-08');
SELECT scanned($$EXECUTE one(4, '2026-02-05')$$);
SELECT scanned($$SELECT * FROM reading WHERE day = (SELECT date '2026-01-08')$$);
SELECT sum(v) FROM reading WHERE day = (SELECT date '2026-01-08');
PREPARE bump(date) AS UPDATE reading SET v = v + 1 WHERE day = $1;
BEGIN;
EXECUTE bump('2026-02-05');
-- The leaves that it has locked here.
SET LOCAL colocate.show_leaves = on;
SELECT DISTINCT relname FROM pg_locks JOIN pg_class c ON c.oid = relation
WHERE pid = pg_backend_pid() AND relnamespace::regnamespace::text LIKE 'pg_colocate%' AND relkind = 'r';
SELECT sum(v) FROM reading WHERE day = '2026-02-05';
ROLLBACK;
\c :node1

-- Writes run on the nodes unless a row may change its subtable.
SELECT test.check($$UPDATE reading SET v = v + 1 WHERE v % 3 = 0$$);
SELECT test.check($$DELETE FROM reading WHERE device = 7 AND v > 50 RETURNING *$$);
SELECT test.check($$UPDATE reading SET v = length(name) FROM device WHERE id = device AND day > '2026-04-01'$$);
SELECT test.check($$SELECT * FROM reading WHERE device = 4 AND v < 30 FOR UPDATE$$);
SELECT test.compare($$SELECT * FROM reading JOIN device ON id = device WHERE v < 9 FOR SHARE OF device$$);
SELECT test.compare($$UPDATE device SET name = name || v FROM reading WHERE device = id AND day = '2026-02-05'$$);
SELECT test.compare($$UPDATE reading SET day = day + 31 WHERE device < 5 AND day < '2026-03-01' RETURNING tableoid::regclass::text, *$$);
SELECT test.compare($$UPDATE reading SET day = day - 1, device = device + 1 WHERE device = 9$$);
SELECT test.compare($$UPDATE jan SET day = '2026-02-02' WHERE device = 12$$);
SELECT test.compare($$INSERT INTO reading VALUES (99, '2026-01-05', 0)$$);
SELECT test.compare($$INSERT INTO reading VALUES (12, '2026-01-08', 0)$$);
SELECT test.compare($$INSERT INTO jan VALUES (12, '2026-02-08', 0)$$);
SELECT test.compare($$INSERT INTO reading VALUES (12, '2026-02-05', 1), (12, '2026-02-06', 2) ON CONFLICT (device, day) DO UPDATE SET v = reading.v + excluded.v RETURNING *$$);
SELECT test.compare($$INSERT INTO reading SELECT device, day + 7, 0 FROM reading ON CONFLICT DO NOTHING$$);
SELECT test.compare($$MERGE INTO reading USING (SELECT id, date '2026-01-29' + id FROM device) s (id, d) ON device = id AND day = d WHEN MATCHED AND id > 10 THEN DELETE WHEN MATCHED THEN UPDATE SET day = day + 200 WHEN NOT MATCHED THEN INSERT VALUES (id, d, -1)$$);
SELECT test.compare($$MERGE INTO reading USING device ON device = id WHEN MATCHED THEN UPDATE SET v = v + id$$);
SELECT test.compare($$WITH gone AS (DELETE FROM reading WHERE device = 15 RETURNING *) INSERT INTO reading SELECT device, day + 5000, v FROM gone$$);
SELECT test.compare($$DELETE FROM device WHERE id = 3$$);
BEGIN;
DECLARE c CURSOR FOR SELECT day FROM reading WHERE device = 12 AND v < 15 ORDER BY day FOR UPDATE;
FETCH c;
UPDATE reading SET v = -5 WHERE CURRENT OF c RETURNING *;
SELECT * FROM reading WHERE device = 12 AND xmin = pg_current_xact_id()::xid;
UPDATE reading SET day = '2020-01-01' WHERE CURRENT OF c RETURNING *;
UPDATE reading SET v = -6 WHERE CURRENT OF c RETURNING *;
ROLLBACK;
COPY reading FROM stdin;
1	2025-01-01	1
2	2026-01-02	2
4	2026-02-03	3
\.
SELECT tableoid::regclass, * FROM reading WHERE (device, day) IN ((1, '2025-01-01'), (2, '2026-01-02'), (4, '2026-02-03')) ORDER BY 2;
DELETE FROM reading WHERE (device, day) IN ((1, '2025-01-01'), (2, '2026-01-02'), (4, '2026-02-03'));
COPY reading FROM stdin;
5	2026-02-04	1
5	2026-02-04	2
\.

-- Triggers, of which a row that moves fires both subtables'.
SELECT test.compare($$CREATE TABLE log (entry text) COLOCATE BY (entry) ZONE z$$);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO log VALUES (concat_ws(' ', tg_when, tg_op, tg_table_name, old.device, old.v, new.day - date '2026-01-01'));
    RETURN coalesce(new, old);
END $$;
SELECT test.compare($$CREATE TRIGGER early BEFORE INSERT OR UPDATE OR DELETE ON reading FOR EACH ROW EXECUTE FUNCTION note()$$);
SELECT test.compare($$CREATE TRIGGER late AFTER INSERT OR UPDATE OR DELETE ON reading FOR EACH ROW EXECUTE FUNCTION note()$$);
SELECT test.compare($$UPDATE reading SET day = day + 400 WHERE device BETWEEN 16 AND 18 AND day < '2026-02-20'$$);
SELECT test.compare($$DROP TRIGGER early ON reading$$);
SELECT test.compare($$UPDATE reading SET day = day + 3650, v = 0 WHERE device > 17$$);
SELECT test.compare($$DROP TRIGGER late ON reading$$);

-- A subtable's own trigger may change a setting between two rows.
CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('app.n', (current_setting('app.n')::int + 1)::text, false);
    RETURN new;
END $$;
BEGIN;
CREATE TRIGGER bump BEFORE UPDATE ON jan FOR EACH ROW EXECUTE FUNCTION bump();
SET app.n = 0;
WITH u AS (UPDATE reading SET v = current_setting('app.n')::int WHERE device = 10 AND day BETWEEN '2026-01-01' AND '2026-01-31' RETURNING v)
SELECT array_agg(v ORDER BY v) FROM u;
ROLLBACK;

-- Rows that are sent count for the table that the statement names.
BEGIN;
SELECT jsonb_path_query(test.explain($$INSERT INTO reading SELECT i, '2026-01-03', 0 FROM generate_series(4, 9) i$$, 'ANALYZE'),
    'strict $.**."Rows Transferred"');
ROLLBACK;

-- Only the parent's policies and rights count.
CREATE ROLE alice;
SELECT test.compare($$GRANT SELECT, UPDATE ON reading TO alice$$);
SELECT test.compare($$ALTER TABLE reading ENABLE ROW LEVEL SECURITY$$);
SELECT test.compare($$CREATE POLICY low ON reading USING (v < 10)$$);
SET ROLE alice;
SELECT count(*) = (SELECT count(*) FROM reading WHERE v < 10), count(*) > 0 FROM reading;
UPDATE reading SET v = 10 WHERE device = 1;
SELECT FROM jan;
RESET ROLE;

-- A foreign key to a partitioned table.
SELECT test.compare($$CREATE TABLE remark (id int PRIMARY KEY, device int, day date, FOREIGN KEY (device, day) REFERENCES reading ON UPDATE CASCADE) COLOCATE BY (id) ZONE z$$);
SELECT test.compare($$INSERT INTO remark SELECT row_number() OVER (ORDER BY device, day), device, day FROM reading WHERE device IN (11, 12)$$);
SELECT test.compare($$INSERT INTO remark VALUES (0, 11, '2026-01-02')$$);
SELECT test.compare($$DELETE FROM reading WHERE device = 11$$);
SELECT test.compare($$UPDATE reading SET day = day + 1000 WHERE device = 11$$);
SELECT test.compare($$UPDATE reading SET day = day + 45 WHERE device = 12 AND day < '2026-01-10'$$);
SELECT test.compare($$WITH m AS (UPDATE reading SET day = day + 1000 WHERE device = 12) DELETE FROM log WHERE false$$);
SELECT test.compare($$UPDATE reading SET day = day - 1000 WHERE device = 12$$);
SELECT test.compare($$ALTER TABLE reading DETACH PARTITION feb$$);
SELECT test.compare($$DROP TABLE feb$$);

-- A unique key without the colocation key, and a chain.
SELECT test.compare($$CREATE TABLE site (code text PRIMARY KEY, region int) COLOCATE BY (region) ZONE z$$);
SELECT test.compare($$CREATE TABLE visit (n int, kind text, site text, UNIQUE (n, kind)) PARTITION BY LIST (kind) COLOCATE BY (site) REFERENCES site (code) ZONE z$$);
SELECT test.compare($$CREATE TABLE short PARTITION OF visit FOR VALUES IN ('a', NULL)$$);
SELECT test.compare($$CREATE TABLE long PARTITION OF visit FOR VALUES IN ('b')$$);
SELECT test.compare($$INSERT INTO site SELECT 's' || i, i FROM generate_series(1, 9) i$$);
SELECT test.compare($$INSERT INTO visit SELECT i, (ARRAY['a', 'b', NULL])[i % 3 + 1], 's' || (i % 9 + 1) FROM generate_series(1, 60) i$$);
SELECT test.compare($$INSERT INTO visit VALUES (3, 'a', 's9')$$);
SELECT test.compare($$INSERT INTO visit VALUES (3, 'c', 's9')$$);
SELECT test.compare($$INSERT INTO visit VALUES (3, 'a', 's9') ON CONFLICT (n, kind) DO UPDATE SET site = excluded.site$$);
SELECT test.compare($$UPDATE site SET region = region + 10$$);
SELECT test.compare($$UPDATE visit SET kind = 'b' WHERE n < 10$$);
SELECT test.check($$SELECT region, count(*) FROM site JOIN visit ON site = code GROUP BY region$$);
SELECT test.compare($$SELECT * FROM visit WHERE site = 's2'$$);
SELECT test.compare($$SELECT * FROM visit WHERE n = 4 AND kind = 'b'$$);
SELECT colocate.partition_of('visit', 's2') = colocate.partition_of('site', 12);
SELECT * FROM colocate.verify();

-- SET CONSTRAINTS reaches the subtables' copies of a constraint.
CREATE TABLE seat (id int PRIMARY KEY) ZONE z;
CREATE TABLE booking (seat int CONSTRAINT seated REFERENCES seat DEFERRABLE, day int, code int,
                      CONSTRAINT coded UNIQUE (code, day) DEFERRABLE)
    PARTITION BY LIST (day) COLOCATE BY (seat) ZONE z;
CREATE TABLE any_booking PARTITION OF booking DEFAULT;
\set VERBOSITY sqlstate
BEGIN;
SET CONSTRAINTS seated, coded DEFERRED;
INSERT INTO booking SELECT n, 1, 1 FROM generate_series(1, 6) n;
SAVEPOINT early;
SET CONSTRAINTS seated IMMEDIATE;
ROLLBACK TO early;
SET CONSTRAINTS coded IMMEDIATE;
ROLLBACK TO early;
INSERT INTO seat SELECT generate_series(1, 6);
UPDATE booking SET code = seat;
COMMIT;
SELECT count(DISTINCT code) FROM booking;
INSERT INTO booking VALUES (7, 1, 7);
INSERT INTO booking VALUES (2, 1, 1);
