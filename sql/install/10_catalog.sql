
-- The catalog.  Every node has the same rows, but for cluster.self and the OIDs.  The C code reads
-- columns by position (src/base/catalog/catalog.h), so new ones go at the end.

CREATE TABLE colocate.cluster (
    format int4 NOT NULL,  -- of the catalog, the hash and the leaves
    name text NOT NULL,
    self int4 NOT NULL,
    epoch int8 NOT NULL,
    link_role text,        -- NULL until init_cluster
    -- pg_upgrade would keep neither the leaves nor the OIDs stored here.  This type makes it refuse.
    home regnamespace NOT NULL DEFAULT 'colocate',
    barrier int8 NOT NULL DEFAULT 0,  -- the epoch of the last failover, which ends older transactions
    uuid uuid,             -- NULL until the cluster is formed, or this server has finished joining it
    -- What the management API was told when it formed the cluster.  They are only reported.
    ms_nodes text[],
    cmg_nodes text[]
);
CREATE UNIQUE INDEX cluster_one_row ON colocate.cluster ((true));

-- The last id of a zone or table; none is used twice.  DDL may keep this row locked for long, while
-- a failover needs the one above.
CREATE TABLE colocate.counter (
    last_id int4 NOT NULL
);

-- Row security and the lack of statistics keep it from pg_read_all_data.
CREATE TABLE colocate.secret (
    secret text NOT NULL
);
CREATE UNIQUE INDEX secret_one_row ON colocate.secret ((true));
ALTER TABLE colocate.secret ENABLE ROW LEVEL SECURITY, ALTER secret SET STATISTICS 0;

CREATE TABLE colocate.member (
    id int4 PRIMARY KEY CHECK (id BETWEEN 0 AND 63),
    name text NOT NULL UNIQUE,
    conninfo text NOT NULL,
    state text NOT NULL DEFAULT 'active' CHECK (state IN ('active', 'leaving', 'removed')),
    term int8 NOT NULL DEFAULT 1,      -- the epoch at which it joined, or last came back
    disowned int8 NOT NULL DEFAULT 0,  -- the epoch at which a failover last wrote it off
    since timestamptz NOT NULL DEFAULT 'epoch',  -- when its term began
    attributes jsonb NOT NULL DEFAULT '{}'
);

