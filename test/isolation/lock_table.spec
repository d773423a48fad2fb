# LOCK TABLE reaches other nodes only where the rows are the cluster's.

setup
{
	CREATE TABLE d (k int) COLOCATE BY (k);
	CREATE VIEW v AS TABLE d;
	CREATE PROCEDURE lock_leaves() LANGUAGE plpgsql SET colocate.show_leaves = on AS $$
	BEGIN
		EXECUTE (SELECT 'LOCK ' || string_agg(oid::regclass::text, ', ') FROM pg_class
				 WHERE relname = 'd' AND relnamespace <> 'public'::regnamespace);
	END $$;
}
teardown { DROP TABLE d CASCADE; DROP PROCEDURE lock_leaves; }

session a
setup         { BEGIN; }
step a_table  { LOCK d; }
step a_view   { LOCK v; }
step a_own    { LOCK colocate.commit_record, pg_description; CALL lock_leaves(); }
step a_commit { COMMIT; }

session b on node2
step b_share  { DO $$ BEGIN LOCK d, colocate.commit_record, pg_description IN ROW SHARE MODE; END $$; }

permutation a_table b_share a_commit
permutation a_view b_share a_commit
permutation a_own b_share a_commit
