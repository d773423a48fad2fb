# A reader never sees part of a commit, however the two interleave.
# requires: fault points
use strict;
use warnings;
use Test::More;
use TestCluster;
use TestFaults qw(arm await_point disarm let_run);

my $cluster = TestCluster->new;
$cluster->query(
	'node1', 'CREATE ZONE z WITH PARTITIONS=6;
			  CREATE TABLE t (k int PRIMARY KEY, v int) ZONE z;
			  INSERT INTO t SELECT k, 0 FROM generate_series(1, 30) k');
my $version = 0;

my %readers = (
	statement         => 'SELECT DISTINCT v FROM t',
	'repeatable read' => 'BEGIN ISOLATION LEVEL REPEATABLE READ\; SELECT DISTINCT v FROM t\; COMMIT',
	cursor => 'BEGIN\; DECLARE c CURSOR FOR SELECT DISTINCT v FROM t\; FETCH ALL c\; COMMIT',
	copy   => 'COPY (SELECT DISTINCT v FROM t) TO STDOUT');

for my $kind (sort keys %readers)
{
	my $reader = $cluster->session('node2');
	my $writer = $cluster->session('node1');

	# Committed on node1 and node2, and prepared on node3.
	arm($cluster, 'node3', 'before-commit-prepared');
	$writer->start('UPDATE t SET v = ' . ++$version);
	await_point($cluster, 'node3', 'before-commit-prepared');
	let_run($cluster, 'node2', $reader, $readers{$kind});
	disarm($cluster, 'node3', 'before-commit-prepared');
	is(($reader->finish)[0], $version, "$kind: sees all of a commit that was half done");
	$writer->finish;

	# Nothing is prepared at either moment.
	arm($cluster, 'node3', 'before-snapshot');
	$reader->start($readers{$kind});
	await_point($cluster, 'node3', 'before-snapshot');
	$writer->query('UPDATE t SET v = ' . ++$version);
	disarm($cluster, 'node3', 'before-snapshot');
	is(($reader->finish)[0], $version, "$kind: sees all of a commit between two snapshots");
}

done_testing();
