# A step of the wall clock stops no node, fences none, and delays no failover.
use strict;
use warnings;
use Test::More;
use TestCluster;
use TestNetwork qw(use_test_clock set_clock);

plan skip_all => $ENV{COLOCATE_WITHOUT_ETCD} if $ENV{COLOCATE_WITHOUT_ETCD};

use_test_clock();
my $cluster = TestCluster->new(etcd => 1, settings => { 'colocate.lease_timeout' => '4s' });
my $WRITE   = 'UPDATE t SET v = v + 1';
my $HOUR    = 3600;

$cluster->query(
	'node1', 'CREATE ZONE z WITH REPLICAS = 2, PARTITIONS = 6;
			  CREATE TABLE t (k int PRIMARY KEY, v int) ZONE z;
			  INSERT INTO t SELECT k, 0 FROM generate_series(1, 30) k');
my $before = $cluster->query('node1', 'SELECT now()');

set_clock($cluster, 'node1', -$HOUR);
set_clock($cluster, 'node2', -2 * $HOUR);
set_clock($cluster, 'node3', $HOUR);
is($cluster->query('node1', "SELECT now() < '$before'"), 't', 'the clock has been set back');
is($cluster->error($_, $WRITE), '', "$_ writes") for $cluster->nodes;

# The failover takes more than a lease, so the others must have renewed theirs meanwhile.
$cluster->crash('node3');
ok($cluster->poll('node2', "$WRITE; SELECT min(v) FROM t", '4'), 'a node that crashes is fenced');
is($cluster->query('node1', 'SELECT node FROM colocate.fence'), '2', 'and no other');

done_testing();
