# DDL from two nodes takes turns, and a table lock reaches every node.

setup    { CREATE TABLE d (k int, v int) COLOCATE BY (k); CREATE SEQUENCE s; }
teardown { DROP TABLE d; DROP SEQUENCE s; DROP SCHEMA IF EXISTS once; }

session a on node2
setup          { BEGIN; }
step a_schema  { CREATE SCHEMA IF NOT EXISTS once; }
step a_add     { ALTER TABLE d ADD COLUMN a int; }
step a_lock    { LOCK d IN EXCLUSIVE MODE; }
step a_restart { ALTER SEQUENCE s RESTART 500; }
step a_commit  { COMMIT; }

session b on node3
step b_schema  { CREATE SCHEMA IF NOT EXISTS once; }
step b_add     { ALTER TABLE d ADD COLUMN b int; }
step b_columns { SELECT * FROM d; }
step b_insert  { INSERT INTO d VALUES (1, 1); }
step b_local   { CREATE TABLE mine (k serial); CREATE VIEW v AS TABLE mine; DROP TABLE mine CASCADE; }
step b_next    { SELECT nextval('s'); }

permutation a_schema b_schema a_commit
permutation a_add b_local b_add a_commit b_columns
permutation a_lock b_columns b_insert a_commit
permutation b_next a_restart b_next a_commit
