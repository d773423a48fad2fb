# What clients and readers see while a commit is unfinished, or its outcome is unknown.
# requires: fault points
use strict;
use warnings;
use Test::More;
use TestCluster;
use TestFaults qw(disarm run_until key_on all_settled);

my $cluster =
  TestCluster->new(settings => { 'colocate.node_timeout' => '2s', 'colocate.show_leaves' => 'on' });
$cluster->query(
	'node1', 'CREATE ZONE z WITH PARTITIONS=6;
			  CREATE TABLE t (k int PRIMARY KEY, v int) ZONE z;
			  INSERT INTO t SELECT k, 0 FROM generate_series(1, 30) k');
my %key = map { $_ => key_on($cluster, 't', $_) } $cluster->nodes;
my $doubt = 'SELECT coordinator, nodes, blocks_reads, reason FROM colocate.in_doubt';

sub value_on
{
	my ($node) = @_;
	return $cluster->query($node, "SELECT v FROM t WHERE k = $key{$node}");
}

subtest 'recovery leaves live and foreign transactions alone' => sub {
	$cluster->query('node2', "BEGIN; SELECT 1; PREPARE TRANSACTION 'theirs'");
	my $client = run_until($cluster, 'UPDATE t SET v = 1', 'node1', 'before-decision');

	ok( $cluster->poll(
			'node2', $doubt, 'node1|{node1,node2,node3}|f|the coordinator has not decided yet'),
		'the view says why it waits');
	is($cluster->query('node2', 'SELECT max(v) FROM t'), '0', 'reads go on');
	disarm($cluster, 'node1', 'before-decision');
	is(($client->finish)[1], '', 'the commit succeeds');
	is($cluster->query('node3', 'SELECT min(v) FROM t'), '1', 'on every node');
	is($cluster->error('node2', "COMMIT PREPARED 'theirs'"), '', 'the other is still there');
};

subtest 'the coordinator is down, and nobody has committed' => sub {
	my $client = run_until($cluster, 'UPDATE t SET v = 2', 'node1', 'before-decision');

	$cluster->crash('node1');
	disarm($cluster, 'node1', 'before-decision');
	ok( $cluster->poll(
			'node2', $doubt,
			'node1|{node1,node2,node3}|f|the coordinator is down, and no other node has committed'),
		'it cannot have been acknowledged');
	is(value_on('node2'), '1', 'so reads go on');

	$cluster->start('node1');
	ok(all_settled($cluster), 'it is settled when that returns');
	is($cluster->query('node2', 'SELECT max(v) FROM t'), '1', 'by a rollback');
};

subtest 'the coordinator is down, and a participant has committed' => sub {
	my $client = run_until($cluster, 'UPDATE t SET v = 3', 'node2', 'before-commit-prepared');

	$cluster->crash('node2');
	like(($client->finish)[1], qr/FATAL:  08007.*"node2"/s, 'node2 could serve without it');
	is(value_on('node1') . value_on('node3'), '33', 'though it shows where it has committed');
	$cluster->crash('node1');
	disarm($cluster, 'node2', 'before-commit-prepared');
	$cluster->start('node2');
	ok($cluster->poll('node2', "SELECT v FROM t WHERE k = $key{node2}", '3'),
		'node2 learns of it from node3');
	$cluster->start('node1');
};

subtest 'the only participant is lost after the decision' => sub {
	my $client = run_until($cluster, "UPDATE t SET v = 4 WHERE k IN ($key{node1}, $key{node2})",
		'node2', 'before-commit-prepared');

	$cluster->crash('node2');
	like(($client->finish)[1], qr/FATAL:  08007.*"node2"/s, 'the commit is not acknowledged');
	disarm($cluster, 'node2', 'before-commit-prepared');
	$cluster->start('node2');
	ok(all_settled($cluster), 'it is settled');
	is(value_on('node1') . value_on('node2'), '44', 'and takes effect');
};

subtest 'the only writer is lost during its commit' => sub {
	for my $step ([ 'before-commit', 4 ], [ 'after-commit', 5 ])
	{
		my ($point, $value) = @$step;
		my $client = run_until($cluster, "UPDATE t SET v = 5 WHERE k = $key{node2}", 'node2', $point);

		$cluster->crash('node2');
		like(($client->finish)[1], qr/ERROR:  08007.*"node2"/s, "$point: the outcome is unknown");
		disarm($cluster, 'node2', $point);
		$cluster->start('node2');
		is($client->query("SELECT v FROM t WHERE k = $key{node2}"),
			$value, "$point: the session can look it up");
	}
};

subtest 'a participant never hears of the decision' => sub {
	my $client = run_until($cluster, 'UPDATE t SET v = 6', 'node2', 'before-commit-prepared');

	is(($client->finish)[1], '', 'its own node takes the transaction from it');
	is(value_on('node2'), '6', 'and commits it');
	disarm($cluster, 'node2', 'before-commit-prepared');
};

subtest 'VACUUM FULL waits for a branch, and recovery not for it' => sub {
	my $client = run_until($cluster, 'UPDATE t SET v = 0', 'node1', 'before-decision');
	my $vacuum = $cluster->session('node2');

	$cluster->crash('node1');
	disarm($cluster, 'node1', 'before-decision');
	$vacuum->start('VACUUM FULL colocate.commit_record');
	ok($cluster->poll('node2', q{SELECT count(*) FROM pg_locks
								 WHERE NOT granted AND mode = 'AccessExclusiveLock'}, '1'), 'it waits');
	$cluster->start('node1');
	is(($vacuum->finish)[1], '', 'and ends');
	ok(all_settled($cluster), 'the branch is settled');
};

subtest 'a deadlock through a prepared transaction' => sub {
	my $older = $cluster->session('node1');
	my $younger = $cluster->session('node3');
	my $leaf = $younger->query(
		"CREATE ZONE everywhere WITH REPLICAS = ALL;
		 CREATE TABLE r (k int PRIMARY KEY) ZONE everywhere;
		 INSERT INTO r VALUES (1);
		 SELECT oid::regclass FROM pg_class WHERE relname = 'r' AND oid <> 'r'::regclass");

	# A lock on node3's backup lets the other transaction prepare on node2 only.
	$older->query('BEGIN; UPDATE t SET v = 7');
	$younger->query("BEGIN; SELECT FROM $leaf FOR UPDATE");
	$older->start('DELETE FROM r; COMMIT');
	ok($cluster->poll('node2', 'SELECT count(*) FROM pg_prepared_xacts', '1'), 'arises');
	like($younger->error("UPDATE t SET v = 8 WHERE k = $key{node2}"), qr/40P01/, 'is broken');
	is(($older->finish)[1], '', 'and the other commits');
};

done_testing();
