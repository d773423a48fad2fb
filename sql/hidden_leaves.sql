-- The catalogs show a distributed table once, however they are asked.
\pset format unaligned
\pset tuples_only on
CREATE ZONE z WITH PARTITIONS = 2, REPLICAS = 3;
CREATE TABLE album (albumid int, artistid int, CONSTRAINT apart EXCLUDE (albumid WITH =, artistid WITH =))
    COLOCATE BY (artistid) ZONE z;
CREATE TABLE track (albumid int) COLOCATE BY (albumid) REFERENCES album (albumid) ZONE z;
CREATE FUNCTION inlined() RETURNS SETOF name STABLE LANGUAGE sql AS 'SELECT relname FROM pg_class';
CREATE VIEW found (how, count) AS VALUES
    ('pg_class', (SELECT count(*) FROM pg_class WHERE relname = 'album')),
    ('pg_type', (SELECT count(*) FROM pg_type WHERE typname = 'album')),
    ('pg_constraint', (SELECT count(*) FROM pg_constraint WHERE conname = 'apart')),
    ('pg_indexes', (SELECT count(*) FROM pg_indexes WHERE tablename = 'album')),
    ('statistics', (SELECT count(*) FROM pg_stat_user_tables WHERE relname = 'album')),
    ('columns', (SELECT count(*) FROM information_schema.columns WHERE table_name = 'track')),
    ('function', (SELECT count(*) FROM inlined() WHERE inlined = 'album')),
    ('union', (SELECT count(*) FROM (SELECT relname FROM pg_class UNION ALL SELECT typname FROM pg_type) u
               WHERE relname = 'album')),
    ('outer join', (SELECT count(*) FROM (VALUES ('album'), ('absent')) v (name)
                    LEFT JOIN pg_class ON relname = name)),
    ('schemas', (SELECT count(*) FROM pg_namespace WHERE nspname ~ '^pg_colocate')),
    ('directories', (SELECT count(*) FROM pg_tables WHERE schemaname = 'pg_colocate'));
PREPARE look AS TABLE found;
EXECUTE look;

-- The setting applies to plans that are already made.
SET colocate.show_leaves = on;
EXECUTE look;

-- A role needs no right to our schema.
CREATE ROLE alice LOGIN PASSWORD :'password';
REVOKE USAGE ON SCHEMA colocate FROM PUBLIC;
\c :node2
\c - alice
SELECT count(*) FROM pg_class WHERE relname = 'album';
