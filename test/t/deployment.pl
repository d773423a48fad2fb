# Sets up three servers as docs/deployment.md says. Only the addresses differ: all are on loopback.
use strict;
use warnings;

use File::Temp;
use Test::More;
use TestCluster qw(have_program run_program slurp wait_until);
use TestManual qw(blocks check_examples);
use TestNetwork qw(use_test_resolver set_name);

plan skip_all => 'openssl is not installed' if !have_program('openssl');

use_test_resolver();
my $cluster = TestCluster->new(join => 0);
my $folder  = File::Temp->newdir;
my @blocks  = blocks('docs/deployment.md');
my ($settings) = map { $_->{text} } grep { $_->{language} eq 'ini' } @blocks;
my ($rules)    = map { $_->{text} } grep { $_->{text} =~ /^hostssl/m } @blocks;

sub make_certificate
{
	my ($name, @options) = @_;
	my ($status, $output) =
	  run_program(qw(openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256),
		'-subj', "/CN=$name", '-keyout', "$folder/$name.key", '-out', "$folder/$name.crt", @options);
	die "$output\n" if $status != 0;
	return;
}

sub put
{
	my ($node, $name, $text) = @_;
	my $data = $cluster->data_folder($node);
	open my $file, '>', "$data/$name" or die "cannot write $name: $!\n";
	print {$file} $text;
	close $file;
	chmod 0600, "$data/$name";
	chown((stat $data)[ 4, 5 ], "$data/$name");
	return;
}

sub certify
{
	my ($node, $host) = @_;
	make_certificate($host, '-CA', "$folder/ca.crt", '-CAkey', "$folder/ca.key",
		'-addext', "subjectAltName=DNS:$host.test", '-addext', 'basicConstraints=CA:FALSE');
	put($node, "server.$_", slurp("$folder/$host.$_")) for qw(crt key);
	return;
}

sub address
{
	my ($number) = @_;
	return "host=db$number.test port=" . $cluster->port("node$number");
}

make_certificate('ca');
for my $node ($cluster->nodes)
{
	$cluster->query($node, 'CREATE DATABASE shop');
	certify($node, $node =~ s/node/db/r);
	set_name($cluster, $node =~ s/node(.)/db$1.test/r, '127.0.0.1');
	put($node, 'ca.crt',               slurp("$folder/ca.crt"));
	put($node, 'postgresql.auto.conf', $settings =~ s/'\*'/'127.0.0.1'/r);
	put($node, 'pg_hba.conf',          $rules    =~ s{10\.0\.\d\.0/24}{127.0.0.1/32}gr);
}
put('node1', 'admin.pgpass', '*:*:*:postgres:' . $cluster->password . "\n");
$cluster->restart;

my %client = (dbname => 'shop', sslmode => 'require', sslcert => "$folder/none");
my %admin = (%client, sslcert => "$folder/db1.crt", sslkey => "$folder/db1.key");
$_->{text} =~ s/host=db(\d)/address($1)/ge for @blocks;
check_examples($cluster, join(' ', $cluster->conninfo('node1'), map { "$_=$admin{$_}" } keys %admin),
	@blocks);
unlink $cluster->data_folder('node1') . '/admin.pgpass';

my $password = $cluster->password;
$cluster->query('node2',
	"CREATE ROLE alice LOGIN PASSWORD '$password'; GRANT CREATE ON SCHEMA public TO alice;
	 CREATE ZONE z WITH PARTITIONS = 6, REPLICAS = 2", %admin);
my $alice = $cluster->session('node3', %client, user => 'alice');
is( $alice->query(
		q{CREATE TABLE t (id serial PRIMARY KEY, other int, filler text) ZONE z;
		  INSERT INTO t (other, filler) SELECT 10001 - i, repeat('x', 200) FROM generate_series(1, 10000) i;
		  SET colocate.shuffle = always;
		  SELECT count(DISTINCT a.id), sum(length(b.filler)) FROM t a JOIN t b ON a.other = b.id}),
	'10000|2000000',
	'a client without a certificate writes and shuffles rows on all nodes');

for my $node ($cluster->nodes)
{
	is( $cluster->query(
			$node,
			q{SELECT bool_and(ssl AND client_dn IS NOT NULL) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
			  WHERE usename = 'colocate_shop'}, %admin),
		't',
		"the links to $node have TLS and a certificate");
}

like(
	$alice->error(
		q{SET statement_timeout = '200ms';
		  SELECT colocate.run_on_nodes('SELECT pg_sleep(600)')}),
	qr/57014/,
	'work on other nodes can be cancelled');
is($alice->query('RESET statement_timeout; SELECT count(*) FROM t'), 10000, 'and the session goes on');

# The links of the first session have run a job, and so are kept.
$alice = $cluster->session('node3', %client, user => 'alice');
$alice->query('SELECT count(*) FROM t');
my $link = $alice->query(q{SELECT pid FROM colocate.stat_activity
						   WHERE node = 'node2' AND session_node = 'node3' AND session_pid = pg_backend_pid()
						   ORDER BY pid LIMIT 1});
$alice->query('SET colocate.link_idle_timeout = 1');
ok(wait_until(sub { !$cluster->query('node2', "SELECT 1 FROM pg_stat_get_activity($link)", %admin) }),
	'an idle session gives up its link');
unlike($cluster->server_log('node2'), qr/\[$link\] LOG/, 'which is not logged as an error');

like(
	$cluster->error('node2', 'SELECT', %client, user => 'alice', sslmode => 'disable'),
	qr/no pg_hba.conf entry/,
	'a client without TLS is refused');
like(
	$cluster->error('node2', 'SELECT', %client, user => 'colocate_shop'),
	qr/requires a valid client certificate/,
	"so is the nodes' role without a certificate");

# A reload comes to each process in its own time, so wait for its effect.
sub reload_and_await
{
	my ($state) = @_;
	$cluster->query('node2', 'SELECT pg_reload_conf()', %admin);
	my $sql = q{SELECT state FROM colocate.nodes WHERE name = 'node2'};
	return wait_until(sub { $cluster->query('node1', $sql, %admin) eq $state });
}

certify('node2', 'elsewhere');
ok(reload_and_await('down'), "a node is not trusted with another host's certificate");
certify('node2', 'db2');
ok(reload_and_await('up'), 'a reload takes up a renewed certificate');
is($cluster->query('node1', 'SELECT * FROM colocate.verify()', %admin), '', 'the cluster is sound');

done_testing();
