# Crashes the coordinator and each participant at each step of a two-phase commit.
# requires: fault points
use strict;
use warnings;
use Test::More;
use TestCluster;
use TestFaults qw(disarm run_until all_settled);

my $cluster = TestCluster->new;
my $ROWS = 30;

# Each step, and whether the commit has been decided by then.
my @coordinator_steps = (
	[ 'before-prepares', 0 ],
	[ 'before-decision', 0 ],
	[ 'after-decision', 1 ],
	[ 'after-commits', 1 ]);
my @participant_steps = (
	[ 'before-prepare', 0 ],
	[ 'after-prepare', 0 ],
	[ 'before-commit-prepared', 1 ],
	[ 'after-commit-prepared', 1 ]);

# Returns the error that the client got.
sub crash_during_commit
{
	my ($sql, $node, $point) = @_;
	my $client = run_until($cluster, $sql, $node, $point);

	# The client would wait a while for the node to come back.
	$cluster->crash($node);
	$cluster->query('node1',
		"SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE query LIKE 'UPDATE t%'")
	  if $point =~ /commit-prepared/;
	my (undef, $error) = $client->finish;
	disarm($cluster, $node, $point);
	$cluster->start($node);
	return $error;
}

for my $replicas (1, 2)
{
	my $table = "t$replicas";
	my $commits = 0;

	$cluster->query(
		'node1', "CREATE ZONE z$replicas WITH REPLICAS=$replicas, PARTITIONS=6;
				  CREATE TABLE $table (k int PRIMARY KEY, v int) ZONE z$replicas;
				  INSERT INTO $table SELECT k, 0 FROM generate_series(1, $ROWS) k");

	for my $node ($cluster->nodes)
	{
		for my $step ($node eq 'node1' ? @coordinator_steps : @participant_steps)
		{
			my ($point, $decided) = @$step;
			my $case = "$replicas replica(s), $node at $point";
			my $error = crash_during_commit("UPDATE $table SET v = v + 1", $node, $point);

			$commits += $decided;
			if ($node eq 'node1') { isnt($error, '', "$case: not acknowledged") }
			elsif ($point eq 'after-commit-prepared')
			{
				# node1's worker may have asked it just before the crash.
				like($error, qr/\A\z|08007.*"$node"/s, "$case: no failure is reported");
			}
			elsif ($decided) { like($error, qr/08007.*"$node"/s, "$case: the outcome is unknown") }
			else { like($error, qr/08006.*"$node"/, "$case: fails, naming the node") }

			# This does not wait for recovery: the read has to.
			is( $cluster->query($node, "SELECT v, count(*) FROM $table GROUP BY v"),
				"$commits|$ROWS",
				"$case: " . ($decided ? 'all' : 'none') . ' of it is there');
			ok(all_settled($cluster), "$case: nothing stays prepared");
			is($cluster->query('node2', 'SELECT * FROM colocate.verify()'), '', "$case: verified");
		}
	}
}

ok($cluster->poll($_, 'SELECT count(*) FROM colocate.commit_record', '0'), "$_ drops its records")
  for $cluster->nodes;

done_testing();
