# An address with several hosts leads to its node, though others hang or are standbys.
use strict;
use warnings;
use Test::More;
use TestCluster qw(run_program);
use TestNetwork qw(use_test_resolver set_name hung_host count_callers);

use_test_resolver();
my $cluster = TestCluster->new(nodes => 4, join => 0);
my %port    = map { $_ => $cluster->port($_) } $cluster->nodes;
my $login   = 'user=postgres password=' . $cluster->password;
my $count   = 'SELECT count(*) FROM t';
my $hung    = hung_host('127.0.0.1');
my $hung_of_name = hung_host('127.0.0.2', $port{node3});

sub add_node
{
	my ($node, $address, $timeout) = @_;
	return $cluster->error(
		'node1', "SET colocate.node_timeout = '@{[ $timeout // '5s' ]}';
				  SELECT colocate.add_node('$node', '$address $login')");
}

# node4 is to become a standby of node2.
$cluster->stop('node4');
set_name($cluster, 'node3.test', '127.0.0.2', '127.0.0.1');
$cluster->query(
	'node1', "CREATE EXTENSION colocate;
			  SELECT colocate.init_cluster('c', 'node1', 'host=127.0.0.1 port=$port{node1}')");

like(
	add_node('node2', 'host=127.0.0.1 port=' . $hung->sockport, '300ms'),
	qr/08001.*did not answer within colocate.node_timeout/s,
	'the only host hangs');
like(
	add_node('node2', "host=unknown.test,127.0.0.1 port=$port{node4}"),
	qr/08001.*"unknown.test".*port $port{node4} failed/s,
	'an error names the trouble with each host');
like(
	add_node('node2', "host=127.0.0.1,127.0.0.1,127.0.0.1 port=$port{node4},$port{node2}"),
	qr/08001.*differ in length/s,
	'hosts and ports must match');

my $ports = join ',', $hung->sockport, @port{qw(node4 node2)};
is(add_node('node2', "host=127.0.0.1,127.0.0.1,127.0.0.1 port=$ports"),
	'', 'a node is added by its last host');
is(add_node('node3', "host=node3.test port=$port{node3}"), '', 'and by the second address of a name');
$cluster->query(
	'node1', 'CREATE ZONE z WITH PARTITIONS = 6; CREATE TABLE t (k int PRIMARY KEY) ZONE z;
			  INSERT INTO t SELECT generate_series(1, 30)');

# A restart forgets which hosts hang.
$cluster->stop($_) for qw(node1 node2);
my ($original, $standby) = map { $cluster->data_folder($_) } qw(node2 node4);
my ($status, $output) = run_program(
	'sh', '-ec', 'mv "$2/postgresql.conf" "$2.conf"; rm -r "$2"; cp -a "$1" "$2"
				  mv "$2.conf" "$2/postgresql.conf"; touch "$2/standby.signal"',
	'sh', $original, $standby);
BAIL_OUT($output) if $status != 0;
count_callers($_) for $hung, $hung_of_name;
$cluster->start;
ok($cluster->poll('node4', 'SELECT pg_is_in_recovery()'), 'the second host is a standby now');
ok($cluster->poll('node1', $count, '30'), 'links are opened');
cmp_ok(count_callers($_), '>', 0, 'after trying the host that hangs') for $hung, $hung_of_name;

my @counts = map { $cluster->query('node1', $count) } 1 .. 10;
is("@counts", join(' ', (30) x 10), 'more sessions work');
cmp_ok(count_callers($_), '<', 5, 'without each waiting for that host') for $hung, $hung_of_name;

$cluster->stop('node2');
like($cluster->error('node1', "SET colocate.node_timeout = '1s'; $count"),
	qr/0800[16].*"node2"/s, 'the standby does not stand in for its node');
$cluster->start('node2');
ok($cluster->poll('node1', $count, '30'), 'which is found again');

done_testing();
