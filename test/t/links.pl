# Links that break, hang or are refused give a timely error, and the session goes on.
use strict;
use warnings;
use Test::More;
use TestCluster qw(slurp);
use TestFaults qw(key_on);

my $cluster = TestCluster->new(settings => { 'colocate.node_timeout' => '2s' });
$cluster->query(
	'node1', 'CREATE ZONE z WITH PARTITIONS=6;
			  CREATE TABLE t (k int PRIMARY KEY, v int) ZONE z;
			  INSERT INTO t SELECT k, 0 FROM generate_series(1, 30) k');
my %key = map { $_ => key_on($cluster, 't', $_) } $cluster->nodes;
my $client = $cluster->session('node1');
my $links = "pg_stat_activity WHERE application_name = 'colocate'";
my $count = 'SELECT count(*) FROM t';

sub end_links
{
	my ($node) = @_;
	return $cluster->query($node, "SELECT pg_terminate_backend(pid, 60000) FROM $links");
}

subtest 'an idle link is replaced unnoticed' => sub {
	$client->query($count);
	$cluster->restart('node2');
	is($client->query($count), '30', 'after a restart');
};

subtest 'a link that is lost with a write fails the transaction' => sub {
	$client->query('BEGIN; UPDATE t SET v = 1');
	end_links('node2');
	like($client->error('COMMIT'), qr/08006.*"node2"/, 'at the commit');

	$client->query('BEGIN; UPDATE t SET v = 1; SAVEPOINT s');
	end_links('node2');
	like($client->error('UPDATE t SET v = 2'), qr/08006.*"node2"/, 'or at its next use');
	like($client->error('ROLLBACK TO s; COMMIT'), qr/08006.*"node2"/, 'which no savepoint undoes');
	is($client->query('SELECT max(v) FROM t'), '0', 'nothing was written');
};

subtest 'a link is lost in the middle of a result' => sub {
	$client->query(
		"CREATE TABLE wide (k int, filler text) COLOCATE BY (k) ZONE z;
		 INSERT INTO wide SELECT k, repeat('x', 1000) FROM generate_series(1, 20000) k;
		 BEGIN; DECLARE c CURSOR FOR SELECT * FROM wide; MOVE 1 c");
	end_links('node3');
	like($client->error('MOVE ALL c'), qr/08006.*"node3"/, 'an error, not a short answer');
	is($client->query('ROLLBACK; SELECT count(*) FROM wide'), '20000', 'the session goes on');
};

subtest 'remote work stops with the statement' => sub {
	my $holder = $cluster->session('node2');
	my $update = "UPDATE t SET v = 9 WHERE k = $key{node2}";
	my $waiting = 'SELECT count(*) FROM pg_locks WHERE NOT granted';

	$holder->query("BEGIN; $update");
	$client->query("BEGIN; INSERT INTO wide VALUES ($key{node2}, 'kept'); SAVEPOINT s");
	like($client->error("SET LOCAL statement_timeout = 300; $update"), qr/57014/, 'on a timeout');
	is($cluster->query('node2', $waiting), '0', 'the node has stopped waiting');
	like($client->error("ROLLBACK TO s; SET LOCAL lock_timeout = 50; $update"),
		qr/55P03/, 'lock_timeout holds there');
	is($client->query("ROLLBACK TO s; COMMIT; SELECT count(*) FROM wide WHERE filler = 'kept'"),
		'1', 'and the work before the savepoint commits');

	for my $function (qw(pg_cancel_backend pg_terminate_backend))
	{
		my $victim = $cluster->session('node1');
		my $pid = $victim->query('SELECT pg_backend_pid()');

		$victim->start($update);
		$cluster->poll('node2', $waiting, '1');
		$cluster->query('node1', "SELECT $function($pid)");
		ok($cluster->poll('node2', $waiting, '0'), "on $function");
	}
	$holder->query('ROLLBACK');
};

subtest 'a node hangs' => sub {
	my ($postmaster) = slurp($cluster->data_folder('node3') . '/postmaster.pid') =~ /^(\d+)/;
	$client->query($count);
	my @pids = ($postmaster, split /\n/, $cluster->query('node3', "SELECT pid FROM $links"));

	kill 'STOP', @pids;
	my $on_old_link = $client->error($count);
	my $on_new_link = $client->error("UPDATE t SET v = 1 WHERE k = $key{node3}");
	kill 'CONT', @pids;

	like($on_old_link, qr/08006.*"node3".*node_timeout/s, 'an open link gives up');
	like($on_new_link, qr/0800[16].*"node3"/, 'and so does a new one');
	$cluster->query('node3', 'SELECT 1');
	is($client->query($count), '30', 'the session uses it once it is back');
};

subtest 'a node has no connection slot' => sub {
	my $admin = $cluster->session('node2');
	$admin->query('UPDATE pg_database SET datconnlimit = 0 WHERE datname = current_database()');
	end_links('node2');
	like($client->error("SET colocate.slot_timeout = 100; $count"),
		qr/08006.*"node2".*too many connections/s, 'the error says so');
	$admin->query('UPDATE pg_database SET datconnlimit = -1 WHERE datname = current_database()');
	is($client->query($count), '30', 'the session reconnects');
};

subtest 'only a member gets a link' => sub {
	like($cluster->error('node2', 'SHOW colocate.link'), qr/42501/, 'not even a superuser does');

	# The password still works, as any would under trust authentication.
	$cluster->query('node2', 'UPDATE colocate.secret SET secret = reverse(secret)');
	like($cluster->error('node1', $count), qr/"node2".*not a member/s, 'the secret must be proved');
	$cluster->query('node2', 'UPDATE colocate.secret SET secret = reverse(secret)');
};

subtest 'work from before a failover is refused' => sub {
	$client->query('BEGIN; UPDATE t SET v = 7');
	$cluster->query('node2', 'UPDATE colocate.cluster SET barrier = epoch + 1');
	like($client->error('COMMIT'), qr/40001.*failed over/, 'at the commit');
	like($client->error($count), qr/40001.*failed over/, 'and in a request');
	$cluster->query('node2', 'UPDATE colocate.cluster SET barrier = 0');
};

subtest 'nothing is left behind' => sub {
	undef $client;
	ok($cluster->poll($_, "SELECT count(*) FROM $links", '0'), "no link on $_") for $cluster->nodes;
};

done_testing();
