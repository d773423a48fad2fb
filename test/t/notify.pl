# Listeners on every node hear what they would hear on one PostgreSQL.
use strict;
use warnings;
use Test::More;
use TestCluster qw(wait_until);
use TestFaults qw(key_on);

my $cluster = TestCluster->new;

my $SCHEMA = <<'SQL';
CREATE EXTENSION tcn;
CREATE TABLE t (k int PRIMARY KEY, v int);
CREATE TABLE watched (k int PRIMARY KEY);
INSERT INTO t SELECT k, 0 FROM generate_series(1, 30) k;
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN PERFORM pg_notify('a', TG_NAME || NEW.k); RETURN NULL; END $$;
CREATE TRIGGER at_once AFTER UPDATE ON t FOR EACH ROW WHEN (NEW.v = 1) EXECUTE FUNCTION tell();
CREATE CONSTRAINT TRIGGER deferred AFTER UPDATE ON t INITIALLY DEFERRED
    FOR EACH ROW WHEN (NEW.v = 2) EXECUTE FUNCTION tell();
CREATE TRIGGER from_c AFTER INSERT OR DELETE ON watched
    FOR EACH ROW EXECUTE FUNCTION triggered_change_notification('b');
CREATE RULE removed AS ON DELETE TO t DO ALSO NOTIFY b, 'rule';
CREATE FUNCTION run(k int, sql text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE sql; END $$;
CREATE FUNCTION shipped(k int) RETURNS bool LANGUAGE plpgsql IMMUTABLE AS $$
    BEGIN PERFORM pg_notify('a', 'shipped' || k); RETURN true; END $$;
CREATE PROCEDURE steps() LANGUAGE plpgsql AS $$
    BEGIN NOTIFY a, 'same'; UPDATE t SET v = 0; COMMIT; NOTIFY a, 'undone'; ROLLBACK;
    NOTIFY a, 'same'; END $$;
SQL
$cluster->query('node1', 'CREATE DATABASE plain');
$cluster->query('node1', $SCHEMA, dbname => 'plain');
$cluster->query('node1', "CREATE ZONE z WITH PARTITIONS = 6; SET colocate.default_zone = z; $SCHEMA
	SELECT colocate.route_function('run(int, text)', 't', 'k')");
my ($k1, $k2, $k3) = map { key_on($cluster, 't', $_) } $cluster->nodes;

sub listener
{
	my ($node, %options) = @_;
	my $session = $cluster->session($node, %options);
	$session->query('LISTEN a; LISTEN b');
	return $session;
}

# As "channel:payload", and "*" after those that came with that pid.
sub notifications_in
{
	my ($output, $pid) = @_;
	my @heard;
	while ($output =~ /^Asynchronous notification "(\w+)"(?: with payload "(.*)")? .* PID (\d+)\.$/mg)
	{
		push @heard, "$1:" . ($2 // q{}) . ($3 == ($pid // 0) ? '*' : q{});
	}
	return "@heard";
}

# A commit is answered when its notifications are in every queue, so nothing has to be waited for.
sub heard_by
{
	my ($session, $pid) = @_;
	return notifications_in($session->query('SELECT'), $pid);
}

my %plain = map { $_ => listener('node1', dbname => 'plain') } qw(sender listener);
my $sender = listener('node1');
my @listeners = map { listener($_) } $cluster->nodes;

# What the sender itself hears by the end of its statements, its error, and what each listener hears.
sub outcome
{
	my ($sql, $session, @others) = @_;
	my $pid = $session->query('SELECT pg_backend_pid()');
	my ($output, $error) = $session->attempt($sql);
	return [ notifications_in($output, $pid), $error =~ s/\n.*//sr, map { heard_by($_, $pid) } @others ];
}

sub as_on_one_server
{
	my ($name, $sql, $count) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my ($own, $error, $heard) = @{ outcome($sql, @plain{qw(sender listener)}) };
	is(scalar(() = $heard =~ /\*/g), $count, "$name: PostgreSQL sends $count");
	return is_deeply(outcome($sql, $sender, @listeners), [ $own, $error, ($heard) x @listeners ], $name);
}

as_on_one_server(@$_) for (
	[ 'statements and calls', q{NOTIFY a; NOTIFY c; SELECT pg_notify('b', 'é'), pg_notify('a', NULL)}, 3 ],
	[ 'duplicates', q{BEGIN; NOTIFY a, 'x'; NOTIFY b, 'x'; NOTIFY a, 'x'; COMMIT; NOTIFY a, 'x'}, 3 ],
	[ 'a rollback', q{BEGIN; UPDATE t SET v = 1; NOTIFY a; ROLLBACK}, 0 ],
	[
		'savepoints', q{BEGIN; NOTIFY a, '1'; SAVEPOINT s; NOTIFY a, '1'; NOTIFY a, '2'; SAVEPOINT u;
		NOTIFY a, '3'; RELEASE u; ROLLBACK TO s; NOTIFY a, '4'; SAVEPOINT u; NOTIFY a, '2'; COMMIT}, 3
	],
	[
		'compiled code', q{BEGIN; SET LOCAL jit = on; SET LOCAL jit_above_cost = 0; SET LOCAL jit_inline_above_cost = 0;
		SELECT pg_notify('a', i::text) FROM generate_series(1, 2) i; COMMIT}, 2
	],
	[ 'chains', q{BEGIN; NOTIFY a; COMMIT AND CHAIN; NOTIFY b; ROLLBACK AND CHAIN; NOTIFY a; COMMIT}, 2 ],
	[
		'a failed savepoint with work on other nodes', q{BEGIN; NOTIFY a, '1'; SAVEPOINT s; UPDATE t SET v = 1;
		NOTIFY a, '2'; ROLLBACK TO s; DO $$ BEGIN UPDATE t SET v = 1; INSERT INTO t SELECT generate_series(1, 9);
		EXCEPTION WHEN unique_violation THEN NOTIFY b; END $$; COMMIT}, 2
	],
	[ 'a rule', 'DELETE FROM t WHERE k = 30', 1 ],
	[
		'triggers', "BEGIN; UPDATE t SET v = 2 WHERE k = $k2; UPDATE t SET v = 1 WHERE k = $k3;
		NOTIFY b; COMMIT", 3
	],
	[
		'a job that writes on another node',
		"BEGIN; NOTIFY a, '1'; UPDATE t SET v = 0; SELECT run($k2, \$\$NOTIFY a, '2'; NOTIFY a, '1';
		UPDATE t SET v = 1 WHERE k = $k3; SELECT pg_notify('b', '3')\$\$); NOTIFY a, '4'; COMMIT", 5
	],
	[ 'a payload that is too long', q{SELECT pg_notify('a', repeat('x', 8000))}, 0 ],
	[ 'the longest payload', q{SELECT pg_notify('a', repeat('x', 7999))}, 1 ],
	[ 'no channel', q{SELECT pg_notify(NULL, 'x')}, 0 ],
	[ 'a long channel in a job', "SELECT run($k2, \$\$SELECT pg_notify(repeat('x', 64), '')\$\$)", 0 ],
	[ 'a read-only transaction', 'BEGIN READ ONLY; SELECT count(*) FROM t; NOTIFY a; COMMIT', 1 ],
	[ 'a serializable one', "BEGIN ISOLATION LEVEL SERIALIZABLE; UPDATE t SET v = 1 WHERE k = $k2; COMMIT", 1 ],
	[ 'a read that is left unfinished', 'BEGIN; SELECT FROM t LIMIT 1; NOTIFY a; COMMIT', 1 ],
	[ 'a procedure that commits', 'CALL steps()', 2 ],
	[ 'a failure at the commit', q{BEGIN; CREATE TEMP TABLE u (k int UNIQUE INITIALLY DEFERRED);
	INSERT INTO u VALUES (1), (1); NOTIFY a; COMMIT}, 0 ],
	[ 'PREPARE TRANSACTION', q{BEGIN; NOTIFY a; PREPARE TRANSACTION 'p'}, 0 ],
	[ 'many', q{SELECT count(pg_notify('a', (i % 5000)::text)) FROM generate_series(1, 9000) i}, 5000 ],
	[ 'C code', "INSERT INTO watched VALUES ($k1), ($k2), ($k3)", 3 ],
	[ 'C code in a job', "SELECT run($k2, 'DELETE FROM watched WHERE k = $k2')", 1 ],
	[ 'a deferred trigger in a job', "SELECT run($k3, 'UPDATE t SET v = 2 WHERE k = $k3')", 1 ],
	[ 'exception blocks in a job', "SELECT run($k2, \$j\$DO \$\$ BEGIN NOTIFY a, '1';
	BEGIN NOTIFY a, '2'; PERFORM count(*) FROM t; NOTIFY a, '3'; RAISE 'no'; EXCEPTION WHEN others THEN END;
	BEGIN NOTIFY a, '4'; EXCEPTION WHEN others THEN END; END \$\$\$j\$)", 2 ],
	[ 'a job that is rolled back',
	"BEGIN; SAVEPOINT s; SELECT run($k2, 'NOTIFY a'); ROLLBACK TO s; NOTIFY b; COMMIT", 1 ],
	[ 'a function that runs with its row', "BEGIN; SELECT FROM t WHERE k = $k2 AND shipped(k + v * 0);
	SAVEPOINT s; SELECT FROM t WHERE k = $k3 AND shipped(k + v * 0); ROLLBACK TO s; COMMIT", 1 ],
	[ 'UNLISTEN in a job', "SELECT run($k2, 'UNLISTEN a'); NOTIFY a; NOTIFY b", 2 ],
	[ 'LISTEN in a job', "BEGIN; SELECT run($k2, 'LISTEN a'); NOTIFY a; COMMIT", 1 ],
	[ 'LISTEN that is rolled back', 'DISCARD ALL; BEGIN; LISTEN a; ROLLBACK; NOTIFY a', 1 ],
	[ 'LISTEN with writes', 'BEGIN; UPDATE t SET v = 0; NOTIFY a; LISTEN a; LISTEN b; COMMIT', 1 ]);

is($sender->query("SELECT * FROM colocate.run_at('t', $k2, 'SELECT pg_listening_channels()') r (c text)"),
	"a\nb", "a job has the session's channels");

$sender->query(q{SELECT colocate.run_on_nodes($$SELECT pg_notify('a', colocate.node_name())$$)});
is(join(' ', sort split / /, heard_by($_)), 'a:node1 a:node2 a:node3', 'jobs on all nodes at once')
  for @listeners;

subtest 'concurrent senders' => sub {
	my $script = "$ENV{COLOCATE_TEST_DIR}/count.sql";
	open my $file, '>', $script or die "cannot write $script: $!";
	print {$file} "UPDATE t SET v = v + 1 WHERE k = $k2 RETURNING pg_notify('a', v::text), pg_notify('b', v::text);\n",
	  "SELECT pg_notify('b', 'free' || pg_backend_pid());\n";
	close $file;
	$sender->query('UPDATE t SET v = 100');

	my @runs;
	for my $node ($cluster->nodes)
	{
		open $runs[@runs], '-|', $cluster->program('pgbench'), qw(-n -c 2 -t 15 -f), $script,
		  $cluster->conninfo($node)
		  or die "cannot run pgbench: $!";
	}
	for my $run (@runs)
	{
		like(do { local $/ = undef; <$run> }, qr{processed: 30/30}, 'all commit');
		close $run;
	}
	my ($heard, @others) = map { heard_by($_) } $sender, @listeners;
	is(scalar(() = $heard =~ /free/g), 90, 'each is heard once');
	is($heard =~ s/(?<!a:\d{3} )b:free\d+ ?//gr =~ s/ $//r, join(' ', map { "a:$_ b:$_" } 101 .. 190),
		'whole, and in the order of their commits');
	is($_, $heard, 'and in the same order everywhere') for @others;
};

subtest 'nodes that join and leave' => sub {
	$cluster->query($_, 'CREATE DATABASE late') for qw(node1 node2);
	my @early = map { listener($_, dbname => 'late') } qw(node1 node2);
	my ($first, $second) = map { $cluster->conninfo($_) . ' dbname=late' } qw(node1 node2);
	my $session = $cluster->session('node1', dbname => 'late');

	$session->query("CREATE EXTENSION colocate; NOTIFY a, 'alone';
		SELECT colocate.init_cluster('late', 'node1', '$first');
		SELECT colocate.add_node('node2', '$second'); NOTIFY a, 'first'");
	$cluster->query('node2', q{NOTIFY a, 'second'}, dbname => 'late');
	is(heard_by($early[0]), 'a:alone a:first a:second', 'a listener hears a new node');
	is(heard_by($early[1]), 'a:first a:second', 'and one on the new node hears the others');
	is(heard_by($listeners[1]), q{}, 'another database does not');

	$session->query(q{SELECT colocate.remove_node('node2')});
	my $error;
	wait_until(sub { $error = $early[1]->error('SELECT') });
	like($error, qr/08006.*removed/s, 'a listener on a node that is removed is ended');
	like($cluster->error('node2', 'LISTEN a', dbname => 'late'), qr/57P03/, 'and no other begins');

	# A cluster of one has no heartbeat process, so the next one sees the removal for the first time.
	$cluster->poll('node1', q{SELECT count(*) = 0 FROM pg_stat_activity
		WHERE datname = 'late' AND backend_type LIKE '%heartbeat%'});
	$cluster->query('node3', 'CREATE DATABASE late');
	$early[1] = listener('node3', dbname => 'late');
	my $third = $cluster->conninfo('node3') . ' dbname=late';
	$session->query("SELECT colocate.add_node('node3', '$third')");
	$cluster->query('node3', q{NOTIFY a, 'third'}, dbname => 'late');
	is(heard_by($_), 'a:third', 'an earlier removal ends no listener') for @early;
};

subtest 'a signal comes while notifications are queued' => sub {
	my $listener = listener('node2');
	my $signaller = $cluster->session('node2');
	my $pid = $signaller->query('SELECT pg_backend_pid()');
	$signaller->start(q{DO $$ BEGIN LOOP PERFORM pg_reload_conf(), pg_sleep(0.001); END LOOP; END $$});
	for (1 .. 3)
	{
		$cluster->query('node1', q{SELECT count(pg_notify('a', i::text)) FROM generate_series(1, 20000) i});
		is(scalar(() = heard_by($listener) =~ /a:/g), 20000, 'and they are heard');
	}
	$cluster->query('node2', "SELECT pg_cancel_backend($pid)");
	$signaller->finish;
};

done_testing();
