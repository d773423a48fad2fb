# A commit shows only when no fence can undo it, and then none does.
# requires: fault points
use strict;
use warnings;
use Test::More;
use TestCluster qw(wait_until);
use TestFaults qw(arm await_point disarm run_until key_with all_in_sync);

my %SETTINGS = ('colocate.lease_timeout' => '3s', 'colocate.node_timeout' => '3s');
my $WAITING  = q{SELECT count(*) FROM pg_stat_activity
				 WHERE wait_event = 'Extension' AND query LIKE 'SELECT v FROM t%'};
my $CUT_LINKS = q{SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
				  WHERE application_name = 'colocate'};
my $cluster;

sub form
{
	my ($replicas, @options) = @_;
	$cluster->stop if $cluster;
	$cluster = TestCluster->new(@options, settings => \%SETTINGS);
	return $cluster->query(
		'node1', "CREATE ZONE z WITH REPLICAS = $replicas, PARTITIONS = 6;
				  CREATE TABLE t (k int PRIMARY KEY, v int) ZONE z;
				  CREATE TABLE other (k int PRIMARY KEY) ZONE z;
				  INSERT INTO t SELECT k, 0 FROM generate_series(1, 1000) k");
}

# A worker that is held neither asks about a commit, nor tells anyone of it.
sub hold_worker
{
	my ($node) = @_;
	arm($cluster, $node, 'before-cleaning');
	return await_point($cluster, $node, 'before-cleaning');
}

# node1 needs its worker once more after its return, before a test may hold that.
sub is_back
{
	my ($name) = @_;
	return ok(all_in_sync($cluster) && $cluster->poll('node1', 'UPDATE t SET v = v; SELECT true'), $name);
}

form(2);
my $k    = key_with($cluster, 't', 'node1', 'node2');
my $READ = "SELECT v FROM t WHERE k = $k";

subtest 'nobody sees what only the coordinator has committed' => sub {
	hold_worker($_) for qw(node1 node2);
	my $client = run_until($cluster, "UPDATE t SET v = 1 WHERE k = $k", 'node1', 'after-decision');
	my $reader = $cluster->session('node1');

	$reader->start($READ);
	ok($cluster->poll('node1', $WAITING, '1'), 'a reader waits');
	is($cluster->query('node1', "SELECT count(*) FROM other WHERE k = $k"), '0', 'others do not');
	ok( $cluster->poll(
			'node1', 'SELECT blocks_reads, reason FROM colocate.in_doubt',
			't|it has committed here, but too few other nodes know that'),
		'the view says why');

	$cluster->crash('node1');
	isnt(($reader->finish)[1], '', 'the reader never gets the row');
	disarm($cluster, 'node1', $_) for qw(after-decision before-cleaning);
	disarm($cluster, 'node2', 'before-cleaning');
	$cluster->query('node2', q{SELECT colocate.fence_node('node1')});
	is($cluster->query('node2', $READ), '0', 'which the others roll back');
	$cluster->start('node1');
	is_back('the coordinator comes back');
	is($cluster->query('node1', $READ), '0', 'without it');
};

# A client would take that error for proof that its first try has succeeded.
subtest 'nor does a unique violation tell of it' => sub {
	my $INSERT = "INSERT INTO other VALUES ($k)";
	my $client = run_until($cluster, $INSERT, 'node1', 'before-decision');
	my $retry  = $cluster->session('node1');

	$retry->start($INSERT);
	ok($cluster->poll('node1', 'SELECT count(*) FROM pg_locks WHERE NOT granted', '1'), 'a retry');
	hold_worker($_) for qw(node1 node2);
	$cluster->query('node2', $CUT_LINKS);
	disarm($cluster, 'node1', 'before-decision');
	like(($client->finish)[1], qr/08007/, 'the outcome is unknown');
	like(($retry->finish)[1], qr/55000/, 'and the retry learns no more');
	disarm($cluster, $_, 'before-cleaning') for qw(node1 node2);
	like($retry->error($INSERT), qr/23505/, 'until it is final');
};

# node2 is down from after it has prepared until node1 is gone, so only node3 can tell it.
sub outlives_coordinator
{
	my ($value) = @_;
	is($cluster->query('node1', $READ), $value, 'it is read, though the other writer is down');
	$cluster->crash('node1');
	$cluster->start('node2');
	ok($cluster->poll('node2', 'SELECT count(*) FROM colocate.in_doubt', '0'), 'that settles it');
	$cluster->query('node3', q{SELECT colocate.fence_node('node1')});
	is($cluster->query('node3', $READ), $value, 'as committed');
	$cluster->start('node1');
	return is_back('all agree');
}

subtest 'a third node takes note of a commit' => sub {
	my $client =
	  run_until($cluster, "UPDATE t SET v = 2 WHERE k = $k", 'node2', 'before-commit-prepared');

	$cluster->crash('node2');
	disarm($cluster, 'node2', 'before-commit-prepared');
	like(($client->finish)[1], qr/FATAL:  08007/, 'it is not acknowledged');
	outlives_coordinator(2);
};

subtest 'also of one from before a restart' => sub {
	hold_worker($_) for qw(node1 node2);
	my $client = run_until($cluster, "UPDATE t SET v = 3 WHERE k = $k", 'node1', 'after-decision');

	$cluster->crash($_) for qw(node2 node1);
	disarm($cluster, 'node1', $_) for qw(after-decision before-cleaning);
	disarm($cluster, 'node2', 'before-cleaning');
	$cluster->start('node1');
	outlives_coordinator(3);
};

subtest 'ordinary tables keep their place in the order through a restart' => sub {
	my $there = key_with($cluster, 't', 'node2', 'node3');

	$cluster->query($_, 'CREATE TABLE own AS SELECT 0 AS v; CREATE TABLE aside AS SELECT 0 AS v') for qw(node1 node2);
	hold_worker('node1');
	$cluster->query('node1', "BEGIN; UPDATE own SET v = 1; UPDATE t SET v = 1 WHERE k = $there; COMMIT");
	$cluster->crash($_) for qw(node1 node2);
	disarm($cluster, 'node1', 'before-cleaning');
	arm($cluster, 'node1', 'before-records-final');
	$cluster->start('node1');
	await_point($cluster, 'node1', 'before-records-final');
	is($cluster->query('node1', 'TABLE own'), 1, 'a commit shows at once, though it may not be final');
	like($cluster->error('node1', "SELECT v FROM t WHERE k = $there"), qr/55000/, 'so a read of another node waits');
	disarm($cluster, 'node1', 'before-records-final');
	$cluster->start('node2');
	is_back('until it is');

	my $client = run_until($cluster,
		"BEGIN; UPDATE t SET v = 4 WHERE k = $k;
		 SELECT FROM colocate.run_at('t', $there, 'UPDATE own SET v = 1 RETURNING v') r (v int); COMMIT",
		'node2', 'before-commit-prepared');

	$cluster->crash('node2');
	disarm($cluster, 'node2', 'before-commit-prepared');
	$client->finish;
	is($cluster->query('node1', $READ), 4, 'another commit is seen while its ordinary rows are prepared');
	$cluster->crash($_) for qw(node1 node3);
	$cluster->start('node2');
	like($cluster->error('node2', $_), qr/57P03/, "$_ does not miss them after a restart")
	  for 'TABLE own', 'COPY own TO STDOUT', 'BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE own';
	is($cluster->query('node2', 'TABLE aside'), 0, 'other tables can be read');
	$cluster->start($_) for qw(node1 node3);
	ok($cluster->poll('node2', 'TABLE own', 1), 'and so can this, once it is settled');
	is_back('all agree');
	$cluster->query('node1', "UPDATE t SET v = 3 WHERE k = $k");
};

subtest 'a move copies no commit that is not final' => sub {
	$cluster->query(
		'node1', 'CREATE ZONE one WITH REPLICAS = 2, PARTITIONS = 1;
				  CREATE TABLE moving (k int PRIMARY KEY) ZONE one');
	my $HOLDERS = q{SELECT string_agg(node, ' ' ORDER BY node) FROM colocate.placements
					WHERE zone = 'one' AND state = 'in_sync'};

	is($cluster->query('node1', $HOLDERS), 'node1 node2', 'the partition is on two nodes');
	arm($cluster, 'node1', 'after-first-round');
	$cluster->query('node1', 'ALTER ZONE one SET REPLICAS = 3');
	await_point($cluster, 'node1', 'after-first-round');
	hold_worker($_) for qw(node1 node2);
	my $client = run_until($cluster, 'INSERT INTO moving VALUES (1)', 'node1', 'before-decision');

	$cluster->query('node2', $CUT_LINKS);
	disarm($cluster, 'node1', 'before-decision');
	like(($client->finish)[1], qr/08007/, 'a write commits on the primary alone');
	my $logged = length $cluster->server_log('node1');
	disarm($cluster, 'node1', 'after-first-round');
	ok(wait_until(sub { substr($cluster->server_log('node1'), $logged) =~ /transaction is in doubt/ }),
		'the copy fails rather than take it');
	disarm($cluster, $_, 'before-cleaning') for qw(node1 node2);
	ok($cluster->poll('node1', $HOLDERS, 'node1 node2 node3'), 'and is made later');
};

subtest 'a node that reaches no other stops serving' => sub {
	my $reader = $cluster->session('node1');

	is($reader->query($READ), '3', 'it serves');
	$cluster->crash($_) for qw(node2 node3);
	ok(wait_until(sub { $reader->error($READ) =~ /57P03: node "node1" has no lease/ }),
		'until its promises have run out');
	$cluster->start('node3');
	ok($cluster->poll('node1', $READ, '3'), 'and again when it reaches half of the cluster');
};

SKIP:
{
	skip $ENV{COLOCATE_WITHOUT_ETCD}, 2 if $ENV{COLOCATE_WITHOUT_ETCD};
	form(3, etcd => 1);

	subtest 'a commit is acknowledged once its missing writer is fenced' => sub {
		my $client = run_until($cluster, 'UPDATE t SET v = 1', 'node2', 'before-commit-prepared');

		$cluster->crash('node2');
		disarm($cluster, 'node2', 'before-commit-prepared');
		is(($client->finish)[1], '', 'it succeeds');
		is($cluster->query('node3', q{SELECT state FROM colocate.nodes WHERE name = 'node2'}),
			'fenced', 'after the fence');
		$cluster->start('node2');
		ok(all_in_sync($cluster), 'the writer comes back');
		is($cluster->query('node2', 'SELECT min(v) FROM t'), '1', 'with the commit');
	};

	subtest 'the survivor goes on when two have died in a commit' => sub {
		hold_worker($_) for $cluster->nodes;
		arm($cluster, 'node3', 'before-commit-prepared');
		my $client = run_until($cluster, 'UPDATE t SET v = 2', 'node2', 'after-commit-prepared');
		my $reader = $cluster->session('node2');

		$reader->start('SELECT v FROM t WHERE k = ' . key_with($cluster, 't', 'node2', 'node3'));
		ok($cluster->poll('node2', $WAITING, '1'), 'it does not show on a writer either');
		$cluster->crash($_) for qw(node1 node2);
		disarm($cluster, $_, 'before-cleaning') for $cluster->nodes;
		disarm($cluster, 'node2', 'after-commit-prepared');
		ok($cluster->poll('node3', 'UPDATE t SET v = v + 10; SELECT min(v), max(v) FROM t', '11|11'),
			'the last node rolls it back, and writes');
		disarm($cluster, 'node3', 'before-commit-prepared');
		$cluster->start;
		ok(all_in_sync($cluster), 'the others come back');
		is($cluster->query('node2', 'SELECT min(v), max(v) FROM t'), '11|11', 'without it');
	};
}

done_testing();
