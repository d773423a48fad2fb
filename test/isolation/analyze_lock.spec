# ANALYZE and VACUUM FULL wait for a lock on any node, and hold none on the others meanwhile.

setup
{
	CREATE TABLE d (k int PRIMARY KEY) ZONE DEFAULT;
	INSERT INTO d SELECT generate_series(1, 10);
}
teardown { DROP TABLE d; }

session a
step a_analyze { ANALYZE d; }
step a_skip    { ANALYZE (SKIP_LOCKED) d; }
step a_full    { VACUUM FULL d; }
step a_rows    { SELECT reltuples FROM pg_class WHERE oid = 'd'::regclass; }

session b on node3
step b_analyze { BEGIN; ANALYZE d; }
step b_alter   { ALTER TABLE d ADD v int; }
step b_begin   { BEGIN; SELECT FROM d WHERE false; }
step b_read    { SELECT count(*) FROM d; }
step b_commit  { COMMIT; }

permutation b_analyze a_analyze b_alter b_commit a_rows
permutation b_analyze a_skip b_commit
permutation b_begin a_full b_read b_commit a_rows
