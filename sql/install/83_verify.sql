
-- What the catalog says, in a form that is the same on every node.
CREATE VIEW colocate.catalog_facts (name, value) AS
SELECT 'cluster', (name, format, epoch, link_role, barrier, last_id, uuid, ms_nodes, cmg_nodes)::text
FROM colocate.cluster, colocate.counter
UNION ALL
SELECT format('node %I', name), (id, conninfo, state, term, disowned, attributes)::text
FROM colocate.member
UNION ALL
SELECT format('zone %I', name),
       (id, partitions, replicas, is_default, owner, storage_profiles, nodes_filter, scale_up,
        scale_down)::text
FROM colocate.zone
UNION ALL
SELECT format('partition %s of zone %I', r.partition, z.name),
       array_agg((r.node, r.is_primary, r.state, r.wanted, r.wanted_as_primary)
                 ORDER BY r.node)::text
FROM colocate.replica_plan r JOIN colocate.zone z ON z.id = r.zone
GROUP BY z.name, r.partition
UNION ALL
SELECT format('table %s', relid),
       (id, zone, key, is_directory, parent, parent_key, directory, unique_index)::text
FROM colocate.dist_table
UNION ALL
SELECT format('route of %s', function), (dist_table, arguments)::text FROM colocate.route;

CREATE FUNCTION colocate.verify(OUT fault text, OUT node text, OUT object text,
                                OUT partition int4, OUT detail text)
    RETURNS SETOF record
    LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'colocate_verify';
COMMENT ON FUNCTION colocate.verify() IS 'one row for each fault found in the cluster';

-- It reads every row, and shows key values.
REVOKE ALL ON FUNCTION colocate.verify() FROM PUBLIC;
