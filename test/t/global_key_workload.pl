# Random concurrent writes of a few unique values, from every node.  A lookup through a directory
# must agree with a scan, and statements that insert one row must not deadlock.
use strict;
use warnings;
use File::Temp;
use Test::More;
use TestCluster;

my $transactions = $ENV{COLOCATE_WORKLOAD_TRANSACTIONS} // 100;
my $seed = $ENV{COLOCATE_WORKLOAD_SEED} // 1;
my $cluster = TestCluster->new(settings => { deadlock_timeout => '50ms' });

$cluster->query('node1', <<'SQL');
CREATE ZONE z WITH PARTITIONS = 7, REPLICAS = 2;
CREATE TABLE t (k int, id int PRIMARY KEY, email int UNIQUE, seat int UNIQUE DEFERRABLE) COLOCATE BY (k) ZONE z;
CREATE TABLE signup (k int, id int PRIMARY KEY, email int UNIQUE) COLOCATE BY (k) ZONE z;
CREATE TABLE counter (k int, id int PRIMARY KEY, hits int) COLOCATE BY (k) ZONE z;
CREATE INDEX ON counter (hits); -- so that a search for a conflict races with new index entries

CREATE FUNCTION act(action int, key int, i int, e int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    CASE action
        WHEN 1, 2 THEN INSERT INTO t VALUES (key, i, e, e);
        WHEN 3 THEN INSERT INTO t VALUES (key, i, e) ON CONFLICT (id) DO NOTHING;
        WHEN 4 THEN INSERT INTO t VALUES (key, i, e) ON CONFLICT (email) DO UPDATE SET k = key;
        WHEN 5 THEN UPDATE t SET k = key WHERE id = i;
        WHEN 6 THEN UPDATE t SET email = e, seat = key WHERE id = i;
        WHEN 7 THEN UPDATE t SET id = i WHERE email = e;
        WHEN 8 THEN DELETE FROM t WHERE email = e;
    END CASE;
EXCEPTION WHEN unique_violation OR serialization_failure OR deadlock_detected THEN
    NULL;
END $$;

CREATE FUNCTION check_lookup(i int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF ARRAY(SELECT t FROM t WHERE id = i) <> ARRAY(SELECT t FROM t WHERE id + 0 = i) THEN
        RAISE 'a row is not where its key says';
    END IF;
END $$;

CREATE FUNCTION sign_up(key int, i int, skip bool) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF skip THEN
        INSERT INTO signup VALUES (key, i, i) ON CONFLICT DO NOTHING;
    ELSE
        INSERT INTO signup VALUES (key, i, i);
    END IF;
EXCEPTION WHEN unique_violation THEN
    ASSERT NOT skip;
END $$;
SQL

sub run_everywhere
{
	my ($name, $text) = @_;
	my $script = File::Temp->new;
	my %clients;

	print {$script} $text;
	close $script or die "cannot write the script: $!";
	local $ENV{PGPASSWORD} = $cluster->password;
	for my $node ($cluster->nodes)
	{
		open $clients{$node}, '-|', $cluster->program('pgbench'), '--no-vacuum', '--client=2',
		  "--transactions=$transactions", '--random-seed=' . $seed++, "--file=$script",
		  '--define=n=0', $cluster->conninfo($node)
		  or die "cannot start pgbench: $!";
	}
	for my $node ($cluster->nodes)
	{
		my $report = join '', readline $clients{$node};
		ok(close $clients{$node} && $report =~ /failed transactions: 0 /, "$name on $node")
		  or diag $report;
	}
	return;
}

run_everywhere('mixed writes', <<'PGBENCH');
\set i random(1, 12)
\if random(0, 3) = 0
BEGIN ISOLATION LEVEL REPEATABLE READ;
\else
BEGIN;
\endif
\set action random(1, 8)
\set k random(1, 8)
\set e random(1, 12)
SELECT act(:action, :k, :i, :e);
\set action random(1, 8)
\set e random(1, 12)
SELECT act(:action, :k, :i, :e);
SELECT check_lookup(:i);
END;
PGBENCH

# All clients go through the same values, and so meet.
run_everywhere('racing inserts', <<'PGBENCH');
\set n :n + 1
\set k random(1, 2)
\set skip random(0, 1)
SELECT sign_up(:k, :n, :skip = 1);
\set k random(1, 4)
INSERT INTO counter VALUES (:k, :n, 1) ON CONFLICT (id) DO UPDATE SET hits = counter.hits + 1;
PGBENCH

is($cluster->query('node1', 'SELECT * FROM colocate.verify()'), '', 'the cluster is sound');
is( $cluster->query(
		'node1', 'SELECT count(*) > 0 AND count(*) = count(DISTINCT id + 0) '
		  . 'AND count(email) = count(DISTINCT email + 0) AND count(seat) = count(DISTINCT seat) FROM t'),
	't',
	'the values are unique');
is($cluster->query('node2', 'SELECT count(*) FROM signup'), $transactions, 'each race has one winner');
is( $cluster->query('node3', 'SELECT count(*), min(hits), max(hits) FROM counter'),
	"$transactions|6|6", 'every upsert counts once');

done_testing();
