# SERIALIZABLE finds write skew by every way to the rows, and through races, moves and failures.
# requires: fault points
use strict;
use warnings;
use Test::More;
use TestCluster qw(run_program);
use TestFaults qw(arm await_point disarm let_run key_on key_with all_in_sync);

my $cluster = TestCluster->new(settings => { deadlock_timeout => '100ms' });
my $admin = $cluster->session('node1');

$admin->query(
	q{CREATE ZONE single WITH PARTITIONS=6;
	  CREATE ZONE double WITH PARTITIONS=6, REPLICAS=2;
	  CREATE ZONE everywhere WITH PARTITIONS=3, REPLICAS=ALL;
	  CREATE TABLE t (k int PRIMARY KEY, v int) ZONE single;
	  CREATE TABLE backed_up (k int PRIMARY KEY, v int) ZONE double;
	  CREATE TABLE replicated (k int PRIMARY KEY, v int) ZONE everywhere;
	  CREATE TABLE login (k int, name text UNIQUE, v int) COLOCATE BY (k) ZONE single;
	  CREATE TABLE album (album int, artist int, PRIMARY KEY (album, artist)) COLOCATE BY (artist) ZONE single;
	  CREATE TABLE track (album int, v int) COLOCATE BY (album) REFERENCES album (album) ZONE single;
	  CREATE TABLE ordinary (v int);
	  INSERT INTO t SELECT k, 0 FROM generate_series(1, 30) k;
	  INSERT INTO backed_up TABLE t;
	  INSERT INTO replicated TABLE t;
	  INSERT INTO login SELECT k, k, 0 FROM t;
	  INSERT INTO album SELECT k, k FROM t;
	  INSERT INTO track TABLE t;
	  INSERT INTO ordinary VALUES (0);
	  CREATE FUNCTION look(key int) RETURNS int LANGUAGE sql AS 'SELECT v FROM t WHERE k = key';
	  CREATE FUNCTION bump(key int) RETURNS void LANGUAGE sql AS 'UPDATE t SET v = v + 1 WHERE k = key';
	  SELECT colocate.route_function('look(int)', 't', 'key'), colocate.route_function('bump(int)', 't', 'key')});
my ($k1, $k2, $k3) = map { key_on($cluster, 't', $_) } $cluster->nodes;
my $begin = 'BEGIN ISOLATION LEVEL SERIALIZABLE';

# How to read something, and how to change it.
sub row
{
	my ($table, $condition) = @_;
	return [ "SELECT v FROM $table WHERE $condition", "UPDATE $table SET v = v + 1 WHERE $condition" ];
}
my ($on2, $on3) = map { row('t', "k = $_") } $k2, $k3;

# The SQLSTATE of the first statement that fails, which ends the transaction.
sub attempt
{
	my ($session, @statements) = @_;

	for my $sql (@statements)
	{
		my $error = $session->error($sql) or next;
		$session->query('ROLLBACK');
		return substr $error, length 'ERROR:  ', 5;
	}
	return 'committed';
}

my %sessions = map { $_ => [ $cluster->session($_), $cluster->session($_) ] } $cluster->nodes;
my $fresh = 100;

