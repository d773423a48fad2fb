# Of a publication and a distributed table that would overlap, the later one waits and is refused.

setup
{
	CREATE SCHEMA sent;
	CREATE TABLE d (k int) COLOCATE BY (k);
}
teardown
{
	SET client_min_messages = error;
	DROP TABLE d;
	DROP SCHEMA sent CASCADE;
}

session t
step t_create   { BEGIN; CREATE TABLE sent.made (k int) COLOCATE BY (k); }
step t_move     { BEGIN; ALTER TABLE d SET SCHEMA sent; }
step t_back     { ALTER TABLE sent.d SET SCHEMA public; }
step t_commit   { COMMIT; }

session near
setup           { SET client_min_messages = error; }
step n_publish  { BEGIN ISOLATION LEVEL REPEATABLE READ; CREATE PUBLICATION p FOR TABLES IN SCHEMA sent; }
step n_commit   { COMMIT; }
teardown        { DROP PUBLICATION IF EXISTS p; }

session far on node2
setup           { SET client_min_messages = error; }
step f_publish  { BEGIN; CREATE PUBLICATION p FOR TABLES IN SCHEMA sent; }
step f_commit   { COMMIT; }
teardown        { DROP PUBLICATION IF EXISTS p; }

permutation t_create n_publish t_commit n_commit
permutation n_publish t_create n_commit t_commit
permutation t_move f_publish t_commit f_commit t_back
permutation f_publish t_create f_commit t_commit
permutation f_publish t_move f_commit t_commit
