SET colocate.show_leaves = on;
ALTER DATABASE postgres SET colocate.show_leaves = on;
CREATE ZONE z WITH PARTITIONS = 5, REPLICAS = 2;
CREATE ZONE other WITH PARTITIONS = 3;
CREATE VIEW chains AS SELECT * FROM colocate.tables ORDER BY chain::text;
CREATE VIEW directories AS
SELECT (SELECT count(*) FROM colocate.dist_table WHERE is_directory) AS listed, count(*) AS present
FROM pg_class WHERE relnamespace = to_regnamespace('pg_colocate') AND relkind = 'r';

CREATE TABLE artist (artistid int PRIMARY KEY) ZONE z;
CREATE TABLE album (albumid int, artistid int, label text, code int, PRIMARY KEY (albumid, artistid))
    COLOCATE BY (artistid) ZONE z;
INSERT INTO album SELECT a, a % 4, 'x', a FROM generate_series(1, 20) a;

-- Inferred, declined, explicit, and to any depth
CREATE TABLE track (track_id int, albumid int, PRIMARY KEY (track_id, albumid))
    COLOCATE BY (albumid) ZONE z;
CREATE TABLE review (albumid int) COLOCATE BY HASH (albumid) ZONE z;
CREATE TABLE far (albumid int) COLOCATE BY (albumid) ZONE other;
CREATE TABLE cover (album bigint) COLOCATE BY (album) REFERENCES album (albumid);
CREATE TABLE play (track_id int) COLOCATE BY (track_id) ZONE z;
CREATE TABLE stock (label varchar, code int) COLOCATE BY (label, code) REFERENCES album (label, code);
CREATE TABLE price (c int, l text) COLOCATE BY (c, l) REFERENCES album (code, label);

-- Referring to a parent's own key needs no directory.
CREATE TABLE fan (idol int) COLOCATE BY (idol) REFERENCES artist;
CREATE TABLE note (albumid int) COLOCATE BY (albumid) REFERENCES track;
\c :node2
TABLE chains;
TABLE directories;

INSERT INTO track SELECT t, t % 20 + 1 FROM generate_series(1, 60) t;
INSERT INTO play SELECT p % 60 + 1 FROM generate_series(1, 120) p;
INSERT INTO cover SELECT generate_series(1, 20);
PREPARE summary AS
SELECT count(*) AS plays, (SELECT count(*) FROM colocate.verify()) AS faults
FROM album JOIN track USING (albumid) JOIN play USING (track_id);
EXECUTE summary;
SELECT bool_and(colocate.partition_of('track', a) = colocate.partition_of('artist', a % 4))
FROM generate_series(1, 20) a;

-- A child's key may be beyond the range of its parent's.
INSERT INTO cover VALUES (4294967297), (-4294967297), (-1);
INSERT INTO album VALUES (-1, 2, 'x', -1);
SELECT album, artistid FROM cover LEFT JOIN album ON albumid = album
WHERE album NOT BETWEEN 2 AND 20 ORDER BY 1;
SELECT * FROM cover WHERE album = 4294967297;

-- Bad input, once the inferred chains are declared
SELECT colocate.distribute('track', colocate_by => '{albumid}', parent => 'album(albumid)');
SELECT colocate.distribute('play', colocate_by => '{track_id}', parent => 'track(track_id)');
CREATE TABLE t (k int) COLOCATE BY (k) REFERENCES nothing;
CREATE TABLE t (k int) COLOCATE BY (k) REFERENCES pg_class;
CREATE TABLE t (k int) COLOCATE BY (k) REFERENCES t;
CREATE TABLE t (k int) COLOCATE BY (k) REFERENCES album (nothing);
CREATE TABLE t (k int) COLOCATE BY (k) REFERENCES album (albumid, code);
CREATE TABLE t (k text) COLOCATE BY (k) REFERENCES album (albumid);
CREATE TABLE t (k int) COLOCATE BY (k) REFERENCES album (albumid) ZONE other;
CREATE TABLE t (k text) COLOCATE BY (k) REFERENCES album (label);
CREATE TABLE t (k int) WITH (colocate.parent = 'album');
CREATE TABLE t (k int) WITH (colocate.by = k, colocate.parent = 'album(');
CREATE TABLE t (k int) WITH (colocate.by = k, colocate.parent = album, colocate.by_hash);
SELECT colocate.distribute('album', colocate_by => '{artistid}', parent => 'play(track_id)');
SELECT colocate.distribute('track', zone => 'other');
SELECT colocate.undistribute('album');
ALTER TABLE album DROP code;
ALTER TABLE album ALTER code TYPE text;
BEGIN;
CREATE TABLE net (id int, address cidr) COLOCATE BY (id);
CREATE TABLE host (address cidr) COLOCATE BY (address) REFERENCES net (address);
ALTER TABLE net ALTER address TYPE inet;
ROLLBACK;
DROP TABLE album;
CREATE ROLE alice;
GRANT CREATE ON SCHEMA public TO alice;
SET ROLE alice;
CREATE TABLE t (k int) COLOCATE BY (k) REFERENCES album (code);
RESET ROLE;

-- A directory goes with its last child.
DROP TABLE stock;
TABLE directories;
SELECT colocate.distribute('price', by_hash => true);
TABLE directories;
DROP TABLE price, review, far, fan;

-- Descendants follow their parent.
ALTER TABLE album ALTER artistid TYPE bigint USING artistid + 1, ALTER albumid TYPE bigint;
EXECUTE summary;
SELECT colocate.distribute('album', zone => 'other');
EXECUTE summary;
TABLE chains;
TRUNCATE album;
INSERT INTO album SELECT a, a % 7 FROM generate_series(1, 20) a;
EXECUTE summary;

-- They outlive it.
DROP TABLE album CASCADE;
\c :node3
TABLE chains;
TABLE directories;
SELECT count(*) FROM track JOIN play USING (track_id) WHERE albumid = 3;
SELECT * FROM colocate.verify();
DROP TABLE track, play;
TABLE directories;
