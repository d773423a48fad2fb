# How a node reaches etcd: settings, bad endpoints, passwords and TLS.
use strict;
use warnings;
use HTTP::Tiny;
use IO::Socket::INET;
use JSON::PP qw(decode_json encode_json);
use POSIX ();
use Test::More;
use TestCluster qw(have_program run_program wait_until);

plan skip_all => $ENV{COLOCATE_WITHOUT_ETCD} if $ENV{COLOCATE_WITHOUT_ETCD};
plan skip_all => 'openssl is not installed' if !have_program('openssl');

my $http = HTTP::Tiny->new(proxy => undef, http_proxy => undef, timeout => 5);
my @children;
my $token;

END
{
	local $? = $?;
	kill 'KILL', @children;
	waitpid $_, 0 for @children;
}

sub in_child
{
	my ($action) = @_;
	my $pid = fork // die "cannot fork: $!";
	POSIX::_exit(eval { $action->(); 0 } // 1) if $pid == 0;
	return push @children, $pid;
}

sub listener
{
	return IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 100) // die "no port: $!";
}

sub url
{
	my ($socket, $scheme) = @_;
	return ($scheme // 'http') . '://127.0.0.1:' . $socket->sockport;
}

# The URL of a server with a fixed answer, or one that a function makes of the request.
sub mock
{
	my ($head, $body) = @_;
	my $socket = listener();
	in_child(
		sub {
			local $SIG{PIPE} = 'IGNORE';
			while (my $client = $socket->accept)
			{
				my $request = do { local $/ = "\r\n\r\n"; <$client> } // next;
				read $client, my $content, ($request =~ /Content-Length: (\d+)/i)[0];
				print {$client} "HTTP/1.1 $head\r\nConnection: close\r\n\r\n",
				  ref $body ? $body->($content) : $body;
			}
		});
	return url($socket);
}

sub ask_etcd
{
	my ($url, $method, %request) = @_;
	my $reply = $http->post("$url/v3/$method",
		{ content => encode_json(\%request), headers => { $token ? (Authorization => $token) : () } });
	return $reply->{success} ? decode_json($reply->{content}) : undef;
}

# Nothing answers at the proxy, so every request below shows that it is ignored.
my $silent  = listener();
my $cluster = do {
	local @ENV{qw(http_proxy https_proxy all_proxy no_proxy NO_PROXY)} = ((url($silent)) x 3, '', '');
	TestCluster->new(nodes => 2, etcd => 1);
};
my $etcd = $cluster->etcd_url;
my $log_start;

sub configure
{
	my (%settings) = @_;
	$log_start = length $cluster->server_log('node1');
	for my $node ($cluster->nodes)
	{
		$cluster->query($node, "ALTER SYSTEM SET colocate.etcd_$_ = '$settings{$_}'")
		  for keys %settings;
		$cluster->query($node, 'SELECT pg_reload_conf()');
		$cluster->poll($node, 'SHOW colocate.etcd_endpoints', $settings{endpoints})
		  if $settings{endpoints};
	}
	return;
}

sub logs
{
	my ($pattern, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $log;
	wait_until(sub { ($log = substr $cluster->server_log('node1'), $log_start) =~ $pattern },
		sub { "the log lacks $pattern:\n$log" });
	return pass($name);
}

# Takes the nodes' leases away, and sees them put keys under new ones.
sub reaches
{
	my ($url, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $leases = sub {
		my $reply = ask_etcd($url, 'kv/range', key => 'AA==', range_end => 'AA==') // {};
		return grep { defined } map { $_->{lease} } @{ $reply->{kvs} // [] };
	};
	my %old = map { $_ => 1 } $leases->();
	ask_etcd($url, 'lease/revoke', ID => $_) for keys %old;
	return ok(wait_until(sub { 2 <= grep { !$old{$_} } $leases->() }), $name);
}

reaches($etcd, 'the nodes take leases');

for my $value ('db1:2379', 'ftp://db1', 'http://', 'http://db1:0', 'http://db1:65536',
	'http://db1/path', 'http://[::1', 'http://db1,file:///x', ',')
{
	like($cluster->error('node1', "ALTER SYSTEM SET colocate.etcd_endpoints = '$value'"),
		qr/22023.*is not of the form/s, "$value is refused");
}
my $error = $cluster->error('node1', "ALTER SYSTEM SET colocate.etcd_endpoints = 'http://a:pw\@db1'");
like($error, qr/Put credentials in colocate.etcd_user/, 'so are credentials in a URL');
unlike($error, qr/a:pw/, 'which the error does not repeat');
ok(!eval { TestCluster->new(nodes => 1, settings => { 'colocate.etcd_endpoints' => 'db1' }) },
	'a server does not start with a bad value');
like($@, qr/cannot start with this value of colocate.etcd_endpoints/, 'and says why');

configure(endpoints => join ', ', url($silent), url(listener()), "$etcd/");
reaches($etcd, 'a silent and a dead endpoint are passed over');

my $header = '"header":{"raft_term":"2"}';

# Renewals come from an old leader, and reads from its successor.
my $deposed = sub {
	my ($lease) = shift =~ /("ID":"\d+")/ or return '{"header":{"raft_term":"3"}}';
	return qq({"result":{$header,$lease,"TTL":"5"}});
};
for my $case (
	[ "a deposed leader's renewal", '200 OK', $deposed, qr/no time was left|[Tt]imed out/ ],
	[ 'no JSON', '200 OK', "<html>\xff", qr/malformed/ ],
	[ 'no header', '200 OK', '{}', qr/malformed/ ],
	[ 'half a reply', '200 OK', "{$header,", qr/malformed/ ],
	[ 'deep nesting', '200 OK', '[' x 500_000, qr/malformed/ ],
	[ 'a huge reply', '200 OK', ' ' x 2_000_000, qr/too long/ ],
	[ 'an odd message', '500 No', qq({"message":"a\\u0000\xffb"}), qr/a\\u0000\?b/ ],
	[ 'a redirect', "307 Moved\r\nLocation: $etcd/v3/kv/range", '', qr/HTTP status 307/ ])
{
	my ($name, $head, $body, $pattern) = @$case;
	my $url = mock($head, $body);
	configure(endpoints => $url);
	logs(qr/\Q$url\E failed: .*$pattern/, "$name is a failure");
	configure(endpoints => "$url,$etcd");
	reaches($etcd, 'and the next endpoint is tried');
}

my $folder = "$ENV{COLOCATE_TEST_DIR}/tls";
mkdir $folder or die "cannot create $folder: $!";
for my $name (qw(ca other server client))
{
	my @signed = (
		'-CA', "$folder/ca.crt", '-CAkey', "$folder/ca.key",
		qw(-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE));
	my ($status, $output) = run_program(
		qw(openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj),
		"/O=$name", '-keyout', "$folder/$name.key", '-out', "$folder/$name.crt",
		$name =~ /server|client/ ? @signed : ());
	die $output if $status != 0;
}
chmod 0644, "$folder/client.key";

# The plain port is for the test's own questions. A busy machine hashes passwords too slowly at
# the usual cost.
my @sockets = map { listener() } 1 .. 3;
my ($secure, $plain, $peer) = (url($sockets[0], 'https'), map { url($_) } @sockets[ 1, 2 ]);
close $_ for @sockets;
in_child(
	sub {
		open STDOUT, '>', "$folder/etcd.log" or die "cannot create a log: $!";
		open STDERR, '>&', \*STDOUT or die "cannot redirect: $!";
		local %ENV = (PATH => $ENV{PATH});
		exec 'etcd', "--data-dir=$folder/data", "--listen-client-urls=$secure,$plain",
		  "--advertise-client-urls=$secure", "--listen-peer-urls=$peer",
		  "--initial-advertise-peer-urls=$peer", "--initial-cluster=default=$peer",
		  "--cert-file=$folder/server.crt", "--key-file=$folder/server.key",
		  "--trusted-ca-file=$folder/ca.crt", '--client-cert-auth', '--bcrypt-cost=4';
	});
wait_until(sub { ask_etcd($plain, 'kv/range', key => 'AA==') });

my %good = (
	endpoints => $secure,
	ca_file   => "$folder/ca.crt",
	cert_file => "$folder/client.crt",
	key_file  => "$folder/client.key");
for my $case (
	[ 'an unknown authority', qr/certificate/, ca_file => '' ],
	[ 'the wrong authority', qr/certificate/, ca_file => "$folder/other.crt" ],
	[ 'the wrong host name', qr/subject name/, endpoints => $secure =~ s/127.0.0.1/localhost/r ],
	[ 'no client certificate', qr/alert|reset|pipe/, cert_file => '', key_file => '' ],
	[ 'a missing key', qr/none\.key/, key_file => "$folder/none.key" ])
{
	my ($name, $pattern, %wrong) = @$case;
	configure(%good);
	reaches($plain, 'TLS with a client certificate');
	configure(%good, %wrong);
	logs(qr/https:\S+ failed: .*$pattern/, "$name is a failure");
}

my $password = 'open "sesame';
configure(%good, user => 'root', password => $password);
reaches($plain, 'a password does no harm where etcd wants none');

sub log_in
{
	undef $token;
	$token = ask_etcd($plain, 'auth/authenticate', name => 'root', password => $password)->{token};
	return;
}

ask_etcd($plain, 'auth/user/add', name => 'root', password => $password);
ask_etcd($plain, 'auth/role/add', name => 'root');
ask_etcd($plain, 'auth/user/grant', user => 'root', role => 'root');
ask_etcd($plain, 'auth/enable') // die 'could not enable authentication';
log_in();
reaches($plain, 'the nodes log in once etcd wants that');

# Setting a password ends the user's tokens.
ask_etcd($plain, 'auth/user/changepw', name => 'root', password => $password);
ok(!ask_etcd($plain, 'kv/range', key => 'AA=='), 'tokens become invalid');
log_in();
reaches($plain, 'and the nodes get new ones');

configure(password => 'shut sesame');
logs(qr/authentication failed, invalid user ID or password/, 'a wrong password is reported');
configure(password => $password);
reaches($plain, 'and the right one works without a restart');

unlike($cluster->server_log('node1'), qr/sesame/, 'no password is in the log');
is($cluster->query('node1', 'SHOW colocate.etcd_password'), '********', 'or shown to a superuser');
like($cluster->error('node1', 'SET ROLE pg_read_all_data; SHOW colocate.etcd_password'),
	qr/42501/, 'and others cannot ask');

done_testing();
