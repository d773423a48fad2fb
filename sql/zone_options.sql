-- Replicas, filters, timers and the dry run.
\pset format unaligned
\pset tuples_only on

CREATE VIEW options AS
SELECT name, partitions, replicas, zone_quorum_size, data_nodes_filter,
       data_nodes_auto_adjust_scale_up, data_nodes_auto_adjust_scale_down
FROM system.zones WHERE NOT is_default_zone ORDER BY zone_id;

-- Each node's copies and primaries
CREATE FUNCTION spread(zone_name text) RETURNS text LANGUAGE sql RETURN (
    SELECT string_agg(format('%s %s/%s', node, copies, primaries), ', ' ORDER BY node)
    FROM (SELECT node, count(*) AS copies, count(*) FILTER (WHERE role = 'primary') AS primaries
          FROM colocate.placements WHERE zone = zone_name GROUP BY node) n);

-- A zone without tables follows at once, and keeps its partitions.
CREATE ZONE z (PARTITIONS 6);
ALTER ZONE z SET REPLICAS 2;
SELECT spread('z');
ALTER ZONE z SET REPLICAS ALL;
SELECT spread('z');
TABLE options;
ALTER ZONE z SET replicas = 1;
SELECT spread('z');
CREATE ZONE one (REPLICAS ALL);
SELECT colocate.alter_zone('one', replicas => 2);
SELECT spread('one');

-- Timers, in every spelling
CREATE ZONE a (AUTO SCALE UP 0, AUTO SCALE DOWN 30);
CREATE ZONE b WITH DATA_NODES_AUTO_ADJUST = 7;
CREATE ZONE c WITH DATA_NODES_AUTO_ADJUST_SCALE_UP = 5, DATA_NODES_AUTO_ADJUST_SCALE_DOWN = OFF;
SELECT colocate.create_zone('d', auto_scale_down => 9);
\c :node2
TABLE options;
ALTER ZONE a SET AUTO SCALE OFF;
ALTER ZONE b SET (AUTO SCALE DOWN OFF, REPLICAS 2);
ALTER ZONE c SET data_nodes_auto_adjust_scale_down = 0;
SELECT colocate.alter_zone('d', auto_scale_up => 3);
TABLE options;
ALTER ZONE a SET data_nodes_auto_adjust = 1, data_nodes_auto_adjust_scale_up = 2;
ALTER ZONE a SET (AUTO SCALE OFF, AUTO SCALE UP 2);
ALTER ZONE a SET AUTO SCALE UP 2147483648;
ALTER ZONE a SET data_nodes_auto_adjust = 'soon';
SELECT colocate.alter_zone('a', auto_scale_down => -1);
SELECT colocate.alter_zone('a', replicas => 0);
SELECT colocate.alter_zone(NULL);
SELECT colocate.alter_zone('absent');
SELECT colocate.alter_zone('absent', if_exists => true);
DROP ZONE a; DROP ZONE b; DROP ZONE c; DROP ZONE d; DROP ZONE one;

-- Attributes
SELECT colocate.set_node_attributes('node1', '{"disk": "nvme", "ram": "128", "rack-id": "it''s"}');
SELECT colocate.set_node_attributes('node2', '{"disk": "hdd", "ram": 64, "gpu": false}');
\c :node3
SELECT name, attributes FROM colocate.nodes ORDER BY name;
SELECT colocate.set_node_attributes('node9', '{}');
SELECT colocate.set_node_attributes('node1', '[]');
SELECT colocate.set_node_attributes('node1', '{"disks": ["a"]}');
SELECT colocate.set_node_attributes('node1', NULL);

