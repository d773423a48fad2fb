-- Every write leaves a chained row in its parent's partition.
CREATE ZONE z WITH PARTITIONS = 11, REPLICAS = 2;
CREATE TABLE artist (artist int PRIMARY KEY) ZONE z;
CREATE TABLE album (album int, artist int, title text, PRIMARY KEY (album, artist)) COLOCATE BY (artist) ZONE z;
CREATE TABLE track (track int, album int, v int) COLOCATE BY (album) REFERENCES album (album) ZONE z;
CREATE TABLE review (album int, stars int) COLOCATE BY (album) REFERENCES album (album) ZONE z;
CREATE TABLE play (track int, n int, PRIMARY KEY (track, n)) COLOCATE BY (track) REFERENCES track (track) ZONE z;
CALL test.make_plain_copies();
\pset tuples_only on
\pset format unaligned

-- The joins below run a partition at a time, so they would lose a misplaced row.
SELECT test.plan($$SELECT * FROM album JOIN track USING (album) JOIN play USING (track)$$);
CREATE FUNCTION write(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN test.compare(statement) || '; joined ' || test.compare(
        'SELECT * FROM album JOIN review USING (album) JOIN track USING (album) JOIN play USING (track)');
END $$;

-- Parents first, and children first.
SELECT write($$INSERT INTO artist SELECT generate_series(1, 9)$$);
SELECT write($$INSERT INTO album SELECT i, i % 9 + 1 FROM generate_series(1, 10) i$$);
SELECT write($$INSERT INTO play SELECT i, n FROM generate_series(1, 60) i, generate_series(1, 2) n$$);
SELECT write($$INSERT INTO track SELECT i, i % 20 + 1, 0 FROM generate_series(1, 60) i$$);
SELECT write($$INSERT INTO review SELECT i, 5 FROM generate_series(1, 20) i$$);
SELECT write($$INSERT INTO album SELECT i, i % 9 + 1 FROM generate_series(11, 20) i$$);
SELECT write($$INSERT INTO track VALUES (61, NULL, 0), (NULL, 1, 0), (NULL, 2, 0)$$);
SELECT write($$INSERT INTO play VALUES (61, 1)$$);

-- Any key may change.
SELECT write($$UPDATE album SET artist = artist + 3 WHERE album <= 15$$);
SELECT write($$UPDATE track SET album = album % 7 + 1 WHERE track % 2 = 0$$);
SELECT write($$UPDATE track SET album = 3 WHERE album IS NULL$$);
SELECT write($$UPDATE album SET album = 3 - album WHERE album < 3$$);
SELECT write($$UPDATE track SET track = 62 - track$$);
SELECT write($$UPDATE play SET track = 7, n = n + 10 WHERE track = 8$$);
SELECT write($$UPDATE album SET title = 'same place'$$);
SELECT write($$DELETE FROM album WHERE album <= 5$$);
SELECT write($$INSERT INTO album SELECT i, 50 + i FROM generate_series(1, 5) i$$);
SELECT write($$INSERT INTO album SELECT i, 50 + i FROM generate_series(1, 5) i ON CONFLICT (album, artist) DO UPDATE SET artist = 70$$);
SELECT write($$MERGE INTO album USING generate_series(18, 23) i ON album = i
    WHEN MATCHED THEN UPDATE SET artist = 80 WHEN NOT MATCHED THEN INSERT VALUES (i, 81)$$);

-- One statement may write a parent and its descendants.
SELECT write($$WITH a AS (UPDATE album SET artist = artist + 1), t AS (UPDATE track SET v = v + 1)
    INSERT INTO play SELECT track, 3 FROM track WHERE track IS NOT NULL$$);
SELECT write($$WITH a AS (INSERT INTO album SELECT i, i FROM generate_series(31, 39) i),
    t AS (INSERT INTO track SELECT i + 100, i FROM generate_series(31, 39) i),
    r AS (INSERT INTO review SELECT i, 1 FROM generate_series(31, 39) i)
    INSERT INTO play SELECT i + 100, 1 FROM generate_series(31, 39) i$$);
BEGIN;
SELECT write($$WITH p AS (INSERT INTO play SELECT i, 1 FROM generate_series(201, 299) i),
    t AS (INSERT INTO track SELECT i, i + 200 FROM generate_series(201, 299) i)
    INSERT INTO album SELECT i, i % 9 FROM generate_series(401, 499) i$$);
ROLLBACK;

-- A chain key is unique in the parent, wherever the other row is.
INSERT INTO album VALUES (1, 200);
SELECT DISTINCT (test.outcome(format('INSERT INTO album VALUES (1, %s)', i), 'public')).message
FROM generate_series(200, 230) i;
INSERT INTO album VALUES (40, 1), (40, 2);
UPDATE album SET album = 2 WHERE album = 10;
SELECT write($$INSERT INTO album SELECT * FROM album$$);
SELECT write($$INSERT INTO album SELECT * FROM album ON CONFLICT DO NOTHING$$);

-- A rollback takes back the move, and what the transaction knew of it.
BEGIN;
SAVEPOINT s;
UPDATE album SET artist = 90;
INSERT INTO review SELECT album, 2 FROM album;
ROLLBACK TO s;
SELECT write($$INSERT INTO review SELECT album, 3 FROM album WHERE album < 4$$);
SELECT write($$UPDATE album SET artist = artist + 2$$);
SELECT write($$INSERT INTO review SELECT album, 4 FROM album WHERE album < 4$$);
COMMIT;
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT write($$UPDATE album SET artist = artist + 2$$);
SELECT write($$INSERT INTO track SELECT 200 + album, album FROM album$$);
SELECT write($$UPDATE album SET artist = artist + 2$$);
COMMIT;

-- An open cursor still sees the rows where they were.
BEGIN;
DECLARE c CURSOR FOR SELECT count(*) FROM album JOIN track USING (album) JOIN play USING (track);
SELECT count(*) FROM album JOIN track USING (album) JOIN play USING (track);
UPDATE album SET artist = artist + 1;
FETCH c;
ROLLBACK;

-- Triggers see the descendants in place, and the move fires none.
CREATE FUNCTION count_tracks() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '% % on %: % tracks', TG_WHEN, TG_OP, TG_TABLE_NAME,
        (SELECT count(*) FROM album JOIN track USING (album));
    RETURN NEW;
END $$;
BEGIN;
CREATE TRIGGER a BEFORE UPDATE ON album FOR EACH ROW EXECUTE FUNCTION count_tracks();
CREATE TRIGGER b AFTER UPDATE ON album FOR EACH ROW EXECUTE FUNCTION count_tracks();
CREATE TRIGGER c AFTER INSERT OR UPDATE OR DELETE ON track FOR EACH ROW EXECUTE FUNCTION count_tracks();
UPDATE album SET artist = artist + 5 WHERE album IN (3, 4);
ROLLBACK;

-- A deferred foreign key is still checked for a row that has moved since.
CREATE ZONE everywhere WITH REPLICAS = ALL;
CREATE TABLE rating (stars int PRIMARY KEY) ZONE everywhere;
INSERT INTO rating SELECT generate_series(1, 5);
ALTER TABLE review ADD FOREIGN KEY (stars) REFERENCES rating INITIALLY DEFERRED;
BEGIN;
INSERT INTO review VALUES (3, 6);
UPDATE album SET artist = 301 WHERE album = 3;
UPDATE album SET artist = 302 WHERE album = 3;
COMMIT;
BEGIN;
INSERT INTO review VALUES (3, 6);
UPDATE album SET artist = 301 WHERE album = 3;
UPDATE album SET artist = 302 WHERE album = 3;
DELETE FROM review WHERE stars = 6;
COMMIT;

-- So are other constraints, whatever was updated or rolled back before the move.
BEGIN;
CREATE TABLE prize (album int, place int, note text, EXCLUDE (album WITH =, place WITH =) WHERE (place > 0) INITIALLY DEFERRED)
    COLOCATE BY (album) REFERENCES album (album) ZONE z;
INSERT INTO prize VALUES (3, 1, 'first'), (3, 1, 'second');
SAVEPOINT inserted;
UPDATE album SET artist = 301 WHERE album = 3;
ROLLBACK TO inserted;
UPDATE prize SET note = 'twin' WHERE note = 'second';
UPDATE album SET artist = 301 WHERE album = 3;
SET CONSTRAINTS ALL IMMEDIATE;
ROLLBACK TO inserted;
UPDATE prize SET place = 0 WHERE note = 'second';
UPDATE album SET artist = 301 WHERE album = 3;
SET CONSTRAINTS ALL IMMEDIATE;
ROLLBACK;

-- COPY, and TRUNCATE of either side
TRUNCATE album, review;
COPY review FROM stdin;
3	1
77	1
\.
COPY album FROM stdin;
3	400	back
77	401	new
\.
SELECT album, count(track) FROM album JOIN review USING (album) LEFT JOIN track USING (album) GROUP BY 1 ORDER BY 1;
SELECT count(*) FROM track WHERE album = 3;

-- A key of several columns, and more descendants than one reply holds.
CREATE TABLE folder (region text, n int, owner int) COLOCATE BY (owner) ZONE z;
INSERT INTO folder VALUES ('north', 1, 1), ('south', 1, 2);
CREATE TABLE file (n int, region varchar(10), body text) COLOCATE BY (region, n) REFERENCES folder (region, n) ZONE z;
INSERT INTO file SELECT 1, 'north', repeat('x', 1000) FROM generate_series(1, 4500);
INSERT INTO file VALUES (1, 'south');
UPDATE folder SET owner = owner + 1;
SELECT region, count(*) FROM folder JOIN file USING (region, n) GROUP BY 1 ORDER BY 1;

SELECT * FROM colocate.verify();
