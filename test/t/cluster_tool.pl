# colocate-cluster, as someone at a shell uses it.
use strict;
use warnings;

use IO::Socket::INET;
use Test::More;
use TestCluster qw(run_program slurp);

my $parent = $ENV{COLOCATE_TEST_DIR};
my $folder = "$parent/my cluster";
my $bindir = (run_program($ENV{PG_CONFIG}, '--bindir'))[1] =~ s/\n//r;

sub tool
{
	my ($command, @options) = @_;
	return run_program("$bindir/colocate-cluster", $command, "--dir=$folder", @options);
}

sub gives
{
	my ($arguments, $status, $pattern, $name) = @_;
	my ($actual, $output) = tool(@$arguments);
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	ok($actual == $status && $output =~ $pattern, $name) or diag "status $actual: $output";
	return $output;
}

sub create_file
{
	my ($path) = @_;
	open my $file, '>', $path or die "cannot create $path: $!";
	return close $file;
}

# Bad input leaves nothing behind.
my $busy = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 1);
gives([ 'start', '--nodes=0' ], 1, qr/between 1 and 64/, 'no nodes');
gives([ 'start', '--port=' . $busy->sockport ], 1, qr/port \d+ is in use/, 'a busy port');
gives([ 'start', '--http-port=' . $busy->sockport ], 1, qr/leave out --http-port/, 'for the API too');
gives([ 'start', '--set=colocate.http_port=1' ], 1, qr/use --http-port/, 'one port for all nodes');
gives([ 'start', "--pg-config=$parent/none" ], 1, qr/cannot run .*none/, 'a missing pg_config');
gives([ 'start', '--set=fsync' ], 2, qr/name=value/, 'a setting without a value');
gives([ 'start', '--nodes=1', '--set=fsync=off', '--set=work_mem=much' ],
	1, qr/node1 did not start.*work_mem/s, 'a setting that the server rejects');
gives([$_], 1, qr/there is no cluster/, "$_ without a cluster") for qw(status stop psql destroy);
ok(!-e $folder, 'no folder is left');

mkdir $folder or die "cannot create $folder: $!";
create_file("$folder/node1");
gives(['start'], 1, qr/not empty/, "start refuses someone else's folder");
gives(['destroy'], 1, qr/there is no cluster/, 'so does destroy');
ok(unlink("$folder/node1"), 'and its file survives');

SKIP:
{
	skip 'only root runs the servers as someone else', 1 if $> != 0;
	chmod 0700, $folder;
	gives(['start'], 1, qr/cannot enter/, 'a folder that the servers cannot reach');
}
rmdir $folder or die "cannot remove $folder: $!";

# A cluster's life.
my $started = gives([ 'start', '--nodes=2', '--set=fsync=off' ],
	0, qr/node1  running.*\nnode2  running/, 'start');
gives([ 'psql', '-XAtc', 'SELECT name, state FROM colocate.nodes ORDER BY 1' ],
	0, qr/\Anode1\|up\nnode2\|up\n\z/, 'the nodes are joined');
gives([ 'psql', '--node=2', '-XAtc', 'SELECT colocate.node_name()' ],
	0, qr/\Anode2$/, 'psql on a chosen node');
gives([ 'psql', '--node=3' ], 1, qr/the nodes are node1, node2/, 'an unknown node');
gives([ 'start', '--nodes=3' ], 1, qr/cannot change the cluster/, 'another size');
gives([ 'start', '--http-port=0' ], 1, qr/cannot change the cluster/, 'without the API');
gives([ 'start', '--etcd' ], 1, qr/cannot change the cluster/, 'etcd as an afterthought');
gives([ 'stop', '--node=etcd' ], 1, qr/made without --etcd/, 'an etcd that is not there');

my ($port) = $started =~ /127\.0\.0\.1:(\d+)/;
my ($password) = slurp("$folder/pgpass") =~ /:(\w+)$/m;
my @psql = ("$bindir/psql", '-XAtw', '-c', 'SHOW listen_addresses');
is((stat "$folder/pgpass")[2] & oct 777, oct 600, 'only the owner reads the password');
unlike($started . slurp("$folder/cluster.json") . slurp("$folder/node1/server.log"),
	qr/$password/, 'it is not shown anywhere else');
