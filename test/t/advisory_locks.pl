# An advisory lock has one holder through calls on other nodes, faults and changes of membership.
# requires: fault points
use strict;
use warnings;
use Test::More;
use TestCluster qw(slurp wait_until);
use TestFaults qw(arm await_point disarm key_on all_settled all_in_sync);

my $cluster = TestCluster->new(join => 0);
my $holder = $cluster->session('node1');
my $WAITS = 'SELECT count(*) FROM pg_locks WHERE NOT granted';

# Enough keys for every node to be the home of some.
my $KEYS = 'FROM generate_series(1, 12) k';
my $TAKE = "SELECT count(pg_advisory_lock(k)) $KEYS";
my $FREE = "SELECT count(*) $KEYS WHERE pg_try_advisory_xact_lock(k)";

sub add_node
{
	my ($node) = @_;
	return "SELECT colocate.add_node('$node', '${\ $cluster->conninfo($node)}')";
}

subtest 'a lock is older than the extension and the cluster' => sub {
	my ($early, $joiner) = map { $cluster->session($_) } qw(node1 node3);

	$joiner->query('SELECT pg_advisory_lock(13)');
	$early->query('PREPARE try AS SELECT pg_try_advisory_xact_lock(13); EXECUTE try');
	$holder->query($TAKE);
	$holder->query('CREATE EXTENSION colocate');
	$holder->query("SELECT colocate.init_cluster('c', 'node1', '${\ $cluster->conninfo('node1')}')");

	$early->query("BEGIN; SELECT pg_advisory_xact_lock(14); PREPARE TRANSACTION 'p'");
	like($holder->error(add_node('node2')), qr/55006.*prepared.*lock 14/, 'none may be prepared');
	$early->query("COMMIT PREPARED 'p'");
	$holder->query(add_node('node2'));

	$joiner->query('SELECT pg_advisory_lock_shared(12)');
	like($holder->error(add_node('node3')), qr/55006.*lock 12 is held both/, 'or have two holders');
	$joiner->query('SELECT pg_advisory_unlock_shared(12)');

	$holder->query('BEGIN; ' . add_node('node3'));
	like($cluster->error('node3', q{SET lock_timeout = '10ms'; SELECT pg_advisory_lock(15)}),
		qr/55P03/, 'lock_timeout ends a wait for add_node');
	$joiner->start('SELECT pg_try_advisory_lock(12)');
	ok($cluster->poll('node3', "$WAITS AND locktype = 'userlock'", '1'),
		'a new one waits while its node is added');
	$holder->query('COMMIT');
	is(($joiner->finish)[0], 'f', 'and then asks the others');

	like($early->error("BEGIN; SELECT pg_advisory_xact_lock(14); PREPARE TRANSACTION 'p'"),
		qr/0A000/, 'no lock can be prepared any more');
	is( $holder->error(
			"BEGIN; SELECT pg_advisory_lock(14); PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'"),
		q{},
		'but a session can prepare while it has its own');
	is($cluster->query('node2', $FREE), '0', 'it is held on the new nodes');
	is($early->query('EXECUTE try'), 'f', 'and theirs on the old one');
	$holder->query('SELECT pg_advisory_lock(1668246639, 1768843636)');
	is($joiner->query('SELECT pg_try_advisory_lock(1668246639, 1768843636)'),
		'f', 'the key under which a cluster is formed is like any other');
	$holder->query('SELECT pg_advisory_unlock_all()');
	is($cluster->query('node2', $FREE), '12', 'until it is released');
};

$cluster->query('node1', <<'SQL');
CREATE ZONE z WITH PARTITIONS = 6;
CREATE TABLE t (k int PRIMARY KEY, v int) ZONE z;
INSERT INTO t SELECT generate_series(1, 30), 0;
SQL
my %key = map { $_ => key_on($cluster, 't', $_) } $cluster->nodes;

sub at_node2
{
	my ($sql, $type) = @_;
	my $call = "colocate.run_at('t', $key{node2}, \$sql\$$sql\$sql\$)";
	return $type ? "SELECT * FROM $call r (r $type)" : "SELECT $call";
}

