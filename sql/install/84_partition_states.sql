
-- Ignite's views of the state of partitions.

-- Every replica of every table, with one request to each node.  Sizes are NULL unless asked for.
CREATE FUNCTION colocate.read_leaf_sizes(with_sizes boolean)
    RETURNS TABLE (node int4, table_id int4, partition int4, estimate int8, relation_size int8,
                   table_size int8, indexes_size int8)
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_read_leaf_sizes';

-- Asks about each node once.
CREATE VIEW colocate.replica_health AS
WITH node AS MATERIALIZED (SELECT id, name, state FROM colocate.nodes)
SELECT r.zone AS zone_id, colocate.ignite_name(z.name) AS zone_name, r.partition, r.node,
       n.name AS node_name, r.wanted, coalesce(r.state <> 'stale', false) AS takes_writes,
       (CASE WHEN n.state IN ('down', 'fenced') THEN 'UNAVAILABLE'
             WHEN r.state IS NULL THEN 'INITIALIZING'
             WHEN r.state = 'in_sync' THEN 'HEALTHY'
             WHEN r.state = 'syncing' THEN 'INSTALLING_SNAPSHOT'
             WHEN r.wanted THEN 'CATCHING_UP'
             ELSE 'UNAVAILABLE' END)::varchar AS state  -- stale, and only waiting to be dropped
FROM colocate.replica_plan r
JOIN colocate.zone z ON z.id = r.zone
JOIN node n ON n.id = r.node;

-- A write needs every replica that is not stale, where Ignite needs a majority.  A copy on its way
-- out stands in for one on its way in, so a move degrades nothing.
CREATE VIEW system.global_zone_partition_states AS
SELECT zone_name, partition AS partition_id,
       (CASE WHEN NOT bool_or(state = 'HEALTHY') THEN 'UNAVAILABLE'
             WHEN bool_or(takes_writes AND state = 'UNAVAILABLE') THEN 'READ_ONLY'
             WHEN count(*) FILTER (WHERE state = 'HEALTHY') < count(*) FILTER (WHERE wanted)
             THEN 'DEGRADED'
             ELSE 'AVAILABLE' END)::varchar AS partition_state,
       zone_id
FROM colocate.replica_health
GROUP BY zone_id, zone_name, partition;

CREATE VIEW system.global_partition_states AS
SELECT p.zone_name, t.table_id, t.schema_name, t.table_name, p.partition_id, p.partition_state,
       p.zone_id, t.schema_id, p.partition_state AS state
FROM system.global_zone_partition_states p
JOIN system.tables t USING (zone_id);

CREATE VIEW system.local_zone_partition_states AS
WITH zone_rows AS MATERIALIZED (
    SELECT l.node, t.zone AS zone_id, l.partition, sum(l.estimate)::int8 AS estimate
    FROM colocate.read_leaf_sizes(false) l JOIN colocate.dist_table t ON t.id = l.table_id
    GROUP BY 1, 2, 3)
SELECT r.node_name::varchar, r.zone_name, r.partition AS partition_id, r.state AS partition_state,
       CASE WHEN r.state <> 'UNAVAILABLE' THEN coalesce(z.estimate, 0) END AS estimated_rows,
       r.zone_id
FROM colocate.replica_health r
LEFT JOIN zone_rows z USING (node, zone_id, partition);

CREATE VIEW system.local_partition_states AS
WITH leaf AS MATERIALIZED (SELECT * FROM colocate.read_leaf_sizes(false))
SELECT r.node_name::varchar, r.zone_name, t.table_id, t.schema_name, t.table_name,
       r.partition AS partition_id, r.state AS partition_state,
       CASE WHEN r.state <> 'UNAVAILABLE' THEN coalesce(l.estimate, 0) END AS estimated_rows,
       r.zone_id, t.schema_id, r.state
FROM colocate.replica_health r
JOIN system.tables t USING (zone_id)
LEFT JOIN leaf l USING (node, table_id, partition);

COMMENT ON VIEW system.global_zone_partition_states IS 'whether each partition can be read and written';
COMMENT ON VIEW system.global_partition_states IS 'the same for each partition of each table';
COMMENT ON VIEW system.local_zone_partition_states IS 'the state and size of each replica';
COMMENT ON VIEW system.local_partition_states IS 'the same for each replica of each table';
GRANT SELECT ON system.global_zone_partition_states, system.global_partition_states,
    system.local_zone_partition_states, system.local_partition_states TO PUBLIC;
