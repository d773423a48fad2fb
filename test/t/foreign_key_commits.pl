# A parent is not deleted while its child is prepared on another node, though its lock is gone.
# requires: fault points
use strict;
use warnings;
use Test::More;
use TestCluster;
use TestFaults qw(arm await_point disarm let_run key_on key_with all_settled all_in_sync);

my $cluster = TestCluster->new;
$cluster->query(
	'node1', 'CREATE ZONE parents WITH PARTITIONS=5;
			  CREATE ZONE children WITH PARTITIONS=7;
			  CREATE ZONE everywhere WITH REPLICAS=ALL;
			  CREATE TABLE p (id int PRIMARY KEY, v int) ZONE parents;
			  CREATE TABLE c (pid int REFERENCES p) COLOCATE BY HASH (pid) ZONE children;
			  INSERT INTO p SELECT generate_series(1, 100)');

sub node_of
{
	my ($table, $zone) = @_;
	return "(SELECT node FROM colocate.placements
			 WHERE zone = '$zone' AND partition = colocate.partition_of('$table', id))";
}

my @ids = split /\n/,
  $cluster->query('node1',
		'SELECT id FROM generate_series(1, 100) id WHERE '
	  . node_of('p', 'parents')
	  . " = 'node2' AND "
	  . node_of('c', 'children')
	  . " = 'node3'");

my $waits = 'SELECT count(*) FROM pg_locks WHERE NOT granted';

# The writer commits while the delete waits for its lock, and last of all on node3.
# It is not on the parent's node, since a coordinator keeps its own locks to the end.
sub commits_late
{
	my ($write, $parent_node, $deleter_node, $delete) = @_;
	my $writer = $cluster->session($parent_node eq 'node1' ? 'node2' : 'node1');
	my $deleter = $cluster->session($deleter_node);

	$writer->query("BEGIN; $write");
	$deleter->start($delete);
	ok($cluster->poll($parent_node, $waits, '1'), "the delete waits on the parent's node");
	arm($cluster, 'node3', 'before-commit-prepared');
	$writer->start('COMMIT');
	ok($cluster->poll('node3', $waits, '1'), "and then on the child's");
	disarm($cluster, 'node3', 'before-commit-prepared');
	is(($writer->finish)[1], '', 'the child commits');
	return like(($deleter->finish)[1], qr/violates foreign key constraint/, 'the parent stays');
}

subtest "the parent's node commits first" => sub {
	my $id = shift @ids;
	commits_late("UPDATE p SET v = 1 WHERE id = $id; INSERT INTO c VALUES ($id)",
		'node2', 'node2', "DELETE FROM p WHERE id = $id");
};

subtest 'nothing reads the delete' => sub {
	my $id = shift @ids;
	commits_late("UPDATE p SET v = 1 WHERE id = $id; INSERT INTO c VALUES ($id)",
		'node2', 'node3', "WITH gone AS (DELETE FROM p WHERE id = $id) SELECT");
};

