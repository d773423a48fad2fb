# A statement names rows by their place long after it has read them, so VACUUM must not give that
# place to another row meanwhile. The rows are on one node, which is not the writer's.

setup
{
    SET client_min_messages = warning;
    CREATE ZONE IF NOT EXISTS z WITH PARTITIONS = 1, REPLICAS = 1;
    CREATE TABLE d (k int, n int, v int) COLOCATE BY (k) ZONE z;
    INSERT INTO d VALUES (1, 1, 0), (1, 2, 0);
    CREATE OR REPLACE FUNCTION pause() RETURNS int LANGUAGE plpgsql AS
        'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN 1; END';
}
teardown { DROP TABLE d; }

session writer on node2
step update { UPDATE d SET v = pause() WHERE n <= 2 RETURNING n; }

session other on node2
step hold    { SELECT pg_advisory_lock(1); }
step delete  { DELETE FROM d WHERE n = 2; }
step vacuum  { VACUUM d; }
step insert  { INSERT INTO d VALUES (1, 3, 0); }
step release { SELECT pg_advisory_unlock(1); }
step check   { SELECT n, v FROM d ORDER BY n; }
step where   { SELECT node FROM colocate.placements WHERE zone = 'z'; }

permutation where hold update delete vacuum insert release check
