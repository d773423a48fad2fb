-- What applications and their tools do, knowing nothing of the cluster.
\pset format unaligned
\pset tuples_only on
CREATE ZONE app WITH PARTITIONS = 4, REPLICAS = 2;
CREATE ROLE alice;

-- FROM CURRENT means the session's value on every node.
SET colocate.default_zone = app;
SET app.motto = 'it''s fine';
SET search_path = "$user", PUBLIC, "Odd, name";
ALTER DATABASE postgres SET colocate.default_zone FROM CURRENT;
ALTER ROLE alice SET app.motto FROM CURRENT;
ALTER ROLE alice IN DATABASE postgres SET search_path FROM CURRENT;
ALTER ROLE ALL SET app.motto FROM CURRENT;
\c :node2
SELECT setrole::regrole, setdatabase <> 0, unnest(setconfig) FROM pg_db_role_setting
WHERE setrole IN (0, 'alice'::regrole) ORDER BY 1, 2, 3;

-- Emptying every table stops short of the catalog.
TRUNCATE colocate.dist_table CASCADE;
TRUNCATE colocate.commit_record;
