-- What the old release stores.  Every partition has a backup, so that a node can be fenced.
CREATE ZONE music WITH PARTITIONS = 6, REPLICAS = 2;
CREATE ZONE everywhere WITH REPLICAS = ALL;

CREATE TYPE genre AS ENUM ('jazz', 'rock');
CREATE TABLE country (code text PRIMARY KEY, name text UNIQUE) ZONE everywhere;
CREATE TABLE artist (junk int, id serial PRIMARY KEY, email text UNIQUE, country text REFERENCES country)
    ZONE music COLOCATE BY (id);
CREATE TABLE album (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, artist int REFERENCES artist, genre genre)
    ZONE music COLOCATE BY (artist);
CREATE TABLE track (id int PRIMARY KEY, album int REFERENCES album, plays int DEFAULT 0, lyrics text)
    ZONE music COLOCATE BY (album) REFERENCES album (id);
CREATE TABLE decided (k int PRIMARY KEY, v int) ZONE music;
CREATE TABLE undecided (k int PRIMARY KEY, v int) ZONE music;
CREATE SEQUENCE ticket;
ALTER TABLE artist DROP junk;

CREATE FUNCTION home(artist int) RETURNS text LANGUAGE sql AS 'SELECT colocate.node_name()';
SELECT colocate.route_function('home(int)', 'artist', 'artist');

INSERT INTO country VALUES ('is', 'Iceland'), ('no', 'Norway');
INSERT INTO artist (email, country) SELECT i || '@example.org', 'is' FROM generate_series(1, 20) i;
INSERT INTO album (artist, genre) SELECT 1 + i % 20, 'jazz' FROM generate_series(1, 50) i;
INSERT INTO track SELECT i, 1 + i % 50, 0, repeat(md5(i::text), i * 10) FROM generate_series(1, 200) i;
INSERT INTO decided SELECT generate_series(1, 30), 0;
INSERT INTO undecided SELECT generate_series(1, 30), 0;

CREATE VIEW prolific AS SELECT artist FROM album GROUP BY artist HAVING count(*) > 2;
CREATE MATERIALIZED VIEW album_count AS SELECT count(*) FROM album;
ANALYZE artist, album, track;
