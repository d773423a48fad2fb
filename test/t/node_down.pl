# With a node down, reads go on where a copy is left, and fail where none is.
use strict;
use warnings;

use Test::More;
use TestCluster;

my $cluster = TestCluster->new;
$cluster->query(
	'node1', q{
	CREATE ZONE one WITH REPLICAS = 1, PARTITIONS = 6;
	CREATE ZONE two WITH REPLICAS = 2, PARTITIONS = 6;
	CREATE ZONE everywhere WITH REPLICAS = ALL;
	CREATE TABLE single (k int PRIMARY KEY, v int) ZONE one;
	CREATE TABLE copied (k int PRIMARY KEY, v int) ZONE two;
	CREATE TABLE lookup (k int PRIMARY KEY, v int) ZONE everywhere;
	INSERT INTO single SELECT i, i FROM generate_series(1, 100) i;
	INSERT INTO copied TABLE single;
	INSERT INTO lookup TABLE single;
});

# A key whose partition has its primary on a node.
sub key_on
{
	my ($table, $zone, $node) = @_;
	return $cluster->query(
		'node1', qq{
		SELECT min(k) FROM generate_series(1, 100) k, colocate.placements
		WHERE partition = colocate.partition_of('$table', k)
			AND zone = '$zone' AND node = '$node' AND role = 'primary'});
}

my $lost    = key_on('single', 'one', 'node3');
my $kept    = key_on('single', 'one', 'node2');
my $covered = key_on('copied', 'two', 'node3');
my $join    = 'SELECT count(*), sum(c.v) FROM copied c JOIN lookup l ON l.k = c.v';

# This session has a link to the node, and a plan made while it was up.
my $old = $cluster->session('node1');
$old->query("PREPARE whole AS $join; EXECUTE whole");
$cluster->crash('node3');

is($old->query('EXECUTE whole'), '100|5050', 'a session from before the crash reads on');
for my $node (qw(node1 node2))
{
	my $session = $cluster->session($node);
	is($session->query($join), '100|5050', "$node reads every row of two replicas");
	is($session->query("SELECT v FROM copied WHERE k = $covered"),
		$covered, "$node reads a key from its backup");
	is($session->query("SELECT v FROM single WHERE k = $kept"),
		$kept, "$node reads a partition that is not lost");

	for my $sql (
		'SELECT count(*) FROM single',
		"SELECT v FROM single WHERE k = $lost",
		'SELECT count(*) FROM copied LEFT JOIN single USING (v)',
		"COPY single TO '/dev/null'",
		'DELETE FROM single',
		"UPDATE copied SET v = 0 WHERE k = $covered")
	{
		like($session->error($sql), qr/^ERROR:  (?!XX).*node3/s, "$node fails on: $sql");
	}
}

$cluster->stop('node2');
like($old->error('SELECT count(*) FROM copied'), qr/node[23]/, 'both copies lost is an error');
is($old->query('SELECT sum(v) FROM lookup'), 5050, 'the last node has all of REPLICAS ALL');

$cluster->start;
ok($cluster->poll('node1', 'SELECT count(*), sum(v) FROM single', '100|5050'),
	'the failed writes changed nothing');
is($old->query('EXECUTE whole'), '100|5050', 'the old session reads on');
is($cluster->query('node3', 'SELECT * FROM colocate.verify()'), '', 'the replicas agree');

done_testing();
