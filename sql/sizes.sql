-- Sizes on disk, and what psql shows of distributed tables.
CREATE ZONE z WITH PARTITIONS = 4, REPLICAS = 2;
CREATE ZONE whole WITH REPLICAS = ALL;
CREATE ROLE alice LOGIN PASSWORD :'password';
CREATE TABLE t (k int PRIMARY KEY, v text) WITH (autovacuum_enabled = off) ZONE z;
CREATE TABLE everywhere (k int PRIMARY KEY, v text) WITH (autovacuum_enabled = off) ZONE whole;
CREATE TABLE ordinary (k int PRIMARY KEY, v text) WITH (autovacuum_enabled = off);

-- Row by row, every copy fills its pages alike.  One value is stored out of line.
DO $$
BEGIN
    FOR i IN 1..400 LOOP
        INSERT INTO ordinary
        SELECT i, string_agg(md5(j::text), '') FROM generate_series(1, CASE i WHEN 7 THEN 900 ELSE 5 END) j;
        INSERT INTO everywhere SELECT * FROM ordinary WHERE k = i;
        INSERT INTO t SELECT * FROM ordinary WHERE k = i;
    END LOOP;
END $$;

CREATE FUNCTION sizes(rel regclass, every boolean DEFAULT false) RETURNS int8[]
    RETURN ARRAY[colocate.relation_size(rel, all_replicas => every), colocate.relation_size(rel, 'fsm', every),
                 colocate.table_size(rel, every), colocate.indexes_size(rel, every),
                 colocate.total_relation_size(rel, every)];
CREATE FUNCTION stock_sizes(rel regclass) RETURNS int8[]
    RETURN ARRAY[pg_relation_size(rel), pg_relation_size(rel, 'fsm'), pg_table_size(rel),
                 pg_indexes_size(rel), pg_total_relation_size(rel)];

-- A table of one partition is as large as an ordinary one, by our functions and by PostgreSQL's.
SELECT rel, sizes(rel), sizes(rel) = stock_sizes(rel) AS same, sizes(rel, true) AS all_replicas
FROM unnest('{ordinary, everywhere, ordinary_pkey, everywhere_pkey, t, t_pkey}'::regclass[]) rel;
SELECT * FROM colocate.partition_sizes('t');
SELECT * FROM colocate.partition_sizes('t_pkey') WHERE partition = 0;

-- The answer is the same on any node, and in a view.
CREATE VIEW size_of_t AS SELECT pg_total_relation_size('t');
\c :node2
SELECT * FROM size_of_t;

-- Whoever sees the leaves gets this node's sizes from PostgreSQL's functions.
SET colocate.show_leaves = on;
SELECT pg_table_size('t'), colocate.table_size('t'),
       (SELECT sum(pg_table_size(oid)) FROM pg_class WHERE relname = 't') AS leaves,
       (SELECT sum(table_size) FROM colocate.partition_sizes('t') WHERE node = 'node2') AS on_node2;
RESET colocate.show_leaves;

-- A directory is index space of the table whose key it maps.
CREATE TABLE parent (k int, g int) COLOCATE BY (g) ZONE z;
INSERT INTO parent SELECT i, i FROM generate_series(1, 100) i;
SELECT pg_indexes_size('parent');
CREATE TABLE child (k int) COLOCATE BY (k) REFERENCES parent (k) ZONE z;
SELECT pg_indexes_size('parent') AS parent, pg_indexes_size('child') AS child;
DROP TABLE child;
CREATE INDEX plain_index ON parent (k);
CREATE UNIQUE INDEX global_index ON parent (k);
SELECT sizes('plain_index') AS plain, sizes('global_index') AS global, pg_indexes_size('parent');
DROP TABLE parent;

-- A transaction sees its own work.
BEGIN;
TRUNCATE t;
SELECT pg_relation_size('t');
INSERT INTO t SELECT generate_series(1, 40);
SELECT pg_relation_size('t');
ROLLBACK;

-- Whatever has no partitions gets PostgreSQL's answer.
\c :node1
SELECT colocate.table_size(0), colocate.table_size('size_of_t'), colocate.table_size(NULL);
SELECT colocate.relation_size('t', 'knife');
SELECT colocate.partition_sizes('ordinary');
SELECT colocate.redirected_size('t', 'main', 1);
EXPLAIN (VERBOSE, COSTS OFF) SELECT pg_table_size('ordinary');

-- A query of ordinary tables keeps its workers.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET enable_indexscan = off;
SET enable_bitmapscan = off;
EXPLAIN (COSTS OFF) SELECT pg_table_size('t') FROM ordinary WHERE v > 'a' AND k % 400 = 1;
SELECT pg_table_size('t') FROM ordinary WHERE v > 'a' AND k % 400 = 1;

-- psql lists each table once, with its whole size.  Its titles differ between versions.
\c :node2
ALTER TABLE t OWNER TO alice;
\pset tuples_only on
\dt+ *.t
\di+ *.t_pkey
\c - alice
\dt+ *.t
\di+ *.t_pkey
\pset tuples_only off

-- Sizes take no right to the table, only that to PostgreSQL's function.
\c :node3
REVOKE ALL ON FUNCTION pg_indexes_size FROM PUBLIC;
\c - alice
SELECT pg_table_size('everywhere'), colocate.table_size('everywhere', all_replicas => true);
SELECT pg_indexes_size('t');
SELECT colocate.indexes_size('t');
