-- A storage profile is a tablespace, and holds a table's leaves on every node.
SET colocate.show_leaves = on;
ALTER DATABASE postgres SET colocate.show_leaves = on;
\pset format unaligned
\pset tuples_only on
\setenv PGOPTIONS '-c allow_in_place_tablespaces=on'

\c :node1
CREATE TABLESPACE hot LOCATION '';
CREATE ZONE tiered STORAGE PROFILES ['hot'];
\c :node2
CREATE TABLESPACE hot LOCATION '';
\c :node3
CREATE TABLESPACE hot LOCATION '';
CREATE ZONE tiered (PARTITIONS 3, REPLICAS 2) STORAGE PROFILES ['hot, default'];
CREATE ZONE mostly_plain WITH PARTITIONS = 3, STORAGE_PROFILES = 'default,hot';
CREATE ZONE z WITH STORAGE_PROFILES = 'hot,,default';
SELECT zone_name, storage_profile, is_default_profile FROM system.zone_storage_profiles
ORDER BY zone_id, 2;

CREATE TABLE first (k int PRIMARY KEY) ZONE tiered;
CREATE TABLE second (k int PRIMARY KEY) ZONE tiered STORAGE PROFILE 'default';
CREATE TABLE named ZONE mostly_plain COLOCATE BY (k) AS SELECT generate_series(1, 9) k STORAGE PROFILE 'hot';
CREATE TABLE stock (k int PRIMARY KEY USING INDEX TABLESPACE hot) TABLESPACE hot ZONE mostly_plain;
CREATE INDEX extra ON second (k) TABLESPACE hot;
CREATE TABLE t (k int PRIMARY KEY) STORAGE PROFILE 'hot';
SELECT name, storage_profile FROM system.tables ORDER BY id;

CREATE VIEW leaves AS
SELECT relname, split_part(pg_relation_filepath(oid), '/', 1) AS folder, count(*) FROM pg_class
WHERE relnamespace::regnamespace::text LIKE 'pg\_colocate\_%' GROUP BY 1, 2 ORDER BY 1, 2;
TABLE leaves;
\c :node1
TABLE leaves;
SELECT count(*) FROM named;

-- A profile gives no right to its tablespace.
CREATE ROLE alice;
GRANT CREATE ON SCHEMA public TO alice;
SET ROLE alice;
CREATE TABLE hers (k int PRIMARY KEY) ZONE tiered;
RESET ROLE;
SELECT * FROM colocate.verify();
