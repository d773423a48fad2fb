-- No publication covers a distributed table, a leaf, a directory or the catalog, whichever came first.
SET client_min_messages = error;
CREATE ZONE z WITH PARTITIONS = 1, REPLICAS = 3;
CREATE SCHEMA sent;
CREATE TABLE d (k int PRIMARY KEY) ZONE z;
CREATE TABLE ordinary (k int);

-- The table is there first.
CREATE PUBLICATION p FOR ALL TABLES;
CREATE PUBLICATION p FOR TABLE d;
CREATE PUBLICATION p FOR TABLES IN SCHEMA public;
CREATE PUBLICATION p FOR TABLE colocate.secret;
CREATE PUBLICATION p FOR TABLES IN SCHEMA colocate;
\set VERBOSITY terse
CREATE PUBLICATION p FOR TABLE ordinary, TABLES IN SCHEMA sent;
ALTER PUBLICATION p ADD TABLE d;
ALTER PUBLICATION p SET TABLE ordinary, d;
ALTER PUBLICATION p ADD TABLES IN SCHEMA CURRENT_SCHEMA;
DO $$ BEGIN ALTER PUBLICATION p SET TABLES IN SCHEMA public; END $$;

-- Leaves and directories, by name and by schema.
CREATE TABLE keyed (k int, u int UNIQUE) COLOCATE BY (k);
SET colocate.show_leaves = on;
SELECT oid::regclass AS leaf, relnamespace::regnamespace AS leaves
FROM pg_class WHERE relname = 'd' AND oid <> 'd'::regclass \gset
SELECT relid AS directory FROM colocate.dist_table WHERE is_directory \gset
ALTER PUBLICATION p ADD TABLE :leaf;
ALTER PUBLICATION p ADD TABLES IN SCHEMA :leaves;
ALTER PUBLICATION p ADD TABLE :directory;
ALTER PUBLICATION p ADD TABLES IN SCHEMA pg_colocate;

-- The publication is there first.
SELECT colocate.distribute('ordinary');
CREATE TABLE sent.made (k int) ZONE z;
CREATE TABLE sent.made ZONE z AS SELECT 1 AS k;
CREATE TABLE sent.plain (k int);
SELECT colocate.distribute('sent.plain');
ALTER TABLE d SET SCHEMA sent;

-- As any table that cannot be distributed, this one must be local on purpose, and then is sent.
SET colocate.default_zone = z;
SET client_min_messages = notice;
CREATE TABLE sent.by_default (k int);
SET colocate.local_tables = by_default;
CREATE TABLE sent.by_default (k int);
RESET colocate.default_zone;
SELECT schemaname, tablename FROM pg_publication_tables ORDER BY 1, 2;

-- It is only on another node.
\c :node2
CREATE TABLE sent.far (k int) ZONE z;
ALTER TABLE d SET SCHEMA sent;
CREATE TABLE sent.far (k int);
SELECT colocate.distribute('sent.far');
SET colocate.default_zone = z;
CREATE TABLE sent.far_by_default (k int);
RESET colocate.default_zone;

-- Once the schema is out of it, all is allowed.
\c :node1
ALTER PUBLICATION p DROP TABLES IN SCHEMA sent;
\c :node2
SELECT colocate.distribute('sent.far');
ALTER TABLE d SET SCHEMA sent;
SELECT * FROM colocate.verify();

-- The publication is there before the extension.
CREATE DATABASE other;
\c other
SET client_min_messages = error;
CREATE PUBLICATION everything FOR ALL TABLES;
CREATE EXTENSION colocate;
DROP PUBLICATION everything;
CREATE PUBLICATION some_tables FOR TABLES IN SCHEMA public;
CREATE EXTENSION colocate;
