-- The directories of unique indexes come and go with the indexes.
\set SHOW_CONTEXT never
\pset tuples_only on
\pset format unaligned
CREATE ZONE z WITH PARTITIONS = 7, REPLICAS = 2;
CREATE ZONE everywhere (REPLICAS ALL);
CREATE PROCEDURE state() LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE 'directories: %; faults: %',
        (SELECT string_agg(unique_index::text, ', ' ORDER BY id) FROM colocate.dist_table),
        (SELECT string_agg(v::text, E'\n') FROM colocate.verify() v);
END $$;

CREATE TABLE t (k int, a int, b varchar(10), c int) COLOCATE BY (k) ZONE z;
INSERT INTO t SELECT i, i, 'b' || i, i FROM generate_series(1, 3000) i;
INSERT INTO t VALUES (2, 1, 'other', 1);
ALTER TABLE t ADD PRIMARY KEY (a);
ALTER TABLE t ADD UNIQUE (a) DEFERRABLE;
CREATE UNIQUE INDEX CONCURRENTLY t_c ON t (c);
SELECT indisvalid FROM pg_index WHERE indexrelid = 't_c'::regclass;
CALL state();

-- This commits after each table, and so would make the index valid without its rows.
REINDEX SCHEMA public;
SELECT indisvalid FROM pg_index WHERE indexrelid = 't_c'::regclass;

-- So do these.  The partition has its parent's name.
CREATE SCHEMA tenant;
CREATE TABLE whole (k int, v int) PARTITION BY LIST (k) COLOCATE BY (k);
CREATE TABLE tenant.whole PARTITION OF whole DEFAULT;
INSERT INTO whole VALUES (1, 0);
CREATE INDEX by_k ON whole (k);
CLUSTER tenant.whole USING whole_k_idx;
CREATE INDEX CONCURRENTLY failed ON tenant.whole ((1 / v));
REINDEX TABLE whole;
CLUSTER whole USING by_k;
CLUSTER;
SELECT indisvalid FROM pg_index WHERE indexrelid = 'tenant.failed'::regclass;
UPDATE whole SET v = 1;
VACUUM FULL whole;
SELECT indisvalid FROM pg_index WHERE indexrelid = 'tenant.failed'::regclass;
DROP TABLE whole;
DROP SCHEMA tenant;

DELETE FROM t WHERE b = 'other';
ALTER TABLE t ADD PRIMARY KEY (a), ADD UNIQUE (a, k);
REINDEX INDEX t_c;
REINDEX SCHEMA public;
CREATE UNIQUE INDEX CONCURRENTLY t_b ON t (b);
CALL state();
\c :node2
INSERT INTO t VALUES (2, 0, 'b1', 0);
ALTER INDEX t_b RENAME TO t_name;
ALTER TABLE t RENAME b TO name;
INSERT INTO t VALUES (2, 0, 'b1', 0);
ALTER TABLE t ADD CONSTRAINT t_c UNIQUE USING INDEX t_c DEFERRABLE;
UPDATE t SET c = 3001 - c;

-- With a rewrite and without one
ALTER TABLE t ALTER name TYPE text;
ALTER TABLE t ALTER a TYPE bigint USING a % 2999;
ALTER TABLE t ALTER a TYPE bigint USING a * 2;
ALTER TABLE t ADD serial_number serial UNIQUE;
SELECT k FROM t WHERE a = 20;
CALL state();

DROP INDEX CONCURRENTLY t_name;
ALTER TABLE t DROP c, DROP serial_number;
INSERT INTO t VALUES (2, 0, 'b1');
CALL state();

-- What needs a directory depends on the layout.
SELECT colocate.distribute('t', colocate_by => '{a}');
CALL state();
SELECT colocate.distribute('t', colocate_by => '{name}');
CALL state();
SELECT colocate.distribute('t', zone => 'everywhere');
CALL state();
SELECT colocate.distribute('t', zone => 'z');
VACUUM FULL ANALYZE t;
CLUSTER t USING t_pkey;
SELECT k FROM t WHERE a = 20;
SELECT colocate.undistribute('t');
CALL state();

-- Whatever drops the index drops the directory.
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE FUNCTION twice(int) RETURNS int IMMUTABLE RETURN $1 * 2;
BEGIN ISOLATION LEVEL REPEATABLE READ;
CREATE TABLE u (k int, m mood UNIQUE, v int, w int UNIQUE) COLOCATE BY (k) ZONE z;
CREATE UNIQUE INDEX ON u (twice(v));
INSERT INTO u VALUES (1, 'sad', 1, 1);
SELECT k FROM u WHERE w = 1;
TRUNCATE u;
INSERT INTO u VALUES (2, 'sad', 1, 1);
COMMIT;
DROP TYPE mood CASCADE;
DROP FUNCTION twice CASCADE;
CALL state();

-- A directory that has lost its entries is found out, and made anew.
DO $$
BEGIN
    EXECUTE format('DELETE FROM %s', (SELECT relid FROM colocate.dist_table WHERE is_directory));
END $$;
CALL state();
DELETE FROM u;
REINDEX TABLE u;
CALL state();
DROP TABLE u;
SELECT count(*) FROM colocate.dist_table;
SELECT count(*) FROM pg_class WHERE relname LIKE 'directory%';
