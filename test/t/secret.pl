# Whoever records all that passes between nodes does not get the cluster's secret.
use strict;
use warnings;
use Digest::SHA qw(sha256_hex);
use Test::More;
use TestCluster qw(slurp);
use TestNetwork qw(start_relay);

my $cluster   = TestCluster->new(nodes => 2, join => 0);
my $recording = "$ENV{COLOCATE_TEST_DIR}/recording";
my %address   = map { $_ => 'host=127.0.0.1 port=' . start_relay($cluster->port($_), $recording) }
  $cluster->nodes;

# Like ldap, pam and radius, this method asks for the password in clear.
for my $node ($cluster->nodes)
{
	open my $file, '>', $cluster->data_folder($node) . '/pg_hba.conf' or die "cannot write: $!\n";
	print {$file} "host all all 127.0.0.1/32 password\n";
	close $file;
}
$cluster->restart;

$cluster->query(
	'node1', "CREATE EXTENSION colocate; SELECT colocate.init_cluster('c', 'node1', '$address{node1}')");
$cluster->query('node2', 'CREATE EXTENSION colocate');
my $offer = $cluster->query('node2', 'SELECT colocate.enlist_offer()');

subtest 'only what was sealed for the session is taken' => sub {
	my $session = $cluster->session('node2');
	for my $sealed ('', 'abcd', ':', ':x', 'abcd:abcd', "$offer:" . 'ab' x 64)
	{
		for my $first ('', 'SELECT colocate.enlist_offer();')
		{
			like(
				$session->error("$first SELECT colocate.enlist('c', '1', 'node2', '', '$sealed', '1')"),
				qr/08P01/, 'not "' . substr($sealed, 0, 10) . '"');
		}
	}
};

$cluster->query('node1',
	"SELECT colocate.add_node('node2', '$address{node2} user=postgres password=@{[ $cluster->password ]}')");
$cluster->query(
	'node2', 'CREATE ZONE z WITH PARTITIONS = 4; CREATE TABLE t (k int PRIMARY KEY) ZONE z;
			  INSERT INTO t SELECT generate_series(1, 30)');
is($cluster->query('node1', 'SELECT count(*) FROM t'), '30', 'the cluster works');
is($cluster->query('node1', 'SELECT * FROM colocate.verify()'), '', 'and is sound');

my $secret = $cluster->query('node1', 'TABLE colocate.secret');
my $heard  = slurp($recording);
is($cluster->query('node2', 'TABLE colocate.secret'), $secret, 'the new node has the secret');
cmp_ok(index($heard, 'colocate.enlist($1'), '>=', 0, 'the relay saw it being added');
cmp_ok(index($heard, sha256_hex("colocate login $secret")), '>=', 0, "and the links' password");

SKIP:
{
	skip 'PostgreSQL was built without OpenSSL', 3 if $offer eq '';
	is(index($heard, $secret),                -1, 'but not the secret');
	is(index($heard, pack('H*', $secret)),    -1, 'nor its bytes');
	is(index($heard, unpack('H*', $secret)), -1, 'nor its digits in hexadecimal');
}

done_testing();
