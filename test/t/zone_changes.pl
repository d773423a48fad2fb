# Rows follow a zone's replicas, filter and timers, and the state views say where they stand.
use strict;
use warnings;
use Test::More;
use TestCluster;

my $cluster = TestCluster->new(nodes => 4, join => 0);
my %zones;

sub sql
{
	my ($sql) = @_;
	return $cluster->query('node1', $sql);
}

sub add_node
{
	my ($node) = @_;
	return sql(sprintf q{SELECT colocate.add_node('%s', '%s')}, $node, $cluster->conninfo($node));
}

# A zone with a table of the same name.
sub create_zone
{
	my ($zone, $options) = @_;
	$zones{$zone} = 1;
	return sql("CREATE ZONE $zone ($options);
		CREATE TABLE $zone (k int PRIMARY KEY, v int) ZONE $zone;
		INSERT INTO $zone SELECT i, i FROM generate_series(1, 200) i");
}

# The number of replicas on each of the four nodes.
sub counts
{
	my ($zone, $condition) = @_;
	return "SELECT string_agg(n::text, ' ' ORDER BY id) FROM (
		SELECT id, count(node) FROM generate_series(0, 3) id
		LEFT JOIN colocate.replica_plan ON node = id AND $condition
			AND zone = (SELECT id FROM colocate.zone WHERE name = '$zone')
		GROUP BY id) counts (id, n)";
}

sub settles_at
{
	my ($zone, $expected, $name) = @_;
	my $counts = counts($zone, q{state = 'in_sync'});
	my $settled = $cluster->poll(
		'node1', "$counts WHERE NOT EXISTS (
			SELECT FROM colocate.replica_plan r JOIN colocate.zone z ON z.id = r.zone
			WHERE name = '$zone' AND node NOT IN (SELECT id FROM colocate.fenced_member)
			AND (wanted AND state = 'in_sync' AND (is_primary OR NOT wanted_as_primary)) IS NOT TRUE)",
		$expected);
	return ok($settled, $name);
}

sub states
{
	my ($view, $zone) = @_;
	return sql("SELECT string_agg(s, ', ' ORDER BY s) FROM (
		SELECT partition_state || ' ' || count(*) FROM system.${view}_zone_partition_states
		WHERE zone_name = upper('$zone') GROUP BY partition_state) counts (s)");
}

# Lets an hour pass for the timers that scale up.
sub age_members
{
	my (@nodes) = @_;
	$cluster->query($_, q{UPDATE colocate.member SET since = since - interval '1h'}) for @nodes;
	return;
}

# Writes every row through one node, and reads it through the others.
sub rows_are_whole
{
	my ($name, $writer, @readers) = @_;
	my @tables = sort keys %zones;
	$cluster->query($writer, "UPDATE $_ SET v = v + 1") for @tables;
	$zones{$_}++ for @tables;
	my $read = join ' UNION ALL ', map { "SELECT '$_', count(*), sum(v - k + 1) FROM $_" } @tables;
	my $expected = join "\n", map { "$_|200|" . 200 * $zones{$_} } @tables;
	is($cluster->query($_, "$read ORDER BY 1"), $expected, "$name: rows on $_") for @readers;
	return is(sql('SELECT * FROM colocate.verify()'), q{}, "$name: all is in order");
}

sql(sprintf q{CREATE EXTENSION colocate;
	SELECT colocate.init_cluster('shop', 'node1', 'host=127.0.0.1 port=%d')}, $cluster->port('node1'));
add_node($_) for qw(node2 node3);

create_zone('plain', 'PARTITIONS 6');
sql('ALTER ZONE plain SET REPLICAS 2');
settles_at('plain', '4 4 4 0', 'more replicas follow by themselves');
is(states('global', 'plain'), 'AVAILABLE 6', 'and then all is available');
rows_are_whole('2 replicas', qw(node2 node3));

sql('ALTER ZONE plain SET REPLICAS ALL');
sql('CALL colocate.rebalance()');
is(states('local', 'plain'), 'HEALTHY 18', 'rebalance() waits for a copy on every node');
rows_are_whole('ALL', qw(node1 node2 node3));
is( $cluster->query('node2', 'SELECT count(*) FROM plain a JOIN plain b ON a.k = b.k % 100'),
	198, 'a join reads each of its partitions once');

sql('ALTER ZONE plain SET REPLICAS 1');
settles_at('plain', '2 2 2 0', 'fewer replicas');
is(sql(q{SELECT zone_quorum_size FROM system.zones WHERE name = 'PLAIN'}), 1, 'a commit waits for one');
rows_are_whole('1 replica', qw(node3 node1));

sql(qq{SELECT colocate.set_node_attributes('$_', '{"disk": "nvme"}')}) for qw(node1 node2);
sql(q{ALTER ZONE plain SET NODES FILTER '$[?(@.disk == "nvme")]'});
settles_at('plain', '3 3 0 0', 'a filter empties a node');
sql(q{SELECT colocate.set_node_attributes('node3', '{"disk": "nvme"}');
	SELECT colocate.set_node_attributes('node1', '{"disk": "hdd"}')});