subtest 'of two that each miss the write of the other, the second fails' => sub {
	my %ways = (
		'a row'                => sub { $on2 },
		'a row with a backup'  => sub { row('backed_up', 'k = ' . key_with($cluster, 'backed_up', 'node2', 'node1')) },
		'a copy on every node' => sub { row('replicated', "k = $k2") },
		'a new row on every node' =>
		  sub { [ "SELECT FROM replicated WHERE k = $_[0]", "INSERT INTO replicated VALUES ($_[0])" ] },
		'a global key' => sub { row('login', "name = '$k2'") },
		'a new value of a global key' =>
		  sub { [ "SELECT FROM login WHERE name = '$_[0]'", "INSERT INTO login VALUES ($k2, $_[0])" ] },
		'a chain' => sub { row('track', "album = $k2") },
		'a new parent of a chain' => sub {
			[   "SELECT FROM track WHERE album = $_[0]",
				"INSERT INTO album VALUES ($_[0], $k2); INSERT INTO track VALUES ($_[0])"
			]
		},
		'a routed function' => sub { [ "SELECT look($k2)", "SELECT bump($k2)" ] },
		'a join that moves rows' =>
		  sub { [ 'SELECT count(*) FROM backed_up a JOIN login b ON a.v = b.v', 'UPDATE login SET v = v + 1' ] },
		'COPY' => sub { [ 'COPY backed_up TO STDOUT', "COPY backed_up FROM PROGRAM 'echo $_[0],0' CSV" ] },
		'a read that fails' => sub {
			[   "DO 'BEGIN PERFORM 1 / (v - v) FROM t WHERE k = $k2; EXCEPTION WHEN division_by_zero THEN END'",
				$on2->[1]
			]
		},
		'an ordinary table' => sub { row('ordinary', 'true') });

	for my $way (sort keys %ways)
	{
		my @outcomes;

		for my $nodes ($way =~ /ordinary/ ? [qw(node1 node1)] : ([qw(node1 node1)], [qw(node2 node3)], [qw(node3 node2)]))
		{
			my ($one, $two) = map { $sessions{ $nodes->[$_] }[$_] } 0, 1;

			# The read comes before the other's write, and then after its commit.
			for my $things ([ $ways{$way}->(++$fresh), $on3 ], [ $on3, $ways{$way}->(++$fresh) ])
			{
				my ($x, $y) = @{$things};

				$two->query("$begin; $y->[0]");
				push @outcomes, attempt($one, $begin, $x->[0], $y->[1], 'COMMIT') . q{ } . attempt($two, $x->[1], 'COMMIT');
			}
			for my $things ([ $ways{$way}->(++$fresh), $on3 ], [ $on3, $ways{$way}->(++$fresh) ])
			{
				my ($x, $y) = @{$things};

				$two->query("$begin; $x->[1]");
				push @outcomes, attempt($one, $begin, $x->[0], $y->[1], 'COMMIT') . q{ } . attempt($two, $y->[0], 'COMMIT');
			}
		}
		is_deeply(\@outcomes, [ ('committed 40001') x @outcomes ], $way) or diag explain \@outcomes;
	}
};

subtest 'a key that was found free and has been taken since gives 40001' => sub {
	for my $table_column ([qw(t k)], [qw(replicated k)], [qw(login name)])
	{
		my ($table, $column) = @{$table_column};
		my @outcomes;

		for my $node ($cluster->nodes)
		{
			for my $one (map { $_->[0] } values %sessions)
			{
				my $two = $sessions{$node}[1];
				my $key = ++$fresh;
				my $check = "$begin; SELECT FROM $table WHERE $column = '$key'";
				my $insert = "INSERT INTO $table VALUES ($key, $key)";

				$two->query($check);
				$one->query("$check; $insert; COMMIT");
				push @outcomes, attempt($two, $insert) . q{ } . attempt($two, $check, $insert);
			}
		}
		is_deeply(\@outcomes, [ ('40001 23505') x @outcomes ], "$table, and 23505 on the next try")
		  or diag explain \@outcomes;
	}
};

subtest 'of two that vote at the same time, one commits' => sub {
	my @two = ($sessions{node2}[0], $sessions{node3}[0]);

	# Each votes on its own node first. If it has read there, both then wait. If not, both are overtaken.
	for my $things ([ $on2, $on3, 0 ], [ $on3, $on2, 1 ])
	{
		my ($x, $y, $prepared) = @{$things};

		$two[0]->query("$begin; $x->[0]; $y->[1]");
		$two[1]->query("$begin; $y->[0]; $x->[1]");
		for my $point (qw(before-prepare after-vote))
		{
			arm($cluster, $_, $point) for qw(node2 node3);
		}
		$_->start('COMMIT') for @two;
		for my $point (qw(after-vote before-prepare))
		{
			await_point($cluster, $_, $point) for qw(node2 node3);
		}
		disarm($cluster, $_, 'before-prepare') for qw(node2 node3);
		$cluster->poll($_, 'SELECT count(*) FROM pg_prepared_xacts', $prepared) for qw(node2 node3);
		disarm($cluster, $_, 'after-vote') for qw(node2 node3);
		like(join(q{|}, sort map { ($_->finish)[1] } @two), qr/\A\|ERROR:  40001/, 'and the other fails');
	}
};

subtest "a pivot of one node is remembered while its writer's commit goes on" => sub {
	my ($pivot, $writer) = @{ $sessions{node2} };
	my $reader = $cluster->session('node2');
	my $listener = $cluster->session('node1');
	my $mine = row('login', "k = $k2 AND v >= 0");

	$listener->query('LISTEN c');
	$pivot->query("$begin; $on2->[0]; $mine->[1]");
	arm($cluster, 'node2', 'before-delivery');
	$writer->start("$begin; $on2->[1]; NOTIFY c; COMMIT");
	await_point($cluster, 'node2', 'before-delivery');
	$reader->query("$begin; SELECT");
	is(attempt($pivot, 'COMMIT'), 'committed', 'it commits');
	disarm($cluster, 'node2', 'before-delivery');
	$writer->finish;
	is(attempt($reader, $on2->[0], $mine->[0], 'COMMIT'), '40001', 'and its reader fails');
};

