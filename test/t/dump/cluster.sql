-- A database with every kind of placement, whose names put children before their parents.
CREATE ZONE old_name WITH PARTITIONS=3, REPLICAS=2;
CREATE ZONE everywhere WITH REPLICAS=ALL;
ALTER ZONE "Default" SET REPLICAS 2;
SET ROLE alice;
SELECT colocate.create_zone('Not "used"', 7, 3, nodes_filter => '$[?(@.disk != "slow")]',
                            auto_scale_up => 60, auto_scale_down => 0);
RESET ROLE;
ALTER ZONE old_name SET DEFAULT;

CREATE TYPE genre AS ENUM ('jazz', 'rock');
CREATE TABLE singer (junk int, id serial PRIMARY KEY, email text UNIQUE) COLOCATE BY (id);
CREATE TABLE record (record_id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, artist int REFERENCES singer)
    COLOCATE BY (artist);
CREATE TABLE a_track (id int, record int, PRIMARY KEY (id, record))
    COLOCATE BY (record) REFERENCES record (record_id);
CREATE TABLE m_play (track int) COLOCATE BY (track) REFERENCES a_track (id);
CREATE TABLE unchained (record_id int) COLOCATE BY HASH (record_id);
CREATE SCHEMA "It's";
CREATE TABLE "It's"."By Genre" (n int, "G" genre, owner name) COLOCATE BY ("G", n);
CREATE TABLE country (code text PRIMARY KEY, name text UNIQUE) ZONE everywhere;
CREATE TABLE stays_local (id serial, note text);

CREATE FUNCTION early(x text, singer int) RETURNS text LANGUAGE sql AS 'SELECT x';
CREATE FUNCTION late(id int, s singer) RETURNS bigint
    BEGIN ATOMIC SELECT count(*) FROM record; END;
SELECT colocate.route_function('early(text, int)', 'singer', 'singer');
SELECT colocate.route_function('late(int, singer)', 'singer', 'id');

CREATE TABLE sale (record int, day int) PARTITION BY RANGE (day)
    COLOCATE BY (record) REFERENCES record (record_id);
CREATE TABLE a_sale PARTITION OF sale FOR VALUES FROM (0) TO (10);
CREATE TABLE z_sale PARTITION OF sale DEFAULT;
CREATE TABLE venue (id int, city text) COLOCATE BY (city);
CREATE TABLE arena (seats int) INHERITS (venue) COLOCATE BY (id);

INSERT INTO sale SELECT i, i % 20 FROM generate_series(1, 50) i;
INSERT INTO arena VALUES (1, 'Oslo', 900);
INSERT INTO singer (email) SELECT i || '@example.org' FROM generate_series(1, 20) i;
INSERT INTO record (artist) SELECT 1 + i % 20 FROM generate_series(1, 50) i;
INSERT INTO a_track SELECT i, 1 + i % 55 FROM generate_series(1, 80) i;
INSERT INTO m_play SELECT i FROM generate_series(1, 90) i;
INSERT INTO unchained VALUES (1), (1), (NULL);
INSERT INTO "It's"."By Genre" VALUES (1, 'jazz', 'alice'), (2, 'rock', 'bob');
INSERT INTO country VALUES ('is', 'Iceland'), ('no', E'Nor\tway');
INSERT INTO stays_local (note) VALUES ('here');

CREATE VIEW prolific AS SELECT artist FROM record GROUP BY artist HAVING count(*) > 2;
CREATE MATERIALIZED VIEW record_count AS SELECT count(*) FROM record;
ALTER TABLE "It's"."By Genre" ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON "It's"."By Genre" USING (owner = current_user);
ALTER TABLE country OWNER TO alice;
GRANT SELECT ON singer TO alice;

ALTER ZONE old_name RENAME TO music;
ALTER TABLE singer DROP junk;
ALTER TABLE singer RENAME TO z_artist;
ALTER TABLE a_track RENAME record TO album;
ALTER TABLE m_play SET SCHEMA "It's";
ALTER FUNCTION early RENAME TO a_early;
ANALYZE z_artist, record;
