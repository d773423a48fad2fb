# DDL on distributed tables against writers on other nodes.

setup
{
    CREATE ZONE z WITH PARTITIONS = 3, REPLICAS = 2;
    CREATE TABLE d (k int, v int) COLOCATE BY (k) ZONE z;
    INSERT INTO d SELECT k, k FROM generate_series(1, 9) k;
    CREATE FUNCTION count_d() RETURNS int8 STABLE LANGUAGE plpgsql AS 'BEGIN RETURN count(*) FROM d; END';
}
teardown { DROP FUNCTION count_d; DROP TABLE d; DROP ZONE z; }

# DDL then queues at once, where its retries could make other steps seem to wait.
session ddl
setup { SET deadlock_timeout = '1ms'; }
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS started; }
step begin { BEGIN; }
step rekey { SELECT colocate.distribute('d', colocate_by => '{v}'); }
step rewrite { ALTER TABLE d ALTER k TYPE bigint; }
step drop_new { DROP TABLE e; DROP ZONE y; }
step commit { COMMIT; }
step build { CREATE INDEX CONCURRENTLY d_v ON d (v); }
step widen { ALTER TABLE d ADD w int; }
step remove { DROP INDEX CONCURRENTLY d_v; }

session slow on node2
step slow_insert { BEGIN; INSERT INTO d SELECT k, k + 1 FROM generate_series(10, 19) k; }
step slow_start { BEGIN; SELECT count(*) FROM d WHERE false; }
step slow_update { UPDATE d SET v = v + 1; }
step slow_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS started; }
step slow_read { SELECT count(*) FROM d WHERE k = 1; }
step slow_copy { COPY d TO '/dev/null'; }
step slow_read_new { SELECT count(*) FROM e; }
step slow_call { SELECT count(*), count_d() FROM e; }
step slow_join { SELECT count(*) FROM d, d other; }
step slow_commit { COMMIT; }

session other on node3
step insert { INSERT INTO d SELECT k, k + 2 FROM generate_series(20, 29) k; }
step create_new { CREATE ZONE y; CREATE TABLE e (k int PRIMARY KEY) ZONE z; }
step count { SET enable_seqscan = off; SELECT count(*) FROM d WHERE v > 0; }
step verify { SELECT * FROM colocate.verify(); }
step listed { SELECT (SELECT count(*) FROM colocate.dist_table) AS tables, count(*) AS zones FROM colocate.zone; }

# Rows committed while the statement waits, or after its snapshot, are not lost.
permutation slow_insert rekey slow_commit count verify
permutation snapshot insert rekey commit count verify
permutation snapshot insert rewrite commit count verify

# An old snapshot finds a table empty only where PostgreSQL's would.
permutation slow_snapshot rekey slow_read slow_commit
permutation slow_snapshot rekey slow_copy slow_commit
permutation create_new begin rekey slow_call commit drop_new
permutation begin rekey slow_join commit
permutation slow_snapshot rewrite create_new slow_read slow_read_new slow_commit drop_new

# However long DDL has waited for a transaction, that can go on to use the table on other nodes.
permutation slow_start widen slow_update slow_commit count
permutation slow_start rekey slow_update slow_commit count

# An old snapshot does not hide the catalog.
permutation snapshot create_new drop_new commit listed

# CONCURRENTLY waits for one writer without holding up another.
permutation slow_insert build insert slow_commit count
permutation build slow_insert remove insert slow_commit count
