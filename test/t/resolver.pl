# A resolver that hangs or fails stops no node, and delays no failover.
use strict;
use warnings;
use Test::More;
use TestCluster qw(wait_until);
use TestNetwork qw(use_test_resolver set_name hang_resolver resume_resolver);

plan skip_all => $ENV{COLOCATE_WITHOUT_ETCD} if $ENV{COLOCATE_WITHOUT_ETCD};

use_test_resolver();
my $cluster = TestCluster->new(join => 0, etcd => 1);
my $etcd    = $cluster->etcd_url =~ s/127.0.0.1/etcd.test/r;
my $login   = 'user=postgres password=' . $cluster->password;
my $states  = q{SELECT string_agg(state, ' ' ORDER BY name) FROM colocate.nodes};
my $count   = 'SELECT count(*) FROM t';

sub address
{
	my ($node) = @_;
	return "host=$node.test port=" . $cluster->port($node) . " $login";
}

sub listen_at
{
	my ($node, $address) = @_;
	return $cluster->query($node, "ALTER SYSTEM SET listen_addresses = '127.0.0.1, $address'");
}

set_name($cluster, "$_.test", '127.0.0.1') for qw(etcd node1 node2);
set_name($cluster, 'node3.test', '127.0.0.2');
listen_at('node3', '127.0.0.2');
$cluster->query($_, "ALTER SYSTEM SET colocate.etcd_endpoints = '$etcd'") for $cluster->nodes;
$cluster->restart;
$cluster->query('node1',
	"CREATE EXTENSION colocate; SELECT colocate.init_cluster('c', 'node1', '@{[ address('node1') ]}')");
$cluster->query('node1', "SELECT colocate.add_node('$_', '@{[ address($_) ]}')") for qw(node2 node3);
$cluster->query(
	'node1', 'CREATE ZONE z WITH PARTITIONS = 6, REPLICAS = 2;
			  CREATE TABLE t (k int PRIMARY KEY, v int) ZONE z;
			  INSERT INTO t SELECT generate_series(1, 30)');
ok($cluster->poll($_, $states, 'up up up'), "$_ has found the others") for $cluster->nodes;

subtest 'lookups fail' => sub {
	set_name($cluster, 'node2.test');
	is($cluster->query('node1', $count), '30', 'a new session uses the last known address');
	set_name($cluster, 'node2.test', '127.0.0.1');
};

subtest 'lookups hang' => sub {
	my $add = "SELECT colocate.add_node('node4', 'host=node4.test')";

	hang_resolver($cluster);
	is($cluster->query($_, $count), '30', "a new session of $_ works") for $cluster->nodes;
	like(
		$cluster->error('node1', "SET colocate.node_timeout = '500ms'; $add"),
		qr/08001.*not resolved within colocate.node_timeout/s,
		'the wait for a new name has an end');
	like($cluster->error('node1', "SET colocate.node_timeout = '1h'; SET statement_timeout = 500; $add"),
		qr/57014/, 'and can be canceled');

	# All need new connections to etcd, too.
	$cluster->restart('etcd');
	$cluster->crash('node3');
	ok($cluster->poll('node1', $states, 'up up fenced'), 'a node that crashes is fenced');
	ok($cluster->poll($_, 'UPDATE t SET v = 1', ''), "$_ writes") for qw(node1 node2);
	unlike($cluster->server_log($_), qr/"node[12]" has been fenced/, "$_ has fenced no other")
	  for qw(node1 node2);
};

subtest 'a name moves' => sub {
	set_name($cluster, 'node3.test', '127.0.0.3');
	resume_resolver($cluster);
	$cluster->start('node3');
	listen_at('node3', '127.0.0.3');
	$cluster->restart('node3');
	ok($cluster->poll($_, $states, 'up up up'), "$_ follows it") for $cluster->nodes;
};

subtest "etcd's name moves" => sub {
	my $warnings = sub { scalar(() = $cluster->server_log('node1') =~ /$_[0]/g) };
	my ($lost, $found) = map { $warnings->($_) } 'could not use etcd', 'etcd can be used again';

	set_name($cluster, 'etcd.test', '127.0.0.4');
	$cluster->stop('etcd');
	ok(wait_until(sub { $warnings->('could not use etcd') > $lost }), 'away');
	$cluster->start('etcd');
	set_name($cluster, 'etcd.test', '127.0.0.1');
	ok(wait_until(sub { $warnings->('etcd can be used again') > $found }), 'and back');
};

done_testing();
