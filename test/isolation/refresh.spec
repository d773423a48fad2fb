# A slow REFRESH MATERIALIZED VIEW holds up only what concerns its view or its tables.

setup
{
    CREATE TABLE d (k int) COLOCATE BY (k);
    CREATE TABLE unrelated (k int) COLOCATE BY (k);
    CREATE FUNCTION slowly(n bigint) RETURNS bigint LANGUAGE sql AS
        'SELECT n FROM pg_advisory_xact_lock_shared(1)';
    CREATE MATERIALIZED VIEW total AS SELECT slowly(count(*)) AS n FROM d;
    CREATE UNIQUE INDEX ON total (n);
    CREATE MATERIALIZED VIEW other AS SELECT count(*) AS n FROM d;
    INSERT INTO d VALUES (1);
}
teardown { DROP TABLE d, unrelated CASCADE; DROP FUNCTION slowly; }

session gate
step close        { BEGIN; SELECT FROM pg_advisory_xact_lock(1); }
step open         { COMMIT; }
step g_unrelated  { ALTER TABLE unrelated ADD v int; }
step g_other      { REFRESH MATERIALIZED VIEW other; }
step g_insert     { INSERT INTO d VALUES (2); }
step g_read       { TABLE total; }

session a on node2
step a_begin      { BEGIN; }
step a_refresh    { REFRESH MATERIALIZED VIEW total; }
step a_concurrent { REFRESH MATERIALIZED VIEW CONCURRENTLY total; }
step a_commit     { COMMIT; }

session b on node3
step b_refresh    { REFRESH MATERIALIZED VIEW total; }
step b_alter      { ALTER TABLE d ADD v int; }
step b_rename     { ALTER MATERIALIZED VIEW total RENAME n TO m; }

permutation close a_refresh g_unrelated g_other open g_read
permutation close a_concurrent g_unrelated g_other open g_read
permutation a_begin a_concurrent g_unrelated a_commit g_read

# One that waits for its turn holds up nothing either.
permutation a_begin a_refresh b_refresh g_unrelated g_insert a_commit g_read

# DDL that waits for it has the DDL lock, and yet no deadlock follows.
permutation close a_refresh b_alter open g_read
permutation close a_concurrent b_rename open g_read