like(
	(run_program(@psql, "host=127.0.0.1 port=$port user=postgres password=wrong"))[1],
	qr/password authentication failed/,
	'a wrong password is refused');
is((run_program('sh', '-c', (tool('env'))[1] . '"$@"', 'sh', @psql))[1],
	"127.0.0.1\n", 'env lets another client in; the server is on loopback only');

tool('psql', '-Xc', 'CREATE TABLE t (k int) COLOCATE BY (k); INSERT INTO t VALUES (1), (2), (3)');
gives([ 'stop', '--node=node1' ], 0, qr/\A\z/, 'stop one node');
gives(['status'], 3, qr/node1  stopped.*\nnode2  running/, 'status shows it');
gives([ 'psql', '-XAtc', 'SHOW cluster_name' ], 0, qr/\Anode2$/, 'psql finds a running node');
gives(['stop'], 0, qr/\A\z/, 'stop the rest');
gives(['psql'], 1, qr/the cluster is stopped/, 'psql says why it cannot connect');
gives([ 'start', '--node=2' ], 0, qr/node1  stopped.*\nnode2  running/, 'start one node');
gives(['start'], 0, qr/node1  running  127\.0\.0\.1:$port /, 'start the rest, on the same ports');
gives([ 'psql', '-XAtc', 'SELECT sum(k) FROM t' ], 0, qr/\A6$/, 'the rows are still there');

create_file("$folder/notes");
gives(['destroy'], 0, qr/\A\z/, 'destroy');
is_deeply([ glob "'$folder'/*" ], ["$folder/notes"], 'it removes only what it created');
ok(!IO::Socket::INET->new("127.0.0.1:$port"), 'and the servers are gone');
unlink "$folder/notes" or die "cannot remove $folder/notes: $!";

# With etcd.
{
	my $python = (run_program('python3', '-c', 'import sys; print(sys.executable, end="")'))[1];
	local $ENV{PATH} = "$parent/none";
	like(
		(run_program($python, "$bindir/colocate-cluster", 'start', "--dir=$folder", '--etcd'))[1],
		qr/cannot find etcd; install it/,
		'etcd is not installed');
}

SKIP:
{
	skip $ENV{COLOCATE_WITHOUT_ETCD}, 1 if $ENV{COLOCATE_WITHOUT_ETCD};

	gives([ 'start', '--etcd', '--nodes=1', '--set=fsync=off', '--set=work_mem=much' ],
		1, qr/node1 did not start/, 'a failure after etcd has started');
	is_deeply([ glob "'$folder'/*" ], [], 'leaves nothing behind');

	my ($address) = gives([ 'start', '--etcd', '--nodes=1', '--set=fsync=off' ],
		0, qr/node1  running.*\netcd   running/, 'start with etcd') =~ /^etcd +running +(\S+)/m;
	gives([ 'psql', '-XAtc', 'SHOW colocate.etcd_endpoints' ],
		0, qr{\Ahttp://\Q$address\E$}, 'the node is told where it is');
	gives([ 'psql', '--node=etcd' ], 1, qr/there is no node "etcd"/, 'psql is for nodes');

	for my $mode (qw(fast immediate))
	{
		gives([ 'stop', '--node=etcd', "--mode=$mode" ], 0, qr/\A\z/, "stop etcd: $mode");
		gives(['status'], 3, qr/node1  running.*\netcd   stopped/, 'status shows it');
		gives([ 'start', '--node=etcd' ], 0, qr/etcd   running  \Q$address\E /, 'start it again');
	}
	gives([ 'stop', '--node=1' ], 0, qr/\A\z/, 'stop the node');
	gives([ 'status', '--node=etcd' ], 0, qr/\Aetcd   running.*\n\z/, 'etcd runs on');
	gives(['stop'], 0, qr/\A\z/, 'stop everything');
	ok(!IO::Socket::INET->new($address), 'etcd too');
	gives([ 'start', '--etcd' ], 0, qr/node1  running.*\netcd   running/, 'start everything');
	gives(['destroy'], 0, qr/\A\z/, 'destroy');
	is_deeply([ glob "'$folder'/*" ], [], "etcd's files are gone");
	ok(!IO::Socket::INET->new($address), 'and so is etcd');
}

done_testing();
