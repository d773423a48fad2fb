# The management API refuses bad requests, and is in the database's way no more than that is in its.
use strict;
use warnings;
use IO::Select;
use IO::Socket::INET;
use Test::More;
use TestCluster qw(wait_until);
use TestHttp    qw(await_health get http_open http_read post_init request request_text);

plan skip_all => $ENV{COLOCATE_WITHOUT_HTTP} if $ENV{COLOCATE_WITHOUT_HTTP};
local $SIG{PIPE} = 'IGNORE';

my $cluster =
  TestCluster->new(nodes => 1, http => 1, settings => { 'colocate.http_database' => 'app' });
my $port      = $cluster->http_port('node1');
my $processes = q{pg_stat_activity WHERE backend_type LIKE 'colocate http%'};
my $listener  = q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'colocate http listener'};

sub sql
{
	my ($sql, @options) = @_;
	return $cluster->query('node1', $sql, @options);
}

sub configure
{
	my ($name, $value) = @_;
	return sql("ALTER SYSTEM SET colocate.$name = '$value'; SELECT pg_reload_conf()");
}

sub refused
{
	my ($bytes, $status, $name) = @_;
	my $answer = http_read(scalar http_open($port, $bytes));
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is("$answer->{status} $answer->{'content-type'} $answer->{json}{status}",
		"$status application/problem+json $status", $name);
}

sub logs
{
	my ($pattern) = @_;
	return wait_until(sub { $cluster->server_log('node1') =~ $pattern });
}

# Liveness, and readiness with all that it tells.
sub probes
{
	my ($ready, $name) = @_;
	my @answers = map { get($port, "/health/$_") } qw(liveness readiness);
	my $up      = '200 application/json {"status":"UP"}';
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply([ map { "@$_{qw(status content-type body)}" } @answers ],
		[ $up, $ready ? $up : '503 application/json {"status":"DOWN"}' ], "the probes $name");
}

my $first_listener = sql($listener);
ok(await_health($port, 'colocate.http_database'), 'the database does not exist');
probes(0, 'without a database');
sql(q{CREATE DATABASE app ENCODING 'LATIN1' TEMPLATE template0});
ok(await_health($port, 'uninitialized'), 'now it does');
probes(0, 'without a cluster');

# Seeds.
like(post_init($port, clusterName => 'c')->{json}{detail}, qr/does not name this node/, 'no seeds');
is( get($port, 'cluster/topology/physical')->{json}[0]{address}{port},
	$cluster->port('node1'),
	'it sees itself');
my $entry = 0;
for my $bad (
	'postgresql://u:hush@h?a=b', 'n=postgresql://u:a@hush@h',
	'n=postgresql://u:hush/@h',  'n=postgresql://u:hush%@h')
{
	configure(seed_nodes => join ',', (map { "n$_=postgresql://127.0.0.1" } 1 .. $entry++), $bad);
	ok(wait_until(sub { get($port, 'cluster/topology/physical')->{body} =~ /entry $entry of/ }),
		"the seed $bad");
}
my $seed = sprintf 'node1=postgresql://postgres:%s@127.0.0.1:%d', $cluster->password,
  $cluster->port('node1');
configure(seed_nodes => "$seed/postgres");
ok(wait_until(sub { post_init($port, clusterName => 'c')->{body} =~ /is not this server/ }),
	'a seed in another database');
sql(sprintf q{CREATE ROLE plain LOGIN PASSWORD '%s'}, $cluster->password);
configure(seed_nodes => $seed =~ s/postgres:/plain:/r);
ok(wait_until(sub { post_init($port, clusterName => 'c')->{body} =~ /is not a superuser/ }),
	'a seed without the rights');
configure(seed_nodes => $seed);
is(post_init($port, clusterName => "\x{20ac}")->{status}, 400, 'a name that the encoding lacks');
ok(wait_until(sub { post_init($port, clusterName => "caf\x{e9}'\"")->{status} == 200 }),
	'a cluster of one');
is(get($port, 'cluster/state')->{json}{clusterTag}{clusterName},
	"caf\x{e9}'\"", 'its name comes back in UTF-8');

# Heads.
refused(request_text('GET', $_), 404, "GET $_") for '/', 'cluster', '/health/', '/health%00';
refused(request_text('GET', 'cluster/init'), 405, 'GET for POST');
is(request($port, 'DELETE', '/health')->{allow}, 'GET, HEAD', 'the methods are named');
is_deeply([ @{ request($port, 'HEAD', '/health') }{qw(status body)} ], [ 200, '' ], 'HEAD');
is(http_read(http_open($port, "GET /health?x=1 HTTP/1.0\r\n\r\n"))->{status}, 200, 'HTTP/1.0');
is(get($port, '/health', Host => $_)->{status},                               200, "Host: $_")
  for "127.0.0.1:$port", "[::1]:$port";
refused(request_text('GET', '/health', undef, Host => $_), 403, "Host: $_")
  for 'example.invalid', 'localhost.example.invalid', '127.0.0.1.example.invalid';
refused(request_text('POST', 'cluster/init', '{}', Origin         => 'null'), 403, 'a web page');
refused(request_text('POST', 'cluster/init', '{}', 'Content-Type' => $_),     415, 'not JSON')
  for undef, 'text/plain', 'application/jsonp';

# Bodies.
my %malformed = (
	'empty'              => '',
	'cut short'          => '{"clusterName":',
	'no object'          => '[]',
	'deep'               => '[' x 16_000,
	'deep, and complete' => '{"clusterName":' . '[' x 8000 . ']' x 8000 . '}',
	'invalid UTF-8'      => qq({"clusterName":"\xff"}),
	'NUL'                => qq({"clusterName":"c"}\0),
	'escaped NUL'        => '{"clusterName":"\u0000"}',
	'half a surrogate'   => '{"clusterName":"\ud800"}',
	'a huge number'      => '{"clusterName":1e999999999}');
