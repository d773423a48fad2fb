# The management API forms a cluster, and tells the truth about it through faults.
use strict;
use warnings;
use Test::More;
use TestCluster qw(slurp wait_until);
use TestHttp    qw(await_health get http_open http_read init_text post_init request_text);

plan skip_all => $ENV{COLOCATE_WITHOUT_HTTP} if $ENV{COLOCATE_WITHOUT_HTTP};

my $cluster = TestCluster->new(
	join     => 0,
	http     => 1,
	settings => { log_statement => 'all', 'colocate.node_timeout' => '2s' });
my @nodes = $cluster->nodes;
my ($one, $two, $three) = map { $cluster->http_port($_) } @nodes;
my %tutorial = (metaStorageNodes => \@nodes, cmgNodes => [], clusterName => 'my-cluster');
my $UUID     = qr/\A[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\z/;

sub fails
{
	my ($answer, $status, $detail, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $problem = $answer->{json};
	return like("$answer->{status} $answer->{'content-type'} $problem->{status} $problem->{detail}",
		qr{\A$status application/problem\+json $status .*$detail}s, $name);
}

sub topology
{
	my ($port, $kind) = @_;
	return join ' ', map { $_->{name} } @{ get($port, "cluster/topology/$kind")->{json} };
}

sub metrics
{
	my ($port) = @_;
	return { get($port, '/metrics')->{body} =~ /^colocate_(.+) ([\d.]+)$/mg };
}

sub postmaster
{
	my ($node) = @_;
	return (slurp($cluster->data_folder($node) . '/postmaster.pid') =~ /\A(\d+)/)[0];
}

sub leftovers
{
	my $sql = q{SELECT count(*) FROM pg_roles WHERE rolname LIKE 'colocate%'};
	return join ' ', map {
		$cluster->query($_, $sql) . '/' . get($cluster->http_port($_), 'cluster/state')->{status}
	} @nodes;
}

# Before there is a cluster, or the extension.
is(get($one, $_)->{json}{title}, 'Cluster is not initialized', "$_ needs a cluster")
  for qw(cluster/state cluster/topology/logical);
fails(get($one, '/health'), 503, 'uninitialized', 'health');
is(metrics($one)->{healthy}, 0, 'metrics');
is_deeply(get($two, 'node/state')->{json}, { name => 'node2', state => 'STARTING' }, 'node/state');
is_deeply(get($two, 'node/info')->{json},
	{ name => 'node2', jdbcPort => $cluster->port('node2') }, 'node/info');
is( get($two, 'node/version')->{json}{version},
	$cluster->query(
		'node2', q{SELECT default_version FROM pg_available_extensions WHERE name = 'colocate'}),
	'node/version');

my $seeds = get($one, 'cluster/topology/physical')->{json};
like($seeds->[1]{id}, $UUID, 'a seed has a UUID');
is_deeply(
	$seeds->[1],
	{   id       => $seeds->[1]{id},
		name     => 'node2',
		address  => { host     => '127.0.0.1', port     => $cluster->port('node2') },
		metadata => { restHost => '127.0.0.1', httpPort => $two, httpsPort => -1 } },
	'and its addresses');

for my $case (
	[ clusterName          => ' ',                  'not blank' ],
	[ clusterName          => undef,                'not blank' ],
	[ clusterName          => 'x' x 60,             'invalid cluster name' ],
	[ metaStorageNodes     => 'node1',              'must be an array' ],
	[ metaStorageNodes     => [ 'node1', '' ],      'not blank' ],
	[ cmgNodes             => [ 'node1', 'node1' ], 'twice' ],
	[ cmgNodes             => ['node4'],            'not in the physical topology' ],
	[ clusterConfiguration => 'security {}',        'not supported' ])
{
	my ($field, $value, $detail) = @$case;
	my $answer = post_init($one, %tutorial, $field => $value);
	fails($answer, 400, $detail, "$field: $detail");
	is($answer->{json}{invalidParams}[0]{name}, $field, 'the field is named');
}

# Failures leave nothing behind.
$cluster->query('node3', 'ALTER SYSTEM SET max_prepared_transactions = 0');
$cluster->stop('node3');
is(topology($one, 'physical'), 'node1 node2', 'a stopped seed is not in the topology');
fails(post_init($one, %tutorial), 400, 'node3', 'so it cannot be named');
fails(
	post_init($one, clusterName => 'c'),
	500,
	'could not connect to node "node3"',
	'nor be left out');
$cluster->start('node3');
fails(post_init($one, clusterName => 'first try'), 500, 'cannot prepare', 'the last seed is unfit');
is(leftovers(), '0/409 0/409 0/409', 'the others have not joined, and have no role');
$cluster->query('node3', 'ALTER SYSTEM RESET max_prepared_transactions');
$cluster->restart('node3');

$cluster->query('node2', q{SELECT colocate.init_cluster('other', 'node2', 'port=1')});
fails(
	post_init($one, %tutorial),
	409,
	'"node2" already belongs',
	"another cluster's node is left alone");
$cluster->query('node2',
	'DROP EXTENSION colocate; DROP OWNED BY colocate_other; DROP ROLE colocate_other');
ok(await_health($two, 'uninitialized'), 'the API outlives the extension');

# An init that is held up at the last seed, and whose node then crashes.
my $blocker = $cluster->session('node3');
$blocker->query('BEGIN; CREATE SCHEMA colocate');
my $held = http_open($one, init_text(clusterName => 'second try'));
ok($cluster->poll('node3', 'SELECT count(*) > 0 FROM pg_locks WHERE NOT granted'), 'an init waits');
fails(get($one, 'node/state'),    409, 'being initialized', 'other requests are refused meanwhile');
fails(post_init($one, %tutorial), 409, 'being initialized', 'another init too');
fails(get($one, '/health'),       503, 'uninitialized',     'health answers');
$cluster->crash('node1');
$blocker->query('ROLLBACK');
$cluster->start('node1');
is(leftovers(), '1/409 1/409 0/409', 'a crash leaves credentials, but no cluster');

my @sockets = map { http_open($_, init_text(%tutorial)) } $one, $two, $three;
is(join(' ', map { http_read($_)->{status} } @sockets), '200 200 200', 'three inits at once');
is(leftovers(), '1/200 1/200 1/200', 'only the new role is there');

my $state = get($one, 'cluster/state')->{json};
like($state->{clusterTag}{clusterId}, $UUID, 'the cluster has a UUID');
is_deeply(
	[ @$state{qw(msNodes cmgNodes)}, $state->{clusterTag}{clusterName} ],
	[ \@nodes, \@nodes, 'my-cluster' ],
	'and what it was told');
is_deeply(get($_, 'cluster/state')->{json}, $state, 'it is one cluster') for $two, $three;
for my $kind (qw(physical logical))
{
	is_deeply(
		[ sort { $a->{name} cmp $b->{name} } @{ get($three, "cluster/topology/$kind")->{json} } ],
		$seeds, "the $kind topology has the seeds, with their UUIDs");
}
ok(await_health($_, 'UP'), 'healthy') for $one, $two, $three;
is(get($two, 'node/state')->{json}{state}, 'STARTED', 'started');
is(post_init($two, %tutorial, metaStorageNodes => [ reverse @nodes ])->{status},
	200, 'a repeated init');
fails(
	post_init($two, %tutorial, clusterName => 'x'),
	500,
	'already initialized',
	'with another name');
fails(post_init($two, %tutorial, cmgNodes => ['node1']), 500, 'other lists', 'with other nodes');

# Metrics.
$cluster->query(
	'node1', q{
	CREATE ZONE "a""\" WITH partitions = 1;
	CREATE ZONE z WITH partitions = 6, replicas = 2;
	CREATE TABLE t (k int PRIMARY KEY) ZONE z;
	INSERT INTO t SELECT generate_series(1, 300)});
is($cluster->query('node2', 'SELECT * FROM colocate.verify()'), '', 'the nodes agree');
my $before = metrics($two);
$cluster->query('node2', 'SELECT * FROM t');
my $counted = $cluster->query('node2',
	q{SELECT rows, bytes FROM colocate.stat_exchanges WHERE statement = 'SELECT * FROM t'});
$cluster->query('node2', 'SELECT colocate.reset_stat_exchanges()');
my $after = metrics($two);
is( join('|',
		map { $after->{"exchange_${_}_total"} - $before->{"exchange_${_}_total"} } qw(rows bytes)),
	$counted,
	'the counters have what the view had before its reset');
is($after->{'replicas{zone="z",state="in_sync"}'},       12, 'replicas');
is($after->{'replicas{zone="a\"\\\\",state="in_sync"}'}, 1,  'labels are escaped');
is($after->{in_doubt_transactions},                      0,  'nothing is in doubt');
is_deeply(
	[   grep { !/\A(?:# (?:HELP|TYPE) colocate_\w+ .+|colocate_\w+(?:\{.+\})? [\d.]+)\z/ }
		  split /\n/,
		get($two, '/metrics')->{body} ],
	[],
	'every line is well formed');

# A node that hangs, is fenced, and comes back.
my $postmaster = postmaster('node3');
kill STOP => $postmaster;
my $scrape = http_open($one, request_text('GET', '/metrics'));
is(get($one, '/health')->{status}, 200, 'health does not wait for a scrape that waits for a peer');
like(
	http_read($scrape)->{body},
	qr/^colocate_node_state\{node="node3",state="down"\} 1$/m,
	'which is down');
kill CONT => $postmaster;

$cluster->stop('node3');
is(join(' ', sort split / /, topology($one, 'physical')),
	'node1 node2', 'physical: those that answer');
like(topology($one, 'logical'), qr/node3/, 'logical: those that belong');
$cluster->query('node1', q{SELECT colocate.fence_node('node3')});
unlike(topology($one, 'logical'), qr/node3/, 'until they are fenced');
is(metrics($one)->{'partitions{zone="z",state="degraded"}'}, 4, 'partitions lack a copy');

# It cannot come back while it misses a peer, nor catch up while an older transaction runs.
my $writer = $cluster->session('node1');
$writer->query('BEGIN; INSERT INTO t SELECT generate_series(301, 400)');
my $peer = postmaster('node2');
kill STOP => $peer;
$cluster->start('node3');
ok(await_health($three, 'fenced'), 'a fenced node is not healthy');
is(metrics($three)->{healthy}, 0, 'and has metrics');
kill CONT => $peer;
ok(await_health($three, 'syncing'), 'a node that is catching up is not healthy');
cmp_ok(metrics($three)->{'moves{action="copy"}'}, '>', 0, 'its copies are counted');
is(get($one, '/health')->{status}, 200, 'the others are');
$writer->query('COMMIT');
ok(await_health($three, 'UP'), 'and then it is');
is_deeply(get($three, 'cluster/state')->{json}, $state, 'in the same cluster');

$cluster->query('node1', q{SELECT colocate.remove_node('node3')});
ok(await_health($three, 'removed'), 'a removed node is not healthy');
is(get($three, 'node/state')->{json}{state}, 'STOPPING', 'and is stopping');
is(metrics($three)->{healthy},               0,          'as its metrics say');

$cluster->stop;
$cluster->start('node1');
ok(await_health($one, 'starting'), 'nor is one that has not heard from its peers');
ok(wait_until(sub { metrics($one)->{'node_state{node="node2",state="down"}'} }), 'its metrics name them');

my $password = $cluster->password;
unlike(join('', map { $cluster->server_log($_) } @nodes), qr/$password/, 'no log has the password');

done_testing();
