# A node that joins, or is put back from an older copy, gets the rows of spatial_ref_sys.
# requires: extension postgis
use strict;
use warnings;
use Test::More;
use TestCluster;

my $cluster = TestCluster->new(join => 0, settings => { 'colocate.lease_timeout' => 2 });
my $OWN = 'SELECT srid FROM spatial_ref_sys WHERE srid > 990000';

$cluster->query('node1', <<"SQL");
CREATE EXTENSION postgis;
INSERT INTO spatial_ref_sys (srid) VALUES (990001);
CREATE EXTENSION colocate;
SELECT colocate.init_cluster('c', 'node1', 'host=127.0.0.1 port=${\ $cluster->port('node1')}');
SELECT colocate.add_node('node2', '${\ $cluster->conninfo('node2')}');
SELECT colocate.add_node('node3', '${\ $cluster->conninfo('node3')}');
SQL
is($cluster->query('node3', $OWN), 990001, 'a new node has what was written before');

my $backup = $cluster->base_backup('node3');
$cluster->query('node2', 'UPDATE spatial_ref_sys SET srid = 990002 WHERE srid = 990001');
$cluster->stop('node3');
like($cluster->error('node1', 'DELETE FROM spatial_ref_sys WHERE srid = 990002'),
	qr/node "node3" is down/, 'a write needs every node');

$cluster->replace_data('node3', $backup);
$cluster->start('node3');
ok($cluster->poll('node3', $OWN, 990002), 'a node that has gone back catches up');

done_testing();
