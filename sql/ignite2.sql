-- Ignite 2's WITH "key=value, ...".
\pset format unaligned
\pset tuples_only on

CREATE TABLE Farm (Code CHAR(3), Acres INT(11), PRIMARY KEY (Code)) WITH "template=partitioned, backups=1";
CREATE TABLE Barn (ID BIGINT(20), FarmCode CHAR(3), Bales SMALLINT(6), PRIMARY KEY (ID, FarmCode))
    WITH "TEMPLATE=Partitioned, BACKUPS=1, affinityKey=FarmCode, CACHE_NAME=Barn, KEY_TYPE=a.BarnKey, wrap_key";
create table Crop (id int primary key, yield double) /* , */ with -- "
    "template=replicated,backups=2,
     affinity_key=id,atomicity=transactional,encrypted=false";
CREATE TABLE Rain (gauge VARCHAR, day DATE, mm LONG, PRIMARY KEY (gauge, day)) WITH "cachegroup=weather";
CREATE TABLE Cart (id INT, "barnRef" INT, PRIMARY KEY (id, "barnRef")) WITH "backups=1,affinity_key=BARNREF";
CREATE TABLE Twin (id INT, "Id" INT, "süß" INT, PRIMARY KEY ("Id", id)) WITH "affinity_key='Id'";
CREATE TABLE Bare (id INT, "süß" INT, PRIMARY KEY (id, "süß")) WITH backups=1, affinity_key="süß", value_type=a.b;

-- The key is hashed, even where its name would suggest a chain.
CREATE TABLE Bale (id INT, BarnId INT, PRIMARY KEY (id, BarnId)) WITH "backups=1, affinityKey=BarnId";

-- The stock form, and several statements in a string
CREATE TABLE Stock (id int PRIMARY KEY) WITH (colocate.replicas = 2);
CREATE TABLE One (id INT(11) PRIMARY KEY) WITH "backups=1" \;
CREATE TABLE Two (id INT(11) PRIMARY KEY)
    WITH "template=partitioned,                                                         backups=1";
\c :node2
SELECT t.name, t.zone, z.partitions, z.replicas, t.colocate_by, t.parent
FROM colocate.tables t JOIN colocate.zone z ON z.name = t.zone ORDER BY t.name::text;

-- A join is local, and a list of keys narrows it to their partitions.
INSERT INTO Farm SELECT k, k FROM generate_series(100, 140) k;
INSERT INTO Barn SELECT k, 100 + k % 50, k FROM generate_series(1, 200) k;
CALL test.make_plain_copies();
\set query 'SELECT Code, max(Bales) FROM Farm JOIN Barn ON FarmCode = Code WHERE Code IN (''101'', ''102'') GROUP BY 1'
SELECT test.check(:'query');
SELECT jsonb_path_query_first(test.explain(:'query'), '$.**.Partitions')::int <= 2;

-- Anyone who may create a table gets such a zone, and nobody else's zone is taken for one.
CREATE ROLE alice;
GRANT CREATE ON SCHEMA public TO alice;
CREATE ZONE implicit_p25_r3 WITH replicas = 3;
SET ROLE alice;
CREATE TABLE Hers (id INT PRIMARY KEY) WITH "backups=2";
SELECT zone FROM colocate.tables WHERE name = 'hers'::regclass;
ALTER ZONE implicit_p25_r3_2 RENAME TO mine;
RESET ROLE;

-- Bad input
CREATE TABLE t (id INT PRIMARY KEY) WITH "backups=1, colour=red";
CREATE TABLE t (id INT PRIMARY KEY) WITH "backups=1, Backups=2";
CREATE TABLE t (id INT PRIMARY KEY) WITH "backups=1 template=replicated";
CREATE TABLE t (id INT PRIMARY KEY) WITH "backups=-1";
CREATE TABLE t (id INT PRIMARY KEY) WITH "cache_name=";
CREATE TABLE t (id INT PRIMARY KEY) WITH "template=mine";
CREATE TABLE t (id INT PRIMARY KEY) WITH "encrypted";
CREATE TABLE t (id INT PRIMARY KEY) WITH 'backups=1';
CREATE TABLE t (id INT PRIMARY KEY) WITH "affinity_key=absent";
CREATE TABLE t (ab INT, "Ab" INT) WITH "affinity_key=AB";
SELECT * FROM colocate.verify();
