# The victim of a deadlock across nodes is told what happened.
use strict;
use warnings;
use Test::More;
use TestCluster;

my $cluster = TestCluster->new(nodes => 2, settings => { deadlock_timeout => '100ms' });
$cluster->query('node1', <<'SQL');
CREATE TABLE t (k int, home text) COLOCATE BY (k);
INSERT INTO t SELECT generate_series(1, 20);
UPDATE t SET home = node FROM colocate.placements WHERE partition = colocate.partition_of('t', k);
SQL
my %lock = map { $_ => "DELETE FROM t WHERE home = '$_'" } $cluster->nodes;

# The younger waits first on another node, then on its own.
for my $node (qw(node2 node1))
{
	my ($older, $younger) = ($cluster->session('node1'), $cluster->session($node));

	$older->query("BEGIN; $lock{node1}");
	$younger->query("BEGIN; $lock{node2}");
	$older->start($lock{node2});
	like($younger->error($lock{node1}), qr/40P01.*locks on several nodes/s, "a victim on $node");
	$younger->query('ROLLBACK');
	$older->finish;
	$older->query('ROLLBACK');
}

done_testing();
