# Ending a statement ends its work on every node.
use strict;
use warnings;

use Test::More;
use TestCluster qw(wait_until);

my $cluster = TestCluster->new;
$cluster->query(
	'node1', q{
	CREATE TABLE naps (k int PRIMARY KEY, seconds int, on_node3 bool) COLOCATE BY (k);
	INSERT INTO naps SELECT k, 3600, node = 'node3'
	FROM generate_series(1, 100) k, colocate.placements
	WHERE partition = colocate.partition_of('naps', k);
	CREATE FUNCTION nap(float8) RETURNS void IMMUTABLE COST 1e6 LANGUAGE internal AS 'pg_sleep';
});
my %monitor = map { $_ => $cluster->session($_) } $cluster->nodes;

sub busy_nodes
{
	my ($condition) = @_;
	my $sql = "SELECT FROM pg_stat_activity WHERE $condition
		AND backend_type = 'client backend' AND pid <> pg_backend_pid()";
	return join ' ', grep { $monitor{$_}->query("SELECT EXISTS ($sql)") eq 't' } $cluster->nodes;
}

sub asleep
{
	my ($nodes) = @_;
	return wait_until(sub { busy_nodes(q{wait_event = 'PgSleep'}) =~ /$nodes/ });
}

sub all_idle
{
	return wait_until(sub { busy_nodes(q{state <> 'idle'}) eq '' });
}

# How many nodes work at once depends on what the planner expects a statement to cost.
my %statements = (
	'long read'   => [ 'node1 node2 node3', 'SELECT count(nap(seconds)) FROM naps' ],
	'short read'  => [ 'node2 node3',       'SELECT count(pg_sleep(seconds)) FROM naps' ],
	'long write'  => [ 'node1 node2 node3', 'DELETE FROM naps WHERE nap(seconds) IS NOT NULL' ],
	'short write' =>
	  [ 'node3', 'UPDATE naps SET seconds = 0 WHERE pg_sleep(seconds * on_node3::int) IS NOT NULL' ]);

for my $kind (sort keys %statements)
{
	my ($sleepers, $sql) = @{ $statements{$kind} };
	my $session = $cluster->session('node1');
	$session->start($sql);
	ok(asleep($sleepers), "$kind: it runs on $sleepers");
	$session->interrupt;
	like(($session->finish)[1], qr/57014.*user request/, "$kind: Ctrl-C cancels it");
	ok(all_idle(), "$kind: on every node");

	$session = $cluster->session('node1');
	my $pid = $session->query('SELECT pg_backend_pid()');
	$session->query(q{SELECT count(*) FROM naps; SET statement_timeout = '500ms'});
	like($session->error($sql), qr/57014.*statement timeout/, "$kind: the timeout cancels it");
	ok(all_idle(), "$kind: on every node, though the session stays");
	is($session->query('RESET statement_timeout; SELECT count(*) FROM naps WHERE seconds > 0'),
		100, "$kind: the session goes on, and nothing changed");

	$session->start($sql);
	ok(asleep($sleepers), "$kind: it runs again");
	$monitor{node1}->query("SELECT pg_terminate_backend($pid)");
	like(($session->finish)[1], qr/57P01/, "$kind: the session is terminated");
	ok(all_idle(), "$kind: and its work with it");
}

done_testing();
