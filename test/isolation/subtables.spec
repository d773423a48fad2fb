# Races on a partitioned table: rechecks of changed rows, and partitions that come and go.

setup
{
    SET client_min_messages = warning;
    CREATE ZONE IF NOT EXISTS z WITH PARTITIONS = 5, REPLICAS = 2;
    CREATE TABLE d (k int, p int, v int, PRIMARY KEY (k, p)) PARTITION BY LIST (p) COLOCATE BY (k) ZONE z;
    CREATE TABLE d0 PARTITION OF d FOR VALUES IN (0);
    CREATE TABLE d1 (v int, p int NOT NULL, k int NOT NULL);
    ALTER TABLE d ATTACH PARTITION d1 FOR VALUES IN (1);
    CREATE TABLE e (k int PRIMARY KEY, v int) ZONE z;
    INSERT INTO d SELECT i, i % 2, i FROM generate_series(1, 6) i;
    INSERT INTO e SELECT k, v FROM d;
}
setup { CREATE OR REPLACE FUNCTION ok(int) RETURNS bool STABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1 > 0; END'; }
teardown { SET client_min_messages = warning; DROP TABLE IF EXISTS d, d1, e, r; }

session a
step change    { BEGIN; UPDATE d SET v = CASE WHEN k < 3 THEN -v ELSE v END; }
step change_e  { BEGIN; UPDATE e SET v = CASE WHEN k < 3 THEN -v ELSE v END; }
step move      { BEGIN; UPDATE d SET p = 1 - p WHERE k = 3; }
step read      { BEGIN; SELECT count(*) FROM d; }
step stray     { CREATE TABLE rest PARTITION OF d DEFAULT; }
step insert    { BEGIN; INSERT INTO d SELECT i, 2, i FROM generate_series(1, 6) i; }
# The versions name the key's copies differently.
step refer
{
    CREATE TABLE r (k int, p int, FOREIGN KEY (k, p) REFERENCES d) COLOCATE BY (p) ZONE z;
    DO $$ BEGIN EXECUTE (SELECT format('ALTER TABLE r RENAME CONSTRAINT %I TO to_d1', conname)
                         FROM pg_constraint WHERE confrelid = 'd1'::regclass); END $$;
}
step referring { BEGIN; INSERT INTO r VALUES (1, 1); }
step commit    { COMMIT; }

session b on node2
step update    { UPDATE d SET v = v + 10 WHERE v > 0; }
step filtered  { UPDATE d SET v = v + 10 WHERE ok(v); }
step joined    { UPDATE d SET v = d.v + 10 FROM e WHERE e.k = d.k AND e.v = d.v; }
step from_d    { UPDATE e SET v = e.v + d.p + 10 FROM d WHERE e.k = d.k AND e.v = d.v; }
step gathered  { UPDATE e SET v = e.v + d.p + 10 FROM d WHERE e.v = d.k; }
step locked    { SELECT * FROM d WHERE v > 0 ORDER BY k FOR UPDATE; }
step skipping  { SELECT * FROM d ORDER BY k LIMIT 3 FOR UPDATE SKIP LOCKED; }
step create    { CREATE TABLE d2 PARTITION OF d FOR VALUES IN (2); }
step detach    { ALTER TABLE d DETACH PARTITION d1 CONCURRENTLY; }
step impatient { SET lock_timeout = '1s'; }
step patient   { RESET lock_timeout; }
step finalize  { ALTER TABLE d DETACH PARTITION d1 FINALIZE; }
step delete    { DELETE FROM d WHERE k = 1; }

session c on node3
step check     { SELECT (SELECT array_agg(v ORDER BY k, p) FROM d) AS d, (SELECT array_agg(v ORDER BY k) FROM e) AS e; }
step write     { INSERT INTO d VALUES (9, 1, 9); }
step verify    { SELECT count(*) AS faults, (SELECT count(*) FROM pg_inherits WHERE inhparent = 'd'::regclass) AS subtables FROM colocate.verify(); }

permutation change update commit check
permutation change filtered commit check
permutation change joined commit check
permutation change_e from_d commit check
permutation change_e gathered commit check
permutation change locked commit
permutation move skipping commit
permutation move update commit check

# The new partition's rows are on their way into the default one.
permutation stray insert create commit

# Others go on, without the partition, while an older transaction is waited for.
permutation read detach check write commit verify
permutation read impatient detach patient verify commit check finalize verify

permutation refer referring detach commit check
permutation refer referring delete commit check
