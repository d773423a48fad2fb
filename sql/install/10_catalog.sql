
-- The catalog.  Every node has the same rows, but for cluster.self and the OIDs.  The C code reads
-- columns by position (src/catalog/catalog_tables.h), so new ones go at the end.

CREATE TABLE colocate.cluster (
    format int4 NOT NULL,  -- of the catalog, the hash and the leaves
    name text NOT NULL,
    self int4 NOT NULL,
    epoch int8 NOT NULL,
    link_role text,        -- NULL until init_cluster
    last_id int4 NOT NULL DEFAULT 1,  -- of a zone or table; none is used twice
    -- pg_upgrade would keep neither the leaves nor the OIDs stored here.  This type makes it refuse.
    home regnamespace NOT NULL DEFAULT 'colocate'
);
CREATE UNIQUE INDEX cluster_one_row ON colocate.cluster ((true));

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
    state text NOT NULL DEFAULT 'active' CHECK (state IN ('active', 'fenced', 'syncing'))
);

CREATE TABLE colocate.zone (
    id int4 PRIMARY KEY,
    name text NOT NULL UNIQUE,
    partitions int4 NOT NULL CHECK (partitions BETWEEN 1 AND 1024),
    replicas int4 NOT NULL CHECK (replicas > 0),  -- 2147483647 stands for ALL
    is_default bool NOT NULL DEFAULT false,
    owner regrole,                                -- NULL leaves the zone to superusers
    storage_profiles text[] NOT NULL DEFAULT '{default}'
);

CREATE TABLE colocate.replica (
    zone int4,
    partition int4,
    node int4,
    is_primary bool NOT NULL,
    state text NOT NULL DEFAULT 'in_sync' CHECK (state IN ('in_sync', 'stale', 'syncing')),
    PRIMARY KEY (zone, partition, node)
);

-- A chained table has a parent, the parent's columns that its key refers to, and a directory.
-- A directory has a parent and its columns too, and is itself placed by hashing.
CREATE TABLE colocate.dist_table (
    id int4 PRIMARY KEY,
    relid regclass NOT NULL UNIQUE,
    zone int4 NOT NULL,
    key int2[] NOT NULL,  -- attribute numbers
    is_directory bool NOT NULL DEFAULT false,
    parent int4,
    parent_key int2[],
    directory int4
);
CREATE INDEX dist_table_parent_idx ON colocate.dist_table (parent);

-- The objects that exist on every node under one name, by this node's OIDs.
CREATE TABLE colocate.shared_object (
    classid oid,
    objid oid,
    PRIMARY KEY (classid, objid)
);

-- Calls of a function run where the key in some of its arguments lives.
CREATE TABLE colocate.route (
    function regprocedure PRIMARY KEY,
    dist_table int4 NOT NULL,
    arguments int2[] NOT NULL  -- positions among the input arguments, from 1
);

INSERT INTO colocate.cluster (format, name, self, epoch) VALUES (1, 'colocate', 0, 1);
INSERT INTO colocate.member (id, name, conninfo) VALUES (0, 'node1', '');
INSERT INTO colocate.zone (id, name, partitions, replicas, is_default)
    VALUES (1, 'Default', 25, 1, true);
INSERT INTO colocate.replica (zone, partition, node, is_primary)
    SELECT 1, p, 0, true FROM generate_series(0, 24) p;

CREATE FUNCTION colocate.catalog_changed() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_catalog_changed';
REVOKE ALL ON FUNCTION colocate.catalog_changed() FROM PUBLIC;

DO $$
DECLARE
    t text;
BEGIN
    FOREACH t IN ARRAY '{cluster, secret, member, zone, replica, dist_table, shared_object,
                          route}'::text[]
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

CREATE VIEW colocate.placements AS
SELECT z.name AS zone, r.partition, m.name AS node,
       CASE WHEN r.is_primary THEN 'primary' ELSE 'backup' END AS role, r.state
FROM colocate.replica r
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
