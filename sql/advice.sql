-- colocate.advice, on a music store in which every table is keyed by its own id.
\pset format unaligned
CREATE ZONE store WITH PARTITIONS = 12;
SET colocate.default_zone = store;
CREATE TABLE genre (genreid int PRIMARY KEY, name text);
CREATE TABLE artist (artistid int PRIMARY KEY, name text);
CREATE TABLE album (albumid int PRIMARY KEY, artistid int, title text);
CREATE TABLE track (trackid int PRIMARY KEY, albumid int, genreid int, name text);
CREATE TABLE customer (customerid int PRIMARY KEY, name text);
CREATE TABLE invoice (invoiceid int PRIMARY KEY, customerid int, total int);
CREATE TABLE invoiceline (lineid int PRIMARY KEY, invoiceid int, trackid int);
RESET colocate.default_zone;
INSERT INTO genre SELECT i, 'genre ' || i FROM generate_series(0, 4) i;
INSERT INTO artist SELECT i, 'artist ' || i FROM generate_series(0, 99) i;
INSERT INTO album SELECT i, i % 100, 'album ' || i FROM generate_series(0, 299) i;
INSERT INTO track SELECT i, i % 300, i % 5, 'track ' || i FROM generate_series(0, 1999) i;
INSERT INTO customer SELECT i, 'customer ' || i FROM generate_series(0, 79) i;
INSERT INTO invoice SELECT i, i % 80, i FROM generate_series(0, 399) i;
INSERT INTO invoiceline SELECT i, i % 400, i * 7 % 2000 FROM generate_series(0, 1499) i;
ANALYZE genre, artist, album, track, customer, invoice, invoiceline;
CALL test.make_plain_copies();

