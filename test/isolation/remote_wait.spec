# A session waits for a row lock that a session of another node holds, wherever the row is.

setup
{
    CREATE TABLE d (k int PRIMARY KEY, v int) COLOCATE BY (k);
    INSERT INTO d SELECT i, 0 FROM generate_series(1, 30) i;
    CREATE TABLE on_node3 COLOCATE BY (k) AS
        SELECT min(k) AS k FROM generate_series(1, 30) k, colocate.placements
        WHERE partition = colocate.partition_of('d', k) AND node = 'node3';
}
teardown { DROP TABLE d, on_node3; }

session a
step a_update   { BEGIN; UPDATE d SET v = v + 1 WHERE k = (TABLE on_node3); }
step a_commit   { COMMIT; }
step a_rollback { ROLLBACK; }

session b on node2
step b_update { UPDATE d SET v = v + 10 WHERE k = (TABLE on_node3) RETURNING v; }

session c on node3
step c_read { SELECT sum(v) FROM d; }

permutation a_update b_update c_read a_commit c_read
permutation a_update b_update a_rollback c_read
