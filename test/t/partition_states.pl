# The partition-state views and EXPLAIN MAPPING FOR follow the nodes as they stop.
use strict;
use warnings;
use Test::More;
use TestCluster;

my $cluster = TestCluster->new;
$cluster->query(
	'node1', q{
	CREATE ZONE two WITH PARTITIONS = 3, REPLICAS = 2;
	CREATE ZONE one WITH PARTITIONS = 3;
	CREATE TABLE a (k int PRIMARY KEY) ZONE two;
	CREATE TABLE b (k int PRIMARY KEY) ZONE two;
	CREATE TABLE c (k int PRIMARY KEY) ZONE one;
	INSERT INTO a SELECT generate_series(1, 100);
	INSERT INTO b SELECT generate_series(1, 10)});

sub states
{
	my ($view, $condition) = @_;
	return $cluster->query(
		'node1', "SELECT string_agg(s, ', ' ORDER BY s) FROM (
			SELECT partition_state || ' ' || count(*) FROM system.${view}_partition_states
			WHERE $condition GROUP BY partition_state) counts (s)");
}

is(states('global_zone', "zone_name = 'TWO'"), 'AVAILABLE 3', 'all partitions are available');
is(states('local',       "table_name = 'A'"),  'HEALTHY 6',   'all replicas are healthy');
ok( $cluster->poll(
		'node1',
		"SELECT sum(estimated_rows) FROM system.local_partition_states WHERE table_name = 'A'",
		'200'),
	'each replica counts its rows');
ok( $cluster->poll(
		'node1',
		"SELECT sum(estimated_rows) FROM system.local_zone_partition_states WHERE zone_name = 'TWO'",
		'220'),
	'a zone counts the rows of all its tables');

$cluster->stop('node3');
is(states('global_zone', "zone_name = 'TWO'"), 'AVAILABLE 1, READ_ONLY 2', 'a lost replica stops writes');
is(states('global', "table_name = 'C'"), 'AVAILABLE 2, UNAVAILABLE 1', 'the only replica is lost');
is(states('local_zone', "zone_name = 'TWO'"), 'HEALTHY 4, UNAVAILABLE 2', 'the lost replicas');
is(states('local', "table_name = 'A' AND estimated_rows IS NULL"), 'UNAVAILABLE 2', 'have no size');

for my $state (qw(AVAILABLE READ_ONLY))
{
	my $key = $cluster->query(
		'node1', "SELECT min(k) FROM a, system.global_partition_states
			WHERE table_name = 'A' AND state = '$state' AND partition_id = colocate.partition_of('a', k)");
	is($cluster->error('node1', "DELETE FROM a WHERE k = $key") eq '',
		$state eq 'AVAILABLE', "$state says whether a write succeeds");
}

like(
	$cluster->query('node1', 'EXPLAIN MAPPING FOR SELECT * FROM a'),
	qr/Execution Nodes: node1, node2\n(?!.*unavailable)/s,
	'backups stand in');
like(
	$cluster->query('node1', 'EXPLAIN MAPPING FOR SELECT * FROM c'),
	qr/\(unavailable\)=\{\d\}/, 'a partition without a backup is shown as lost');

done_testing();
