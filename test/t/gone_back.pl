# A node that is put back from an older copy is found out, and made whole or left to an operator.
use strict;
use warnings;
use Test::More;
use TestCluster;
use TestFaults qw(all_in_sync key_on);

my $cluster = TestCluster->new;
my $COUNT   = 'SELECT count(*) FROM t';
my $MORE    = 'INSERT INTO t SELECT FROM generate_series(1, 100)';
my $rows    = 0;

$cluster->query(
	'node1', 'CREATE ZONE z WITH PARTITIONS = 6, REPLICAS = 2;
			  CREATE TABLE t (k serial PRIMARY KEY) ZONE z');

sub add_rows
{
	my ($node) = @_;
	$rows += 100;
	return $cluster->query($node, $MORE);
}

sub is_made_whole
{
	my ($node) = @_;
	my ($output, $error) = $cluster->session($node)->attempt($COUNT);

	like($error || $output, qr/\A$rows\z|57P03|40001/, 'it serves nothing stale');
	ok($cluster->poll($node, $COUNT, $rows), 'it comes back');
	like($cluster->server_log($node), qr/"$node" has been put back from an older copy/, 'found out');
	ok(all_in_sync($cluster), 'and is made whole');
	return is($cluster->query($node, "SELECT nextval('t_k_seq') > max(k) FROM t"),
		't', 'no value of a sequence is repeated');
}

subtest 'a base backup from a moment ago' => sub {
	add_rows('node1');
	my $backup = $cluster->base_backup('node1');

	add_rows('node2');
	$cluster->crash('node1');
	$cluster->replace_data('node1', $backup);
	$cluster->start('node1');
	is_made_whole('node1');
};

# The copy writes more WAL by itself than the node had, and restarts before it meets anyone.
subtest 'all nodes crash, and the copy runs alone first' => sub {
	my $backup = $cluster->base_backup('node3');

	add_rows('node3');
	$cluster->crash;
	$cluster->replace_data('node3', $backup);
	$cluster->start('node3');
	$cluster->query('node3', "CREATE TEMP TABLE x$_ (); SELECT pg_switch_wal()") for 1 .. 2;
	$cluster->restart('node3');
	$cluster->start;
	is_made_whole('node3');
};

subtest 'crashes and restarts lose nothing, and fence nobody' => sub {
	my $terms = $cluster->query('node1', 'SELECT sum(term) FROM colocate.member');

	for my $stop (qw(crash stop))
	{
		add_rows('node2');
		$cluster->$stop('node2');
		$cluster->start('node2');
		is($cluster->query('node2', $COUNT), $rows, "it serves after a $stop");
	}
	is($cluster->query('node1', 'SELECT sum(term) FROM colocate.member'), $terms, 'in its term');
};

subtest 'it has the only copy of some partitions' => sub {
	$cluster->query(
		'node1', 'CREATE TABLE lone (k int, id int PRIMARY KEY) COLOCATE BY (k);
				  INSERT INTO lone SELECT i, -i FROM generate_series(101, 150) i');
	my $k       = key_on($cluster, 'lone', 'node2');
	my $backup  = $cluster->base_backup('node2');
	my $ACCEPT  = q{SELECT colocate.accept_loss('node2')};
	my $PROBLEM = q{SELECT state, problem LIKE '%accept_loss%' FROM colocate.nodes WHERE name = 'node2'};

	like($cluster->error('node1', $ACCEPT), qr/55000: node "node2" has lost nothing/, 'not yet');
	$cluster->query('node1', "INSERT INTO lone SELECT $k, i FROM generate_series(1, 20) i");
	add_rows('node1');
	$cluster->stop('node2');
	$cluster->replace_data('node2', $backup);
	$cluster->start('node2');

	ok($cluster->poll('node1', $PROBLEM, 'fenced|t'), 'it waits, and the view says for what');
	$cluster->restart('node2');
	like($cluster->error('node2', 'TABLE lone'), qr/57P03.*put back from an older copy/, 'it refuses');
	like($cluster->error('node1', 'TABLE lone'), qr/08006/, 'and so do the others');
	ok($cluster->poll('node1', 'UPDATE t SET k = k; SELECT true'), 'replicated tables go on');
	is($cluster->query('node1', $PROBLEM), 'fenced|t', 'it still waits');

	$cluster->query('node3', $ACCEPT);
	ok(all_in_sync($cluster), 'once the loss is accepted, all is in order');
	is($cluster->query('node2', 'SELECT count(*) FROM lone'), '50', 'with the rows of the copy');
	is($cluster->query('node2', $COUNT), $rows, 'and all that had a replica');
	is($cluster->error('node1', "INSERT INTO lone SELECT $k, i FROM generate_series(1, 20) i"),
		'', 'the keys of the lost rows are free');
};

# node1 knows of later commits of node3, and that it has been fenced itself.
subtest 'it was the last one that was not fenced' => sub {
	$cluster->query(
		'node1', 'DROP TABLE lone, t; CREATE ZONE everywhere WITH REPLICAS = ALL, PARTITIONS = 2;
				  CREATE TABLE r (k int PRIMARY KEY) ZONE everywhere; INSERT INTO r VALUES (1)');
	my $backup = $cluster->base_backup('node3');
	my $ACCEPT = q{SELECT colocate.accept_loss('node3')};

	like($cluster->error('node3', $ACCEPT), qr/55000.*is not fenced/, 'it overrules nobody');
	$cluster->query('node3', 'INSERT INTO r VALUES (2)');
	$cluster->stop($_) for qw(node1 node2);
	$cluster->query('node3', "SELECT colocate.fence_node('$_', force => true)") for qw(node1 node2);

	# Whoever takes a node back needs this row, so nobody does.
	my $blocker = $cluster->session('node3');
	$blocker->query('BEGIN; SELECT FROM colocate.cluster FOR UPDATE');
	$cluster->start($_) for qw(node1 node2);
	ok($cluster->poll($_, 'SELECT count(*) FROM colocate.fenced_member', '2'), "$_ hears of it")
	  for qw(node1 node2);

	$cluster->crash('node3');
	$cluster->replace_data('node3', $backup);
	$cluster->start('node3');
	ok( $cluster->poll('node3', "$ACCEPT; SELECT true", "\nt")
		  && all_in_sync($cluster),
		'an operator lets it go on, and it takes the others back');
	is($cluster->query('node1', 'TABLE r'), '1', 'with what it has');
};

done_testing();
