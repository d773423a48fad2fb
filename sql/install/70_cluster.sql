
CREATE FUNCTION colocate.init_cluster(cluster_name text, node_name text, conninfo text)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_init_cluster';
COMMENT ON FUNCTION colocate.init_cluster IS 'names the cluster and this node, and gives its address';

CREATE FUNCTION colocate.add_node(node_name text, conninfo text)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_add_node';
COMMENT ON FUNCTION colocate.add_node IS 'makes another server a member of the cluster';

-- add_node() calls these on the other server.  The secret is sealed for the offer.
CREATE FUNCTION colocate.enlist_offer() RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_enlist_offer';
REVOKE ALL ON FUNCTION colocate.enlist_offer FROM PUBLIC;

CREATE FUNCTION colocate.enlist(cluster_name text, node_id text, node_name text, address text,
                                secret text, epoch text)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_enlist';
REVOKE ALL ON FUNCTION colocate.enlist FROM PUBLIC;

CREATE FUNCTION colocate.unenlist() RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_unenlist';
REVOKE ALL ON FUNCTION colocate.unenlist FROM PUBLIC;

-- A bit for each node's id.
CREATE FUNCTION colocate.reachable_nodes() RETURNS int8
    LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'colocate_reachable_nodes';

CREATE FUNCTION colocate.node_problem(id int4) RETURNS text
    LANGUAGE c VOLATILE STRICT AS 'MODULE_PATHNAME', 'colocate_node_problem';

CREATE VIEW colocate.nodes AS
SELECT name,
       CASE WHEN state = 'removed' OR id IN (SELECT id FROM colocate.fenced_member) THEN 'fenced'
            WHEN ((SELECT colocate.reachable_nodes()) >> id) & 1 = 0 THEN 'down'
            WHEN id IN (SELECT node FROM colocate.replica_plan
                        WHERE wanted AND state IS DISTINCT FROM 'in_sync') THEN 'syncing'
            ELSE 'up' END AS state,
       id, conninfo AS address, attributes, state = 'leaving' AS leaving,
       colocate.node_problem(id) AS problem
FROM colocate.member;
COMMENT ON VIEW colocate.nodes IS 'the members of the cluster, as this node sees them';
GRANT SELECT ON colocate.nodes TO PUBLIC;

CREATE FUNCTION colocate.partition_of(relation regclass, VARIADIC key "any") RETURNS int4
    LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'colocate_partition_of';
COMMENT ON FUNCTION colocate.partition_of IS 'the partition that holds a colocation key';
