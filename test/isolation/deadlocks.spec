# Cycles of lock waits that no single node can see.  The youngest transaction is the one victim.

setup
{
	CREATE ZONE z WITH PARTITIONS=6;
	CREATE TABLE t (k int PRIMARY KEY, home text, v int) ZONE z;
	INSERT INTO t SELECT min(k), p.node, 0 FROM generate_series(1, 100) k, colocate.placements p
		WHERE p.zone = 'z' AND p.partition = colocate.partition_of('t', k) GROUP BY p.node;
	CREATE TABLE u (k int PRIMARY KEY) ZONE z;
}
teardown { DROP TABLE t, u; DROP ZONE z; }

session a
step a_1      { BEGIN; UPDATE t SET v = v + 1 WHERE home = 'node1'; }
step a_2      { UPDATE t SET v = v + 1 WHERE home = 'node2'; }
step a_3      { BEGIN; UPDATE t SET v = v + 1 WHERE home = 'node3'; }
step a_ddl    { ALTER TABLE u ADD w int; }
step a_commit { COMMIT; }
step a_show   { SELECT home, v FROM t ORDER BY 1; }

session b on node2
step b_2      { BEGIN; UPDATE t SET v = v + 10 WHERE home = 'node2'; }
step b_1      { UPDATE t SET v = v + 10 WHERE home = 'node1'; }
step b_3      { UPDATE t SET v = v + 10 WHERE home = 'node3'; }
step b_ddl    { BEGIN; ALTER TABLE u ADD x int; }
step b_commit { COMMIT; }

session c on node3
step c_3      { BEGIN; UPDATE t SET v = v + 100 WHERE home = 'node3'; }
step c_1      { UPDATE t SET v = v + 100 WHERE home = 'node1'; }
step c_commit { COMMIT; }

permutation a_1 b_2 a_2(*) b_1(*) b_commit a_commit a_show
permutation a_1 b_2 c_3 a_2(*) b_3(*) c_1(*) c_commit b_commit a_commit a_show

# Through the lock that DDL takes on every node.
permutation a_3 b_ddl a_ddl(*) b_3(*) b_commit a_commit a_show
