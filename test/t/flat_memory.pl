# Loading or streaming ten times the rows takes no more memory in any backend.
# COLOCATE_TEST_ROWS sets the smaller size.
use strict;
use warnings;

use List::Util qw(max);
use Test::More;
use TestCluster qw(slurp);

# AddressSanitizer holds freed memory back, which would look like growth.
local $ENV{ASAN_OPTIONS} = ($ENV{ASAN_OPTIONS} // '') . ':quarantine_size_mb=0';

my $ROWS = $ENV{COLOCATE_TEST_ROWS} // 50_000;
# At the default size, a leak of eight bytes a row exceeds this.
my $SLACK_KB = 3072;

# Shared buffers count towards a process's peak as it touches them, so the smaller size fills them.
my $cluster = TestCluster->new(
	settings => { shared_buffers => '1MB', work_mem => '256kB', autovacuum => 'off' });
$cluster->query(
	'node1', q{
	CREATE ZONE z WITH REPLICAS = 2, PARTITIONS = 6;
	CREATE TABLE loaded (k int, v text DEFAULT repeat('x', 40)) COLOCATE BY (k) ZONE z;
	CREATE TABLE inserted (k int, v text) COLOCATE BY (k) ZONE z;
});

my $BACKENDS = q{FROM pg_stat_activity
	WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()};

# The peak memory, in kB, of a new session's backend on each node.
sub peaks
{
	my ($sql) = @_;
	my %since = map { $_ => $cluster->query($_, 'SELECT now()') } $cluster->nodes;
	my $session = $cluster->session('node1');
	$session->query($sql);

	my %peaks;
	for my $node ($cluster->nodes)
	{
		my @pids = split /\n/,
		  $cluster->query($node, "SELECT pid $BACKENDS AND backend_start > '$since{$node}'");
		$peaks{$node} = max map { slurp("/proc/$_/status") =~ /^VmHWM:\s*(\d+)/m } @pids;
		die "no backend on $node for $sql" if !$peaks{$node};
	}
	return \%peaks;
}

my @workloads = (
	[ 'COPY in' => q{COPY loaded (k) FROM PROGRAM 'seq ROWS'} ],
	[ 'INSERT of new rows' => q{INSERT INTO inserted SELECT generate_series(1, ROWS), 'y'} ],
	[ 'INSERT of moved rows' => q{INSERT INTO inserted SELECT -k, v FROM loaded} ],
	[ 'INSERT of colocated rows' => q{INSERT INTO inserted SELECT k, v FROM loaded} ],
	[ 'COPY out' => q{COPY loaded TO '/dev/null'} ],
	[ 'SELECT' => q{COPY (SELECT k + 1, v FROM loaded) TO '/dev/null'} ]);

my %measured;
for my $rows ($ROWS, 10 * $ROWS)
{
	$cluster->query('node1', 'TRUNCATE loaded, inserted');
	push @{ $measured{ $_->[0] } }, peaks($_->[1] =~ s/ROWS/$rows/r) for @workloads;
	is( $cluster->query('node2', 'SELECT (SELECT count(*) FROM loaded), count(*) FROM inserted'),
		$rows . '|' . 3 * $rows,
		"all of $rows rows arrived");
}

for my $name (map { $_->[0] } @workloads)
{
	my ($small, $large) = @{ $measured{$name} };
	cmp_ok($large->{$_}, '<=', $small->{$_} + $SLACK_KB,
		"$name on $_: $small->{$_} kB, then $large->{$_} kB")
	  for $cluster->nodes;
}

done_testing();
