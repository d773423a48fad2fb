# Colocated compute: what it costs, what it sees, and how it fails.
use strict;
use warnings;

use Test::More;
use TestCluster qw(wait_until);

# Calls are held up by advisory locks that stay on one node.
my $cluster = TestCluster->new(settings => { 'colocate.local_advisory_locks' => 'on' });
$cluster->query('node1', <<'SQL');
CREATE ZONE z WITH PARTITIONS = 6, REPLICAS = 2;
CREATE TABLE d (k int PRIMARY KEY, v int) ZONE z;
CREATE TABLE entry (k int REFERENCES d, n int) COLOCATE BY (k) ZONE z;
INSERT INTO d SELECT generate_series(1, 30), 0;
CREATE FUNCTION ten(key int) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    total int;
BEGIN
    PERFORM pg_advisory_xact_lock(1);
    FOR i IN 1..2 LOOP
        SELECT v INTO total FROM d WHERE k = key FOR UPDATE;
        UPDATE d SET v = v + 1 WHERE k = key;
        INSERT INTO entry VALUES (key, i);
        SELECT sum(v) INTO total FROM d JOIN entry USING (k) WHERE k = key;
        DELETE FROM entry WHERE k = key AND n < i;
    END LOOP;
    PERFORM pg_advisory_xact_lock(2);
    RETURN total;
END $$;
SELECT colocate.route_function('ten(int)', 'd', 'key');
SQL
my %key = split /[|\n]/, $cluster->query(
	'node1', q{SELECT node, min(k) FROM d, colocate.placements
	WHERE zone = 'z' AND role = 'primary' AND partition = colocate.partition_of('d', k) GROUP BY 1});
my %monitor = map { $_ => $cluster->session($_) } $cluster->nodes;
my $client = $cluster->session('node1');

sub waits_for
{
	my ($node, $lock) = @_;
	my $sql = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = $lock";
	return wait_until(sub { $monitor{$node}->query("$sql AND NOT granted") eq '1' });
}

sub at_node2
{
	my ($sql, $columns) = @_;
	my $call = "colocate.run_at('d', $key{node2}, \$sql\$$sql\$sql\$)";
	return $columns ? "SELECT * FROM $call r ($columns)" : "SELECT $call";
}

my $pid = $client->query('SELECT pg_backend_pid()');
$monitor{node2}->query('SELECT pg_advisory_lock(1), pg_advisory_lock(2)');
$client->start("SELECT ten($key{node2})");
ok(waits_for('node2', 1), 'a routed function starts on its node');
kill 'STOP', $pid;
$monitor{node2}->query('SELECT pg_advisory_unlock(1)');
ok(waits_for('node2', 2), 'it runs ten statements while the caller is frozen');
kill 'CONT', $pid;
$monitor{node2}->query('SELECT pg_advisory_unlock(2)');
is(($client->finish)[0], '4', 'and gives their result');

$_->query('SELECT pg_advisory_lock(1)') for values %monitor;
$client->start(q{SELECT colocate.run_per_partition('d', 'SELECT pg_advisory_xact_lock(1)')});
ok(waits_for($_, 1), "run_per_partition is under way on $_") for $cluster->nodes;
$_->query('SELECT pg_advisory_unlock(1)') for values %monitor;
ok(!($client->finish)[1], 'and ends');

$client->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$monitor{node3}->query('UPDATE d SET v = v + 1');
is($client->query(at_node2('SELECT sum(v) FROM d', 'n int8')),
	'2', 'a call shares the snapshot of REPEATABLE READ');
is( $client->query(
		q{SELECT sum(n) FROM colocate.run_per_partition('d', 'SELECT sum(v) FROM d') r (n int8)}),
	'2',
	'so does each partition');
like($client->error(at_node2('UPDATE d SET v = 0')), qr/40001/, 'and its conflicts');
$client->query('ROLLBACK');

# The call waits on its own node, on the caller's, or on a third, and inside an exception block.
for my $node ($cluster->nodes)
{
	$monitor{$node}->query("BEGIN; UPDATE d SET v = v WHERE k = $key{$node}");
	$client->query(q{BEGIN; SET LOCAL statement_timeout = '300ms'; SAVEPOINT s});
	my $block = "DO 'BEGIN DELETE FROM entry; UPDATE d SET v = -1 WHERE k = $key{$node};
		EXCEPTION WHEN OTHERS THEN NULL; END'";
	like($client->error(at_node2($block)), qr/57014/, "a timeout ends a wait on $node");
	$client->query('ROLLBACK TO s; SET LOCAL statement_timeout = 0');
	$monitor{$node}->query('ROLLBACK');
	is($client->query(at_node2('SELECT count(*) FROM entry', 'n int8')),
		'1', 'the transaction goes on');
	$client->query('COMMIT');
}

$monitor{node3}->query("BEGIN; UPDATE d SET v = v WHERE k = $key{node3}");
$client->start(at_node2("UPDATE d SET v = v WHERE k = $key{node2};
	SELECT pg_advisory_xact_lock(3); UPDATE d SET v = v WHERE k = $key{node3}"));
ok($cluster->poll('node2', q{SELECT count(*) = 1 FROM pg_locks WHERE objid = 3}), 'rows are locked');
my $errors = $monitor{node3}->error("UPDATE d SET v = v WHERE k = $key{node2}");
$monitor{node3}->query('ROLLBACK');
like($errors . (($client->finish)[1] // ''), qr/40P01/, 'a deadlock through a call is found');
is($cluster->query('node1', 'SELECT * FROM colocate.verify()'), '', 'the replicas agree');

$monitor{node2}->query('SELECT pg_advisory_lock(1)');
$client->start("SELECT ten($key{node2})");
ok(waits_for('node2', 1), 'a call has started');
$cluster->crash('node2');
like(($client->finish)[1], qr/lost the connection to node "node2"/, 'it is not run again');
is($client->query(at_node2("SELECT v FROM d WHERE k = $key{node2}", 'v int')),
	'3', 'a new call reads a backup');
like($client->error("SELECT ten($key{node2})"), qr/node2/, 'but cannot write');
is( $client->query(
		q{SELECT sum(n) FROM colocate.run_per_partition('d', 'SELECT count(*) FROM d') r (n int8)}),
	'30',
	'every partition is still run');
like($client->error(q{SELECT colocate.run_on_nodes('SELECT')}), qr/node2/, 'every node is not');

done_testing();
