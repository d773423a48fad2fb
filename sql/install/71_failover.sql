
CREATE FUNCTION colocate.fence_node(node_name text, force boolean DEFAULT false)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_fence_node';
COMMENT ON FUNCTION colocate.fence_node IS 'goes on without a node, until it comes back';

CREATE FUNCTION colocate.remove_node(node_name text, force boolean DEFAULT false)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_remove_node';
COMMENT ON FUNCTION colocate.remove_node IS 'moves the replicas off a node, and drops it';

CREATE FUNCTION colocate.accept_loss(node_name text)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_accept_loss';
COMMENT ON FUNCTION colocate.accept_loss IS 'goes on with what an older copy of a node has';

CREATE PROCEDURE colocate.rebalance() LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_rebalance';
COMMENT ON PROCEDURE colocate.rebalance IS 'gives every zone its replicas, evenly spread';

CREATE FUNCTION colocate.copies_under_way(OUT zone int4, OUT partition int4, OUT node int4,
                                          OUT rows int8, OUT blocks_read int8, OUT blocks int8)
    RETURNS SETOF record LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'colocate_copies_under_way';

CREATE VIEW colocate.moves AS
SELECT z.name AS zone, partition, m.name AS node,
       CASE WHEN c.rows IS NOT NULL THEN 'copy'
            WHEN NOT r.wanted THEN 'drop'
            WHEN r.state = 'in_sync' THEN 'promote'
            ELSE 'copy' END AS action,
       CASE WHEN m.id IN (SELECT id FROM colocate.fenced_member) THEN 'node is fenced'
            WHEN c.blocks_read < c.blocks THEN 'copying'
            WHEN c.rows IS NOT NULL THEN 'catching up'
            WHEN r.state = 'syncing' THEN 'waiting for older transactions'
            ELSE 'queued' END AS phase,
       c.rows AS rows_copied, (100 * c.blocks_read / nullif(c.blocks, 0))::int4 AS percent
FROM (SELECT * FROM colocate.replica_plan
      WHERE NOT wanted OR state IS DISTINCT FROM 'in_sync' OR wanted_as_primary > is_primary) r
FULL JOIN colocate.copies_under_way() c USING (zone, partition, node)
JOIN colocate.zone z ON z.id = zone
JOIN colocate.member m ON m.id = node;
COMMENT ON VIEW colocate.moves IS 'the replicas that are on their way in or out';
GRANT SELECT ON colocate.moves TO PUBLIC;
