-- The sizes of all tables, and their skew.
CREATE ZONE z WITH PARTITIONS = 4, REPLICAS = 2;
CREATE TABLE even (k int PRIMARY KEY, v text) WITH (autovacuum_enabled = off) ZONE z;
CREATE TABLE lopsided (k int, id int UNIQUE) WITH (autovacuum_enabled = off) COLOCATE BY (k) ZONE z;
CREATE TABLE empty (k int) COLOCATE BY (k) ZONE z;
INSERT INTO even SELECT generate_series(1, 40);
INSERT INTO lopsided SELECT CASE WHEN i > 40 THEN 1 ELSE i END, i FROM generate_series(1, 3000) i;

-- Each backend reports its counts of rows a moment later.
\c :node2
DO $$
BEGIN
    WHILE (SELECT sum(rows) FROM colocate.partition_sizes) <> 2 * 3040 LOOP
        PERFORM pg_sleep(0.05), pg_stat_clear_snapshot();
    END LOOP;
END $$;

SELECT partition, node, role, state, rows, relation_size
FROM colocate.partition_sizes WHERE name = 'lopsided'::regclass ORDER BY partition, node;

-- The view agrees with the function, also on the directory of a global key.
SELECT count(*), count(*) FILTER (WHERE v IS NULL OR f IS NULL) AS different
FROM colocate.partition_sizes v
FULL JOIN (SELECT t.name, s.* FROM colocate.tables t, colocate.partition_sizes(t.name) s) f
    USING (name, partition, node, role, state, relation_size, table_size, indexes_size, total_relation_size);

SELECT name, partitions, rows, bytes = pg_total_relation_size(name) AS whole,
       round(partition_skew, 1) AS partition_skew, largest_partition, largest_partition_rows,
       round(node_skew, 1) AS node_skew, largest_node
FROM colocate.table_skew ORDER BY name::text;
SELECT colocate.partition_of('lopsided', 1);

-- One wait for each other node, at most, and no lock is kept.
BEGIN;
SELECT colocate.round_trips() AS before \gset
SELECT count(*) FROM colocate.table_skew;
SELECT colocate.round_trips() - :before <= 2 AS few_round_trips;
SET LOCAL colocate.show_leaves = on;
SELECT count(*) FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
WHERE l.pid = pg_backend_pid() AND c.relname ~ '^(even|lopsided|empty)';
COMMIT;

-- Any role may look, if it has the right to PostgreSQL's function.
CREATE ROLE alice LOGIN PASSWORD :'password';
\c - alice
SELECT count(bytes) FROM colocate.table_skew;
\c :node2
REVOKE ALL ON FUNCTION pg_total_relation_size FROM PUBLIC;
\c - alice
SELECT count(bytes) FROM colocate.table_skew;
SELECT sum(estimated_rows) FROM system.local_partition_states;
