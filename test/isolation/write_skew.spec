# Write skew on rows and on predicates, with each conflict on another node. No node sees more than
# one of the two. The outcomes are those of one PostgreSQL.

setup
{
	CREATE ZONE z WITH PARTITIONS=3;
	CREATE TABLE doctor (ward int PRIMARY KEY, on_call bool) ZONE z;
	INSERT INTO doctor VALUES (1, true), (2, true);
	CREATE TABLE booking (room int, hours int) COLOCATE BY (room) ZONE z;
	SELECT count(DISTINCT node) AS nodes FROM doctor
	JOIN colocate.placements ON zone = 'z' AND partition = colocate.partition_of('doctor', ward);
}
teardown { DROP TABLE doctor, booking; DROP ZONE z; }

session a
step a_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step a_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_other        { SELECT on_call FROM doctor WHERE ward = 2; }
step a_own          { SELECT on_call FROM doctor WHERE ward = 1; }
step a_leave        { UPDATE doctor SET on_call = false WHERE ward = 1; }
step a_hours        { SELECT coalesce(sum(hours), 0) AS hours FROM booking; }
step a_book         { INSERT INTO booking VALUES (1, 5); }
step a_commit       { COMMIT; }

session b on node2
step b_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_other        { SELECT on_call FROM doctor WHERE ward = 1; }
step b_own          { SELECT on_call FROM doctor WHERE ward = 2; }
step b_leave        { UPDATE doctor SET on_call = false WHERE ward = 2; }
step b_hours        { SELECT coalesce(sum(hours), 0) AS hours FROM booking; }
step b_book         { INSERT INTO booking VALUES (2, 5); }
step b_commit       { COMMIT; }

session c on node3
step c_show         { SELECT (SELECT count(*) FROM doctor WHERE on_call) AS on_call, count(*) AS bookings FROM booking; }

# REPEATABLE READ lets both pass.
permutation a_repeatable b_repeatable a_other b_other a_leave b_leave a_commit b_commit c_show
permutation a_repeatable b_repeatable a_hours b_hours a_book b_book a_commit b_commit c_show

# SERIALIZABLE fails the second to commit, and its retry sees the first.
permutation a_serializable b_serializable a_other b_other a_leave b_leave a_commit b_commit b_serializable b_other b_commit c_show
permutation a_serializable b_serializable a_other b_other a_leave b_leave b_commit a_commit c_show
permutation a_serializable b_serializable a_hours b_hours a_book b_book a_commit b_commit b_serializable b_hours b_commit c_show
permutation a_serializable b_serializable a_hours b_hours a_book b_book b_commit a_commit c_show

# A read after the other's write is a conflict too.
permutation a_serializable b_serializable a_leave b_leave a_other b_other a_commit b_commit c_show
permutation a_serializable b_serializable a_book b_book a_hours b_hours a_commit b_commit c_show

# One conflict alone does no harm, whoever commits first. Neither do unrelated rows.
permutation a_serializable b_serializable a_other a_leave b_leave a_commit b_commit c_show
permutation a_serializable b_serializable a_other a_leave b_leave b_commit a_commit c_show
permutation a_serializable b_serializable a_own b_own a_leave b_leave a_commit b_commit c_show
