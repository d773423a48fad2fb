# Two readers never see two independent writes in opposite orders, although each write is on one
# node and each reader begins with another. The outcomes are those of one PostgreSQL.

setup
{
	CREATE ZONE z WITH PARTITIONS=3;
	CREATE TABLE flag (id int PRIMARY KEY, raised bool) ZONE z;
	INSERT INTO flag VALUES (1, false), (2, false);
	SELECT count(DISTINCT node) AS nodes FROM flag
	JOIN colocate.placements ON zone = 'z' AND partition = colocate.partition_of('flag', id);
}
teardown { DROP TABLE flag; DROP ZONE z; }

session a
step a_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step a_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_first        { SELECT raised FROM flag WHERE id = 1; }
step a_second       { SELECT raised FROM flag WHERE id = 2; }
step a_declare      { BEGIN; DECLARE c CURSOR FOR SELECT * FROM flag ORDER BY id; }
step a_fetch        { FETCH ALL c; }
step a_commit       { COMMIT; }

session b on node2
step b_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_first        { SELECT raised FROM flag WHERE id = 1; }
step b_second       { SELECT raised FROM flag WHERE id = 2; }
step b_declare      { BEGIN; DECLARE c CURSOR FOR SELECT * FROM flag ORDER BY id DESC; }
step b_fetch        { FETCH ALL c; }
step b_commit       { COMMIT; }

session writer on node3
step raise_first    { UPDATE flag SET raised = true WHERE id = 1; }
step raise_second   { UPDATE flag SET raised = true WHERE id = 2; }

permutation a_repeatable b_repeatable a_first b_second raise_first raise_second a_second b_first a_commit b_commit
permutation a_serializable b_serializable a_first b_second raise_first raise_second a_second b_first a_commit b_commit
permutation a_repeatable b_repeatable a_first raise_first b_second raise_second a_second b_first a_commit b_commit
permutation a_declare raise_first b_declare raise_second a_fetch b_fetch a_commit b_commit
