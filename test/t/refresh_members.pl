# Nodes join and leave while a REFRESH MATERIALIZED VIEW runs without the DDL lock.
use strict;
use warnings;
use Test::More;
use TestCluster;
use TestFaults qw(let_run);

my $cluster = TestCluster->new(join => 0);

sub add_node
{
	my ($node) = @_;
	return "SELECT colocate.add_node('$node', '${\ $cluster->conninfo($node)}')";
}

$cluster->query(
	'node1', "CREATE EXTENSION colocate;
			  SELECT colocate.init_cluster('c', 'node1', 'host=127.0.0.1 port=${\ $cluster->port('node1')}')");
$cluster->query('node1', add_node('node2'));
$cluster->query(
	'node1', q{
	CREATE ZONE z WITH replicas = 2, partitions = 2;
	CREATE TABLE d (k int) COLOCATE BY (k) ZONE z;
	CREATE FUNCTION slowly(n bigint) RETURNS bigint LANGUAGE sql AS 'SELECT n FROM pg_advisory_xact_lock_shared(1)';
	CREATE MATERIALIZED VIEW total AS SELECT slowly(count(*)) FROM d;});
my ($gate, $refresh, $operator) = map { $cluster->session($_) } qw(node1 node2 node1);

# Returns the errors of both.
sub during_refresh
{
	my ($sql) = @_;
	$gate->query('INSERT INTO d VALUES (1)');
	$gate->query('SELECT pg_advisory_lock(1)');
	let_run($cluster, 'node2', $refresh,  'REFRESH MATERIALIZED VIEW total');
	let_run($cluster, 'node1', $operator, $sql);
	$gate->query('SELECT pg_advisory_unlock(1)');
	return join q{}, map { ($_->finish)[1] } $refresh, $operator;
}

is(during_refresh(add_node('node3')), q{}, 'a node joins');
is($cluster->query($_, 'TABLE total'), 1, "$_ has the new rows") for $cluster->nodes;
is( $cluster->query('node3', 'SELECT stamp FROM colocate.refresh_stamp'),
	$cluster->query('node2', 'SELECT stamp FROM colocate.refresh_stamp'),
	'and the new node their stamp');

is(during_refresh('SELECT * FROM colocate.verify()'), q{}, 'verify() waits its turn');

is(during_refresh(q{SELECT colocate.remove_node('node3')}), q{}, 'a node leaves');
is($cluster->query($_, 'TABLE total'), 3, "$_ has the new rows") for qw(node1 node2);

done_testing();