refused(request_text('POST', 'cluster/init', $malformed{$_}), 400, $_) for sort keys %malformed;
refused(request_text('POST', 'cluster/init', '', 'Content-Length' => 16_385),
	413, 'too long, by its head');
my $chunked = request_text(
	'POST', 'cluster/init', '',
	'Content-Length'    => undef,
	'Transfer-Encoding' => 'chunked');
refused($chunked . "4001\r\n" . ' ' x 0x4001, 413, 'too long, in chunks');
like(
	http_read(http_open($port, $chunked . "1\r\n{\r\n1\r\n}\r\n0\r\n\r\n"))->{body},
	qr/clusterName must/,
	'chunks are joined');

# The library answers these, or hangs up.
like(http_read(http_open($port, $_))->{status}, qr/\A(?:0|4\d\d)\z/, 'no HTTP, or too much of it')
  for "\0\xff\r\n\r\n", request_text('GET', '/health', undef, Cookie => 'x' x 20_000),
  request_text('GET', '/' . 'x' x 20_000),
  request_text('POST', 'cluster/init', '', 'Content-Length' => -1);

# Slow clients, more of them than there are connections.
my @silent = map { http_open($port, '') } 1 .. 200;
is(get($port, '/health')->{status}, 200, 'idle connections shut nobody out');
my $dripping = http_open($port, "GET /health HTTP/1.1\r\nX: ");
print {$dripping} 'x' until IO::Select->new($dripping)->can_read(0.2);
is(http_read($dripping)->{status},                          408, 'a request that never ends');
is(scalar(grep { http_read($_)->{status} == 408 } @silent), 200, 'and those that never begin');
my @burst = map { http_open($port, request_text('GET', '/health')) } 1 .. 50;
is(scalar(grep { http_read($_)->{status} == 200 } @burst), 50, 'many requests at once');

# The database.
my $locker = $cluster->session('node1', dbname => 'app');
$locker->query('BEGIN; LOCK colocate.cluster');
sql("SELECT pg_terminate_backend(pid, 60000) FROM $processes AND datname = 'app'");
ok(await_health($port, 'lock timeout'), 'a locked catalog is an answer');
probes(0, 'with a locked catalog');
$locker->query('ROLLBACK');
undef $locker;
ok(await_health($port, 'UP'), 'which passes');

my $handler = sql("SELECT pid FROM $processes AND datname = 'app'");
kill STOP => $handler;
like(get($port, '/health')->{json}{detail}, qr/in time/, 'so is a handler that hangs');
my @waiting = map { http_open($port, request_text('GET', '/health/readiness')) } 1 .. 50;
probes(0, 'with a handler that hangs');
is(scalar(grep { http_read($_)->{body} eq '{"status":"DOWN"}' } @waiting), 50, 'however many there are');
kill CONT => $handler;
is(get($port, 'node/info')->{json}{name}, 'node1', 'its late reply goes to nobody else');

configure(http_token => 'hush-token');
ok(wait_until(sub { get($port, '/health')->{status} == 401 }), 'with a token, /health needs it');
probes(1, 'do not');
is(get($port, '/health/readiness', Host => '192.0.2.1:10300')->{status}, 200, 'under any name of the host');
is(get($port, $_)->{status}, 401, "but $_ does") for '/health/liveness/', '/health/readiness/../../metrics';
configure(http_token => '');
ok(await_health($port, 'UP'), 'the token is taken away');

is(get($port, '/metrics')->{status},                            200,   'both handlers run');
is(sql("SELECT count(*), count(backend_xmin) FROM $processes"), '3|0', 'none keeps a snapshot');
is($cluster->error('node1', 'DROP DATABASE app'), '', 'they let the database be dropped');
ok(await_health($port, 'colocate.http_database'), 'the API outlives it');
probes(0, 'after it');
is(sql($listener), $first_listener, 'in the same process throughout');

# The token.
configure(http_token => 'hush-token');
ok(wait_until(sub { get($port, '/health')->{status} == 401 }), 'a reload brings the token');
is(get($port, '/nowhere', Authorization => $_)->{'www-authenticate'}, 'Bearer', "not $_")
  for 'Bearer hush', 'Bearer hush-tokenhush-token', 'Bearer hush-tokem', 'Bearer',
  'Basic hush-token';
is(get($port, '/nowhere', Authorization => 'bearer hush-token', Host => 'db.invalid')->{status},
	404, 'with it, any name of the host will do');
sql(q{CREATE ROLE alice LOGIN PASSWORD 'a'});
for my $name (qw(http_token seed_nodes))
{
	is(sql("SHOW colocate.$name"), '********', "$name is not shown");
	like($cluster->error('node1', "SHOW colocate.$name", user => 'alice', password => 'a'),
		qr/42501/, 'nor asked for');
}

# A port that is in use.
$cluster->stop;
my $squatter = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$port", Listen => 1, ReuseAddr => 1);
like(
	$cluster->start,
	qr/does not serve \S+; the port is in use/,
	'the server starts without its port');
ok(logs(qr/management API is not served.*\n.*already in use/), 'and says so');
close $squatter;
ok(wait_until(sub { get($port, '/health')->{status} == 401 }),
	'it takes the port once that is free');

my $password = $cluster->password;
unlike($cluster->server_log('node1'), qr/hush|$password/, 'the log has no token or password');

done_testing();
