# Distributed tables are analyzed by themselves, and ANALYZE and VACUUM go on without a node.
use strict;
use warnings;
use Test::More;
use TestCluster;

my $cluster = TestCluster->new(settings => { autovacuum => 'on', autovacuum_naptime => '1s' });

sub rows_of
{
	my ($table) = @_;
	return "SELECT reltuples FROM pg_class WHERE oid = '$table'::regclass";
}

# Tables are visited in order of creation, so once "busy" is done the others have had their turn.
$cluster->query(
	'node2', q{
	CREATE ZONE z WITH replicas = 2, partitions = 6;
	CREATE TABLE disabled (k int PRIMARY KEY) ZONE z WITH (autovacuum_enabled = off);
	CREATE TABLE patient (k int PRIMARY KEY) ZONE z WITH (autovacuum_analyze_threshold = 1500);
	CREATE TABLE busy (k int PRIMARY KEY) ZONE z;
	INSERT INTO disabled SELECT generate_series(1, 1000);
	INSERT INTO patient SELECT generate_series(1, 1000);
	INSERT INTO busy SELECT generate_series(1, 1000);});

ok($cluster->poll($_, rows_of('busy'), 1000), "$_ has the statistics") for $cluster->nodes;
is($cluster->query('node1', rows_of('disabled')), -1, 'autovacuum_enabled is honoured');
is($cluster->query('node1', rows_of('patient')), -1, 'so is the threshold, with backups not counted');

$cluster->query('node3', 'INSERT INTO patient SELECT generate_series(1001, 2000)');
ok($cluster->poll('node1', rows_of('patient'), 2000), 'the changes of all nodes add up');

$cluster->stop('node1');
$cluster->query('node2', 'ANALYZE disabled');
is($cluster->query('node3', rows_of('disabled')), 1000, 'ANALYZE reads backups when it must');

my $session = $cluster->session('node2');
$session->query('VACUUM disabled');
like($session->messages, qr/skipping vacuum on node "node1"/, 'VACUUM names the node that it skips');
like($cluster->error('node2', 'VACUUM FULL disabled'), qr/node1/, 'VACUUM FULL needs every node');

$cluster->stop('node3');
like($cluster->error('node2', 'ANALYZE disabled'),
	qr/no node that holds partition/, 'a lost partition is an error');

$cluster->stop('node2');
$cluster = TestCluster->new(
	nodes => 1,
	join => 0,
	settings => { autovacuum => 'on', autovacuum_naptime => '1s', 'colocate.show_leaves' => 'on' });
$cluster->query('node1', 'CREATE EXTENSION colocate');
$cluster->query(
	'node1', q{
	CREATE TABLE alone (k int PRIMARY KEY) ZONE DEFAULT;
	INSERT INTO alone SELECT generate_series(1, 1000);
	SELECT count(*) FROM alone;});
ok($cluster->poll('node1', rows_of('alone'), 1000), 'a server in no cluster analyzes too');

# There VACUUM runs in the user's own session.  It fails here, on a leaf that is locked.
$cluster->query('node1', 'CREATE ROLE alice; ALTER TABLE alone OWNER TO alice');
my $blocker = $cluster->session('node1');
$blocker->query('BEGIN; SELECT count(*) FROM alone; LOCK pg_colocate_2200_0.alone');
$session = $cluster->session('node1');
$session->query(q{SET ROLE alice; SET lock_timeout = '50ms'});
like($session->error('VACUUM alone'), qr/55P03/, 'VACUUM waits for a leaf');
is($session->query('SELECT current_user'), 'alice', 'after an error the user is the same');
$blocker->query('ROLLBACK');
$session->query('RESET lock_timeout');
$session->query('VACUUM alone');
is($session->query('SELECT current_user'), 'alice', 'and so after success');
is($session->query(q{SELECT count(*) FROM pg_stat_all_tables WHERE relname = 'alone' AND vacuum_count > 0}),
	25, 'every leaf is vacuumed');

done_testing();
