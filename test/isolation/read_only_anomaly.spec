# Fekete, O'Neil and O'Neil's anomaly: two writers are serializable until a reader sees one without
# the other. The accounts are on different nodes. The outcomes are those of one PostgreSQL.

setup
{
	CREATE ZONE z WITH PARTITIONS=3;
	CREATE TABLE account (id int PRIMARY KEY, balance int) ZONE z;
	INSERT INTO account VALUES (1, 0), (2, 0);
	SELECT count(DISTINCT node) AS nodes FROM account
	JOIN colocate.placements ON zone = 'z' AND partition = colocate.partition_of('account', id);
}
teardown { DROP TABLE account; DROP ZONE z; }

# It is charged a fee, since it has not seen the deposit. One server fails it at the UPDATE, and a
# cluster at the COMMIT, after which the ROLLBACK would warn.
session withdrawal
setup           { SET default_transaction_isolation = serializable; SET client_min_messages = error; }
step w_read     { BEGIN; SELECT balance FROM account WHERE id = 2; }
step w_write    { UPDATE account SET balance = -11 WHERE id = 1; }
step w_end      { UPDATE account SET balance = -11 WHERE id = 1; COMMIT; }
step w_commit   { COMMIT; }
step w_rollback { ROLLBACK; }

session deposit on node2
setup           { SET default_transaction_isolation = serializable; }
step d_write    { UPDATE account SET balance = 20 WHERE id = 2; }

session report on node3
setup           { SET default_transaction_isolation = serializable; }
step r_begin    { BEGIN READ ONLY; SELECT 1 AS begun; }
step r_defer    { BEGIN READ ONLY DEFERRABLE; }
step r_read     { SELECT * FROM account ORDER BY id; }
step r_commit   { COMMIT; }

# Without the reader, both commit.
permutation w_read d_write w_write w_commit r_read

# The withdrawal fails if the reader has ended, and the reader if the withdrawal has.
permutation w_read d_write r_read w_end w_rollback r_read
permutation w_read d_write r_begin r_read r_commit w_end w_rollback r_read
permutation w_read d_write r_begin w_write w_commit r_read r_commit r_read

# DEFERRABLE waits, and then takes another snapshot if the first has turned out unsafe.
permutation w_read d_write r_defer r_read(*) w_write w_commit r_commit
