
-- The sizes of all tables' partitions, and how uneven they are.

CREATE VIEW colocate.partition_sizes AS
WITH leaf AS MATERIALIZED (SELECT * FROM colocate.read_leaf_sizes(true))
SELECT t.relid AS name, r.partition, m.name AS node,
       CASE WHEN r.is_primary THEN 'primary' ELSE 'backup' END AS role, r.state,
       l.estimate AS rows, l.relation_size, l.table_size, l.indexes_size,
       l.table_size + l.indexes_size AS total_relation_size
FROM colocate.dist_table t
JOIN colocate.replica r ON r.zone = t.zone
JOIN colocate.member m ON m.id = r.node
LEFT JOIN leaf l ON (l.table_id, l.partition, l.node) = (t.id, r.partition, r.node)
WHERE NOT t.is_directory;
COMMENT ON VIEW colocate.partition_sizes IS 'the rows and size of each replica of each table';

-- A partition counts as large as its primary, or else as a backup that could be measured.  Figures
-- that lack a partition would mislead, so they are NULL.
CREATE VIEW colocate.table_skew AS
WITH part AS MATERIALIZED (
    SELECT DISTINCT ON (name, partition) name, partition, rows, total_relation_size AS bytes,
           array_agg(node) OVER (PARTITION BY name, partition) AS nodes
    FROM colocate.partition_sizes
    WHERE state = 'in_sync'
    ORDER BY name, partition, total_relation_size IS NULL, rows IS NULL, role = 'backup', node),
by_partition AS (
    SELECT name, count(*)::int4 AS partitions,
           CASE WHEN count(rows) = count(*) THEN sum(rows)::int8 END AS rows,
           CASE WHEN count(bytes) = count(*) THEN sum(bytes)::int8 END AS bytes,
           round(coalesce(max(bytes) / nullif(avg(bytes), 0), 1), 2) AS skew,
           (array_agg(partition ORDER BY bytes DESC, rows DESC, partition))[1] AS largest
    FROM part
    GROUP BY name),
by_node AS (
    SELECT name, round(coalesce(max(bytes) / nullif(avg(bytes), 0), 1), 2) AS skew,
           (array_agg(node ORDER BY bytes DESC, node))[1] AS largest
    FROM (SELECT name, node, sum(bytes) AS bytes FROM part, unnest(nodes) node GROUP BY 1, 2) held
    GROUP BY name)
SELECT p.name, p.partitions, p.rows, p.bytes, CASE WHEN p.bytes IS NOT NULL THEN p.skew END AS partition_skew,
       l.partition AS largest_partition, l.rows AS largest_partition_rows,
       l.bytes AS largest_partition_bytes, n.skew AS node_skew, n.largest AS largest_node
FROM by_partition p
LEFT JOIN part l ON (l.name, l.partition) = (p.name, p.largest) AND p.bytes IS NOT NULL
LEFT JOIN by_node n ON n.name = p.name AND p.bytes IS NOT NULL;
COMMENT ON VIEW colocate.table_skew IS 'how unevenly each table fills its partitions and nodes';

GRANT SELECT ON colocate.partition_sizes, colocate.table_skew TO PUBLIC;