subtest 'an overtaken transaction fails no reader that began after it' => sub {
	my ($old, $pivot) = @{ $sessions{node1} };

	$old->query("$begin; UPDATE login SET v = v + 1 WHERE k = $k3");
	$pivot->query("$begin; $on2->[0]");
	$admin->query("$begin; $on2->[1]; COMMIT");
	$pivot->query("$on3->[1]; COMMIT; $on3->[1]");
	is(attempt($pivot, $begin, 'SET LOCAL enable_indexscan = off', $on3->[0], 'COMMIT'),
		'committed', 'although that meets its dead row');
	$old->query('ROLLBACK');
};

subtest 'of two equal rows, a copy loses the one that the snapshot shows' => sub {
	$admin->query('CREATE TABLE bag (n int) COLOCATE BY (n) ZONE everywhere');
	for my $node ($cluster->nodes)
	{
		my $session = $sessions{$node}[0];

		$admin->query('TRUNCATE bag; INSERT INTO bag VALUES (1)');
		$session->query("$begin; TABLE bag");
		$admin->query('INSERT INTO bag VALUES (1)');
		is($session->query('DELETE FROM bag; SELECT count(*) FROM bag; COMMIT'), 0, $node);
	}
};

subtest 'DEFERRABLE' => sub {
	my $defer = "$begin READ ONLY DEFERRABLE\\; SELECT count(*) FROM t\\; COMMIT";
	my ($reader, $late) = ($sessions{node1}[0], $sessions{node2}[0]);
	my $early = $sessions{node1}[1];

	$admin->query(
		"SET default_transaction_isolation = serializable; BEGIN; UPDATE ordinary SET v = 0;
		 PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'; RESET default_transaction_isolation");
	is($reader->error($defer), q{}, 'does not wait for a COMMIT PREPARED that has ended');

	# PostgreSQL's own wait comes before the reader has locked anything, and ours after.
	$early->query("$begin; SELECT");
	let_run($cluster, 'node1', $reader, $defer);
	$late->query("$begin; SELECT");
	$early->query('COMMIT');
	$cluster->poll('node1', q{SELECT count(*) > 0 FROM pg_locks WHERE relation = 't'::regclass AND mode = 'AccessShareLock'});
	$late->start('LOCK t; COMMIT');
	like(join(q{|}, sort map { ($_->finish)[1] } $late, $reader),
		qr/\A\|ERROR:  40P01/, 'is in a deadlock with a writer that wants its table');
	$reader->query('ROLLBACK');

	my ($status, $dump) = run_program($cluster->program('pg_dump'),
		'--serializable-deferrable', '--data-only', '--table=track', $cluster->conninfo('node3'));
	like("$status $dump", qr/\A0 .*^30\t\d+$/ms, 'serves pg_dump');
};

subtest 'a level that is set after LOCK TABLE reaches the nodes' => sub {
	my ($one, $two) = @{ $sessions{node1} };

	for my $first ('READ COMMITTED', 'REPEATABLE READ')
	{
		$one->query("BEGIN ISOLATION LEVEL $first; LOCK login; SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; $on2->[0]");
		$two->query("$begin; $on3->[0]; $on2->[1]; COMMIT");
		is(attempt($one, $on3->[1], 'COMMIT'), '40001', "in place of $first");
	}

	# The lock takes a transaction id before there is a snapshot.
	for my $x (row('t', "k = $k1"), $on2)
	{
		$one->query("$begin; LOCK login; $on3->[0]; $x->[1]");
		$two->query("$begin; $x->[0]; $on3->[1]");
		is(attempt($one, 'COMMIT') . attempt($two, 'COMMIT'), 'committed40001', 'a later reader finds its write');
		is(attempt($two, $begin, $on3->[1], 'COMMIT'), 'committed', 'and a later writer does not wait for it');
	}

	my $x = row('t', "k = $k1");

	$two->query('BEGIN; LOCK login');
	$one->error("$begin; SAVEPOINT s; LOCK login NOWAIT");
	$two->query('COMMIT');
	$one->query("ROLLBACK TO s; $on3->[0]; $x->[1]");
	$two->query("$begin; $x->[0]; $on3->[1]");
	is(attempt($one, 'COMMIT') . attempt($two, 'COMMIT'), 'committed40001', 'also if the lock was refused');
};

subtest 'predicate locks are not lost by DDL' => sub {
	my ($one, $two) = @{ $sessions{node1} };

	for my $ddl (
		'ALTER TABLE redone ALTER v TYPE bigint', 'REINDEX TABLE redone',
		q{SELECT colocate.distribute('redone', zone => 'double')},
		'ALTER TABLE redone DROP CONSTRAINT named', q{SELECT colocate.undistribute('redone')})
	{
		$admin->query('CREATE TABLE redone (k int, name text CONSTRAINT named UNIQUE, v int) COLOCATE BY (k) ZONE single');
		$two->query("$begin; $on2->[0]");
		$one->query("$begin; SELECT FROM redone WHERE name = 'new'; $on2->[1]; COMMIT");
		$admin->query($ddl);
		is(attempt($two, q{INSERT INTO redone VALUES (100, 'new')}, 'COMMIT'), '40001', $ddl);
		$admin->query('DROP TABLE redone');
	}
};

subtest "a restore's DDL does not conflict with itself" => sub {
	my $restoring = $cluster->session('node1');

	$restoring->query(
		q{SET default_transaction_isolation = serializable; SET check_function_bodies = off; SET search_path = ''});
	$admin->query("$begin; CREATE TABLE first (k int) ZONE single");
	let_run($cluster, 'node1', $restoring, 'CREATE TABLE public.second (k int) ZONE single');
	$admin->query('COMMIT');
	is(($restoring->finish)[1], q{}, 'although it has waited for other DDL');
};

subtest 'predicate locks are not lost by a move' => sub {
	my ($one, $two) = @{ $sessions{node1} };
	my $x = row('roamer', 'k = 1');
	my $y = row('ordinary', 'true');

	$admin->query(qq{SELECT colocate.set_node_attributes('$_', '{"name": "$_"}')}) for $cluster->nodes;
	$admin->query(
		q{CREATE ZONE roaming WITH PARTITIONS=1, DATA_NODES_FILTER='$[?(@.name == "node2")]';
		  CREATE TABLE roamer (k int PRIMARY KEY, v int) ZONE roaming; INSERT INTO roamer VALUES (1, 0)});
	for ([ 'node1', q{}, "$y->[1]; COMMIT" ], [ 'node2', "$y->[1]; PREPARE TRANSACTION 'p'", "COMMIT PREPARED 'p'" ])
	{
		my ($target, $before, $after) = @{$_};

		$one->query("$begin; $x->[0]; $before");
		$admin->query(qq{ALTER ZONE roaming SET NODES FILTER '\$[?(@.name == "$target")]'});
		$cluster->poll('node1', "SELECT phase FROM colocate.moves WHERE node = '$target'",
			'waiting for older transactions');
		like(attempt($two, $begin, $y->[0], $x->[1], 'COMMIT') . attempt($one, split /; /, $after),
			qr/\A(committed40001|40001committed)\z/, "before $after");
		all_in_sync($cluster);
	}
};

subtest 'nor by a crash or a failover' => sub {
	my ($one, $two) = @{ $sessions{node1} };
	my $x = row('backed_up', 'k = ' . key_with($cluster, 'backed_up', 'node3', 'node2'));
	my $y = row('backed_up', 'k = ' . key_with($cluster, 'backed_up', 'node2', 'node1'));

	$admin->query('DROP TABLE t, login, album, track, first, second');
	for my $end ($y->[1], 'SELECT')
	{
		$one->query("$begin; $x->[0]");
		$cluster->crash('node3');
		$cluster->start('node3');
		all_in_sync($cluster);
		$two->query("$begin; $y->[0]; $x->[1]; COMMIT");
		is(attempt($one, $end, 'COMMIT'), '08006', "the reader fails after a restart and $end");
	}

	$one->query("$begin; $x->[0]");
	$cluster->crash('node3');
	$admin->query(q{SET default_transaction_isolation = serializable; SELECT colocate.fence_node('node3')});
	is(attempt($two, $begin, $y->[0], $x->[1], 'COMMIT'), 'committed', 'the others go on without a node');
	like(attempt($one, $y->[1], 'COMMIT'), qr/\A(40001|08006)\z/, 'and its reader fails');
};

done_testing();
