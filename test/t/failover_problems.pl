# What keeps failover from working is shown, and a node whose disk is full is fenced.
use strict;
use warnings;
use HTTP::Tiny;
use Test::More;
use TestCluster qw(run_program wait_until);
use TestFaults qw(all_in_sync);
use TestHttp qw(get);

plan skip_all => $ENV{COLOCATE_WITHOUT_ETCD} if $ENV{COLOCATE_WITHOUT_ETCD};

my $http    = !$ENV{COLOCATE_WITHOUT_HTTP};
my $cluster = TestCluster->new(etcd => 1, http => $http, settings => { 'colocate.lease_timeout' => '3s' });
my $NONE    = 'SELECT count(problem) FROM colocate.nodes';

sub shows
{
	my ($node, $pattern) = @_;
	my $sql = "SELECT problem FROM colocate.nodes WHERE name = '$node'";

	ok(wait_until(sub { $cluster->query('node1', $sql) =~ $pattern }), 'the view shows it');
	ok(wait_until(sub { $cluster->server_log('node1') =~ /"$node" has a problem\n.*$pattern/ }), 'the log');
	return if !$http;
	like(get($cluster->http_port('node1'), '/health')->{body}, qr/"failover":"impaired"/, '/health');
	return like(get($cluster->http_port('node1'), '/metrics')->{body},
		qr/^colocate_node_problem\{node="$node"\} 1$/m, '/metrics');
}

sub set_alarm
{
	my ($action) = @_;
	my $answer = HTTP::Tiny->new(proxy => undef, http_proxy => undef)->post(
		$cluster->etcd_url . '/v3/maintenance/alarm',
		{ content => qq({"action": "$action", "memberID": 1, "alarm": "NOSPACE"}) });
	return ok($answer->{success}, "etcd is told to $action its alarm");
}

$cluster->query(
	'node1', 'CREATE ZONE z WITH REPLICAS = 2, PARTITIONS = 6;
			  CREATE TABLE t (k int PRIMARY KEY) ZONE z');
ok($cluster->poll('node1', $NONE, '0'), 'a sound cluster has no problem');

subtest 'etcd is out of space' => sub {
	set_alarm('ACTIVATE');
	shows('node2', qr/It cannot use etcd.*space/);
	is($cluster->error('node2', 'INSERT INTO t VALUES (0)'), '', 'the nodes go on serving');
	set_alarm('DEACTIVATE');
	ok($cluster->poll('node1', $NONE, '0'), 'it passes');
};

subtest 'a node has no etcd' => sub {
	$cluster->set('node3', 'colocate.etcd_endpoints', q{});
	shows('node3', qr/It has no colocate.etcd_endpoints, unlike node "node1"/);
	like($cluster->error('node3', q{SELECT colocate.fence_node('node2')}),
		qr/55000.*"node1" uses etcd/s, 'it fences nobody behind the back of etcd');
};

subtest 'a node has another etcd' => sub {
	my $other = TestCluster->new(nodes => 1, join => 0, etcd => 1);

	$cluster->set('node3', 'colocate.etcd_endpoints', $other->etcd_url);
	shows('node3', qr/It uses another etcd than node "node1"/);
	$cluster->set('node3', 'colocate.etcd_endpoints', $cluster->etcd_url);
	ok($cluster->poll('node1', $NONE, '0'), 'it passes');
	$other->stop;
};

my $disk = $cluster->data_folder('node3') . '-disk';
my $mounted;

END
{
	local $? = $?;
	run_program('umount', '--lazy', $disk) if $mounted;
}

subtest "a node's disk is full" => sub {
	my $owner = (stat $cluster->data_folder('node3'))[4];

	mkdir $disk;
	$mounted = (run_program(qw(mount -t tmpfs -o), "size=16m,uid=$owner,mode=700", 'tmpfs', $disk))[0] == 0;
	plan skip_all => 'cannot mount a small file system' if !$mounted;
	$cluster->query('node3',
		"CREATE TABLESPACE small LOCATION '$disk'; CREATE TABLE local (k int) TABLESPACE small");

	for my $endpoints ($cluster->etcd_url, q{})
	{
		my $case = $endpoints ? 'with etcd' : 'without';

		$cluster->set($_, 'colocate.etcd_endpoints', $endpoints) for $cluster->nodes;
		run_program('dd', 'if=/dev/zero', "of=$disk/ballast", 'bs=64k');
		ok( $cluster->poll(
				'node1', q{SELECT state, problem FROM colocate.nodes WHERE name = 'node3'},
				'fenced|Its disk is full.'),
			"$case: it is fenced");
		ok($cluster->poll('node1', 'DELETE FROM t; INSERT INTO t SELECT generate_series(1, 50); SELECT true'),
			"$case: the others write");
		unlink "$disk/ballast";
		ok(all_in_sync($cluster), "$case: it comes back when it has room");
	}
	$cluster->query('node3', 'DROP TABLE local; DROP TABLESPACE small');
};

done_testing();
