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
    CREATE SCHEMA live;
    CREATE SCHEMA next;
    CREATE MATERIALIZED VIEW live.total AS SELECT slowly(count(*)) AS n FROM d;
    CREATE UNIQUE INDEX ON live.total (n);
    CREATE MATERIALIZED VIEW next.total AS SELECT count(*) - 10 AS n FROM d;
    INSERT INTO d VALUES (1);
}
teardown { DROP TABLE d, unrelated CASCADE; DROP FUNCTION slowly; DROP SCHEMA live, next CASCADE; }

session gate
step close        { BEGIN; SELECT FROM pg_advisory_xact_lock(1); }
step open         { COMMIT; }
step g_unrelated  { ALTER TABLE unrelated ADD v int; }
step g_other      { REFRESH MATERIALIZED VIEW other; }
step g_insert     { INSERT INTO d VALUES (2); }
step g_drop_next  { DROP MATERIALIZED VIEW next.total; }
step g_read       { TABLE total; }

session a on node2
step a_begin      { BEGIN; }
step a_refresh    { REFRESH MATERIALIZED VIEW total; }
step a_concurrent { REFRESH MATERIALIZED VIEW CONCURRENTLY total; }
step a_live       { REFRESH MATERIALIZED VIEW CONCURRENTLY live.total; }
step a_on_path    { SET search_path = next, public; REFRESH MATERIALIZED VIEW CONCURRENTLY total; }
step a_done       { RESET search_path; }
step a_commit     { COMMIT; }

session b on node3
step b_refresh    { REFRESH MATERIALIZED VIEW total; }
step b_alter      { ALTER TABLE d ADD v int; }
step b_rename     { ALTER MATERIALIZED VIEW total RENAME n TO m; }
step b_view       { CREATE VIEW above AS TABLE total; }
step b_grant      { GRANT SELECT ON total TO PUBLIC; }
step b_grant_all  { GRANT SELECT ON ALL TABLES IN SCHEMA public TO PUBLIC; }
step b_shadow     { CREATE MATERIALIZED VIEW next.total AS SELECT count(*) - 10 AS n FROM d; }
step b_read       { TABLE total; }
step b_read_both  { SELECT l.n AS live, x.n AS next FROM live.total l, next.total x; }
step b_swap       { ALTER SCHEMA live RENAME TO x; ALTER SCHEMA next RENAME TO live; ALTER SCHEMA x RENAME TO next; }

permutation close a_refresh g_unrelated g_other open g_read
permutation close a_concurrent g_unrelated g_other open g_read
permutation a_begin a_concurrent g_unrelated a_commit g_read

# One that waits for its turn holds up nothing either.
permutation a_begin a_refresh b_refresh g_unrelated g_insert a_commit g_read

# DDL that waits for it has the DDL lock, and yet no deadlock follows.
permutation close a_refresh b_alter open g_read
permutation close a_concurrent b_rename open g_read
permutation close a_refresh b_view open a_done b_read
permutation close a_refresh b_grant open a_done b_read
permutation close a_concurrent b_grant_all open a_done b_read

# The rows reach the view that was refreshed, though its name comes to mean another.
permutation close a_live b_swap open a_done b_read_both
permutation g_drop_next close a_on_path b_shadow open a_done b_read
