# The views of sessions, lock waits and sizes, while sessions are blocked and nodes are silent.
# requires: fault points
use strict;
use warnings;
use Test::More;
use TestCluster qw(slurp);
use TestFaults qw(arm await_point disarm key_on);

my $cluster = TestCluster->new(settings => { 'colocate.node_timeout' => '2s' });
my $password = $cluster->password;
$cluster->query(
	'node1', qq{
	CREATE ROLE alice LOGIN PASSWORD '$password';
	CREATE ROLE bob LOGIN PASSWORD '$password';
	CREATE ZONE once WITH PARTITIONS = 3;
	CREATE ZONE twice WITH PARTITIONS = 3, REPLICAS = 2;
	CREATE TABLE t (k int PRIMARY KEY, v int) ZONE once;
	CREATE TABLE safe (k int) COLOCATE BY (k) ZONE twice;
	INSERT INTO t SELECT k, 0 FROM generate_series(1, 30) k;
	INSERT INTO safe SELECT generate_series(1, 30);
	GRANT ALL ON t TO alice, bob});
my $key = key_on($cluster, 't', 'node3');
my $partition = $cluster->query('node1', "SELECT colocate.partition_of('t', $key)");
my $update = "UPDATE t SET v = v + 1 WHERE k = $key";

my $alice = $cluster->session('node1', user => 'alice');
my $bob = $cluster->session('node2', user => 'bob');
my $alice_pid = $alice->query('SELECT pg_backend_pid()');
my $bob_pid = $bob->query('SELECT pg_backend_pid()');

sub await_wait
{
	my ($columns, $expected, $name) = @_;
	return ok($cluster->poll('node1', "SELECT $columns FROM colocate.lock_waits", $expected), $name);
}

