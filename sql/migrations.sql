-- What applications and their tools do, knowing nothing of the cluster.
\pset format unaligned
\pset tuples_only on
CREATE ZONE app WITH PARTITIONS = 4, REPLICAS = 2;
CREATE ROLE alice;

-- FROM CURRENT means the session's value on every node.
SET colocate.default_zone = app;
SET app.motto = 'it''s fine';
SET search_path = "$user", PUBLIC, "Odd, name";
ALTER DATABASE postgres SET colocate.default_zone FROM CURRENT;
ALTER ROLE alice SET app.motto FROM CURRENT;
ALTER ROLE alice IN DATABASE postgres SET search_path FROM CURRENT;
ALTER ROLE ALL SET app.motto FROM CURRENT;
\c :node2
SELECT setrole::regrole, setdatabase <> 0, unnest(setconfig) FROM pg_db_role_setting
WHERE setrole IN (0, 'alice'::regrole) ORDER BY 1, 2, 3;

-- Emptying every table stops short of the catalog.
TRUNCATE colocate.dist_table CASCADE;
TRUNCATE colocate.commit_record;

-- DDL leaves alone a table that a cursor has yet to read.
CREATE TABLE item (id int PRIMARY KEY, v int);
INSERT INTO item SELECT i, i FROM generate_series(1, 10) i;
\set ON_ERROR_ROLLBACK on
BEGIN;
DECLARE items CURSOR FOR SELECT sum(v) FROM item;
TRUNCATE item;
ALTER TABLE item ALTER v TYPE text;
DROP TABLE item;
SELECT colocate.distribute('item', colocate_by => '{id}');
FETCH items;
CLOSE items;
DROP TABLE item;
COMMIT;
\set ON_ERROR_ROLLBACK off

-- A new type takes the name that an array type was given.
CREATE TYPE mood AS ENUM ('calm');
CREATE TYPE _mood AS (moods mood[]);
CREATE TABLE diary (day int, entry _mood);
INSERT INTO diary SELECT i, ROW('{calm}')::_mood FROM generate_series(1, 9) i;
SELECT entry, count(*) FROM diary GROUP BY 1;
DROP TABLE diary;

-- A generated column changes its type.  From PostgreSQL 18 on it may be virtual, and no row is rewritten.
SELECT CASE WHEN :SERVER_VERSION_NUM >= 180000 THEN 'VIRTUAL' ELSE 'STORED' END AS kind \gset
CREATE TABLE plot (id int PRIMARY KEY, area int GENERATED ALWAYS AS (side * side) :kind, side int);
INSERT INTO plot (id, side) SELECT i, i FROM generate_series(1, 9) i;
ALTER TABLE plot ALTER area TYPE numeric(9, 1);
UPDATE plot SET side = side + 1 WHERE id > 4;
SELECT sum(area), sum(side) FROM plot;
SELECT * FROM colocate.verify();
DROP TABLE plot;

-- A table whose key is dropped gets another, as when a migration replaces a primary key.
CREATE TABLE account (id serial PRIMARY KEY, code text UNIQUE, name text);
CREATE TABLE login (account_id int REFERENCES account, day int, code text);
INSERT INTO account (code, name) SELECT 'c' || i, 'n' || i FROM generate_series(1, 20) i;
INSERT INTO login SELECT id, id % 3, code FROM account;
SELECT colocate.distribute('login', colocate_by => '{code}', parent => 'account (code)');
CREATE VIEW keys AS SELECT name, colocate_by, parent FROM colocate.tables ORDER BY name::text;
SET ROLE alice;
ALTER TABLE account DROP id CASCADE;
RESET ROLE;
ALTER TABLE account DROP id;
TABLE keys;
ALTER TABLE account DROP id CASCADE, ADD PRIMARY KEY (code);
TABLE keys;
SELECT count(*), sum(day) FROM account JOIN login USING (code);
ALTER TABLE login ADD PRIMARY KEY (account_id), DROP code;
ALTER TABLE login DROP account_id, DROP day;
TABLE keys;
\c :node3
SELECT name FROM account WHERE code = 'c7';
SELECT count(*), sum(day) FROM login;
SELECT * FROM colocate.verify();
