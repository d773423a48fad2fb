# A child's writer against its parent's, from different nodes. "beside" is colocated with the
# parent, "apart" is not, and "tagged" refers to a key that a directory keeps unique.

setup
{
    SET client_min_messages = warning;
    CREATE ZONE IF NOT EXISTS z WITH PARTITIONS = 3, REPLICAS = 2;
    CREATE TABLE p (id int PRIMARY KEY, tag int UNIQUE, v int) ZONE z;
    CREATE TABLE beside (pid int REFERENCES p ON DELETE CASCADE) COLOCATE BY HASH (pid) ZONE z;
    CREATE TABLE apart (id int, pid int REFERENCES p) COLOCATE BY (id) ZONE z;
    CREATE TABLE tagged (id int, tag int REFERENCES p (tag) ON UPDATE SET NULL) COLOCATE BY (id) ZONE z;
    CREATE TABLE late (id int, pid int REFERENCES p INITIALLY DEFERRED) COLOCATE BY (id) ZONE z;
    CREATE TABLE mixed (id int, now int CONSTRAINT now REFERENCES p DEFERRABLE,
        pid int CONSTRAINT later REFERENCES p DEFERRABLE INITIALLY DEFERRED) COLOCATE BY (id) ZONE z;
    INSERT INTO p SELECT i, i, 0 FROM generate_series(1, 6) i;
}
teardown { DROP TABLE beside, apart, tagged, late, mixed, p; }

session c
setup            { BEGIN; }
step c_rr        { SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM p; }
step c_beside    { INSERT INTO beside SELECT generate_series(1, 6); }
step c_apart     { INSERT INTO apart VALUES (2, 1), (1, 2), (4, 3); }
step c_new       { INSERT INTO apart VALUES (1, 1), (2, 7); }
step c_tagged    { INSERT INTO tagged VALUES (2, 1), (1, 2), (4, 3); }
step c_late      { INSERT INTO late VALUES (1, 2), (2, 3); }
step c_mixed     { INSERT INTO mixed VALUES (1, 1, 3), (2, 2, 3); }
step c_reverse
{
    SET CONSTRAINTS later IMMEDIATE;
    SET CONSTRAINTS now DEFERRED;
    INSERT INTO mixed VALUES (1, 3, 1), (2, 3, 2);
}
step c_hasten    { SET CONSTRAINTS later IMMEDIATE; }
step c_touch     { UPDATE apart SET pid = pid, id = id + 1; }
step c_savepoint { SAVEPOINT s; }
step c_undo      { ROLLBACK TO s; }
step c_commit    { COMMIT; }

session p on node2
setup           { BEGIN; }
step p_rr       { SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM p; }
step p_delete   { DELETE FROM p WHERE id IN (3, 4, 5); }
step p_one      { DELETE FROM p WHERE id = 3; }
step p_tag      { UPDATE p SET tag = tag + 10 WHERE id >= 3; }
step p_touch    { UPDATE p SET v = v + 1; }
step p_lock     { SELECT count(*) FROM (SELECT FROM p FOR UPDATE) s; }
step p_insert   { INSERT INTO p VALUES (7, 7, 0); }
step p_commit   { COMMIT; }
step p_rollback { ROLLBACK; }

session x on node3
step x_apart { INSERT INTO apart VALUES (2, 1), (1, 2), (4, 3); }
step check
{
    SELECT (SELECT count(*) FROM p) AS p, (SELECT count(*) FROM beside) AS beside,
        (SELECT count(*) FROM apart) AS apart, (SELECT count(tag) FROM tagged) AS tagged,
        (SELECT count(*) FROM late) AS late;
}

# The child comes first.
permutation c_beside p_delete c_commit p_commit check
permutation c_apart p_delete c_commit p_commit check
permutation c_tagged p_tag c_commit p_commit check
permutation c_savepoint c_apart p_delete c_undo c_commit p_commit check

# The parent comes first.
permutation p_delete c_beside p_commit c_commit check
permutation p_delete c_apart p_rollback c_commit check
permutation p_tag c_tagged p_commit c_commit check
permutation p_insert c_new p_commit c_commit check

# Neither waits for the other.
permutation p_touch c_beside c_apart p_commit p_touch c_commit check
permutation c_late p_delete p_commit c_commit check

# A deferred key locks nothing before its time, even beside one that is checked.
permutation c_mixed p_one p_commit c_commit
permutation c_reverse p_one p_commit c_commit
permutation c_savepoint c_hasten c_undo c_mixed p_one p_commit c_commit
permutation c_mixed c_hasten p_one c_commit p_commit

# An update that keeps the key needs the parent only if its transaction has written the row before.
permutation x_apart p_lock c_touch c_touch p_commit c_commit

# REPEATABLE READ acts on no row that it cannot see, and overlooks none.
permutation p_rr c_beside c_commit p_delete p_commit check
permutation p_rr c_beside c_commit p_one p_commit check
permutation p_rr c_apart c_commit p_delete p_commit check
permutation p_rr c_tagged c_commit p_tag p_commit check
permutation c_rr p_delete p_commit c_beside c_commit check
permutation c_rr p_insert p_commit c_new c_commit check
permutation c_rr p_touch p_commit c_apart c_commit check
