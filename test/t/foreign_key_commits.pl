# A parent is not deleted while its child is prepared on another node, though its lock is gone.
# requires: fault points
use strict;
use warnings;
use Test::More;
use TestCluster;
use TestFaults qw(arm await_point disarm key_on all_settled);

my $cluster = TestCluster->new;
$cluster->query(
	'node1', 'CREATE ZONE parents WITH PARTITIONS=5;
			  CREATE ZONE children WITH PARTITIONS=7;
			  CREATE TABLE p (id int PRIMARY KEY, v int) ZONE parents;
			  CREATE TABLE c (pid int REFERENCES p) COLOCATE BY HASH (pid) ZONE children;
			  CREATE TABLE other (k int PRIMARY KEY) ZONE parents;
			  INSERT INTO p SELECT generate_series(1, 100)');

sub node_of
{
	my ($table, $zone) = @_;
	return "(SELECT node FROM colocate.placements
			 WHERE zone = '$zone' AND partition = colocate.partition_of('$table', id))";
}

my @ids = split /\n/,
  $cluster->query('node1',
		'SELECT id FROM generate_series(1, 100) id WHERE '
	  . node_of('p', 'parents')
	  . " = 'node2' AND "
	  . node_of('c', 'children')
	  . " = 'node3'");

my $waits = 'SELECT count(*) FROM pg_locks WHERE NOT granted';

subtest "the parent's node commits first" => sub {
	my $id = shift @ids;
	my $writer = $cluster->session('node1');
	my $deleter = $cluster->session('node2');

	$writer->query("BEGIN; UPDATE p SET v = 1 WHERE id = $id; INSERT INTO c VALUES ($id)");
	$deleter->start("DELETE FROM p WHERE id = $id");
	ok($cluster->poll('node2', $waits, '1'), "the delete waits on the parent's node");
	arm($cluster, 'node3', 'before-commit-prepared');
	$writer->start('COMMIT');
	ok($cluster->poll('node3', $waits, '1'), "and then on the child's");
	disarm($cluster, 'node3', 'before-commit-prepared');
	is(($writer->finish)[1], '', 'the child commits');
	like(($deleter->finish)[1], qr/violates foreign key constraint "c_pid_fkey"/, 'the parent stays');
};

subtest "the child's coordinator crashes, and its outcome is unknown" => sub {
	my $id = shift @ids;
	my $here = key_on($cluster, 'other', 'node1');
	my $writer = $cluster->session('node1');
	my $deleter = $cluster->session('node2');

	$writer->query("BEGIN; INSERT INTO other VALUES ($here); INSERT INTO c VALUES ($id)");
	arm($cluster, 'node1', 'before-decision');
	$writer->start('COMMIT');
	await_point($cluster, 'node1', 'before-decision');
	$cluster->crash('node1');
	disarm($cluster, 'node1', 'before-decision');
	$deleter->start("DELETE FROM p WHERE id = $id");
	ok($cluster->poll('node3', $waits, '1'), "the delete waits on the child's node");
	$cluster->start('node1');
	is(($deleter->finish)[1], '', 'and succeeds once the child is rolled back');
	ok(all_settled($cluster), 'nothing is left prepared');
};

is($cluster->query('node1', 'SELECT count(*), count(id) FROM c LEFT JOIN p ON id = pid'),
	'1|1', 'no child is an orphan');
done_testing();
