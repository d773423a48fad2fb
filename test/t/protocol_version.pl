# Nodes agree on a protocol version, and refuse each other if they have none or another layout.
# requires: fault points
use strict;
use warnings;

use Carp qw(croak);
use Test::More;
use TestCluster qw(wait_until);

my $cluster = TestCluster->new;
$cluster->query('node1', 'CREATE TABLE d (k int) COLOCATE BY (k); INSERT INTO d SELECT generate_series(1, 50)');
$cluster->query('node3', 'ALTER SYSTEM SET log_min_messages = debug1');
$cluster->query('node3', 'SELECT pg_reload_conf()');
my $COUNT = 'SELECT count(*) FROM d';

# The oldest and newest version of the node's next links, and a change to its layout.
sub play
{
	my ($node, $build) = @_;
	my $path = $cluster->data_folder($node) . '/colocate.fault_point.protocol';
	open my $file, '>', "$path.new" or croak "cannot write $path.new: $!";
	print {$file} $build;
	close $file;
	return rename "$path.new", $path;
}

sub node3_logs
{
	my ($pattern) = @_;
	return wait_until(sub { $cluster->error('node1', $COUNT); $cluster->server_log('node3') =~ $pattern });
}

play('node1', '1 7 0');
play('node3', '1 5 0');
ok(node3_logs(qr/the link speaks protocol version 5/), 'a newer caller speaks as the node does');
play('node3', '1 9 0');
ok(node3_logs(qr/the link speaks protocol version 7/), 'and a newer node as the caller does');
is($cluster->query($_, $COUNT), 50, "$_ reads every row") for $cluster->nodes;

play('node3', '8 9 0');
like(
	$cluster->error('node1', $COUNT),
	qr/"node3".*the caller speaks protocol versions 1 to 7, but this node speaks versions 8 to 9/s,
	'without a common version, the error names both ranges');
like(
	$cluster->error('node3', $COUNT),
	qr/"node[12]".*the caller speaks protocol versions 8 to 9, but this node speaks version/s,
	'in either direction');

play('node3', '1 1 1');
like(
	$cluster->error('node1', $COUNT),
	qr/"node3".*the caller lays out plans and values differently/s,
	'another layout is refused');
ok(node3_logs(qr/differently from this node\n.*DETAIL: +The caller runs colocate \S+ on PostgreSQL \d/),
	'and the log names the builds');

play('node3', '1 1 0');
ok($cluster->poll('node1', $COUNT, 50), 'the right build is taken again');
unlike($cluster->server_log('node3'), qr/could not dump/, 'the server can print every node of the hash');

done_testing();
