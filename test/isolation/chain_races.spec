# A child's writer against a parent's, from different nodes. Whoever comes second waits, and no row
# is left behind: the join runs a partition at a time, and would lose it.

setup
{
    SET client_min_messages = warning;
    CREATE ZONE IF NOT EXISTS z WITH PARTITIONS = 7, REPLICAS = 2;
    CREATE TABLE album (album int, artist int, PRIMARY KEY (album, artist)) COLOCATE BY (artist) ZONE z;
    CREATE TABLE track (track int, album int, v int) COLOCATE BY (album) REFERENCES album (album) ZONE z;
    INSERT INTO album VALUES (1, 1);
    INSERT INTO track VALUES (10, 1, 0);
    CREATE OR REPLACE FUNCTION shift() RETURNS int LANGUAGE sql AS 'UPDATE album SET artist = 4 - artist; SELECT 10';
}
teardown { DROP TABLE track, album; }

session parent
step p_begin    { BEGIN; }
step p_begin_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM track; }
step p_insert   { INSERT INTO album VALUES (2, 3); }
step p_move     { UPDATE album SET artist = 3 WHERE album = 1; }
step p_both     { UPDATE track SET v = v + shift(); }
step p_merge    { MERGE INTO track USING (SELECT) s ON true WHEN MATCHED THEN UPDATE SET v = v + shift(); }
step p_delete   { DELETE FROM album WHERE album = 1; }
step p_commit   { COMMIT; }
step p_rollback { ROLLBACK; }

session child on node2
step c_begin    { BEGIN; }
step c_begin_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM track; }
step c_insert   { INSERT INTO track VALUES (11, 1, 0); }
step c_orphan   { INSERT INTO track VALUES (20, 2, 0); }
step c_update   { UPDATE track SET v = v + 1; }
step c_delete   { DELETE FROM track; }
step c_commit   { COMMIT; }

session other on node3
step o_twin     { INSERT INTO album VALUES (2, 4); }
step o_reinsert { INSERT INTO album VALUES (1, 4); }
step o_apart    { SELECT count(DISTINCT colocate.partition_of('album', k)) FROM unnest('{1, 3, 4}'::int[]) k; }
step check
{
    SELECT string_agg(format('%s:%s:%s', artist, track, v), ' ' ORDER BY track) AS joined,
        (SELECT count(*) FROM track) AS tracks, (SELECT count(*) FROM colocate.verify()) AS faults
    FROM album JOIN track USING (album);
}

# The three artists are in three partitions.
permutation o_apart

# A new parent, and a moving one, against a new child.
permutation p_begin p_insert c_orphan p_commit check
permutation p_begin p_insert c_orphan p_rollback o_twin check
permutation c_begin c_orphan p_insert c_commit check
permutation p_begin p_move c_insert p_commit check
permutation c_begin c_insert p_move c_commit check

# Deleting a parent holds up no child, only the next parent.
permutation p_begin p_delete c_insert o_reinsert p_commit check
permutation p_begin p_delete o_reinsert p_rollback check

# Two parents with one value.
permutation p_begin p_insert o_twin p_commit check

# A move takes along a child's latest version; a child that is moving cannot be changed.
permutation c_begin c_update p_move c_commit check
permutation c_begin c_delete p_move c_commit check
permutation p_begin p_move c_update p_commit check

# A statement goes on with the other writer's version, though its own function has moved that.
permutation c_begin c_update p_both c_commit check
permutation c_begin c_update p_merge c_commit check

# At REPEATABLE READ, a writer fails if its snapshot has the rows elsewhere, or has other rows.
permutation c_begin_rr p_move c_insert c_commit check
permutation c_begin_rr p_insert c_orphan c_commit check
permutation c_begin_rr p_delete c_insert c_commit o_reinsert check
permutation c_begin_rr c_insert p_move c_commit check
permutation p_begin_rr c_insert p_move p_commit check
permutation p_begin_rr c_delete p_move p_commit check
permutation p_begin_rr c_orphan p_insert p_commit check
permutation p_begin_rr p_move c_insert p_commit check
