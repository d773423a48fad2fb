# An idle session gives up its links and loses nothing by it, and one that finds no slot waits.
use strict;
use warnings;
use Test::More;
use TestCluster qw(wait_until);
use TestFaults qw(key_on);

my $cluster = TestCluster->new(
	settings => { max_connections => 24, log_connections => 'on', 'colocate.link_idle_timeout' => 0 });
$cluster->query(
	'node1', "CREATE ZONE z WITH PARTITIONS = 6;
			  CREATE TABLE t (k int PRIMARY KEY, v int) ZONE z;
			  INSERT INTO t SELECT k, 31 - k FROM generate_series(1, 30) k;
			  CREATE SEQUENCE s;
			  CREATE ROLE app LOGIN PASSWORD '@{[ $cluster->password ]}'; GRANT ALL ON t TO app");
my $key   = key_on($cluster, 't', 'node2');
my $links = q{pg_stat_activity WHERE application_name = 'colocate'};
my $count = 'SELECT count(*) FROM t';

sub links_are_gone
{
	return !grep { !$cluster->poll($_, "SELECT count(*) FROM $links", '0') } $cluster->nodes;
}

sub hasty_session
{
	my $session = $cluster->session('node1');
	$session->query('SET colocate.link_idle_timeout = 1');
	return $session;
}

subtest 'a session keeps its state' => sub {
	my $client = hasty_session();
	my $drawn  = $client->query(
		"SET app.tenant = 'shop'; SET plan_cache_mode = force_generic_plan; LISTEN news;
		 PREPARE p(int) AS SELECT v FROM t WHERE k = \$1; SELECT nextval('s')");
	$client->query(
		"EXECUTE p($key); SELECT pg_advisory_lock(7);
		 DECLARE c CURSOR WITH HOLD FOR SELECT k FROM t ORDER BY k; MOVE 28 c");
	ok(links_are_gone(), 'when its links are gone');

	is($client->query("EXECUTE p($key)"), 31 - $key, 'a prepared statement');
	is($client->query('FETCH ALL c'), "29\n30", 'a held cursor');
	is($client->query(q{SELECT currval('s')}), $drawn, "a sequence's value");
	ok(links_are_gone(), 'and again');
	is($cluster->query('node2', 'NOTIFY news; SELECT pg_try_advisory_lock(7)'), 'f', 'an advisory lock');
	like($client->query('SELECT'), qr/notification "news"/, 'a channel');
	is( $client->query(
			q{SELECT string_agg(s, ' ') FROM colocate.run_on_nodes(
				$$SELECT current_setting('app.tenant')$$) r(s text)}),
		'shop shop shop',
		'a setting');
};

subtest 'links are given up' => sub {
	my $client = hasty_session();
	$client->query('SET colocate.shuffle = always; SELECT count(*) FROM t a JOIN t b ON a.v = b.k');
	ok(links_are_gone(), 'after a shuffle');
	like($client->error("BEGIN; $count; SELECT 1 / 0; SELECT 1; ROLLBACK"), qr/25P02/, 'two errors');
	ok(links_are_gone(), 'after a failed transaction');
};

subtest 'but not under a transaction' => sub {
	my $client = hasty_session();
	$client->query("$count; BEGIN; UPDATE t SET v = -v WHERE k = $key");
	ok($cluster->poll('node3', "SELECT count(*) FROM $links", '0'), 'only the link that it does not use');
	is($client->query('COMMIT; SELECT count(*) FROM t WHERE v < 0'), '1', 'so it commits');
};

subtest 'nor after a job' => sub {
	my $client = hasty_session();
	my $run_at = sub { "SELECT * FROM colocate.run_at('t', $key, \$\$SELECT $_[0]\$\$) r(n bigint)" };
	my $drawn  = $client->query('BEGIN; ' . $run_at->("nextval('s')") . '; ROLLBACK');
	$client->query($count);
	ok($cluster->poll('node3', "SELECT count(*) FROM $links", '0'), 'only the link that has run none');
	is(join('', $client->attempt($run_at->("currval('s')"))), $drawn, 'so the next finds what it left');
};

subtest 'a statement may come just as they are' => sub {
	my $client = hasty_session();
	my $before = $client->query('SELECT sum(v) FROM t');
	$client->query(join '', map { "UPDATE t SET v = v + 1; SELECT pg_sleep($_ / 1000.0);" } 30 .. 69);
	is($client->query('SELECT sum(v) FROM t'), $before + 40 * 30, 'and runs once');
};

subtest 'a session that finds no slot' => sub {
	ok(links_are_gone(), 'at first there are no links');
	my $get = "SELECT k FROM t WHERE k = $key";
	my ($waiter, @holders, $error);
	for (1 .. 24)
	{
		$waiter = $cluster->session(@holders % 2 ? 'node1' : 'node3', user => 'app');
		last if $error = $waiter->error("SET colocate.slot_timeout = 1000; BEGIN; $get FOR SHARE");
		push @holders, $waiter;
	}
	like($error, qr/0800[16].*"node2".*slots are reserved/s, 'fails in the end');
	is($waiter->error("ROLLBACK; BEGIN; SELECT pg_current_xact_id(); $get FOR SHARE"),
		'', 'unless it has written, so that the others may be waiting for it');
	like($waiter->error("ROLLBACK; SET colocate.slot_timeout = '1h'; SET statement_timeout = 200; $get"),
		qr/57014/, 'can be canceled');

	my $logged  = length $cluster->server_log('node2');
	my $news    = sub { substr $cluster->server_log('node2'), $logged };
	my @clients = map { $cluster->session('node2', user => 'app') } 1 .. 4;
	ok(wait_until(sub { (() = $news->() =~ /identity="app"/g) == @clients }), 'clients wait too');
	is($cluster->error('node2', 'SELECT'), '', 'a superuser logs in');
	unlike($news->(), qr/slots are reserved/, 'ahead of them');

	# Each that leaves frees the slot that it waited in, which may be enough for the last.
	ok(grep({ $_->error('SELECT') =~ /slots are reserved/ } @clients), 'and they give up');

	$waiter->query('RESET statement_timeout');
	$waiter->start("BEGIN; $get FOR SHARE");
	$holders[0]->query('COMMIT');
	is(join('', $waiter->finish), $key, 'gets that of an idle session');

	$waiter->query('COMMIT');
	my $client = $cluster->session('node2', user => 'app');
	is($client->error('SELECT'), '', 'and so does a client');
};

done_testing();
