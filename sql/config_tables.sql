-- The rows that users add to an extension's configuration tables are on every node.
-- requires: extension pg_partman
\pset format unaligned
\pset tuples_only on
CREATE EXTENSION pg_partman;
CREATE VIEW everywhere AS SELECT * FROM colocate.run_on_nodes($$
    SELECT (SELECT string_agg(parent_table || ' ' || premake, ', ' ORDER BY parent_table) FROM part_config),
           (SELECT count(*) FROM part_config_sub)$$) r (config text, subs bigint);
INSERT INTO part_config (parent_table, control, partition_type, partition_interval)
VALUES ('public.a', 'k', 'native', '10'), ('public.b', 'k', 'native', '10');
\c :node2
INSERT INTO part_config_sub (sub_parent, sub_control, sub_partition_type, sub_partition_interval)
VALUES ('public.a', 'k', 'native', '1');
UPDATE part_config SET premake = 9 WHERE parent_table = 'public.a';
TABLE everywhere;
\c :node3
BEGIN;
DELETE FROM part_config;
ROLLBACK;
DELETE FROM part_config WHERE parent_table = 'public.a';
TABLE everywhere;

SELECT * FROM colocate.run_on_nodes($$DELETE FROM part_config RETURNING 1$$, in_turn => true) r (n int);

-- A write leaves alone the rows that only another node has, as after an upgrade.
\c :node1
BEGIN;
CREATE TEMP TABLE listed AS SELECT * FROM colocate.shared_object WHERE classid = 'pg_extension'::regclass;
DELETE FROM colocate.shared_object WHERE classid = 'pg_extension'::regclass;
INSERT INTO part_config (parent_table, control, partition_type, partition_interval) VALUES ('public.own', 'k', 'native', '10');
INSERT INTO colocate.shared_object TABLE listed;
COMMIT;
\c :node3
UPDATE part_config SET premake = 5;
TABLE everywhere;
ALTER TABLE part_config ALTER premake SET STATISTICS 10;
\c :node1
UPDATE part_config SET premake = 6 WHERE false;
TABLE everywhere;
INSERT INTO part_config_sub (sub_parent, sub_control, sub_partition_type, sub_partition_interval)
VALUES ('public.b', 'k', 'native', '1');
TRUNCATE part_config CASCADE;
TABLE everywhere;

-- A trigger writes the same table, and a statement fails in a savepoint.
INSERT INTO part_config (parent_table, control, partition_type, partition_interval) VALUES ('public.c', 'k', 'native', '10');
CREATE FUNCTION double() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE part_config SET premake = 2 * premake;
    RETURN NULL;
END $$;
CREATE TRIGGER double AFTER UPDATE ON part_config FOR EACH ROW WHEN (new.premake = 7) EXECUTE FUNCTION double();
BEGIN;
SAVEPOINT s;
UPDATE part_config SET premake = 1 / (premake - 4);
ROLLBACK TO s;
UPDATE part_config SET premake = 7;
COMMIT;
TABLE everywhere;
TRUNCATE part_config RESTART IDENTITY CASCADE;
TABLE everywhere;

-- Another node's local table refers to a row.
INSERT INTO part_config (parent_table, control, partition_type, partition_interval) VALUES ('public.d', 'k', 'native', '10');
\c :node2
CREATE TABLE remark (about text REFERENCES part_config);
INSERT INTO remark VALUES ('public.d'), (NULL);
\c :node1
UPDATE part_config SET premake = 3;
\set VERBOSITY terse
DELETE FROM part_config;
\set VERBOSITY default

-- A default that each node would evaluate differently, in a column with the name of an alias.
ALTER TABLE part_config ADD t float8 DEFAULT random();
UPDATE part_config SET premake = 2;
SELECT count(DISTINCT t), min(premake), max(premake)
FROM colocate.run_on_nodes('SELECT t, premake FROM part_config') r (t float8, premake int);

-- The code of a table's owner gets no other rights, on any node.
CREATE ROLE keeper;
CREATE FUNCTION is_modest() RETURNS bool LANGUAGE sql RETURN NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user);
ALTER TABLE part_config OWNER TO keeper, ADD CONSTRAINT modest CHECK (is_modest()) NOT VALID;
SET ROLE keeper;
UPDATE part_config SET premake = 8;
RESET ROLE;
TABLE everywhere;
ALTER TABLE part_config OWNER TO CURRENT_USER, DROP CONSTRAINT modest;
DROP ROLE keeper;

-- Tools that list every table find none of the catalog's.
SELECT count(*) FROM information_schema.tables WHERE table_schema IN ('colocate', 'system') AND table_type <> 'VIEW';
SELECT viewname FROM pg_views WHERE schemaname = 'colocate' AND viewname IN ('tables', 'replica_plan');
