# Random concurrent writes to a chain, from every node, leave each row with its parent. Meanwhile a
# join that relies on that must agree with one that does not.
use strict;
use warnings;
use File::Temp;
use Test::More;
use TestCluster;

my $transactions = $ENV{COLOCATE_WORKLOAD_TRANSACTIONS} // 120;
my $seed = $ENV{COLOCATE_WORKLOAD_SEED} // 1;
my $cluster = TestCluster->new(settings => { deadlock_timeout => '50ms' });

$cluster->query('node1', <<'SQL');
SET client_min_messages = warning;
CREATE ZONE z WITH PARTITIONS = 7, REPLICAS = 2;
CREATE TABLE album (album int, artist int, PRIMARY KEY (album, artist)) COLOCATE BY (artist) ZONE z;
CREATE TABLE track (track int, album int, v int) COLOCATE BY (album) REFERENCES album (album) ZONE z;
CREATE TABLE play (track int, v int) COLOCATE BY (track) REFERENCES track (track) ZONE z;

CREATE FUNCTION act(action int, a int, t int, artist_id int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    CASE action
        WHEN 1 THEN INSERT INTO album VALUES (a, artist_id);
        WHEN 2, 3 THEN UPDATE album SET artist = artist_id WHERE album = a;
        WHEN 4 THEN DELETE FROM album WHERE album = a;
        WHEN 5, 6 THEN INSERT INTO track VALUES (t, a, 0);
        WHEN 7 THEN UPDATE track SET album = a WHERE track = t;
        WHEN 8 THEN UPDATE track SET v = v + 1 WHERE album = a;
        WHEN 9 THEN DELETE FROM track WHERE track = t;
        WHEN 10, 11, 12 THEN INSERT INTO play VALUES (t, 0);
        WHEN 13 THEN UPDATE play SET v = v + 1 WHERE track = t;
        WHEN 14 THEN UPDATE album SET album = artist_id WHERE album = a;
    END CASE;
EXCEPTION WHEN unique_violation OR serialization_failure OR deadlock_detected THEN
    NULL;
END $$;

CREATE FUNCTION check_joins(t int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT count(*) FROM album JOIN track USING (album) JOIN play USING (track)) <>
            (SELECT count(*) FROM album a JOIN track k ON a.album + 0 = k.album
             JOIN play p ON p.track + 0 = k.track)
        OR (SELECT count(*) FROM play WHERE track = t) <> (SELECT count(*) FROM play WHERE track + 0 = t)
    THEN
        RAISE 'a row is not where its key says';
    END IF;
END $$;
SQL

my $script = File::Temp->new;
print {$script} <<'PGBENCH';
\set repeatable random(0, 3)
\set t random(1, 24)
\if :repeatable = 0
BEGIN ISOLATION LEVEL REPEATABLE READ;
\else
BEGIN;
\endif
\set action random(1, 14)
\set a random(1, 8)
\set artist random(1, 8)
SELECT act(:action, :a, :t, :artist);
\set action random(1, 14)
\set t random(1, 24)
SELECT act(:action, :a, :t, :artist);
SELECT check_joins(:t);
END;
PGBENCH
close $script or die "cannot write the script: $!";

local $ENV{PGPASSWORD} = $cluster->password;
my %clients;
for my $node ($cluster->nodes)
{
	open $clients{$node}, '-|', $cluster->program('pgbench'), '--no-vacuum', '--client=2',
	  "--transactions=$transactions", '--random-seed=' . $seed++, "--file=$script",
	  $cluster->conninfo($node)
	  or die "cannot start pgbench: $!";
}
for my $node ($cluster->nodes)
{
	my $report = join '', readline $clients{$node};
	ok(close $clients{$node}, "the clients of $node meet no misplaced row") or diag $report;
}

is($cluster->query('node1', 'SELECT * FROM colocate.verify()'), '', 'the cluster is sound');
is($cluster->query('node1', 'SELECT count(*) > 50 FROM play'), 't', 'the workload has written rows');
is($cluster->query('node1', 'SELECT count(*) - count(DISTINCT album + 0) FROM album'),
	0, 'a chain key is unique');

my $join = 'SELECT * FROM %salbum LEFT JOIN %strack USING (album) LEFT JOIN %splay USING (track) '
  . 'ORDER BY 1, 2, 3, 4, 5';
my $session = $cluster->session('node2');
$session->query("CREATE TEMP TABLE plain_$_ AS TABLE $_") for qw(album track play);
is( $session->query(sprintf $join, ('') x 3),
	$session->query(sprintf $join, ('plain_') x 3),
	'the join is that of plain tables');

done_testing();
