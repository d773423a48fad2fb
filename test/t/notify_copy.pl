# A server that loses its address to a copy hears from no node any more, and ends its listeners.
use strict;
use warnings;
use Test::More;
use TestCluster qw(wait_until);

# The lease must not be what ends them.
my $cluster = TestCluster->new(join => 0, settings => { 'colocate.lease_timeout' => '30s' });
my $ports = join ',', map { $cluster->port($_) } qw(node3 node1);

# The first host of node1's address is down for now.
$cluster->stop('node3');
$cluster->query(
	'node1', "CREATE EXTENSION colocate;
			  SELECT colocate.init_cluster('c', 'node1', 'host=127.0.0.1,127.0.0.1 port=$ports');
			  SELECT colocate.add_node('node2', '@{[ $cluster->conninfo('node2') ]}')");
my $listener = $cluster->session('node1');
$listener->query('LISTEN a');

$cluster->replace_data('node3', $cluster->base_backup('node1'), $cluster);
$cluster->start('node3');
$cluster->crash('node2');

my $error;
wait_until(sub { $error = $listener->error('SELECT') });
like($error, qr/08006.*missed a notification/, 'the listener is ended');

done_testing();
