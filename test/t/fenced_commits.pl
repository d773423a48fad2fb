# The survivors settle what a fenced node coordinated.
# requires: fault points
use strict;
use warnings;
use Test::More;
use TestCluster;
use TestFaults qw(arm await_point disarm);

my $cluster = TestCluster->new;
my $CALM = q{SELECT NOT EXISTS (TABLE colocate.moves) AND bool_and(state = 'up') FROM colocate.nodes};
my $FENCE = q{SELECT colocate.fence_node('node1')};
my $STATE = 'SELECT v, count(*) FROM t GROUP BY v';
my $v = 0;

$cluster->query('node1', <<'SQL');
CREATE ZONE z WITH REPLICAS = 2, PARTITIONS = 6;
CREATE TABLE t (k int PRIMARY KEY, v int) ZONE z;
INSERT INTO t SELECT k, 0 FROM generate_series(1, 30) k;
CREATE TABLE local (v int);
CREATE SEQUENCE s;
SQL

sub prepared
{
	my @nodes = @_;
	return join ' ', map { $cluster->query($_, 'SELECT count(*) FROM pg_prepared_xacts') } @nodes;
}

sub is_whole
{
	my ($case) = @_;
	ok($cluster->poll('node2', $CALM), "$case: the node catches up");
	is($cluster->query('node1', $STATE), "$v|30", "$case: it agrees");
	return is($cluster->query('node1', 'SELECT * FROM colocate.verify()'), q{}, "$case: verified");
}

# node1 commits, and is stopped when that node has reached that point.
sub crash_at
{
	my ($node, $point, $sql, @also) = @_;
	my $client = $cluster->session('node1');

	# Its worker would pass a decision on, and the others' might ask for it while it stops.
	arm($cluster, $_, 'before-cleaning') for $cluster->nodes;
	await_point($cluster, $_, 'before-cleaning') for $cluster->nodes;
	arm($cluster, $node, $point);
	$client->start($sql);
	await_point($cluster, $node, $point);
	$cluster->crash($_) for 'node1', @also;
	$client->finish;
	disarm($cluster, $_, 'before-cleaning') for $cluster->nodes;
	return disarm($cluster, $node, $point);
}

for my $step (
	[ 'node1', 'before-decision', 0 ],
	[ 'node1', 'after-decision', 0 ],
	[ 'node2', 'after-commit-prepared', 1 ])
{
	my ($node, $point, $commits) = @$step;

	crash_at($node, $point, 'UPDATE t SET v = v + 1');
	$cluster->query('node2', $FENCE);
	$v += $commits;
	is(prepared(qw(node2 node3)), '0 0', "$point: nothing stays prepared");
	is($cluster->query('node3', $STATE), "$v|30", "$point: it counts if a survivor has committed");
	$cluster->start('node1');
	is_whole($point);
}

# Aborting would leave half of it in the ordinary table.
crash_at('node1', 'after-decision', 'BEGIN; INSERT INTO local VALUES (1); UPDATE t SET v = v + 1; COMMIT');
my $operator = $cluster->session('node2');
$operator->query(q{SET colocate.node_timeout = '1s'; } . $FENCE);
like($operator->messages, qr/WARNING.*only it can settle/, 'a sole copy: the fence says so');
is(prepared(qw(node2 node3)), '1 1', 'a sole copy: it stays in doubt');
$cluster->start('node1');
$v++;
is_whole('a sole copy');
is($cluster->query('node1', 'TABLE local'), '1', 'a sole copy: all of it has committed');

# DDL stays in doubt too, and the other tables go on.
crash_at('node1', 'before-decision', 'BEGIN; CREATE TABLE late (k int) COLOCATE BY (k); DROP SEQUENCE s; COMMIT');
$operator->query($FENCE);
$v++;
is($operator->error('UPDATE t SET v = v + 1'), q{}, 'DDL in doubt: writes resume');
like($operator->error(q{SELECT colocate.remove_node('node1')}),
	qr/55000.*colocate:/s, 'DDL in doubt: a removal names it');
$cluster->start('node1');
is_whole('DDL in doubt');

# The coordinator is alive, has decided, and must not be heard any more.
my $client = $cluster->session('node1');
arm($cluster, 'node1', 'after-decision');
$client->start('UPDATE t SET v = v + 1');
await_point($cluster, 'node1', 'after-decision');
$cluster->query('node2', $FENCE);
is(prepared(qw(node2 node3)), '0 0', 'a slow coordinator: the others have settled');
disarm($cluster, 'node1', 'after-decision');
like(($client->finish)[1], qr/08007/, 'a slow coordinator: its client is not told of a commit');
ok($cluster->poll('node2', $CALM), 'a slow coordinator: it comes back');
like($cluster->query('node1', $STATE), qr/^\d+\|30$/, 'a slow coordinator: all or nothing');
is($cluster->query('node1', 'SELECT * FROM colocate.verify()'), q{}, 'a slow coordinator: verified');

# An open transaction of the fenced node holds rows on the others.
$client = $cluster->session('node1');
$client->query('BEGIN; UPDATE t SET v = -1');
$cluster->query('node2', $FENCE);
$v = 100;
$cluster->query('node3', "UPDATE t SET v = $v");
like($client->error('COMMIT'), qr/57P03|08006|40001/, 'an open transaction cannot commit');
is_whole('an open transaction');

# node2 knows no better than to wait for node1, and has leaves locked that it is to drop.
$cluster->query('node1', 'ALTER ZONE z SET REPLICAS = 3');
is_whole('three replicas');
crash_at('node1', 'before-decision', 'UPDATE t SET v = -1', 'node2');
$cluster->query('node3', "SELECT colocate.fence_node('$_', force => true)") for qw(node1 node2);
$cluster->query('node3', q{SELECT colocate.remove_node('node1')});
$cluster->start('node2');
ok($cluster->poll('node2', $CALM), 'a removed coordinator: the other writer comes back');
is($cluster->query('node2', $STATE), "$v|30", 'a removed coordinator: without the transaction');

done_testing();
