# Background work and superusers reach a node whose clients have taken all the slots they can.
use strict;
use warnings;
use Test::More;
use TestCluster qw(slurp wait_until);

plan skip_all => $ENV{COLOCATE_WITHOUT_ETCD} if $ENV{COLOCATE_WITHOUT_ETCD};

my $SLOTS   = 30;
my $cluster = TestCluster->new(
	etcd     => 1,
	settings => { max_connections => $SLOTS, 'colocate.slot_timeout' => 0 });
my $states  = q{SELECT string_agg(state, ' ' ORDER BY name) FROM colocate.nodes};
my $full    = qr/remaining connection slots are reserved/;
my @held;

# An idle session would give them up.
my $hold_links = 'BEGIN; SELECT pg_advisory_xact_lock_shared(1)';

# Keeps sessions until the statement fails in one, and returns how many and the error.
sub fill
{
	my ($node, $sql, %options) = @_;
	for my $opened (0 .. $SLOTS)
	{
		my $session = $cluster->session($node, %options);
		my $error   = $session->error($sql);
		return ($opened, $error) if $error;
		push @held, $session;
	}
	return ($SLOTS + 1, '');
}

sub peers_of
{
	my ($node) = @_;
	my $path = $cluster->data_folder($node) . '/colocate.peers';
	return -e $path ? slurp($path) =~ s/\n//r : '';
}

$cluster->query(
	'node1', "CREATE ZONE z WITH PARTITIONS = 6, REPLICAS = 2;
			  CREATE TABLE t (k int PRIMARY KEY, v int) ZONE z;
			  INSERT INTO t SELECT generate_series(1, 30);
			  CREATE ROLE app LOGIN PASSWORD '@{[ $cluster->password ]}'; GRANT ALL ON t TO app");
ok(wait_until(sub { peers_of('node2') eq '2' }), 'node2 has counted its peers');

subtest 'ordinary clients' => sub {
	my ($opened, $error) = fill('node2', 'SELECT', user => 'app');
	like($error, $full, 'are refused');
	cmp_ok($opened, '<=', $SLOTS - 9 - 2 - 2 - 3 - 3, 'before the reserves');
	cmp_ok($opened, '>=', 9, 'which are modest');
	is($held[0]->query('SHOW superuser_reserved_connections'), '3', 'and do not show in a setting');
	like($cluster->error('node2', 'SELECT', user => 'app', application_name => "'colocate for background work'"),
		$full, 'whatever they call themselves');

	($opened, $error) = fill('node1', $hold_links, user => 'app');
	cmp_ok($opened, '>=', 2, "they leave room for a few of another node's sessions");
	like($error, $full, 'but no more');
};

subtest 'superusers' => sub {
	my ($opened, $error) = fill('node2', 'SELECT');
	cmp_ok($opened, '>=', 2, "have PostgreSQL's reserve");
	like($error, qr/reserved for other nodes/, 'but not that of the cluster');

	($opened, $error) = fill('node1', $hold_links);
	cmp_ok($opened, '>=', 2, "another node's superusers still reach the full one");
	like($error, qr/reserved for other nodes/, 'short of what background work needs');
	is( $held[-1]->query(
			q{SELECT string_agg(slots, ' ') FROM colocate.run_on_nodes(
				$$SELECT current_setting('superuser_reserved_connections')$$) r(slots text)}),
		'3 3 3',
		'their links show the setting as it is');
};

subtest 'background work' => sub {
	my $admin = $held[-1];
	$admin->query('COMMIT');
	my $await = sub {
		my ($sql, $expected) = @_;
		return wait_until(sub { join('', $admin->attempt($sql)) eq $expected });
	};

	$cluster->crash('node3');
	ok($await->($states, 'up up fenced'), 'fences a node that has crashed');
	ok($await->('UPDATE t SET v = 2', ''), 'fails over');
	$cluster->start('node3');
	ok($await->($states, 'up up up'), 'and takes it back, with new links to the full node');
	ok($await->(q{SELECT bool_and(state = 'in_sync') FROM colocate.placements}, 't'), 'in sync');
	unlike($cluster->server_log($_), qr/"node[12]" has been fenced/, "$_ has fenced no other")
	  for $cluster->nodes;
};

subtest 'after a restart' => sub {
	@held = ();
	$cluster->poll('node1', 'DROP TABLE t', '');
	$cluster->poll('node2', 'ALTER SYSTEM SET max_worker_processes = 0', '');
	$cluster->stop;
	$cluster->start('node2');

	# Without a worker, no catalog is ever read.
	my ($opened) = fill('node2', 'SELECT', user => 'app');
	cmp_ok($opened, '<=', $SLOTS - 9 - 2 - 2 - 3 - 3, 'the reserve is there from the start');
	@held = ();
};

subtest 'a server that has left its cluster' => sub {
	$cluster->start('node1');
	$cluster->query('node1', 'DROP EXTENSION colocate CASCADE');
	ok(wait_until(sub { peers_of('node1') eq '0' }), 'has no peers');
	$cluster->restart('node1');
	my ($opened) = fill('node1', 'SELECT');
	is($opened, $SLOTS, 'and no reserve');
};

done_testing();
