SELECT name, state FROM colocate.nodes ORDER BY name;
SELECT colocate.node_name();

CREATE VIEW spread AS
SELECT zone, node, count(*) FILTER (WHERE role = 'primary') AS primaries, count(*) AS copies
FROM colocate.placements GROUP BY zone, node ORDER BY zone, node;

CREATE ZONE Two WITH REPLICAS = 2, PARTITIONS = 25, STORAGE_PROFILES = 'default';
CREATE ZONE everywhere WITH REPLICAS = ALL;
SELECT colocate.create_zone('Many', partitions => 4, replicas => 7);

-- Every node knows them, and each has an even share.
\c :node3
SELECT colocate.node_name();
TABLE spread;

-- The backups of one node's partitions are on all the others.
SELECT p.node AS primary, b.node AS backup, count(*)
FROM colocate.placements p JOIN colocate.placements b USING (zone, partition)
WHERE zone = 'two' AND p.role = 'primary' AND b.role = 'backup' GROUP BY 1, 2 ORDER BY 1, 2;

-- Bad input
CREATE ZONE two;
CREATE ZONE IF NOT EXISTS two WITH PARTITIONS = 3;
CREATE ZONE z WITH PARTITIONS = 0;
CREATE ZONE z WITH PARTITIONS = 1025;
CREATE ZONE z WITH REPLICAS = 'some';
CREATE ZONE z WITH REPLICAS = 99999999999;
CREATE ZONE z WITH REPLICAS = 1, REPLICAS = 2;
CREATE ZONE z WITH COLOUR = 'red';
CREATE ZONE z WITH QUORUM_SIZE = 0;
CREATE ZONE z WITH STORAGE_PROFILES = 'rocks';
SELECT colocate.create_zone('');
SELECT colocate.create_zone(NULL);
CALL colocate.zone_ddl('create', 'z', false, '{replicas}');
CALL colocate.zone_ddl('paint', 'z', false, '{}');
DROP ZONE z;
DROP ZONE IF EXISTS z;
DROP ZONE many;
DROP ZONE "Default";
CREATE TABLE t (k int PRIMARY KEY) ZONE two;
DROP ZONE two;
BEGIN READ ONLY;
CREATE ZONE z;
ROLLBACK;

-- A rollback undoes it on every node.
BEGIN;
DROP TABLE t;
DROP ZONE two;
CREATE ZONE z;
ROLLBACK;
SELECT colocate.drop_zone('Many');
\c :node2
SELECT name, partitions, replicas FROM colocate.zone ORDER BY id;

-- Rights
CREATE ROLE alice;
CREATE ROLE bob;
SET ROLE alice;
CREATE ZONE hers;
RESET ROLE;
GRANT CREATE ON DATABASE :"DBNAME" TO alice, bob;
SET ROLE alice;
CREATE ZONE hers;
DROP ZONE everywhere;
\c :node1
SET ROLE bob;
DROP ZONE hers;
SELECT colocate.add_node('node4', '');
SET ROLE alice;
DROP ZONE hers;
