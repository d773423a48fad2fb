# Whatever fails, a listener hears of a commit once or is ended, and never hears of anything else.
# requires: fault points
use strict;
use warnings;
use Test::More;
use TestCluster qw(slurp wait_until);
use TestFaults qw(arm await_point disarm run_until key_with all_in_sync all_settled);

# No commit that is held at a fault point may be given up for being slow.
my $cluster = TestCluster->new(settings => { 'colocate.node_timeout' => '60s' });
my $LINK_ROLE = $cluster->query('node1', 'SELECT link_role FROM colocate.cluster');

$cluster->query('node1', <<'SQL');
CREATE ZONE z WITH REPLICAS = 2, PARTITIONS = 6;
CREATE TABLE t (k int PRIMARY KEY, v int) ZONE z;
INSERT INTO t SELECT k, 0 FROM generate_series(1, 30) k;
SQL
my $WRITE = q{UPDATE t SET v = v + 1 \; NOTIFY a, 'written'};

sub listener
{
	my ($node, $channel) = @_;
	my $session = $cluster->session($node);
	$session->query('LISTEN ' . ($channel // 'a'));
	return $session;
}

sub heard_by
{
	my ($session) = @_;
	return join ' ', $session->query('SELECT') =~ /payload "(\w+)"/g;
}

sub is_ended
{
	my ($session, $reason, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my ($heard, $error) = (q{}, q{});
	wait_until(sub { (my $output, $error) = $session->attempt('SELECT'); $heard .= $output; $error });
	return like("$heard$error", qr/\AFATAL:  08006: .*missed a notification.*$reason/s, $name);
}

sub release
{
	my ($client, $node, $point) = @_;
	disarm($cluster, $node, $point);
	return ($client->finish)[1];
}

sub cut_links
{
	my ($node) = @_;
	return $cluster->query($node, "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
		WHERE usename = '$LINK_ROLE' AND application_name NOT LIKE '%background%'");
}

# The file stands in for a cut: the node lets its present links go on, but admits no new one.
sub admit_links
{
	my ($node, $admits) = @_;
	my $path = $cluster->data_folder($node) . '/pg_hba.conf';
	my $rules = slurp($path) =~ s/^host all $LINK_ROLE all reject\n//r;
	open my $file, '>', $path or die "cannot write $path: $!";
	print {$file} $admits ? q{} : "host all $LINK_ROLE all reject\n", $rules;
	close $file;
	$cluster->query($node, 'SELECT pg_reload_conf()');
	return wait_until(sub { $admits xor $cluster->error($node, 'SELECT', user => $LINK_ROLE) =~ /rejects/ });
}

subtest 'nothing is heard before all nodes have committed' => sub {
	my @listeners = map { listener($_) } $cluster->nodes;
	my $other = listener('node2', 'other');
	my $client = run_until($cluster, $WRITE, 'node3', 'before-commit-prepared');

	# This also makes every listener of its node look at the queue.
	$cluster->query('node1', q{NOTIFY other, 'unrelated'});
	is(heard_by($other), 'unrelated', 'other listeners are not held up');
	is(heard_by($_), q{}, 'not yet') for @listeners;
	is(release($client, 'node3', 'before-commit-prepared'), q{}, 'it commits');
	is(heard_by($_), 'written', 'now') for @listeners;
};

subtest 'a transaction that has seen another is heard after it' => sub {
	my @listeners = map { listener($_) } qw(node1 node2);
	my $client = run_until($cluster, $WRITE, 'node1', 'before-delivery');
	my $second = $cluster->session('node2');

	arm($cluster, 'node2', 'before-delivery');
	$second->start(q{SELECT pg_notify('a', 'saw' || min(v)) FROM t});
	await_point($cluster, 'node2', 'before-delivery');
	disarm($cluster, 'node2', 'before-delivery');
	ok($cluster->poll('node3', "SELECT count(*) = 1 FROM pg_stat_activity WHERE usename = '$LINK_ROLE'
		AND wait_event_type = 'Extension' AND backend_xid IS NULL AND state = 'active'"),
		'it waits, also where a listener has yet to begin');
	release($client, 'node1', 'before-delivery');
	$second->finish;
	is(heard_by($_), 'written saw2', 'in order') for @listeners;
};

subtest 'a restore point notifies behind another sender' => sub {
	my $listener = listener('node2');
	my $client = run_until($cluster, q{NOTIFY a, 'first'}, 'node1', 'before-delivery');
	my $second = $cluster->session('node2');

	arm($cluster, 'node2', 'before-delivery');
	$second->start(q{SELECT pg_notify('a', 'point'), count(*) FROM colocate.create_restore_point('p')});
	await_point($cluster, 'node2', 'before-delivery');
	disarm($cluster, 'node2', 'before-delivery');
	release($client, 'node1', 'before-delivery');
	$second->finish;
	is(heard_by($listener), 'first point', 'neither waits for the other');
};

subtest 'a commit that fails after its announcement' => sub {
	my $listener = listener('node2');
	my $client = run_until($cluster, $WRITE, 'node1', 'before-decision');

	# The sender gives up waiting for that node's rollback.
	arm($cluster, 'node2', 'before-rollback');
	$cluster->query('node1', q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE query LIKE 'UPDATE%'});
	like(($client->finish)[1], qr/57014/, 'it is canceled');
	disarm($cluster, 'node1', 'before-decision');
	disarm($cluster, 'node2', 'before-rollback');
	$client->query(q{NOTIFY a, 'next'});
	is(heard_by($listener), 'next', 'the listener goes on');
};

subtest 'a queue fails after the commit' => sub {
	my ($listener, $elsewhere) = map { listener($_) } qw(node2 node3);
	my $folder = $cluster->data_folder('node2') . '/pg_notify';

	# More than the queue's buffers hold.
	chmod 0500, $folder;
	is($cluster->error('node1', q{SELECT pg_notify('a', lpad(i::text, 7000, '0')) FROM generate_series(1, 40) i}),
		q{}, 'the sender does not fail');
	chmod 0700, $folder;
	my $error;
	wait_until(sub { $error = $listener->error('SELECT') });
	like($error, qr/08006.*missed a notification/, 'the listener there is ended');
	is(scalar(split / /, heard_by($elsewhere)), 40, 'one on another node hears all');
};

subtest 'a link is lost after the commit' => sub {
	my ($listener, $elsewhere) = map { listener($_) } qw(node2 node3);
	my $client = run_until($cluster, q{NOTIFY a, 'sent'}, 'node1', 'before-delivery');

	cut_links('node2');
	is(release($client, 'node1', 'before-delivery'), q{}, 'the sender does not fail');
	is_ended($listener, 'was lost', 'the listener behind it is ended');
	is(heard_by($elsewhere), 'sent', 'one on another node hears it');
	my $again = listener('node2');
	$client->query(q{NOTIFY a, 'next'});
	is(heard_by($again), 'next', 'a new one goes on');
};

my $KEY = key_with($cluster, 't', 'node1', 'node2');
my $WRITE_WITHOUT_NODE3 = "UPDATE t SET v = v WHERE k = $KEY \\; NOTIFY a, 'sent'";

subtest 'a link is lost before the commit' => sub {
	my ($new, $old) = ($cluster->session('node3'), listener('node3', 'other'));
	my $client = run_until($cluster, $WRITE_WITHOUT_NODE3, 'node1', 'before-decision');

	cut_links('node3');
	$_->start('LISTEN a') for $new, $old;
	ok($cluster->poll('node1', "SELECT count(*) = 2 FROM pg_stat_activity WHERE usename = '$LINK_ROLE'
		AND wait_event_type = 'Extension' AND state = 'active'"),
		'LISTEN waits for the sender, which may yet crash, also in a session that listens already');
	is(release($client, 'node1', 'before-decision'), q{}, 'it commits');
	$_->finish for $new, $old;
	$client->query(q{NOTIFY a, 'next'});
	is(heard_by($new), 'next', 'a listener that has waited goes on');
};

subtest 'a link is lost before the commit, and a new listener cannot reach the sender' => sub {
	my $client = run_until($cluster, $WRITE_WITHOUT_NODE3, 'node1', 'before-decision');

	cut_links('node3');
	admit_links('node1', 0);
	my $late = listener('node3');
	admit_links('node1', 1);

	# The sender crashes right after the commit, so it can tell nobody.
	arm($cluster, 'node1', 'before-delivery');
	disarm($cluster, 'node1', 'before-decision');
	await_point($cluster, 'node1', 'before-delivery');
	$cluster->crash('node1');
	release($client, 'node1', 'before-delivery');
	$cluster->start('node1');
	is_ended($late, 'began to listen', 'the listener is ended');
	ok(all_settled($cluster), 'the commit is complete');
};

subtest 'a link is lost before the commit, and a new listener stops waiting for the sender' => sub {
	my $client = run_until($cluster, $WRITE_WITHOUT_NODE3, 'node1', 'before-decision');
	my $late = $cluster->session('node3');

	cut_links('node3');
	$late->query(q{SET colocate.node_timeout = '1s'});
	my $error = $late->error('LISTEN a');
	is(release($client, 'node1', 'before-decision'), q{}, 'it commits after the LISTEN');

	# The sender's node is up, so the end may come even before the answer to LISTEN.
	return like($error, qr/\AFATAL:  08006: .*began to listen/s, 'the listener is ended') if $error;
	is_ended($late, 'began to listen', 'the listener is ended');
};

subtest 'a sender is held up, and then lost' => sub {
	my ($early, $late) = (listener('node2'), listener('node2', 'other'));
	my $client = run_until($cluster, q{NOTIFY a, 'slow'}, 'node1', 'before-delivery');
	my $second = $cluster->session('node2');

	$second->query(q{NOTIFY unrelated; SET colocate.node_timeout = '500ms'});
	$second->start('NOTIFY a');
	is_ended($early, 'held up', 'the next sender stops waiting, and ends the listener');
	$late->query('LISTEN a');
	cut_links('node2');
	ok(wait_until(sub { $late->error('SELECT') }), 'the loss ends one that has begun since');
	release($client, 'node1', 'before-delivery');
	$second->finish;
};

subtest 'a node is down' => sub {
	my $listener = listener('node2');

	# From now on node1 knows that no sender of node3 has left it out.
	listener('node1');
	$cluster->crash('node3');
	$cluster->query('node1', q{NOTIFY a, 'during'});
	my $late = listener('node1');
	$cluster->start('node3');
	my $returned = listener('node3');
	$cluster->query($_, "NOTIFY a, '$_'") for qw(node1 node3);
	is(heard_by($listener), 'during node1 node3', 'the others go on');
	is(heard_by($_), 'node1 node3', 'and new listeners hear all nodes') for $late, $returned;
};

subtest 'a node cannot be told' => sub {
	my ($listener, $elsewhere) = map { listener($_) } qw(node3 node2);

	admit_links('node3', 0);
	$cluster->query('node1', q{NOTIFY a, 'missed'});
	is_ended($listener, 'could not reach', 'its listeners are ended');
	is(heard_by($elsewhere), 'missed', 'the others hear it');
	admit_links('node3', 1);
};

subtest 'the sender crashes after the commit' => sub {
	my $listener = listener('node2');
	my $other = listener('node3', 'other');
	my $client = run_until($cluster, $WRITE, 'node1', 'before-delivery');

	$cluster->crash('node1');
	release($client, 'node1', 'before-delivery');
	is_ended($listener, 'was lost', 'the listener is ended');
	$cluster->start('node1');
	$cluster->query('node1', q{NOTIFY other, 'back'});
	is(heard_by($other), 'back', 'one to another channel goes on');

	# Had the restart taken the count of gaps back, the others would know this one already.
	admit_links('node3', 0);
	$cluster->query('node1', q{NOTIFY other, 'missed'});
	is_ended($other, 'could not reach', 'a gap after a restart is noticed');
	admit_links('node3', 1);
};

subtest 'recovery completes a commit' => sub {
	arm($cluster, $_, 'before-cleaning') for $cluster->nodes;
	await_point($cluster, $_, 'before-cleaning') for $cluster->nodes;
	my $key = key_with($cluster, 't', 'node1', 'node2');
	my $client = run_until($cluster, "DELETE FROM t WHERE k = $key \\; NOTIFY a", 'node1', 'after-decision');

	$cluster->crash('node1');
	release($client, 'node1', 'after-decision');
	$cluster->start('node1');
	my ($writer, $bystander) = map { listener($_) } qw(node2 node3);
	disarm($cluster, $_, 'before-cleaning') for $cluster->nodes;
	ok(all_settled($cluster), 'it commits');
	is_ended($writer, 'was lost', 'a listener that began while it was in doubt is ended');
	is_ended($bystander, 'could not reach', 'also on a node that did not write');
};

subtest 'a fence undoes a commit' => sub {
	my ($local, $remote) = map { listener($_) } qw(node1 node2);
	my $other = listener('node3', 'other');

	# The workers would pass the decision on.
	arm($cluster, $_, 'before-cleaning') for $cluster->nodes;
	await_point($cluster, $_, 'before-cleaning') for $cluster->nodes;
	my $client = run_until($cluster, $WRITE, 'node1', 'after-decision');

	$cluster->query('node1', 'NOTIFY unrelated');
	is(heard_by($local), q{}, 'it is not heard where it has committed');
	$cluster->crash('node1');
	release($client, 'node1', 'after-decision');
	disarm($cluster, $_, 'before-cleaning') for $cluster->nodes;
	$cluster->query('node2', q{SELECT colocate.fence_node('node1')});
	is($cluster->query('node2', 'SELECT DISTINCT v FROM t'), '3', 'it is undone');
	is_ended($remote, 'was lost', 'nor is it heard elsewhere');
	is_ended($other, 'fenced', 'the fence ends all listeners');

	my $listener = listener('node3');
	$cluster->query('node2', q{NOTIFY a, 'fenced'});
	$cluster->start('node1');
	ok(all_in_sync($cluster), 'the node comes back');
	$cluster->query('node1', q{NOTIFY a, 'back'});
	is(heard_by($listener), 'fenced back', 'and is heard');
};

subtest 'a node is fenced and taken back between two rounds of its heartbeat' => sub {
	my $listener = listener('node3');
	my $heartbeat = $cluster->query('node3', q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'colocate heartbeat'});
	my $term = q{SELECT term FROM colocate.member WHERE name = 'node3'};
	my $before = $cluster->query('node3', $term);

	# It is stopped while it rests, and so holds no lock.
	wait_until(sub {
		kill 'STOP', $heartbeat;
		return 1 if $cluster->query('node3', "SELECT count(*) FROM pg_locks WHERE pid = $heartbeat") == 0;
		kill 'CONT', $heartbeat;
		return 0;
	});
	$cluster->query('node1', q{SELECT colocate.fence_node('node3')});
	ok($cluster->poll('node3', "SELECT ($term) > $before"), 'it comes back');
	kill 'CONT', $heartbeat;
	is_ended($listener, 'has been fenced', 'its listener is ended');
	ok(all_in_sync($cluster), 'all are in sync');
};

subtest 'a node is cut off' => sub {
	my $listener = listener('node1');

	$cluster->crash($_) for qw(node2 node3);
	is_ended($listener, 'too few', 'its listeners are ended');
	$cluster->set('node1', 'colocate.node_timeout', '100ms');
	like($cluster->error('node1', $_), qr/57P03/, "it refuses $_") for 'LISTEN a', 'NOTIFY a';
};

done_testing();
