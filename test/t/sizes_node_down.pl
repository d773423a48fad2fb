# Sizes come from backups while a node is down, and are never too small.
use strict;
use warnings;
use Test::More;
use TestCluster;

my $cluster = TestCluster->new;
$cluster->query(
	'node1', q{
	CREATE ZONE twice WITH PARTITIONS = 3, REPLICAS = 2;
	CREATE ZONE once WITH PARTITIONS = 3, REPLICAS = 1;
	CREATE TABLE safe (k int) COLOCATE BY (k) ZONE twice;
	CREATE TABLE exposed (k int) COLOCATE BY (k) ZONE once;
	INSERT INTO safe SELECT generate_series(1, 30);
	INSERT INTO exposed SELECT generate_series(1, 30)});
$cluster->stop('node3');

my $session = $cluster->session('node1');
is($session->query(q{SELECT pg_table_size('safe')}), 3 * 8192, 'a backup stands in');
is($session->query(q{SELECT pg_table_size('exposed') IS NULL}), 't', 'a partial sum is not given');
like(
	$session->messages,
	qr/could not measure partition \d of "exposed" on node "node3"/,
	'a warning names the node');
is($session->query(q{SELECT colocate.table_size('safe', all_replicas => true) IS NULL}),
	't', 'nor is one of all replicas');
is( $session->query(
		q{SELECT node, count(*), sum(table_size) FROM colocate.partition_sizes('safe')
		  GROUP BY node ORDER BY node}),
	"node1|2|16384\nnode2|2|16384\nnode3|2|",
	'the other nodes are still listed');

$cluster->query('node1', q{SELECT colocate.fence_node('node3', force => true)});
is($session->query(q{SELECT colocate.table_size('safe', all_replicas => true)}),
	4 * 8192, 'stale replicas do not count');

done_testing();