settles_at('plain', '0 3 3 0', 'the zone follows the attributes');
rows_are_whole('filter', qw(node1 node2));
sql(q{ALTER ZONE plain SET (NODES FILTER '$..*', REPLICAS 2)});
settles_at('plain', '4 4 4 0', 'both at once');

# A node joins.  Once one zone's timer has acted, the others have had their turn.
create_zone('everywhere', 'REPLICAS ALL, AUTO SCALE UP OFF');
create_zone('late',       'PARTITIONS 6, REPLICAS 2, AUTO SCALE UP 3600');
create_zone('wary',       'PARTITIONS 6, REPLICAS 2, AUTO SCALE UP 86400, AUTO SCALE DOWN 2');
create_zone('soon',       'PARTITIONS 6, REPLICAS 2, AUTO SCALE UP 2, AUTO SCALE DOWN 3600');
create_zone('small',      'PARTITIONS 1, REPLICAS 2, AUTO SCALE DOWN 0');
add_node('node4');
ok($cluster->poll('node1', counts('soon', 'wanted'), '3 3 3 3'), 'a timer spreads its zone');
is(sql(q{SELECT now() - since >= '2s' FROM colocate.member WHERE name = 'node4'}), 't', 'not early');
settles_at('soon',       '3 3 3 3', 'and the rows follow');
settles_at('everywhere', '1 1 1 1', 'REPLICAS ALL needs no timer');
is(sql(counts($_, 'wanted')), '4 4 4 0', "$_ waits") for qw(plain late wary);
is( sql(q{SELECT node, count(*) FROM colocate.rebalance_plan()
		WHERE zone = 'plain' AND action = 'copy' GROUP BY node}),
	'node4|3', 'the dry run shows what it waits for');
rows_are_whole('4 nodes', qw(node4 node1));

# A node is lost.
$cluster->stop('node2');
is(states('global', 'late'), 'AVAILABLE 2, READ_ONLY 4', 'writes wait for a node that is down');
sql(q{SELECT colocate.fence_node('node2')});
is(states('global', 'late'), 'AVAILABLE 2, DEGRADED 4',  'and go on once it is fenced');
is(states('local',  'late'), 'HEALTHY 8, UNAVAILABLE 4', 'its replicas are still listed');

ok($cluster->poll('node1', counts('wary', 'wanted'), '6 0 6 0'), 'scaling down adds no new node');
is(sql(q{SELECT now() - since >= '2s' FROM colocate.fenced_member}), 't', 'and is not early');
settles_at('wary', '6 0 6 0', 'the copies are made anew');
is(states('global', 'wary'), 'AVAILABLE 6', 'which makes the zone whole');
settles_at('small', '1 0 1 0', 'a small zone turns to a node that it had no use for');
is(sql(counts('soon', 'wanted')), '3 3 3 3', 'a longer timer leaves the fenced node its share');

age_members(qw(node1 node3 node4));
ok( $cluster->poll('node1', 'SELECT (' . counts('late', 'wanted') . q{) ~ '^[23] 4 [23] [23]$'}),
	'so does scaling up');
settles_at('late', sql(counts('late', 'wanted AND node <> 1')), 'which moves the other copies');
rows_are_whole('fenced', qw(node3 node4));

# It comes back.
$cluster->start('node2');
settles_at('everywhere', '1 1 1 1', 'the replicated table is on it again');
settles_at('plain',      '4 4 4 0', 'a zone without timers is as it was');
like(sql(counts('late', 'wanted')), qr/^\d 4 /, 'its return starts the timer');
age_members($cluster->nodes);
settles_at('late', '3 3 3 3', 'after which the zone is even again');
is(sql(counts('wary', 'wanted')), '6 0 6 0', 'a zone that gave it up waits for its timer');

sql(q{ALTER ZONE soon SET NODES FILTER '$.disk'});
settles_at('soon', '4 4 4 0', 'a filter does not wait for a timer');
sql(q{SELECT colocate.set_node_attributes('node4', '{"disk": "ssd"}')});
ok($cluster->poll('node1', counts('soon', 'wanted'), '3 3 3 3'), 'new attributes start the timer');
is(sql(q{SELECT now() - since >= '2s' FROM colocate.member WHERE name = 'node4'}), 't', 'anew');

sql('CALL colocate.rebalance()');
is(sql('SELECT * FROM colocate.rebalance_plan()'), q{}, 'rebalance() leaves nothing to do');
is(sql(counts($_, 'is_primary')) =~ tr/12//, 4, "$_ has even primaries") for qw(plain wary);
is(sql('SELECT DISTINCT state FROM system.local_partition_states'), 'HEALTHY', 'all is healthy');
rows_are_whole('at last', qw(node2 node1 node4));

done_testing();