-- A node is fenced while its term has ended.  Each node writes this table for itself, so that no
-- transaction in doubt can stand in the way, and terms only rise.
CREATE TABLE colocate.fence (
    node int4 PRIMARY KEY,
    term int8 NOT NULL,
    since timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE colocate.zone (
    id int4 PRIMARY KEY,
    name text NOT NULL UNIQUE,
    partitions int4 NOT NULL CHECK (partitions BETWEEN 1 AND 1024),
    replicas int4 NOT NULL CHECK (replicas > 0),  -- 2147483647 stands for ALL
    is_default bool NOT NULL DEFAULT false,
    owner regrole,                                -- NULL leaves the zone to superusers
    storage_profiles text[] NOT NULL DEFAULT '{default}',
    nodes_filter text,                            -- as the user wrote it; NULL for all nodes
    scale_up int4 NOT NULL DEFAULT 2147483647,    -- in seconds; this value stands for OFF
    scale_down int4 NOT NULL DEFAULT 2147483647
);

-- A replica that is in sync is read and written, one that is syncing is only written, and a stale
-- one is neither.
CREATE TABLE colocate.replica (
    zone int4,
    partition int4,
    node int4,
    is_primary bool NOT NULL,
    state text NOT NULL DEFAULT 'in_sync' CHECK (state IN ('in_sync', 'stale', 'syncing')),
    since int8 NOT NULL DEFAULT 0,  -- the epoch at which it got that state
    PRIMARY KEY (zone, partition, node)
);

-- Where each partition belongs.  Its replicas follow in the background.
CREATE TABLE colocate.target (
    zone int4,
    partition int4,
    primary_node int4 NOT NULL,
    nodes int8 NOT NULL,  -- a bit for each, the primary's among them
    PRIMARY KEY (zone, partition)
);

-- A chained table has a parent, the parent's columns that its key refers to, and a directory.
-- A directory has a parent and its columns too, and is itself placed by hashing.  That of a unique
-- index has the parent's columns only if it can route a lookup by them.
CREATE TABLE colocate.dist_table (
    id int4 PRIMARY KEY,
    relid regclass NOT NULL UNIQUE,
    zone int4 NOT NULL,
    key int2[] NOT NULL,  -- attribute numbers
    is_directory bool NOT NULL DEFAULT false,
    parent int4,
    parent_key int2[],
    directory int4,
    unique_index regclass
);
CREATE INDEX dist_table_parent_idx ON colocate.dist_table (parent);

-- Whether the user named a table's key and its parent (1), or colocate chose them (2).
-- For a table of release 0.1.0 that is unknown (0, or no row).
CREATE TABLE colocate.layout_origin (
    id int4 PRIMARY KEY,
    key int4 NOT NULL,
    parent int4 NOT NULL
);

-- The objects that exist on every node under one name, by this node's OIDs.
CREATE TABLE colocate.shared_object (
    classid oid,
    objid oid,
    id int8,  -- random, the same on every node, and kept through renames; NULL if it has none
    PRIMARY KEY (classid, objid)
);

-- Tells the last change of the shared schema that this node has had; see src/ddl/schema/schema_stamp.c.
CREATE TABLE colocate.schema_stamp (
    stamp int8 NOT NULL
);
INSERT INTO colocate.schema_stamp VALUES (0);

-- The same for the last REFRESH of each shared materialized view.
CREATE TABLE colocate.refresh_stamp (
    relid oid PRIMARY KEY,
    stamp int8 NOT NULL
);

-- Calls of a function run where the key in some of its arguments lives.
CREATE TABLE colocate.route (
    function regprocedure PRIMARY KEY,
    dist_table int4 NOT NULL,
    arguments int2[] NOT NULL  -- positions among the input arguments, from 1
);

INSERT INTO colocate.cluster (format, name, self, epoch) VALUES (1, 'colocate', 0, 1);
INSERT INTO colocate.counter VALUES (1);
INSERT INTO colocate.member (id, name, conninfo) VALUES (0, 'node1', '');
INSERT INTO colocate.zone (id, name, partitions, replicas, is_default)
    VALUES (1, 'Default', 25, 1, true);
INSERT INTO colocate.replica (zone, partition, node, is_primary)
    SELECT 1, p, 0, true FROM generate_series(0, 24) p;
INSERT INTO colocate.target SELECT 1, p, 0, 1 FROM generate_series(0, 24) p;

CREATE FUNCTION colocate.catalog_changed() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_catalog_changed';
REVOKE ALL ON FUNCTION colocate.catalog_changed() FROM PUBLIC;

DO $$
DECLARE
    t text;
BEGIN
    FOREACH t IN ARRAY '{cluster, secret, member, fence, zone, replica, target, dist_table,
                          shared_object, route}'::text[]
    LOOP
        EXECUTE format('CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE
                        ON colocate.%I EXECUTE FUNCTION colocate.catalog_changed()', t);
        EXECUTE format('ALTER TABLE colocate.%I ENABLE ALWAYS TRIGGER changed', t);
    END LOOP;
END
$$;

CREATE FUNCTION colocate.node_name() RETURNS text
    LANGUAGE c VOLATILE PARALLEL SAFE AS 'MODULE_PATHNAME', 'colocate_node_name';
COMMENT ON FUNCTION colocate.node_name() IS 'the node that evaluates it';

CREATE VIEW colocate.fenced_member AS
SELECT m.id, f.since
FROM colocate.member m JOIN colocate.fence f ON f.node = m.id AND f.term >= m.term;

-- The replicas that exist or are wanted.  One that is yet to be made has no state.
CREATE VIEW colocate.replica_plan AS
SELECT zone, partition, node, coalesce(r.is_primary, false) AS is_primary, r.state,
       w.is_primary IS NOT NULL AS wanted, coalesce(w.is_primary, false) AS wanted_as_primary
FROM colocate.replica r
FULL JOIN (SELECT t.zone, t.partition, m.id AS node, m.id = t.primary_node AS is_primary
           FROM colocate.target t JOIN colocate.member m ON t.nodes & (1::int8 << m.id) <> 0) w
    USING (zone, partition, node);

CREATE VIEW colocate.placements AS
SELECT z.name AS zone, r.partition, m.name AS node,
       CASE WHEN r.is_primary THEN 'primary' ELSE 'backup' END AS role,
       coalesce(r.state, 'syncing') AS state
FROM colocate.replica_plan r
JOIN colocate.zone z ON z.id = r.zone
JOIN colocate.member m ON m.id = r.node;
COMMENT ON VIEW colocate.placements IS 'which nodes hold each partition';

CREATE FUNCTION colocate.column_names(rel regclass, attnums int2[]) RETURNS text[]
    LANGUAGE sql STABLE STRICT
    RETURN (SELECT array_agg(a.attname::text ORDER BY k.place)
            FROM unnest(attnums) WITH ORDINALITY AS k (attnum, place)
            JOIN pg_attribute a ON a.attrelid = rel AND a.attnum = k.attnum);

CREATE VIEW colocate.tables AS
WITH RECURSIVE chain (id, tables) AS (
    SELECT id, ARRAY[relid] FROM colocate.dist_table WHERE parent IS NULL
    UNION ALL
    SELECT t.id, c.tables || t.relid
    FROM chain c JOIN colocate.dist_table t ON t.parent = c.id AND NOT t.is_directory
)
SELECT t.relid AS name, z.name AS zone, colocate.column_names(t.relid, t.key) AS colocate_by,
       p.relid AS parent, colocate.column_names(p.relid, t.parent_key) AS parent_columns,
       c.tables AS chain
FROM chain c
JOIN colocate.dist_table t USING (id)
JOIN colocate.zone z ON z.id = t.zone
LEFT JOIN colocate.dist_table p ON p.id = t.parent;
COMMENT ON VIEW colocate.tables IS 'each distributed table with its key, and its chain from the root';

GRANT SELECT ON colocate.placements, colocate.tables TO PUBLIC;
