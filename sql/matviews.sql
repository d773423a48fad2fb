-- A materialized view over a distributed table has the same rows on every node.
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE TABLE d (k int PRIMARY KEY, m mood) COLOCATE BY (k);
INSERT INTO d SELECT i, 'low' FROM generate_series(1, 100) i;
CREATE ROLE keeper;
GRANT SELECT ON d TO keeper;
GRANT CREATE ON SCHEMA public TO keeper;
SET ROLE keeper;

-- Several batches of rows, whose values no node could compute again.
CREATE MATERIALIZED VIEW kept (id) WITH (fillfactor = 90) AS
    SELECT k, m, random() AS r, repeat(md5(k::text), 1000) AS wide FROM d;
CREATE UNIQUE INDEX ON kept (id);
CREATE VIEW summary AS SELECT count(*), max(m), sum(length(wide)) FROM kept;
CREATE MATERIALIZED VIEW bare AS SELECT FROM kept;
SELECT r FROM kept WHERE id = 7 \gset
\c :node2
TABLE summary;
SELECT count(*) FROM bare;
SELECT r = :r AS same FROM kept WHERE id = 7;

UPDATE d SET m = 'high' WHERE k = 7;
DELETE FROM d WHERE k > 50;
SET ROLE keeper;
REFRESH MATERIALIZED VIEW CONCURRENTLY kept;
\c :node3
TABLE summary;
SET enable_seqscan = off;
SELECT m FROM kept WHERE id = 7;
DELETE FROM d WHERE k > 10;
BEGIN;
REFRESH MATERIALIZED VIEW kept;
REFRESH MATERIALIZED VIEW CONCURRENTLY kept;
SAVEPOINT s;
REFRESH MATERIALIZED VIEW kept WITH NO DATA;
ROLLBACK TO s;
COMMIT;
REFRESH MATERIALIZED VIEW bare WITH NO DATA;
\c :node1
TABLE summary;
TABLE bare;

-- DDL reaches every copy.
CREATE INDEX CONCURRENTLY ON kept (m);
DROP INDEX CONCURRENTLY kept_id_idx;
CLUSTER kept USING kept_id_idx;
ALTER MATERIALIZED VIEW kept RENAME TO held;
ALTER MATERIALIZED VIEW held RENAME r TO chance;
ALTER MATERIALIZED VIEW held ALTER m SET STATISTICS 5;
COMMENT ON MATERIALIZED VIEW held IS 'a copy';
GRANT SELECT ON held TO PUBLIC;
DROP MATERIALIZED VIEW bare;
SELECT * FROM colocate.verify();

-- It follows its table, there and back.  One that reads no distributed table is local.
CREATE MATERIALIZED VIEW alone AS SELECT oid::regclass FROM pg_class;
SELECT colocate.undistribute('d');
\c :node2
SELECT matviewname FROM pg_matviews;
\c :node1
SELECT colocate.distribute('d');
\c :node2
SELECT matviewname FROM pg_matviews;
TABLE summary;
DROP TABLE d CASCADE;
SELECT * FROM colocate.verify();
