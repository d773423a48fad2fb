SET colocate.show_leaves = on;
ALTER DATABASE postgres SET colocate.show_leaves = on;
CREATE ZONE z WITH PARTITIONS = 4, REPLICAS = 2;
CREATE ZONE whole WITH REPLICAS = ALL;

-- Where the key comes from
CREATE TABLE by_pkey (a int, b text, c int, PRIMARY KEY (c, a)) ZONE z;
CREATE TABLE by_first (j json, a int, b int) ZONE z;
CREATE TABLE "Odd ""name""" ("A b" int, c int) WITH (colocate.by = '"A b", C', fillfactor = 70);
CREATE TABLE IF NOT EXISTS by_pkey (x int) ZONE whole;
CREATE TABLE copied ZONE z COLOCATE BY (k) AS SELECT k, k % 3 AS v FROM generate_series(1, 20) k;
CREATE TABLE stays_local (LIKE by_pkey INCLUDING ALL);
\c :node2
SELECT name, zone, colocate_by FROM colocate.tables ORDER BY name::text;
SELECT count(*), sum(k) FROM copied;
SELECT to_regclass('stays_local');

-- Bad input changes nothing.
CREATE TABLE t (k int) ZONE nowhere;
CREATE TABLE t (k int) COLOCATE BY (x);
CREATE TABLE t (k int) COLOCATE BY (ctid);
CREATE TABLE t (k int) COLOCATE BY (k, k);
CREATE TABLE t (k json) ZONE z;
CREATE TABLE t (k int) WITH (colocate.by = '');
CREATE TABLE t (k int) WITH (colocate.zone = z, colocate.zone = z);
CREATE TABLE t (k int) WITH (colocate.colour = 'red');
CREATE TABLE t (k int4range, EXCLUDE USING gist (k WITH &&)) COLOCATE BY (k);
CREATE TEMP TABLE t (k int) ZONE z;
CREATE UNLOGGED TABLE t (k int) ZONE z;
CREATE TABLE t (k int) USING colocate;
EXPLAIN ANALYZE CREATE TABLE t USING colocate AS SELECT WHERE false;
SELECT to_regclass('t');

-- A zone of one partition can enforce any constraint.
CREATE TABLE country (code text PRIMARY KEY, name text, EXCLUDE (name WITH =)) ZONE whole;
INSERT INTO country VALUES ('a', 'x');
\set VERBOSITY terse
INSERT INTO country VALUES ('b', 'x');
\set VERBOSITY default
SELECT colocate.distribute('country', zone => 'z');

-- A table with rows, a dropped column, a missing value and a value stored out of line
CREATE TABLE old (gone int, k int PRIMARY KEY, big text);
ALTER TABLE old ALTER big SET STORAGE EXTERNAL;
INSERT INTO old SELECT 0, k, repeat(k::text, 5000) FROM generate_series(1, 30) k;
ALTER TABLE old DROP gone, ADD v int DEFAULT 7;
CREATE VIEW digest AS
SELECT count(*), sum(v), md5(string_agg(k || big, '' ORDER BY k)) FROM old;
TABLE digest;
SELECT colocate.distribute('old', zone => 'z');
\c :node3
TABLE digest;

-- Another zone, another key, and back
SELECT colocate.distribute('old', zone => 'whole');
TABLE digest;
ALTER TABLE old DROP CONSTRAINT old_pkey;
SELECT colocate.distribute('old', zone => 'z', colocate_by => '{v, k}');
SELECT zone, colocate_by FROM colocate.tables WHERE name = 'old'::regclass;
BEGIN;
SELECT colocate.undistribute('old');
ROLLBACK;
TABLE digest;
SELECT * FROM colocate.verify();
SELECT colocate.undistribute('old');
TABLE digest;
SELECT count(*) FROM pg_class WHERE relname = 'old';
SELECT colocate.undistribute('old');

-- Indexes that are new in the transaction work again once their table is local.
BEGIN;
SET LOCAL enable_seqscan = off;
CREATE TABLE fickle (k int PRIMARY KEY) ZONE z;
INSERT INTO fickle VALUES (1);
SELECT colocate.undistribute('fickle');
SELECT * FROM fickle WHERE k = 1;
SAVEPOINT was_local;
SELECT colocate.distribute('fickle', 'z');
INSERT INTO fickle VALUES (2);
ROLLBACK TO was_local;
INSERT INTO fickle VALUES (1);
ROLLBACK;
\c :node1
SELECT count(*) FROM pg_class WHERE relname = 'old';
SELECT colocate.distribute('pg_class');
SELECT colocate.distribute('copied', colocate_by => '{}');
SELECT colocate.distribute(NULL);
SELECT colocate.distribute('copied') FROM copied;

-- The default zone
SET colocate.default_zone = z;
CREATE TABLE auto (k int PRIMARY KEY);
SELECT 1 AS k INTO selected;
CREATE TABLE two_keys (id int PRIMARY KEY, email text, EXCLUDE (email WITH =));
SET colocate.local_tables = two_keys, 'public.kept';
CREATE TABLE two_keys (id int PRIMARY KEY, email text, EXCLUDE (email WITH =));
CREATE TABLE kept (id int) PARTITION BY LIST (id);
RESET colocate.local_tables;
CREATE TABLE kept_part PARTITION OF kept DEFAULT;
CREATE TABLE refers (id int PRIMARY KEY REFERENCES two_keys);
CREATE TABLE no_columns ();
CREATE UNLOGGED TABLE logged (id int PRIMARY KEY);
ALTER TABLE logged SET LOGGED;
CREATE TEMP TABLE scratch (k int);
SELECT name, zone FROM colocate.tables
WHERE name::text IN ('auto', 'selected', 'two_keys', 'kept', 'logged', 'scratch') ORDER BY name::text;
RESET colocate.default_zone;

SET client_min_messages = warning;
DROP EXTENSION colocate CASCADE;
SELECT * FROM colocate.verify();
