-- Ignite's views show names as Ignite would have folded them, and nothing hidden.
CREATE ZONE Music WITH replicas = 2, partitions = 6;
CREATE ZONE "Every one" (REPLICAS ALL);
CREATE SCHEMA Shop;
CREATE TABLE Album (AlbumId int, ArtistId int, Title text, PRIMARY KEY (AlbumId, ArtistId))
    COLOCATE BY (ArtistId) ZONE Music;
CREATE TABLE Track (TrackId int, AlbumId int) COLOCATE BY (AlbumId) REFERENCES Album ZONE Music;
CREATE TABLE Shop."Mixed" (a int, "B" int, "c d" int) COLOCATE BY ("c d", a, "B") ZONE Music;
CREATE TABLE Genre (GenreId int PRIMARY KEY) ZONE "Every one";
CREATE TABLE ordinary (k int PRIMARY KEY);
ALTER TABLE Genre ADD gone int, ADD a decimal(9,2), ADD b varchar(20), ADD c timestamptz(3), ADD d uuid;
ALTER TABLE Genre DROP gone;
CREATE INDEX by_title ON Album (Title DESC, lower(Title), ArtistId) INCLUDE (AlbumId);
CREATE INDEX by_track ON Track USING hash (TrackId);
CREATE ROLE reader LOGIN PASSWORD :'password';

\c :node2
\c - reader
SELECT schema, name, zone, colocation_key_index, storage_profile,
       pk_index_id IN (SELECT index_id FROM system.indexes) AS has_key
FROM system.tables ORDER BY id;
SELECT name, partitions, replicas, is_default_zone, consistency_mode, zone_quorum_size
FROM system.zones ORDER BY zone_id;
SELECT table_name, index_name, type, is_unique, columns, status
FROM system.indexes ORDER BY table_id, index_name;
SELECT t.name, z.replicas FROM system.zones z JOIN system.tables t ON t.zone = z.name
WHERE t.name = 'ALBUM';

SELECT schema_name FROM system.schemas WHERE schema_name <> 'TEST' ORDER BY schema_name COLLATE "C";
SELECT table_name, column_name, type, nullable, prec, scale, length, column_ordinal AS ordinal,
       pk_column_ordinal AS pk, colocation_column_ordinal AS colocation
FROM system.table_columns WHERE table_name IN ('ALBUM', 'GENRE') ORDER BY table_id, column_ordinal;
SELECT index_name, column_name, column_ordinal, column_collation
FROM system.index_columns WHERE index_name LIKE 'BY%' ORDER BY 1, 3;

-- The columns, in Ignite's order and types
\pset format unaligned
SELECT attrelid::regclass AS view,
       string_agg(attname || CASE WHEN atttypid <> 'varchar'::regtype
                                  THEN ':' || atttypid::regtype ELSE '' END, ' ' ORDER BY attnum)
FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
WHERE relnamespace = 'system'::regnamespace GROUP BY 1 ORDER BY attrelid::regclass::text;