subtest 'two sessions want a row of a third node' => sub {
	$alice->query('BEGIN');
	$alice->query($update);
	$bob->start($update);
	await_wait(
		'node, locktype, mode, relation, partition, wait_start <= now(), session_node, session_pid, usename,
		 query, blocking_session_node, blocking_session_pid, blocking_usename, blocking_state, blocking_query',
		"node3|transactionid|ShareLock|public.t|$partition|t|node2|$bob_pid|bob|$update\n;"
		  . "|node1|$alice_pid|alice|idle in transaction|$update\n;",
		'the wait is told by table and sessions');

	my $of_bob = "SELECT node, backend_type, usename, state, wait_event_type, query
		FROM colocate.stat_activity WHERE (session_node, session_pid) = ('node2', $bob_pid) ORDER BY node";
	is( $cluster->query('node3', $of_bob),
		"node2|client backend|bob|active|Extension|$update\n;\nnode3|colocate link|bob|active|Lock|$update\n;",
		'a link shows its own wait and the statement of its session');
	is( $alice->query($of_bob),
		"node2||bob|||<insufficient privilege>\nnode3||bob|||<insufficient privilege>",
		'another role sees neither');
	is( $alice->query('SELECT query, blocking_state FROM colocate.lock_waits'),
		'<insufficient privilege>|active',
		'and of a wait only its own side');
	is( $alice->query(
			q{SELECT node, state FROM colocate.stat_activity WHERE usename = 'alice' AND backend_xid IS NOT NULL
			  AND node = 'node3'}),
		'node3|active',
		'a role sees its own links');
	$cluster->query('node1', 'GRANT pg_read_all_stats TO alice');
	is($alice->query('SELECT query FROM colocate.lock_waits'), "$update\n;", 'pg_read_all_stats sees all');
	is($cluster->query('node1', "SELECT count(DISTINCT node) FROM colocate.stat_activity
								 WHERE backend_type LIKE 'colocate %' AND backend_type <> 'colocate link'"),
		3, 'workers are listed');
};

subtest 'signals' => sub {
	my $cancel = "SELECT colocate.cancel_backend('node2', $bob_pid)";
	my $other = $cluster->session('node3', user => 'alice');

	like($other->error($cancel), qr/42501/, 'not to the session of another role');
	like($other->error("SELECT colocate.cancel_backend('node9', 1)"), qr/node "node9" does not exist/, 'nor to no node');
	is($other->query("SELECT colocate.terminate_backend('node2', 0)"), 'f', 'a wrong pid gives false');
	like($other->messages, qr/PID 0 is not a PostgreSQL/, "with PostgreSQL's warning");
	is($cluster->session('node1', user => 'bob')->query($cancel), 't', 'a role cancels its own session');
	like(($bob->finish)[1], qr/57014/, 'whose wait on a third node ends');

	$cluster->query('node2', 'REVOKE ALL ON FUNCTION pg_cancel_backend FROM PUBLIC');
	like($cluster->session('node1', user => 'bob')->error($cancel),
		qr/permission denied for function pg_cancel_backend/, "it takes the right to PostgreSQL's function");

	$bob->start($update);
	await_wait('count(*)', '1', 'it waits again');
	is( $cluster->query('node3',
			'SELECT colocate.terminate_backend(blocking_session_node, blocking_session_pid, 60000) FROM colocate.lock_waits'),
		't', 'the blocker is ended');
	is(($bob->finish)[1], '', 'and its locks are free');
};

subtest 'a prepared transaction blocks' => sub {
	my $writer = $cluster->session('node1');
	my $pid = $writer->query('SELECT pg_backend_pid()');

	arm($cluster, 'node1', 'before-decision');
	$writer->start('UPDATE t SET v = 0');
	await_point($cluster, 'node1', 'before-decision');
	$bob->start($update);
	await_wait(
		"node, relation, blocking_pid, blocking_gid LIKE 'colocate:%', blocking_session_pid, blocking_query",
		"node3|public.t||t|$pid|UPDATE t SET v = 0\n;",
		'a part of a commit is tied to its session');
	disarm($cluster, 'node1', 'before-decision');
	is(($writer->finish)[1] . ($bob->finish)[1], '', 'both finish');

	$cluster->query('node2', "CREATE TABLE only_here (k int); GRANT ALL ON only_here TO bob");
	$cluster->query('node2', "BEGIN; LOCK only_here; PREPARE TRANSACTION 'theirs'");
	$bob->start('TABLE only_here');
	await_wait(
		'node, locktype, relation, partition, blocking_gid, blocking_session_node',
		'node2|relation|public.only_here||theirs|',
		"a user's own has only its name");
	$cluster->query('node2', "ROLLBACK PREPARED 'theirs'");
	$bob->finish;
};

my $skew = 'SELECT name, rows, bytes, node_skew FROM colocate.table_skew ORDER BY name::text';

subtest 'DDL is under way' => sub {
	my ($first, $second) = map { $cluster->session($_) } qw(node2 node3);

	ok($cluster->poll('node1', $skew, "safe|30|24576|1.00\nt|30|73728|1.00"), 'sizes before');
	$first->query('BEGIN; TRUNCATE t');
	$second->start('CREATE ZONE third');
	await_wait('node, locktype, session_node, blocking_session_node',
		'node1|colocate ddl|node3|node2', 'other DDL waits');
	is($cluster->query('node1', $skew), "safe|30|24576|1.00\nt|30||", 'a locked table has rows but no size');
	$first->query('ROLLBACK');
	$second->finish;
};

subtest 'a node hangs, and then is down' => sub {
	my $watcher = $cluster->session('node1');
	my $nodes = "SELECT string_agg(DISTINCT node, ' ') FROM colocate.stat_activity";
	my ($postmaster) = slurp($cluster->data_folder('node3') . '/postmaster.pid') =~ /(\d+)/;
	my $link = $watcher->query(
		"SELECT pid FROM colocate.stat_activity
		 WHERE node = 'node3' AND (session_node, session_pid) = ('node1', pg_backend_pid())");

	kill 'STOP', $postmaster, $link;
	is($watcher->query($nodes), 'node1 node2', 'the others are listed');
	kill 'CONT', $postmaster, $link;
	like($watcher->messages, qr/node "node3" did not answer, so its processes are left out/, 'with a warning');

	$cluster->stop('node3');
	is($watcher->query('SELECT count(*) FROM colocate.lock_waits'), 0, 'lock waits are read');
	$watcher->query('SELECT max(k) FROM safe');
	is($watcher->query("SELECT calls FROM colocate.stat_exchanges WHERE statement = 'SELECT max(k) FROM safe'"),
		1, 'a statement is counted once');
	is($watcher->query('SELECT count(*) FROM colocate.advice'), 0, 'advice is given');
	is($watcher->query($skew), "safe|30|24576|1.00\nt|||", 'backups stand in, and no sum lacks a part');
	is( $watcher->query(
			"SELECT node, sum(table_size) FROM colocate.partition_sizes WHERE name = 't'::regclass GROUP BY 1 ORDER BY 1"),
		"node1|8192\nnode2|8192\nnode3|",
		'its replicas have no size');
	like($watcher->error("SELECT colocate.cancel_backend('node3', 1)"),
		qr/could not connect to node "node3"/, 'a signal fails');
};

done_testing();
