# Requests to the management API, written byte by byte; see docs/testing.md.
package TestHttp;

use strict;
use warnings;

use Exporter qw(import);
use IO::Socket::INET;
use JSON::PP    qw(decode_json encode_json);
use TestCluster qw(wait_until);

our @EXPORT_OK = qw(await_health get http_open http_read init_text post_init request request_text);

# Connects, and sends what is given.  Undefined if nothing listens.
sub http_open
{
	my ($port, $bytes) = @_;
	my $socket = IO::Socket::INET->new("127.0.0.1:$port") or return;
	local $SIG{PIPE} = 'IGNORE';
	print {$socket} $bytes;
	return $socket;
}

# Reads until the server hangs up.  The status is 0 if it sent nothing.
sub http_read
{
	my ($socket) = @_;
	my $text = $socket ? do { local $/ = undef; <$socket> } : undef;
	my ($head, $body) = split /\r\n\r\n/, $text // '', 2;
	my ($status) = ($head // '') =~ m{\AHTTP/1\.[01] (\d+)} or return { status => 0, body => '' };
	my %headers  = map { /^([^:]+): (.*)/ ? (lc $1, $2) : () } split /\r\n/, $head;
	my $is_json  = ($headers{'content-type'} // '') =~ /json/ && $body ne '';
	return {
		%headers,
		status => $status,
		body   => $body,
		json   => $is_json ? decode_json($body) : {} };
}

# A path without a leading slash is under /management/v1.  An undefined header is left out.
sub request_text
{
	my ($method, $path, $body, %given) = @_;
	my %headers = (
		Host => 'localhost',
		defined $body
		? ('Content-Type' => 'application/json', 'Content-Length' => length $body)
		: (),
		%given);
	$path = "/management/v1/$path" if $path !~ m{^/};
	return join "\r\n", "$method $path HTTP/1.1",
	  (map { "$_: $headers{$_}" } grep { defined $headers{$_} } sort keys %headers), '',
	  $body // '';
}

sub request
{
	my ($port, @request) = @_;
	return http_read(scalar http_open($port, request_text(@request)));
}

sub get
{
	my ($port, $path, %headers) = @_;
	return request($port, 'GET', $path, undef, %headers);
}

sub init_text
{
	my (%fields) = @_;
	return request_text('POST', 'cluster/init', encode_json(\%fields));
}

sub post_init
{
	my ($port, %fields) = @_;
	return http_read(scalar http_open($port, init_text(%fields)));
}

# Waits until /health says UP, or gives that reason.
sub await_health
{
	my ($port, $expected) = @_;
	return wait_until(
		sub {
			my $answer = get($port, '/health');
			return $expected eq 'UP'
			  ? $answer->{status} == 200
			  : $answer->{status} == 503 && $answer->{json}{detail} =~ /\Q$expected/;
		});
}

1;
