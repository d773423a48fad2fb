# Forming a cluster: what add_node refuses, and what a late node receives.
use strict;
use warnings;
use Test::More;
use TestCluster;

my $cluster = TestCluster->new(join => 0, settings => { log_statement => 'all' });

sub init_cluster
{
	my ($node, $name) = @_;
	return "SELECT colocate.init_cluster('$name', '$node', '" . $cluster->conninfo($node) . "')";
}

sub add_node
{
	my ($name, $node, $more) = @_;
	my $conninfo = $cluster->conninfo($node // $name) . ' ' . ($more // q{});
	return "SELECT colocate.add_node('$name', '$conninfo')";
}

sub refused
{
	my ($sql, $error, $what) = @_;
	return like($cluster->error('node1', $sql), $error, $what);
}

$cluster->query('node1', <<'SQL');
CREATE EXTENSION colocate;
CREATE ZONE used WITH PARTITIONS = 3, REPLICAS = 2;
CREATE ZONE unused WITH PARTITIONS = 3;
CREATE TABLE album (albumid int, artistid int, PRIMARY KEY (albumid, artistid))
    COLOCATE BY (artistid) ZONE used;
CREATE TABLE track (albumid int) COLOCATE BY (albumid) ZONE used;
INSERT INTO album SELECT a, a % 3 FROM generate_series(1, 10) a;
INSERT INTO track SELECT t % 10 + 1 FROM generate_series(1, 30) t;
CREATE FUNCTION node_of(artist int) RETURNS text RETURN colocate.node_name();
SELECT colocate.route_function('node_of(int)', 'album', 'artist');
SQL
my $join = 'SELECT count(*) FROM album JOIN track USING (albumid)';
is($cluster->query('node1', $join), '30', 'the extension alone is a cluster of one');

refused(add_node('node2'), qr/init_cluster/, 'a node without an address cannot add others');
$cluster->query('node1', init_cluster('node1', 'shop'));
refused(add_node('node1', 'node2'), qr/42710/, 'a name that is taken');
refused(add_node('again', 'node1'), qr/it is this server/, 'the node itself');
refused(q{SELECT colocate.add_node('node2', 'nonsense')}, qr/invalid connection string/, 'nonsense');

$cluster->query('node1', 'CREATE DATABASE second');
refused("\\c second\nCREATE EXTENSION colocate;\n" . init_cluster('node1', 'shop'),
	qr/in use by database/, 'two databases cannot share a link role');

$cluster->query('node2', "CREATE DATABASE latin TEMPLATE template0 ENCODING LATIN1 LOCALE 'C'");
refused(add_node('node2', 'node2', 'dbname=latin'), qr/its encoding differs/, 'another encoding');

for my $case ([ "max_prepared_transactions = 0", qr/cannot prepare transactions/ ],
	[ "shared_preload_libraries = plpgsql", qr/has not loaded colocate/ ])
{
	$cluster->query('node2', "ALTER SYSTEM SET $case->[0]");
	$cluster->restart('node2');
	refused(add_node('node2'), $case->[1], $case->[0]);
	$cluster->query('node2', 'ALTER SYSTEM RESET ALL');
}
$cluster->stop('node2');
refused(add_node('node2'), qr/could not connect to node "node2"/, 'a server that is down');
$cluster->start('node2');
is($cluster->query('node2', q{SELECT to_regnamespace('colocate') IS NULL}), 't', 'nothing changed');

$cluster->query('node3', 'CREATE EXTENSION colocate; CREATE TABLE t (k int) COLOCATE BY (k)');
refused(add_node('node3'), qr/"node3".*tables of its own/, 'a server with tables');
$cluster->query('node3', 'DROP TABLE t; ' . init_cluster('node3', 'rival'));
refused(add_node('node3'), qr/another cluster, "rival"/, 'a server in another cluster');
$cluster->query('node3', 'DROP EXTENSION colocate');

$cluster->query('node1', 'BEGIN; ' . add_node('first_try', 'node2') . '; ROLLBACK');
is($cluster->query($_, 'SELECT count(*) FROM colocate.nodes'), '1', "$_ is alone after a rollback")
  for qw(node1 node2);

$cluster->query('node1', add_node('node2'));
$cluster->query('node2', add_node('node3'));
refused(add_node('twice', 'node3'), qr/already node "node3"/, 'a member');
refused(init_cluster('node1', 'shop'), qr/already node "node1"/, 'init_cluster comes first');

my $spread = 'SELECT zone, count(DISTINCT node) FROM colocate.placements GROUP BY 1 ORDER BY 2, 1';
is($cluster->query('node3', $spread), "used|1\nDefault|3\nunused|3", 'only empty zones are spread');
$cluster->query('node3', 'INSERT INTO track VALUES (1)');
is($cluster->query($_, $join), '31', "$_ has the tables") for $cluster->nodes;
is($cluster->query('node3', 'SELECT node_of(1)'), 'node1', 'a late node has the routes');
is($cluster->query('node3', 'SELECT * FROM colocate.verify()'), q{}, 'the catalogs agree');

my $secret = $cluster->query('node1', 'TABLE colocate.secret');
unlike($cluster->server_log($_), qr/$secret/, "the secret is not in $_\'s log")
  for $cluster->nodes;
unlike($cluster->query('node3', 'SELECT address FROM colocate.nodes'), qr/password|user/,
	'addresses hold no credentials');

$cluster->crash('node2');
is($cluster->query('node1', 'SELECT name, state FROM colocate.nodes ORDER BY 1'),
	"node1|up\nnode2|down\nnode3|up", 'a node that is down shows so');
refused('CREATE ZONE z', qr/node "node2" is down/, 'and DDL needs it');

done_testing();
