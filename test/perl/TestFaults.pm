# Holds backends at the fault points of src/transaction/, and finds keys by where they live.
package TestFaults;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use TestCluster qw(wait_until);

our @EXPORT_OK =
  qw(arm await_point has_reached disarm run_until let_run key_on key_with all_settled all_in_sync);

sub point_file
{
	my ($cluster, $node, $point, $state) = @_;
	return $cluster->data_folder($node) . "/colocate.fault_point.$point.$state";
}

# The next backend of the node to reach the point waits there.
sub arm
{
	my ($cluster, $node, $point) = @_;
	open my $file, '>', point_file($cluster, $node, $point, 'armed') or croak "cannot arm: $!";
	return close $file;
}

sub has_reached
{
	my ($cluster, $node, $point) = @_;
	return -e point_file($cluster, $node, $point, 'reached');
}

sub await_point
{
	my ($cluster, $node, $point) = @_;
	return wait_until(sub { has_reached($cluster, $node, $point) },
		sub { "$node has not reached $point" });
}

sub disarm
{
	my ($cluster, $node, $point) = @_;
	return unlink map { point_file($cluster, $node, $point, $_) } qw(armed reached);
}

# Starts a statement on node1, and returns its session once a node has reached the point.
sub run_until
{
	my ($cluster, $sql, $node, $point) = @_;
	my $client = $cluster->session('node1');

	arm($cluster, $node, $point);
	$client->start($sql);
	await_point($cluster, $node, $point);
	return $client;
}

# Starts one message of a session on the node, and returns when that has ended or is stuck. A wait
# for a commit ends by itself once a worker has made that final, so a test cannot insist on seeing it.
sub let_run
{
	my ($cluster, $node, $session, $sql) = @_;
	my ($pid, $since) = split /\|/, $session->query('SELECT pg_backend_pid(), clock_timestamp()');

	$session->start($sql);
	return $cluster->poll(
		$node, "SELECT query_start > '$since' AND (state <> 'active' OR
				    wait_event IS NOT NULL AND clock_timestamp() - query_start > '100 ms')
				FROM pg_stat_activity WHERE pid = $pid");
}

# The lowest integer key of a table whose primary is on the node.
sub key_on
{
	my ($cluster, $table, $node) = @_;
	return $cluster->query(
		$node, "SELECT min(k) FROM generate_series(1, 100) k, colocate.tables t
				JOIN colocate.placements p USING (zone)
				WHERE t.name = '$table'::regclass AND p.role = 'primary' AND p.node = '$node'
				  AND p.partition = colocate.partition_of('$table', k)");
}

# The same for a partition with that primary and that backup.
sub key_with
{
	my ($cluster, $table, $primary, $backup) = @_;
	return $cluster->query(
		$primary, "SELECT min(k) FROM generate_series(1, 1000) k, colocate.tables t
				   JOIN colocate.placements p USING (zone)
				   JOIN colocate.placements b USING (zone, partition)
				   WHERE t.name = '$table'::regclass AND p.role = 'primary' AND p.node = '$primary'
					 AND b.node = '$backup' AND p.partition = colocate.partition_of('$table', k)"
	) || croak "no partition of $table is on $primary and $backup";
}

# Waits until every node sees all nodes up and nothing left to move, and all copies agree.
sub all_in_sync
{
	my ($cluster) = @_;
	my $calm = q{SELECT NOT EXISTS (TABLE colocate.moves) AND bool_and(state = 'up')
				 FROM colocate.nodes};
	$cluster->poll($_, $calm) for $cluster->nodes;
	return $cluster->poll('node1', 'SELECT * FROM colocate.verify()', q{});
}

# Waits until no node has a prepared transaction.
sub all_settled
{
	my ($cluster) = @_;
	$cluster->poll($_, 'SELECT count(*) FROM pg_prepared_xacts', '0') for $cluster->nodes;
	return 1;
}

1;
