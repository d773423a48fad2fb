# Lost updates and read skew, with the rows spread over all nodes.

setup
{
	CREATE ZONE z WITH REPLICAS=2, PARTITIONS=6;
	CREATE TABLE account (id int PRIMARY KEY, balance int) ZONE z;
	INSERT INTO account SELECT id, 100 FROM generate_series(1, 30) id;
}
teardown { DROP TABLE account; DROP ZONE z; }

session a
step a_committed    { BEGIN; }
step a_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step a_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_nothing      { SELECT 1 AS one; }
step a_one          { SELECT balance FROM account WHERE id = 1; }
step a_all          { SELECT balance, count(*) FROM account GROUP BY 1 ORDER BY 1; }
step a_declare      { DECLARE c CURSOR FOR SELECT sum(balance) FROM account; }
step a_fetch        { FETCH c; }
step a_add          { UPDATE account SET balance = balance + 1 WHERE id = 1; }
step a_count        { SELECT count(*) FROM bag; }
step a_empty        { DELETE FROM bag; }
step a_commit       { COMMIT; }

session b on node2
step b_begin        { BEGIN; }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_one          { SELECT balance FROM account WHERE id = 1; }
step b_add          { UPDATE account SET balance = balance + 10 WHERE id = 1; }
step b_add_all      { UPDATE account SET balance = balance + 10; }
step b_bag
{
	CREATE ZONE whole WITH REPLICAS=ALL, PARTITIONS=3;
	CREATE TABLE bag (n int) COLOCATE BY (n) ZONE whole;
}
step b_fill         { INSERT INTO bag SELECT generate_series(1, 30); }
step b_drop         { DROP TABLE bag; DROP ZONE whole; }
step b_commit       { COMMIT; }

# No update is lost: the second writer builds on the first, or fails.
permutation a_committed a_one b_begin b_add a_add b_commit a_commit a_one
permutation a_repeatable a_one b_begin b_add a_add b_commit a_commit a_one
permutation a_serializable b_serializable a_one b_one b_add b_commit a_add a_commit a_one

# No read skew: nodes that were not read yet show the same state, from the first query on.
permutation a_repeatable a_one b_add_all a_all a_commit a_all
permutation a_repeatable a_nothing b_add_all a_all a_commit

# Each statement sees what has committed by then, and a cursor what had when it was declared.
permutation a_committed a_declare b_begin b_add_all a_all b_commit a_all a_fetch a_commit

# Of two equal rows, the copy that a transaction reads loses the one that its snapshot shows.
permutation b_bag b_fill a_repeatable a_count b_fill a_empty a_count a_commit a_count b_drop
