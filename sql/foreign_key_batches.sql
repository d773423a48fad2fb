-- Foreign keys cost round trips by the batch, and none of their own for a row that is inserted alone.
CREATE ZONE z WITH PARTITIONS = 6;
CREATE ZONE everywhere WITH REPLICAS = ALL;
CREATE TABLE p (id int PRIMARY KEY) ZONE z;
CREATE TABLE kind (id int PRIMARY KEY) ZONE everywhere;
CREATE TABLE album (id int PRIMARY KEY, artist int) COLOCATE BY (artist) ZONE z;
CREATE TABLE free (id int, pid int) COLOCATE BY HASH (pid) ZONE z;
CREATE TABLE beside (id int, pid int REFERENCES p ON DELETE CASCADE) COLOCATE BY HASH (pid) ZONE z;
CREATE TABLE apart (id int PRIMARY KEY, pid int REFERENCES p ON DELETE CASCADE, kind int REFERENCES kind) ZONE z;
CREATE TABLE below (id int, aid int REFERENCES apart ON DELETE SET NULL) COLOCATE BY (id) ZONE z;
CREATE TABLE free_track (id int, pid int) COLOCATE BY (pid) REFERENCES album (id) ZONE z;
CREATE TABLE track (id int, pid int REFERENCES album) COLOCATE BY (pid) REFERENCES album (id) ZONE z;
CREATE TABLE review (id int, pid int REFERENCES album) COLOCATE BY (id) ZONE z;
CREATE TABLE late (id int, pid int REFERENCES p INITIALLY DEFERRED) COLOCATE BY (id) ZONE z;
CREATE INDEX ON beside (pid);
CREATE INDEX ON apart (pid);
CREATE INDEX ON below (aid);
\c :node2
INSERT INTO p SELECT generate_series(1, 4000);
INSERT INTO kind SELECT generate_series(0, 9);
INSERT INTO album SELECT i, i % 50 FROM generate_series(1, 4000) i;
\c :node1
\pset tuples_only on
\pset format unaligned

-- For 3,000 rows. The exact number depends on how the nodes' answers overlap.
CREATE FUNCTION batched(statement text) RETURNS text LANGUAGE sql AS $$
    SELECT CASE WHEN n < 300 THEN 'batched' ELSE n || ' round trips' END FROM test.trips(statement) n
$$;
SELECT count(*) FROM p;

-- Loads. The rows do not fit in work_mem.
SET work_mem = '256kB';
SELECT batched($$INSERT INTO beside SELECT i, i FROM generate_series(1, 3000) i$$);
SELECT batched($$INSERT INTO apart SELECT i, 3001 - i, i % 10 FROM generate_series(1, 3000) i$$);
SELECT batched($$INSERT INTO review SELECT i, i FROM generate_series(1, 3000) i$$);
SELECT batched($$INSERT INTO track SELECT i, i FROM generate_series(1, 3000) i$$);
SELECT batched($$COPY below FROM PROGRAM 'seq 3000 | sed "s/.*/&,&/"' (FORMAT csv)$$);
SELECT batched($$INSERT INTO late SELECT i, i FROM generate_series(1, 3000) i; SET CONSTRAINTS ALL IMMEDIATE$$);
SELECT colocate.round_trips() AS before \gset
INSERT INTO late SELECT i, i FROM generate_series(1, 3000) i;
SELECT colocate.round_trips() - :before < 300;

-- Updates, with a trigger of the user's too
SELECT batched($$UPDATE apart SET pid = pid + 1$$);
SELECT batched($$UPDATE beside SET pid = pid + 1$$);
SELECT batched($$UPDATE late SET pid = pid + 1; SET CONSTRAINTS ALL IMMEDIATE$$);
CREATE FUNCTION compare_rows() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    ASSERT OLD.id = NEW.id AND OLD.pid = NEW.pid + 1 AND OLD.ctid <> NEW.ctid;
    RETURN NULL;
END $$;
CREATE TRIGGER compare_rows AFTER UPDATE ON apart FOR EACH ROW EXECUTE FUNCTION compare_rows();
SELECT batched($$UPDATE apart SET pid = pid - 1$$);
DROP TRIGGER compare_rows ON apart;

-- One row costs what it does without a foreign key, on any node.
SELECT max(test.trips(format('INSERT INTO free VALUES (0, %s)', i))) FROM generate_series(1, 12) i;
SELECT max(test.trips(format('INSERT INTO beside VALUES (0, %s)', i))) FROM generate_series(1, 12) i;
SELECT max(test.trips(format('INSERT INTO apart VALUES (%s, %s, 1)', -i, i))) FROM generate_series(1, 12) i;
SELECT max(test.trips(format('INSERT INTO free_track VALUES (0, %s)', i))) FROM generate_series(1, 12) i;
SELECT max(test.trips(format('INSERT INTO track VALUES (0, %s)', i))) FROM generate_series(1, 12) i;

-- A colocated key whose rows are here asks no other node. The DELETE only takes its snapshots.
SELECT min(id) AS here FROM p, colocate.placements
WHERE id > 3500 AND (zone, role, node, partition) = ('z', 'primary', 'node1', colocate.partition_of('p', id)) \gset
BEGIN;
ALTER TABLE apart DROP CONSTRAINT apart_pid_fkey;
ALTER TABLE late DROP CONSTRAINT late_pid_fkey;
SELECT test.trips(format('INSERT INTO beside VALUES (1, %s), (2, %1$s)', :here));
SELECT test.trips(format('DELETE FROM p WHERE id = %s', :here));
ROLLBACK;

-- Deletes, with two levels of actions
TRUNCATE late, track, review;
ALTER TABLE late ALTER CONSTRAINT late_pid_fkey NOT DEFERRABLE;
SELECT batched($$DELETE FROM p WHERE id <= 3000$$);
SELECT (SELECT count(*) FROM beside), (SELECT count(*) FROM apart), count(*), count(aid) FROM below;
SELECT batched($$DELETE FROM album WHERE id <= 3000$$);

-- SET NULL for one parent hides a row from the cascade of the next, but not from that of an earlier one.
CREATE TABLE team (org int, id int, PRIMARY KEY (org, id)) COLOCATE BY (org) ZONE z;
CREATE TABLE game (org int, home int, away int, FOREIGN KEY (org, home) REFERENCES team ON DELETE SET NULL,
                   FOREIGN KEY (org, away) REFERENCES team ON DELETE CASCADE) COLOCATE BY HASH (away) ZONE z;
INSERT INTO team VALUES (1, 1), (1, 2);
INSERT INTO game VALUES (1, 1, 2), (1, 2, 1);
DELETE FROM team;
SELECT count(*) FROM game;

-- A new constraint is validated by one join.
INSERT INTO review SELECT i, 3001 + i % 1000 FROM generate_series(1, 3000) i;
SELECT batched($$ALTER TABLE review ADD FOREIGN KEY (pid) REFERENCES p$$);

SELECT * FROM colocate.verify();