-- Filters
CREATE FUNCTION admitted(filter text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM colocate.alter_zone('z', nodes_filter => filter);
    RETURN (SELECT string_agg(DISTINCT node, ' ' ORDER BY node) FROM colocate.placements
            WHERE zone = 'z');
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE;
END $$;
SELECT filter, admitted(filter) FROM string_to_table($f$ $..*
$[?(@.disk == "nvme" && @.ram >= 64)]
$[?(@.disk == 'hdd' || @.ram > 100 && @.gpu == true)]
$[?((@.disk == 'hdd' || @.ram > 100) && @.gpu == false)]
$.[?(@.ram > 9)]
$..[ ?( 100 > @['ram'] ) ]
$[?(@.ram == '128')]
$[?(@.ram < 64.5)]
$[?(@.disk != 'hdd')]
$[?(@.disk != 5)]
$[?(!(@.disk > 5))]
$[?(@.gpu)]
$[?(!@.disk)]
$[?(@.rack-id == 'it\'s')]
$[?(@.disk in ['ssd', "nvme"])]
$[?(@.disk nin ['ssd', "nvme"])]
$[?(@.disk =~ /NV\w+/i)]
$.gpu
$.disk
$ ? (@.disk starts with "h")
strict $ ? (@.ram == 128)
$.ram > 100
$[?(@.disk =~ /nv/)]
$[?(@.disk == '") || exists($')]
$[?(@.disk == 'nvme)]
$[?(@.disk == 'nvme\
$[?(@.disk = 'nvme')]
$[?(@.disk == 'nvme')] x
$[?(@.ram > 1.2.3)]
$[?(@.disk =~ /(/)]
$[?(5)]
$ ? (@.ram > $least)
nvme
$f$, E'\n') filter;
SELECT admitted('$[?(' || repeat('(', 4000)), admitted('$[?(' || repeat('(', 5000));

ALTER ZONE z SET NODES FILTER '$[?(@.disk = "nvme")]';
CREATE ZONE nowhere WITH DATA_NODES_FILTER = '$[?(@.disk == "tape")]';
ALTER ZONE z SET (NODES FILTER '$[?(@.ram >= 64)]', REPLICAS ALL);
SELECT colocate.create_zone('fast', 4, 2, nodes_filter => '$[?(@.disk == "nvme")]');
SELECT spread('z'), spread('fast');
TABLE options;

-- Zones follow attributes, but one with a timer takes a new node only when that runs out.
CREATE ZONE patient (PARTITIONS 4, NODES FILTER '$[?(@.disk == "nvme")]', AUTO SCALE UP 3600);
SELECT colocate.set_node_attributes('node1', '{"disk": "ssd"}');
SELECT colocate.set_node_attributes('node3', '{"disk": "nvme", "ram": 64}');
SELECT spread('z'), spread('fast'), spread('patient');
SELECT action, node, count(*) FROM colocate.rebalance_plan() GROUP BY zone, 1, 2 ORDER BY 1, 2;
ALTER ZONE patient SET AUTO SCALE UP 7200;
SELECT spread('patient');
SELECT colocate.set_node_attributes('node1', '{"disk": "ssd"}');
SELECT spread('z'), spread('fast'), spread('patient');
ALTER ZONE z SET NODES FILTER '$..*';
SELECT spread('z');
DROP ZONE z; DROP ZONE fast; DROP ZONE patient;

-- An implicit zone that was given a filter is passed over.
CREATE TABLE first (k int PRIMARY KEY) WITH "backups=1";
DROP TABLE first;
ALTER ZONE implicit_p25_r2 SET NODES FILTER '$.disk';
CREATE TABLE second (k int PRIMARY KEY) WITH "backups=1";
SELECT zone FROM colocate.tables;

-- With tables, only the targets change.  Nothing moves before the commit.
CREATE ZONE used (PARTITIONS 6, REPLICAS 2);
CREATE TABLE t (k int PRIMARY KEY) ZONE used;
CREATE VIEW steps AS
SELECT zone, action, node, count(*) FROM colocate.rebalance_plan() GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;
CREATE VIEW states AS
SELECT 'partitions', partition_state, count(*) FROM system.global_zone_partition_states
WHERE zone_name = 'USED' GROUP BY 2
UNION ALL
SELECT 'replicas', partition_state, count(*) FROM system.local_partition_states
WHERE zone_name = 'USED' AND estimated_rows = 0 GROUP BY 2 ORDER BY 1, 2;
TABLE steps;
BEGIN;
ALTER ZONE used SET REPLICAS 3;
TABLE steps;
TABLE states;
ALTER ZONE used SET REPLICAS 1;
TABLE steps;
TABLE states;
ALTER ZONE used SET REPLICAS 2;
TABLE steps;
ALTER ZONE used SET NODES FILTER '$[?(@.disk != "hdd")]';
SELECT * FROM colocate.rebalance_plan();
TABLE states;
ROLLBACK;
\c :node1
TABLE steps;
SELECT * FROM options WHERE name = 'USED';

-- The states that a move or a return passes through
BEGIN;
UPDATE colocate.replica SET state = CASE WHEN partition < 3 THEN 'syncing' ELSE 'stale' END
WHERE zone = (SELECT zone FROM colocate.dist_table WHERE relid = 't'::regclass)
  AND node = 1 AND NOT is_primary;
TABLE states;
TABLE steps;
ROLLBACK;

-- Rights
CREATE ROLE alice;
GRANT CREATE ON DATABASE :"DBNAME" TO alice;
SET ROLE alice;
SELECT count(*) FROM colocate.rebalance_plan();
ALTER ZONE used SET REPLICAS 3;
SELECT colocate.alter_zone('used', auto_scale_up => 0);
SELECT colocate.set_node_attributes('node1', '{}');
CREATE ZONE hers (PARTITIONS 2);
ALTER ZONE hers SET (REPLICAS 2, NODES FILTER '$.ram');
RESET ROLE;
SELECT spread('hers');
BEGIN READ ONLY;
SELECT colocate.set_node_attributes('node1', '{}');
ROLLBACK;
SELECT * FROM colocate.verify();
