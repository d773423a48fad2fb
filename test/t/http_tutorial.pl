# The command of Ignite's tutorial as it stands, and an address other than loopback.  Both need a
# network of their own: the port is fixed, and the address must not be the machine's.
use strict;
use warnings;
use Test::More;
use TestCluster qw(have_program run_program slurp wait_until);

plan skip_all => $ENV{COLOCATE_WITHOUT_HTTP} if $ENV{COLOCATE_WITHOUT_HTTP};
plan skip_all => "$_ is not installed" for grep { !have_program($_) } qw(curl ip unshare);
if (!@ARGV)
{
	plan skip_all => 'cannot make a network namespace' if (run_program(qw(unshare --net true)))[0];
	exec 'unshare', '--net', $^X, '-Itest/perl', $0, 'inside' or die "cannot run unshare: $!";
}
system('ip link set lo up && ip address add 192.0.2.1 dev lo') == 0
  or die 'cannot set up the network';
delete @ENV{ grep { /_proxy$/i } keys %ENV };
my $folder = local $ENV{COLOCATE_CLUSTER_DIR} = "$ENV{COLOCATE_TEST_DIR}/default";

sub tool
{
	my (@arguments) = @_;
	my ($status, $output) = run_program($ENV{COLOCATE_CLUSTER}, @arguments);
	die $output if $status != 0;
	return $output;
}

sub status_of
{
	my ($command) = @_;
	return (run_program('sh', '-c', "$command -s -o /dev/null -w '%{http_code}'"))[1];
}

my ($init) = slurp('docs/http-api.md') =~ /^(curl -X POST .*?')$/ms;
my @start = ('start', '--set=fsync=off', '--set=shared_buffers=32MB');

like(tool(@start, '--no-join'), qr{^node3 .* http://127\.0\.0\.1:10302 }m, 'the usual ports');
is(status_of($init), 200, 'the command forms the cluster');
is( tool('psql', '--node=3', '-XAtc', 'SELECT name, state FROM colocate.nodes ORDER BY 1'),
	"node1|up\nnode2|up\nnode3|up\n",
	'of all three');
tool('destroy');

tool(@start);
is(status_of($init), 200, 'it also passes on a cluster that the tool has joined');
is(status_of($init =~ s/my-cluster/other/r), 500, 'which checks it');

my $health = 'curl http://192.0.2.1:10300/health';
my $bearer = "$health -H 'Authorization: Bearer hush'";

sub configure
{
	my ($name, $value) = @_;
	return tool(
		'psql',                                       '-Xc',
		"ALTER SYSTEM SET colocate.$name = '$value'", '-c',
		'SELECT pg_reload_conf()');
}

is(status_of($health), '000', 'by default it is on loopback only');
configure(http_address => '0.0.0.0');
tool('stop', '--node=1');
like(tool('start'), qr/node1 does not serve/, 'another address without a token');
like(
	slurp("$folder/node1/server.log"),
	qr/not served.*\n.*http_token must be set/,
	'the log says why');
is(status_of($health), '000', 'and nothing listens');

configure(http_token => 'hush');
ok(wait_until(sub { status_of($bearer) == 200 }), 'with a token it is served');
is(status_of($health), 401, 'to those who have it');
configure(http_token => '');
ok(wait_until(sub { status_of($bearer) eq '000' }), 'until the token is taken away');

done_testing();
