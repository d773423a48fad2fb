# A server whose publications would cover our tables gets neither the extension nor a place in a cluster.
use strict;
use warnings;
use Test::More;
use TestCluster qw(run_program);

my $cluster  = TestCluster->new;
my $newcomer = TestCluster->new(nodes => 1, join => 0, settings => { wal_level => 'logical' });
my $ADD      = "SELECT colocate.add_node('node4', '" . $newcomer->conninfo('node1') . "')";
my $ALL      = 'CREATE PUBLICATION p FOR ALL TABLES';
my $REFUSED  = qr/0A000: .*publication "p" cannot be for all tables/s;
$cluster->query('node1', 'CREATE TABLE d (k int) COLOCATE BY (k)');

# Two sessions race.
for my $order ([ $ALL, 'CREATE EXTENSION colocate' ], [ 'CREATE EXTENSION colocate', $ALL ])
{
	my ($first, $second) = map { $newcomer->session('node1') } 1, 2;
	$first->query("BEGIN; $order->[0]");
	$second->start($order->[1]);
	ok($newcomer->poll('node1', 'SELECT count(*) = 1 FROM pg_locks WHERE NOT granted'), "$order->[1] waits");
	$first->query('COMMIT');
	like(($second->finish)[1], $REFUSED, 'and is refused');
	$first->query('DROP PUBLICATION IF EXISTS p; DROP EXTENSION IF EXISTS colocate');
}

$newcomer->query('node1', $ALL);
like($cluster->error('node1', $ADD), $REFUSED, 'add_node refuses a server that publishes all tables');

my $dump = "$ENV{COLOCATE_TEST_DIR}/dump";
run_program($cluster->program('pg_dump'), '-Fc', '--dbname', $cluster->conninfo('node1'), "--file=$dump");
like((run_program($cluster->program('pg_restore'), '--dbname', $newcomer->conninfo('node1'), $dump))[1],
	qr/cannot be for all tables/, 'so does a restore');
is($newcomer->query('node1', q{SELECT count(*) FROM pg_extension WHERE extname = 'colocate'}),
	0, 'which leaves no extension, though it goes on');

$newcomer->query('node1',
	'DROP TABLE IF EXISTS d; DROP PUBLICATION p; CREATE PUBLICATION p FOR TABLES IN SCHEMA public');
like(
	$cluster->error('node1', $ADD),
	qr/0A000: publication "p" of node "node4" cannot cover distributed table "d"/,
	'add_node refuses one that publishes the schema of a distributed table');

$newcomer->query('node1', 'CREATE TABLE own (k int); ALTER PUBLICATION p SET TABLE own');

# A subscription fills in the columns that the publisher lacks.
$newcomer->query('node1', 'CREATE TABLE sent (k int); INSERT INTO sent VALUES (1); CREATE PUBLICATION q FOR TABLE sent');
$cluster->query('node1', 'CREATE TABLE sent (k int, n serial, i int GENERATED ALWAYS AS IDENTITY) COLOCATE BY (k)');
my $source = $newcomer->conninfo('node1') . ' password=' . $newcomer->password;
$cluster->query('node2', "CREATE SUBSCRIPTION s CONNECTION '$source' PUBLICATION q WITH (disable_on_error)");
ok($cluster->poll('node2', 'SELECT NOT subenabled FROM pg_subscription'), 'a subscription stops');
like($cluster->server_log('node2'), qr/cannot fill in identity column "i"/, 'at a shared identity');
$cluster->query('node2', 'ALTER TABLE sent DROP i; ALTER SUBSCRIPTION s ENABLE');
ok($cluster->poll('node1', 'SELECT count(*) = 1 FROM sent'), 'but fills in a serial column');
is($cluster->query('node1', q{SELECT nextval('sent_n_seq') > n FROM sent}), 't', 'whose value no other node gives');
$cluster->query('node2', 'DROP SUBSCRIPTION s; DROP TABLE sent');
$newcomer->query('node1', 'DROP PUBLICATION q; DROP TABLE sent');

is($cluster->error('node1', $ADD), '', 'add_node takes a server that publishes a table of its own');

done_testing();
