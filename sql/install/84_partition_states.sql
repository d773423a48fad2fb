
-- Ignite's views of the state of partitions.

-- A crash resets the counters, and leaves what the last VACUUM or ANALYZE found.
CREATE FUNCTION colocate.local_leaf_rows(OUT table_id int4, OUT partition int4, OUT estimate int8)
    RETURNS SETOF record LANGUAGE sql SET colocate.show_leaves = on
BEGIN ATOMIC
    SELECT t.id, split_part(n.nspname, '_', -1)::int4,
           CASE WHEN pg_stat_get_tuples_inserted(c.oid) > 0 THEN pg_stat_get_live_tuples(c.oid)
                ELSE greatest(c.reltuples, 0)::int8 END
    FROM colocate.dist_table t
    JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = t.relid
                    AND d.refobjsubid = 0 AND d.classid = d.refclassid AND d.objsubid = 0
    JOIN pg_class c ON c.oid = d.objid AND c.relkind = 'r'
    JOIN pg_namespace n ON n.oid = c.relnamespace AND starts_with(n.nspname, 'pg_colocate_')
    WHERE NOT t.is_directory;
END;

CREATE FUNCTION colocate.leaf_rows(OUT node int4, OUT table_id int4, OUT partition int4,
                                   OUT estimate int8) RETURNS SETOF record
    LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'colocate_leaf_rows';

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
    FROM colocate.leaf_rows() l JOIN colocate.dist_table t ON t.id = l.table_id
    GROUP BY 1, 2, 3)
SELECT r.node_name::varchar, r.zone_name, r.partition AS partition_id, r.state AS partition_state,
       CASE WHEN r.state <> 'UNAVAILABLE' THEN coalesce(z.estimate, 0) END AS estimated_rows,
       r.zone_id
FROM colocate.replica_health r
LEFT JOIN zone_rows z USING (node, zone_id, partition);

CREATE VIEW system.local_partition_states AS
WITH leaf AS MATERIALIZED (SELECT * FROM colocate.leaf_rows())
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