subtest 'colocated compute is the same session' => sub {
	$holder->query(at_node2($TAKE, 'int8'));
	is($cluster->query('node2', $FREE), '0', 'its locks outlast the call');
	is($holder->query($FREE), '12', 'and are the session\'s');
	is($holder->query(at_node2($FREE, 'int8')), '12', 'in the next call too');
	is($holder->query(at_node2('SELECT pg_advisory_unlock(1)', 'bool')), 't', 'it releases one');
	is($holder->query(at_node2('SELECT pg_advisory_unlock(1)', 'bool')), 'f', 'once');
	like($holder->messages, qr/you don't own a lock of type ExclusiveLock/, 'with the warning');
	$holder->query(at_node2('SELECT pg_advisory_unlock_all()'));
	is($cluster->query('node3', $FREE), '12', 'and then all');

	$holder->query(
		'BEGIN; ' . at_node2(q{DO $$BEGIN PERFORM pg_advisory_xact_lock(1);
			BEGIN PERFORM pg_advisory_xact_lock(2), pg_advisory_xact_lock(3), 1 / (random() * 0)::int;
			EXCEPTION WHEN division_by_zero THEN NULL; END; END$$}));
	is($cluster->query('node3', $FREE), '11', 'an exception block takes back its own');
	$holder->query('COMMIT');
	like($holder->error("SELECT colocate.run_on_nodes('$TAKE')"), qr/0A000.*in_turn/s,
		'runs that cannot reach other nodes are refused');
	is($holder->query("SELECT sum(n) FROM colocate.run_on_nodes('$FREE', in_turn => true) r (n int8)"),
		'36', 'and work in turn');
};

subtest 'a trigger takes a lock for each row' => sub {
	$holder->query(
		q{CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql
			AS 'BEGIN PERFORM pg_advisory_xact_lock(NEW.k); RETURN NEW; END';
		  CREATE TRIGGER guard BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION guard()});
	$holder->query('BEGIN; UPDATE t SET v = v WHERE k <= 9');
	is($cluster->query('node2', $FREE), '3', 'they are held');
	$holder->query('COMMIT; DROP TRIGGER guard ON t');
};

subtest 'each holder sees what the last one wrote' => sub {
	my @sessions = map { $cluster->session($_) } ($cluster->nodes) x 2;
	my $count = "SELECT v INTO n FROM t WHERE k = $key{node2};
				 UPDATE t SET v = n + 1 WHERE k IN ($key{node2}, $key{node3}); COMMIT;";

	$_->start(
		"DO \$\$DECLARE n int; BEGIN FOR i IN 1..10 LOOP
			PERFORM pg_advisory_xact_lock(1); $count
			IF NOT pg_try_advisory_lock(1) THEN PERFORM pg_advisory_lock(1); END IF; $count
			PERFORM pg_advisory_unlock(1);
		 END LOOP; END\$\$") for @sessions;
	is(join(q{}, map { ($_->finish)[1] } @sessions), q{}, 'all get their turns');
	is($holder->query("SELECT v FROM t WHERE k = $key{node3}"), '120', 'and no update is lost');
};

subtest 'two sessions ask at once' => sub {
	my ($first, $second) = map { $cluster->session($_) } qw(node2 node3);
	my $asks = "SELECT count(*) FROM colocate.lock_waits WHERE session_node = 'node3'";

	arm($cluster, 'node2', 'after-advisory-claim');
	$first->start('SELECT pg_try_advisory_lock(1)');
	await_point($cluster, 'node2', 'after-advisory-claim');
	$second->start('SELECT pg_try_advisory_lock(1)');
	ok($cluster->poll('node1', $asks, '1'), 'the second waits to learn how the first fares');
	disarm($cluster, 'node2', 'after-advisory-claim');
	is(join(q{ }, map { ($_->finish)[0] } $first, $second), 't f', 'one has it');
	$first->query('SELECT pg_advisory_unlock(1)');

	my $pid = $first->query('SELECT pg_backend_pid()');
	arm($cluster, 'node2', 'after-advisory-claim');
	$first->start('SELECT pg_advisory_lock(1)');
	await_point($cluster, 'node2', 'after-advisory-claim');
	$cluster->query('node2', "SELECT pg_cancel_backend($pid)");
	like(($first->finish)[1], qr/57014/, 'a cancel comes with the lock half taken');
	disarm($cluster, 'node2', 'after-advisory-claim');
	is($second->query($FREE), '12', 'and leaves it free');
};

subtest 'no lock is lost with another node' => sub {
	$holder->query($TAKE);
	$cluster->crash('node2');
	like($cluster->error('node3', 'SELECT pg_try_advisory_lock(99)'),
		qr/0800[16].*node2/s, 'a node that is down may have any lock');
	$cluster->start('node2');
	is($cluster->query('node2', $FREE), '0', 'it comes back, and finds them held');
	is($holder->query("SELECT count(*) $KEYS WHERE pg_advisory_unlock(k)"), '12', 'as they are');
};

subtest 'a command that wants the database to itself ends no holder' => sub {
	$holder->query('SELECT pg_advisory_lock(1)');
	like($cluster->error('node1', 'CREATE DATABASE copy TEMPLATE postgres', dbname => 'template1'),
		qr/55006/, 'it gives up after longer than a lease');
	is(($holder->attempt('SELECT pg_advisory_unlock(1)'))[0], 't', 'and the lock is still held');

	my $copier = $cluster->session('node1', dbname => 'template1');
	my $heartbeats = q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'colocate heartbeat'};

	$copier->start('CREATE DATABASE copy TEMPLATE postgres');
	wait_until(sub { $holder->query($heartbeats) eq '0' });
	$holder->query('SELECT pg_advisory_lock(1)');
	like(($copier->finish)[1], qr/55006/, 'it fails too if the lock comes later');
	is(($holder->attempt('SELECT pg_advisory_unlock(1)'))[0], 't', 'which is held as well');
};

# The holder's locks go with it, and its row is on a node that has yet to commit.
sub commits_late
{
	my ($lock, $more, $point) = @_;
	my ($writer, $next) = map { $cluster->session($_) } qw(node1 node2);
	my $read = "SELECT v FROM t WHERE k = $key{node3}";
	my $pid = $writer->query('SELECT pg_backend_pid()');

	$writer->query("BEGIN; SELECT $lock(1); UPDATE t SET v = v + 1 WHERE k IN ($key{node3} $more)");
	my $link = $cluster->query('node3',
		"SELECT pid FROM colocate.stat_activity WHERE node = 'node3' AND session_pid = $pid");
	arm($cluster, 'node3', $point);
	$writer->start('COMMIT');
	await_point($cluster, 'node3', $point);

	# Or else it would notice the crash, and give up.
	kill 'STOP', $link;
	$cluster->crash('node1');
	$cluster->start('node1');
	$next->start("SELECT pg_advisory_lock(1); $read");
	ok($cluster->poll('node3', $WAITS, '1'), "$lock: the next holder waits");
	disarm($cluster, 'node3', $point);
	kill 'CONT', $link;
	my ($seen) = ($next->finish)[0] =~ /(\d+)/;
	ok(all_settled($cluster), 'the transaction ends');
	return is($seen, $next->query($read), 'and the next holder has seen its outcome');
}

subtest "the holder's node crashes while others commit for it" => sub {
	commits_late('pg_advisory_xact_lock', ", $key{node1}", 'before-commit-prepared');
	commits_late('pg_advisory_lock_shared', q{}, 'before-commit');
};

$cluster->query('node1', 'DROP TABLE t; DROP ZONE z');

subtest "the holders' node is paused and fenced" => sub {
	my ($busy, $idle) = map { $cluster->session('node3') } 1, 2;
	my @holders = map { $_->query('SELECT pg_backend_pid()') } $busy, $idle;
	my ($postmaster) = slurp($cluster->data_folder('node3') . '/postmaster.pid') =~ /^(\d+)/;
	my $launcher =
	  $idle->query(q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'colocate launcher'});

	$busy->query('SELECT pg_advisory_lock(1)');
	$idle->query("SELECT count(pg_advisory_lock(k)) $KEYS WHERE k > 1");
	kill 'STOP', $postmaster;
	my @all = split /\n/, $idle->query('SELECT pid FROM pg_stat_activity');
	kill 'STOP', @all;

	# The wait for node3's answer falls within that for its lease.
	$cluster->query('node1', q{SET colocate.node_timeout = '4s'; SELECT colocate.fence_node('node3')});
	is($cluster->query('node2', $FREE), '12', 'the others go on');

	kill 'CONT', $holders[0];
	like($busy->error('SELECT 1'), qr/FATAL.*advisory locks may be lost/, 'a holder ends itself');
	kill 'CONT', $launcher;
	ok( wait_until(sub { $cluster->server_log('node3') =~ /terminating process $holders[1],/ }),
		'an idle one is ended before its node has heard of the fence');
	kill 'CONT', $postmaster, @all;
	like($idle->error('SELECT 1'), qr/FATAL/, 'as its client finds');
};

subtest 'a node comes back, is fenced while it runs, and is removed' => sub {
	my $keeper = $cluster->session('node2');

	$keeper->query('SELECT pg_advisory_lock(1)');
	for my $action (qw(fence_node remove_node))
	{
		ok(all_in_sync($cluster), 'it is back');
		my $leaver = $cluster->session('node3');

		is($leaver->query("SELECT count(*) $KEYS WHERE pg_try_advisory_lock(k)"),
			'11', 'and finds what was taken meanwhile');
		is($cluster->query('node1', $FREE), '0', 'the others find its locks');
		$cluster->query('node1', "SELECT colocate.$action('node3')");
		is($cluster->query('node1', $FREE), '11', "$action frees them");
		like($leaver->error('SELECT 1'), qr/FATAL/, 'and has ended their holder');
	}
	like($cluster->error('node3', $TAKE), qr/57P03/, 'a removed node grants none');
	is($keeper->query('SELECT pg_advisory_unlock(1)'), 't', 'a holder elsewhere is not disturbed');
};

done_testing();
