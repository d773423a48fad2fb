-- VACUUM reaches every leaf on every node.
SET colocate.show_leaves = on;
ALTER DATABASE postgres SET colocate.show_leaves = on;
CREATE ZONE z WITH replicas = 2, partitions = 6;
CREATE TABLE d (k int PRIMARY KEY, v int) ZONE z WITH (fillfactor = 10);
CREATE TABLE ordinary (k int);
INSERT INTO d SELECT i, i FROM generate_series(1, 600) i;
INSERT INTO ordinary VALUES (1);

CREATE VIEW leaves AS
SELECT count(*) AS leaves, min(pg_stat_get_vacuum_count(oid)) AS vacuums,
       sum(pg_relation_size(oid))::int / current_setting('block_size')::int AS pages
FROM pg_class WHERE relname = 'd' AND relnamespace <> 'public'::regnamespace;
CREATE VIEW shell AS
SELECT reltuples, relpages, (SELECT count(*) FROM pg_stats
                             WHERE (schemaname, tablename) = ('public', 'd')) AS analyzed
FROM pg_class WHERE oid = 'd'::regclass;

VACUUM d;
\c :node2
TABLE leaves;
TABLE shell;

ALTER TABLE d SET (fillfactor = 100);
VACUUM (FULL, ANALYZE) d;
\c :node3
TABLE leaves;
TABLE shell;
SELECT count(*), sum(v) FROM d;
UPDATE d SET v = 0 WHERE k = 7 RETURNING *;

\c :node1
VACUUM (FREEZE, PARALLEL 0, INDEX_CLEANUP off, TRUNCATE false, SKIP_LOCKED) d, ordinary;
SELECT reltuples FROM pg_class WHERE relname = 'ordinary';
VACUUM;
VACUUM ANALYZE d (v);
\c :node3
TABLE leaves;
TABLE shell;

-- PostgreSQL's own checks come before any work.
VACUUM (FULL, PARALLEL 2) d;
VACUUM d (v);
BEGIN;
VACUUM d;
ROLLBACK;
DO $$ BEGIN VACUUM d; END $$;

-- It takes the rights that PostgreSQL asks for, and leaves the session no others.
CREATE ROLE alice LOGIN PASSWORD :'password';
GRANT SELECT ON leaves TO alice;
\c - alice
SET client_min_messages = error;
VACUUM d;
SELECT vacuums FROM leaves;
\c - postgres
ALTER TABLE d OWNER TO alice;
\c - alice
VACUUM d;
VACUUM FULL d;
SELECT vacuums, current_user FROM leaves;

\c - postgres
SELECT * FROM colocate.verify();