for my $zone (qw(parents everywhere))
{
	subtest "the deleter reads its own copy of the child, and the parent is in zone $zone" => sub {
		$cluster->query(
			'node1', "CREATE TABLE p_$zone (id int PRIMARY KEY) ZONE $zone;
					  CREATE TABLE c_$zone (pid int REFERENCES p_$zone)
						  COLOCATE BY HASH (pid) ZONE everywhere");
		my $node = $zone eq 'parents' ? 'node2' : 'node1';
		my $id = key_on($cluster, "p_$zone", $node);

		$cluster->query('node1', "INSERT INTO p_$zone VALUES ($id)");
		commits_late("INSERT INTO c_$zone VALUES ($id)", $node, 'node3', "DELETE FROM p_$zone");
	};
}

subtest "the parent's node drops the lock before the child is prepared" => sub {
	my $id = shift @ids;
	my $writer = $cluster->session('node1');

	$writer->query("BEGIN; INSERT INTO c VALUES ($id)");
	arm($cluster, 'node3', 'before-prepare');
	$writer->start('COMMIT');
	await_point($cluster, 'node3', 'before-prepare');
	$cluster->query('node2',
		"SELECT pg_terminate_backend(pid, 60000) FROM pg_locks WHERE relation = 'p'::regclass");
	$cluster->query('node2', "DELETE FROM p WHERE id = $id");
	disarm($cluster, 'node3', 'before-prepare');
	like(($writer->finish)[1], qr/lost the connection to node "node2"/, 'the child fails');
};

subtest 'a lock of the user is prepared' => sub {
	my $id = shift @ids;
	my $rival = $cluster->session('node2');
	my $lock = "SELECT FROM p WHERE id = $id FOR";

	$cluster->query('node1', 'CREATE TABLE free (pid int) COLOCATE BY HASH (pid) ZONE children');
	$cluster->query('node3', 'CREATE TABLE near (pid int)');
	for my $case ([qw(node1 free UPDATE)], [qw(node3 free SHARE)], [ 'node3', 'near', 'KEY SHARE' ])
	{
		my ($node, $table, $strength) = @$case;
		my $writer = $cluster->session($node);

		$writer->query("BEGIN; $lock $strength; INSERT INTO $table VALUES ($id)");
		arm($cluster, $node, 'before-decision');
		$writer->start('COMMIT');
		await_point($cluster, $node, 'before-decision');
		like($rival->error("$lock UPDATE NOWAIT"), qr/55P03/, "FOR $strength is held");
		is($rival->query('SELECT count(*) FROM pg_prepared_xacts'), '1', 'where no link can lose it');
		disarm($cluster, $node, 'before-decision');
		is(($writer->finish)[1], '', 'until the commit');
	}

	my $writer = $cluster->session('node1');
	my $pid = $writer->query('SELECT pg_backend_pid()');

	$writer->query("BEGIN; $lock UPDATE; INSERT INTO free VALUES ($id)");
	arm($cluster, 'node1', 'before-decision');
	$writer->start('COMMIT');
	await_point($cluster, 'node1', 'before-decision');
	$rival->query("SELECT pg_terminate_backend(pid, 60000) FROM colocate.stat_activity
				   WHERE node = 'node2' AND session_node = 'node1' AND session_pid = $pid");
	like($rival->error("$lock UPDATE NOWAIT"), qr/55P03/, 'it outlasts its link');
	disarm($cluster, 'node1', 'before-decision');
	is(($writer->finish)[1], '', 'and the writer commits');

	my $before = $writer->query("BEGIN; SELECT FROM p FOR SHARE; SELECT colocate.round_trips()");
	is($writer->query("COMMIT; SELECT colocate.round_trips() - $before"),
		'1', 'a transaction that only locks prepares nothing');
};

subtest "the next holder of a row's lock sees what the last one wrote elsewhere" => sub {
	my $id = $cluster->query('node1', 'SELECT max(pid) FROM free');
	my $lock = "SELECT FROM p WHERE id = $id FOR UPDATE";
	my $count = "SELECT count(*) FROM free WHERE pid = $id";
	my $writer = $cluster->session('node1');

	for my $node (qw(node1 node2))
	{
		my $next = $cluster->session($node);
		my $before = $next->query($count);

		$writer->query("BEGIN; $lock; UPDATE p SET id = id WHERE id = $id; INSERT INTO free VALUES ($id)");
		arm($cluster, 'node3', 'before-commit-prepared');
		$writer->start('COMMIT');
		await_point($cluster, 'node3', 'before-commit-prepared');
		$next->query("BEGIN; $lock");
		let_run($cluster, $node, $next, $count);
		disarm($cluster, 'node3', 'before-commit-prepared');
		is(($next->finish)[0], $before + 1, "on $node");
		$writer->finish;

		my $trips = $next->query('SELECT colocate.round_trips()');
		$next->query($count);
		is($next->query("SELECT colocate.round_trips() - $trips"), '1', 'later reads pay nothing');
		$next->query('COMMIT');
	}
};

subtest "the child's coordinator crashes, and its outcome is unknown" => sub {
	my $id = shift @ids;
	my $writer = $cluster->session('node1');
	my $deleter = $cluster->session('node2');

	# Only node3 writes, yet it must prepare.
	$writer->query("BEGIN; INSERT INTO c VALUES ($id)");
	arm($cluster, 'node1', 'before-decision');
	$writer->start('COMMIT');
	await_point($cluster, 'node1', 'before-decision');
	$cluster->crash('node1');
	disarm($cluster, 'node1', 'before-decision');
	$deleter->start("DELETE FROM p WHERE id = $id");
	ok($cluster->poll('node3', $waits, '1'), "the delete waits on the child's node");
	$cluster->start('node1');
	is(($deleter->finish)[1], '', 'and succeeds once the child is rolled back');
	ok(all_settled($cluster), 'nothing is left prepared');
};

# The writer's own node has the child, so nothing is prepared.
subtest 'the lock is lost in the last moment' => sub {
	my $id = shift @ids;
	my $writer = $cluster->session('node3');
	my $deleter = $cluster->session('node2');

	$writer->query("BEGIN; INSERT INTO c VALUES ($id)");
	arm($cluster, 'node3', 'before-lone-commit');
	$writer->start('COMMIT');
	await_point($cluster, 'node3', 'before-lone-commit');
	$cluster->query('node2',
		"SELECT pg_terminate_backend(pid, 60000) FROM pg_locks WHERE relation = 'p'::regclass");
	$deleter->start("DELETE FROM p WHERE id = $id");
	ok($cluster->poll('node3', $waits, '1'), 'the delete waits for the writer');
	disarm($cluster, 'node3', 'before-lone-commit');
	is(($writer->finish)[1], '', 'the child commits');
	like(($deleter->finish)[1], qr/violates foreign key constraint/, 'the parent stays');
};

subtest 'confirming the lock takes no more round trips than releasing it did' => sub {
	my $id = shift @ids;
	my %expected = (node3 => 1, node1 => 3);

	for my $node (sort keys %expected)
	{
		my $writer = $cluster->session($node);
		my $before =
		  $writer->query("BEGIN; INSERT INTO c VALUES ($id); SELECT colocate.round_trips()");
		is($writer->query("COMMIT; SELECT colocate.round_trips() - $before"),
			$expected{$node}, "from $node");
	}
};

# A parent that is not flushed yet would be lost in a crash, and its child would not.
subtest 'the parent is written under synchronous_commit = off' => sub {
	my $id = 1000 + shift @ids;

	$id++ while $cluster->query('node2', "SELECT ${\ node_of('p', 'parents')} FROM (SELECT $id) x (id)") ne 'node2';
	$cluster->set('node2', 'wal_writer_delay', '10s');
	my $position = $cluster->query(
		'node2', "SET synchronous_commit = off; BEGIN; INSERT INTO p VALUES ($id);
				  SELECT pg_current_wal_insert_lsn(); COMMIT; SELECT pg_current_wal_flush_lsn()");
	my ($written, $flushed) = split /\n/, $position;
	is($cluster->query('node2', "SELECT '$flushed'::pg_lsn > '$written'"), 't', 'it is flushed');
};

# Its answer that it has the lock still means nothing then.
subtest "the parent's node is fenced, and alive" => sub {
	$cluster->query(
		'node1', q{SELECT colocate.set_node_attributes(n, '{"a": 1}') FROM unnest('{node1,node3}'::text[]) n});
	$cluster->query(
		'node1', q{CREATE ZONE wide WITH PARTITIONS=12, REPLICAS=2;
				   CREATE ZONE narrow WITH PARTITIONS=6, DATA_NODES_FILTER = '$[?(@.a == 1)]';
				   CREATE TABLE p3 (id int PRIMARY KEY) ZONE wide;
				   CREATE TABLE c3 (k int PRIMARY KEY, id int REFERENCES p3) ZONE narrow;
				   CREATE TABLE aside (k int PRIMARY KEY) ZONE narrow});
	my $id = key_with($cluster, 'p3', 'node2', 'node3');
	my ($here, $there) = map { key_on($cluster, 'c3', $_) } qw(node1 node3);
	my $writer = $cluster->session('node1');

	$writer->query("INSERT INTO p3 VALUES ($id)");
	$writer->query("BEGIN; INSERT INTO c3 VALUES ($here, $id); INSERT INTO aside VALUES ($there)");
	arm($cluster, 'node3', 'after-prepare');
	$writer->start('COMMIT');
	await_point($cluster, 'node3', 'after-prepare');
	$cluster->query('node3', q{SELECT colocate.fence_node('node2', force => true)});
	$cluster->query('node3', "DELETE FROM p3 WHERE id = $id");
	disarm($cluster, 'node3', 'after-prepare');
	like(($writer->finish)[1], qr/40001/, 'the child fails');
	ok(all_in_sync($cluster), 'the node comes back');
};

subtest "a backup takes over from a lock of the user" => sub {
	my $id = key_with($cluster, 'p3', 'node2', 'node3');
	my $here = key_on($cluster, 'aside', 'node1');
	my $writer = $cluster->session('node1');

	$writer->query("INSERT INTO p3 VALUES ($id)");
	$writer->query("BEGIN; SELECT FROM p3 WHERE id = $id FOR SHARE; INSERT INTO aside VALUES ($here)");
	arm($cluster, 'node1', 'before-decision');
	$writer->start('COMMIT');
	await_point($cluster, 'node1', 'before-decision');
	$cluster->query('node3', q{SELECT colocate.fence_node('node2', force => true)});
	$cluster->query('node3', "SELECT FROM p3 WHERE id = $id FOR UPDATE NOWAIT");
	disarm($cluster, 'node1', 'before-decision');
	like(($writer->finish)[1], qr/40001/, 'the writer fails');
	ok(all_in_sync($cluster), 'the node comes back');
};

subtest "a backup takes over from the parent's primary" => sub {
	$cluster->query(
		'node1', 'CREATE ZONE pairs WITH PARTITIONS=6, REPLICAS=2;
				  CREATE TABLE p2 (id int PRIMARY KEY) ZONE pairs;
				  CREATE TABLE c2 (id int REFERENCES p2) COLOCATE BY HASH (id) ZONE pairs;
				  CREATE TABLE log (id int)');
	my $id = key_with($cluster, 'p2', 'node1', 'node2');
	my $writer = $cluster->session('node1');
	my $deleter = $cluster->session('node2');

	# The ordinary table keeps it in doubt until node1 is back.
	$writer->query("INSERT INTO p2 VALUES ($id)");
	$writer->query("BEGIN; INSERT INTO log VALUES ($id); INSERT INTO c2 VALUES ($id)");
	arm($cluster, $_, 'before-cleaning') for qw(node1 node2);
	await_point($cluster, $_, 'before-cleaning') for qw(node1 node2);
	arm($cluster, 'node1', 'after-decision');
	$writer->start('COMMIT');
	await_point($cluster, 'node1', 'after-decision');
	$cluster->crash('node1');
	disarm($cluster, $_, 'before-cleaning') for qw(node1 node2);
	disarm($cluster, 'node1', 'after-decision');
	$cluster->query('node2',
		q{SET colocate.node_timeout = '1s'; SELECT colocate.fence_node('node1', force => true)});

	$deleter->start("DELETE FROM p2 WHERE id = $id");
	ok($cluster->poll('node2', $waits, '1'), 'the delete waits, though the lock was on node1');
	$cluster->start('node1');
	like(($deleter->finish)[1], qr/23503|40001/, 'and fails once the child has committed');
	ok($cluster->poll('node2', 'SELECT count(*) FROM c2 JOIN p2 USING (id)', '1'), 'both are there');
};

ok($cluster->poll('node2', 'SELECT count(*), count(id) FROM c LEFT JOIN p ON id = pid', '5|5'),
	'no child is an orphan');
done_testing();