CREATE TABLE workload (query text);
INSERT INTO workload VALUES
    ('SELECT a.name, max(t.name) FROM artist a JOIN album USING (artistid)
      JOIN track t USING (albumid) GROUP BY 1'),
    ('SELECT g.name, count(*) FROM track JOIN genre g USING (genreid) GROUP BY 1'),
    ('SELECT c.name, sum(total), count(*) FROM customer c JOIN invoice USING (customerid)
      JOIN invoiceline USING (invoiceid) GROUP BY 1'),
    ('SELECT name, (SELECT max(title) FROM album WHERE artistid = a.artistid) FROM artist a');
CREATE PROCEDURE follow_advice() LANGUAGE plpgsql AS $$
DECLARE
    statements text;
BEGIN
    FOR statements IN SELECT ddl FROM colocate.advice ORDER BY step LOOP
        EXECUTE statements;
    END LOOP;
END $$;
CREATE VIEW moving AS
SELECT count(DISTINCT statement) AS statements FROM colocate.stat_exchanges WHERE below_join;

-- No join has moved a row yet.
SELECT count(*) FROM colocate.advice;
SELECT test.compare(query) FROM workload;
TABLE moving;

-- Any node knows of all nodes' statements.
\c :node2
\x on
SELECT step, change, bytes_saved > 0 AS saves, ddl, improves, worsens, notes FROM colocate.advice;
\x off
\c :node1
SELECT sum(bytes_saved) BETWEEN 0.95 * moved AND moved AS saves_all
FROM colocate.advice, (SELECT sum(bytes) FROM colocate.stat_exchanges WHERE below_join) _ (moved)
GROUP BY moved;

-- Following it leaves no Exchange below a join, and nothing to advise.
CALL follow_advice();
SELECT count(*) FROM colocate.advice;
SELECT colocate.reset_stat_exchanges();
SELECT test.compare(query) FROM workload;
TABLE moving;
SELECT count(*) FROM colocate.verify();

-- Lines cannot be with both their invoices and their tracks.  One rare join does not move them,
-- but a frequent one does, at a price.
\set by_track 'SELECT count(*), max(name) FROM invoiceline JOIN track USING (trackid)'
\set by_invoice 'SELECT count(*), max(total) FROM invoiceline JOIN invoice USING (invoiceid)'
SELECT DISTINCT test.compare(:'by_invoice') FROM generate_series(1, 10);
SELECT test.compare(:'by_track');
SELECT count(*) FROM colocate.advice;
SELECT DISTINCT test.compare(:'by_track') FROM generate_series(1, 30);
SELECT test.compare('SELECT * FROM invoiceline WHERE invoiceid = 7');
SELECT change, improves, worsens FROM colocate.advice WHERE step = 1;

-- Others get no advice on tables that are not theirs.
CREATE ROLE alice;
SET ROLE alice;
SELECT count(*) FROM colocate.advice;
RESET ROLE;

-- Recorded columns and tables may be gone.
ALTER TABLE invoiceline DROP COLUMN trackid;
SELECT change FROM colocate.advice;
DROP TABLE invoiceline;
SELECT change FROM colocate.advice;

-- Two tables that both need a new key, with names that need quotes, in two zones.
SELECT colocate.reset_stat_exchanges();
CREATE SCHEMA "Odd's";
CREATE TABLE "Odd's"."A (b)" (id int, "Tenant, Id" int, flag int) COLOCATE BY (id) ZONE store;
CREATE TABLE visit (id int, tenant bigint, flag int) COLOCATE BY (id);
INSERT INTO "Odd's"."A (b)" SELECT i, i % 200, i % 2 FROM generate_series(1, 600) i;
INSERT INTO visit SELECT i, i % 200, i % 2 FROM generate_series(1, 600) i;
ANALYZE "Odd's"."A (b)", visit;
-- A key with two values would put half of the rows in one partition.
SELECT count(*) FROM "Odd's"."A (b)" JOIN visit USING (flag);
SELECT count(*) FROM colocate.advice;
SELECT colocate.reset_stat_exchanges();
\set by_tenant 'SELECT count(*) FROM "Odd''s"."A (b)" JOIN visit ON tenant = "Tenant, Id"'
:by_tenant;
SELECT count(*), min(improves) AS improves, min(change) ~ ';.* in zone' AS both FROM colocate.advice;
CALL follow_advice();
SELECT test.plan(:'by_tenant');

-- A copy on every node helps no join that keeps its rows, and costs a table that is often written.
SELECT colocate.reset_stat_exchanges();
CREATE TABLE flag (flag int PRIMARY KEY, uses int) ZONE store;
INSERT INTO flag VALUES (0, 0), (1, 0);
ANALYZE flag;
SELECT count(id) FROM flag LEFT JOIN visit USING (flag);
SELECT count(*) FROM colocate.advice;
SELECT count(uses) FROM visit LEFT JOIN flag USING (flag);
SELECT change FROM colocate.advice;
DO $$BEGIN FOR i IN 1..100 LOOP UPDATE flag SET uses = i WHERE flag = 1; END LOOP; END$$;
SELECT count(*) FROM colocate.advice;

-- No key lets the nodes join the result of a LIMIT, or of a window over other columns.
SELECT colocate.reset_stat_exchanges();
CREATE TABLE x (id int, v int) COLOCATE BY (id) ZONE store;
CREATE TABLE y (id int, v int) COLOCATE BY (id) ZONE store;
INSERT INTO x SELECT i, i % 200 FROM generate_series(1, 400) i;
INSERT INTO y TABLE x;
ANALYZE x, y;
SELECT count(*) FROM x JOIN (SELECT v FROM y ORDER BY id LIMIT 300) s USING (v);
SELECT max(r) FROM x JOIN (SELECT v, rank() OVER (ORDER BY id) AS r FROM y) s USING (v);
SELECT count(*) FROM colocate.advice;

-- A window over the join's columns can stay.  A routed function would miss the new key.
CREATE FUNCTION v_of(key int) RETURNS int RETURN (SELECT v FROM x WHERE id = key);
SELECT colocate.route_function('v_of(int)', 'x', 'key'), colocate.reset_stat_exchanges();
SELECT max(r) FROM x JOIN (SELECT v, rank() OVER (PARTITION BY v ORDER BY id) AS r FROM y) s USING (v);
SELECT improves, notes FROM colocate.advice;

-- Each step of a snowflake names its join.
CREATE TABLE near (id int PRIMARY KEY, far int, name text) ZONE store;
CREATE TABLE far (id int PRIMARY KEY) ZONE store;
INSERT INTO near SELECT i, i % 2, repeat('n', 30) FROM generate_series(0, 19) i;
INSERT INTO far SELECT generate_series(0, 8);
ANALYZE near, far;
SELECT colocate.reset_stat_exchanges();
SELECT count(name) FROM visit JOIN near ON near.id = flag JOIN far ON far.id = near.far;
SELECT change, improves FROM colocate.advice;

-- No table loses a replica or changes its node filter.
CREATE ZONE twice WITH PARTITIONS = 2, REPLICAS = 2;
CREATE ZONE confined (PARTITIONS 2, NODES FILTER '$[?(@.region != "far")]');
SELECT colocate.set_node_attributes('node1', '{"region": "far"}');
CREATE TABLE precious COLOCATE BY (id) ZONE twice AS SELECT id FROM x WHERE id <= 300;
CREATE TABLE regional COLOCATE BY (id) ZONE confined AS SELECT id FROM x WHERE id <= 100;
ANALYZE precious, regional;
SELECT colocate.reset_stat_exchanges();
SELECT count(*) FROM x JOIN regional USING (id);
SELECT count(*) FROM colocate.advice;
SELECT count(*) FROM precious JOIN x USING (id);
SELECT change FROM colocate.advice;

-- A partitioned table is advised as a whole, and its subtables follow.
CREATE TABLE meter (id int PRIMARY KEY, name text) ZONE store;
CREATE TABLE reading (id int, meter int, month int) PARTITION BY LIST (month) COLOCATE BY (id) ZONE store;
CREATE TABLE reading_0 PARTITION OF reading FOR VALUES IN (0);
CREATE TABLE reading_1 PARTITION OF reading FOR VALUES IN (1);
INSERT INTO meter SELECT i, 'meter ' || i FROM generate_series(0, 2999) i;
INSERT INTO reading SELECT i, i % 3000, i % 2 FROM generate_series(1, 6000) i;
ANALYZE meter, reading;
SELECT colocate.reset_stat_exchanges();
SELECT count(name) FROM reading JOIN meter ON meter.id = meter;
SELECT change, ddl FROM colocate.advice;
CALL follow_advice();
SELECT colocate.reset_stat_exchanges();
SELECT count(name) FROM reading JOIN meter ON meter.id = meter;
TABLE moving;
