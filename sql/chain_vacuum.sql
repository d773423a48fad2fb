-- A chain's directory loses the entries that no row needs, by VACUUM and by TRUNCATE.
CREATE ZONE z WITH partitions = 5, replicas = 2;
CREATE TABLE album (album int, artist int, PRIMARY KEY (album, artist)) COLOCATE BY (artist) ZONE z;
CREATE TABLE track (track text, album bigint) COLOCATE BY (album) REFERENCES album (album) ZONE z;
CREATE TABLE review (album int, year int) PARTITION BY LIST (year)
    COLOCATE BY (album) REFERENCES album (album) ZONE z;
CREATE TABLE review_1 PARTITION OF review FOR VALUES IN (1);
CREATE TABLE verse (track varchar) COLOCATE BY (track) REFERENCES track (track) ZONE z;

CREATE FUNCTION entries(parent regclass) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format($q$SELECT CASE WHEN count(*) > 10 THEN count(*) || ' entries'
                             ELSE string_agg(key1::text, ' ' ORDER BY key1) END
                      FROM pg_colocate.directory_%s$q$,
                   (SELECT d.id FROM colocate.dist_table d JOIN colocate.dist_table p ON p.id = d.parent
                    WHERE d.is_directory AND p.relid = entries.parent)) INTO result;
    RETURN coalesce(result, 'none');
END $$;
CREATE TEMP VIEW state AS
    SELECT entries('album') AS albums, entries('track') AS tracks,
        (SELECT count(*) FROM colocate.verify()) AS faults;

-- An entry stays while a snapshot may show one of its rows.  This waits for all nodes' snapshots.
CREATE TABLE idle (k int) COLOCATE BY (k) ZONE z;
\set outwait_snapshots 'CREATE INDEX CONCURRENTLY ON idle (k)'

-- More than one batch.  A parent keeps its entry, and so does an orphan of any child.
INSERT INTO album SELECT i, i % 7 FROM generate_series(1, 25000) i;
INSERT INTO track VALUES ('a', 1), ('b', 2), ('c', 5), ('d', 30000);
INSERT INTO review VALUES (3, 1);
INSERT INTO verse VALUES ('c'), ('x');
UPDATE album SET album = -4 WHERE album = 4;
DELETE FROM album WHERE album > 1;
DELETE FROM track WHERE album = 5;
TABLE state;
:outwait_snapshots;
VACUUM album;
TABLE state;

-- A value that comes back finds its orphans, and is still unique.
INSERT INTO album VALUES (2, 100), (3, 101), (5, 102);
INSERT INTO track VALUES ('c', 5);
SELECT album, track, (SELECT count(*) FROM verse v WHERE v.track = t.track) AS verses
FROM album JOIN track t USING (album) ORDER BY 1;
SELECT album FROM album JOIN review USING (album);
INSERT INTO album VALUES (5, 103);

-- VACUUM of a child does it too, whatever the session's transactions are like.
DELETE FROM verse;
DELETE FROM track WHERE track IN ('c', 'd');
:outwait_snapshots;
SET default_transaction_isolation = serializable;
SET default_transaction_read_only = on;
VACUUM track;
RESET default_transaction_isolation;
RESET default_transaction_read_only;
TABLE state;

-- And VACUUM FULL, by an owner who has no rights to the directory.
CREATE ROLE alice;
ALTER TABLE album OWNER TO alice;
DELETE FROM album WHERE album IN (-4, 5);
:outwait_snapshots;
SET ROLE alice;
VACUUM FULL album;
RESET ROLE;
TABLE state;

-- TRUNCATE empties a directory with the last of its tables, and a rollback fills it again.
BEGIN;
TRUNCATE album, track, review;
SELECT entries('album');
INSERT INTO track VALUES ('e', 1);
SELECT entries('album');
ROLLBACK;
TRUNCATE album, review;
TABLE state;
TRUNCATE verse;
TABLE state;
TRUNCATE track;
TABLE state;

-- A row that a trigger has put back keeps its entry.
CREATE FUNCTION put_back() RETURNS trigger LANGUAGE plpgsql AS
    $$BEGIN INSERT INTO review VALUES (9, 1); RETURN NULL; END$$;
CREATE TRIGGER put_back AFTER TRUNCATE ON album EXECUTE FUNCTION put_back();
TRUNCATE album, track, review;
TABLE state;

-- No index keeps its size, though VACUUM has emptied the heaps.
DROP TRIGGER put_back ON album;
TRUNCATE album, track, review;
SELECT pg_total_relation_size('album') AS fresh \gset
INSERT INTO album SELECT i, i FROM generate_series(1, 100) i;
DELETE FROM album;
:outwait_snapshots;
VACUUM album;
TRUNCATE album;
SELECT pg_total_relation_size('album') - :fresh AS grown;
