# Automatic failover: a node crashes and returns, with etcd up and with etcd down.
use strict;
use warnings;
use Test::More;
use TestCluster qw(wait_until);
use TestHttp qw(await_health get);

plan skip_all => $ENV{COLOCATE_WITHOUT_ETCD} if $ENV{COLOCATE_WITHOUT_ETCD};

my $LEASE   = 2;
my $cluster = TestCluster->new(
	etcd     => 1,
	http     => !$ENV{COLOCATE_WITHOUT_HTTP},
	settings => { 'colocate.lease_timeout' => "${LEASE}s", 'colocate.node_timeout' => '2s' });
my $states = q{SELECT string_agg(state, ' ' ORDER BY name) FROM colocate.nodes};
my $read   = 'SELECT min(n), max(n), count(*) FROM t';
my $writes = 0;

# Writes to every partition, as soon as that is possible.
sub can_write
{
	my ($node) = @_;
	$writes++;
	return wait_until(sub { $cluster->error($node, "UPDATE t SET n = $writes") eq '' });
}

sub is_whole
{
	my $whole = q{SELECT bool_and(state = 'in_sync') AND NOT EXISTS (TABLE colocate.moves)
				  FROM colocate.placements};
	for my $node ($cluster->nodes)
	{
		$cluster->poll($node, $states, 'up up up');
		$cluster->poll($node, $whole);
		$cluster->poll($node, $read, "$writes|$writes|100");
	}
	return 1;
}

$cluster->query(
	'node1', 'CREATE ZONE z WITH REPLICAS=2, PARTITIONS=6;
			  CREATE TABLE t (k int PRIMARY KEY, n int) ZONE z;
			  INSERT INTO t SELECT k, 0 FROM generate_series(1, 100) k');
ok(is_whole(), 'the cluster starts whole');

# The first node is the one that orders DDL and grants sequence values.
$cluster->crash('node1');
ok(can_write('node2'), 'writes resume after a crash, with no operator');
ok($cluster->poll('node3', $states, 'fenced up up'), 'the node is fenced');

$cluster->start('node1');
my ($output, $error) = $cluster->session('node1')->attempt($read);
like($error || $output, qr/57P03|\A1\|1\|100\z/, 'on its return it refuses, or is current');
ok(is_whole(), 'it catches up by itself');

$cluster->crash('etcd');
$cluster->query('node1', "SELECT pg_sleep(2 * $LEASE)");
ok(can_write($_), "$_ writes when etcd has been down for longer than a lease") for $cluster->nodes;
is($cluster->query('node1', $states), 'up up up', 'and nobody is fenced');

$cluster->crash('node3');
ok(wait_until(sub { $cluster->error($_, $read) =~ /57P03/ }),
	"$_ stops serving when a node is lost too")
  for qw(node1 node2);
if (!$ENV{COLOCATE_WITHOUT_HTTP})
{
	ok(await_health($cluster->http_port('node1'), 'no_lease'), 'a load balancer is told so');
	like(get($cluster->http_port('node1'), '/metrics')->{body}, qr/^colocate_lease_seconds 0$/m, 'and Prometheus');
}
$cluster->start('node3');
ok(can_write('node1'), "the node's return ends that");

$cluster->crash('node3');
ok(wait_until(sub { $cluster->error('node1', $read) =~ /57P03/ }), 'the node is lost again');
$cluster->start('etcd');
ok(can_write('node1'), "etcd's return ends that too");
ok($cluster->poll('node2', $states, 'up up fenced'), 'by fencing the node');
$cluster->start('node3');
ok(is_whole(), 'which catches up');

$cluster->restart;
ok(is_whole(), 'the cluster is whole after a restart of everything');
is($cluster->query('node2', 'SELECT * FROM colocate.verify()'), '', 'the replicas agree');

sub set_lease
{
	my ($seconds) = @_;
	$cluster->query('node1', "ALTER SYSTEM SET colocate.lease_timeout = $seconds");
	$cluster->query('node1', 'SELECT pg_reload_conf()');
	return wait_until(
		sub {
			my ($rest) =
			  get($cluster->http_port('node1'), '/metrics')->{body} =~ /^colocate_lease_seconds (\d+)/m;
			$rest > $seconds / 2 && $rest <= $seconds;
		});
}

if (!$ENV{COLOCATE_WITHOUT_HTTP})
{
	my $holder = $cluster->session('node1');

	ok(set_lease(600), 'the lease can be made longer');
	$holder->query('SELECT pg_advisory_lock(1)');
	ok(set_lease(100), 'and shorter');
	is(($holder->attempt('SELECT pg_advisory_unlock(1)'))[0], 't', 'which ends no holder of a lock');
}

done_testing();
