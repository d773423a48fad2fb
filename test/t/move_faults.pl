# Writes, crashes and cancels at each stage of a move.
# requires: fault points
use strict;
use warnings;
use Test::More;
use TestCluster qw(wait_until);
use TestFaults qw(arm await_point disarm all_settled);

my $cluster = TestCluster->new(settings => { 'colocate.show_leaves' => 'on' });
my $CALM = q{SELECT NOT EXISTS (TABLE colocate.moves) AND bool_and(state = 'up') FROM colocate.nodes};
my $HOLDERS = q{SELECT string_agg(node, ' ' ORDER BY node) FROM colocate.placements WHERE zone = 'z'};
my $LEAVES = q{SELECT count(*) - 1 FROM pg_class WHERE relname = 't'};
my $FILES = q{SELECT count(*) FROM pg_ls_dir('base/pgsql_tmp', true, false)};
my $DIGEST = q{SELECT count(*), sum(hashtext(t::text)) FROM %s t};

# One partition, whose place the test decides by a filter.  node1's rebalancer does the moving.
$cluster->query('node1', <<'SQL');
SELECT colocate.set_node_attributes(name, jsonb_build_object('name', name)) FROM colocate.nodes;
CREATE ZONE z WITH PARTITIONS = 1, DATA_NODES_FILTER = '$[?(@.name == "node2")]';
CREATE TABLE t (k int, v int) COLOCATE BY (k) ZONE z;
CREATE TABLE u (k int, v int, UNIQUE (k, v)) COLOCATE BY (k) ZONE z;
CREATE TABLE plain_t (LIKE t);
CREATE TABLE plain_u (LIKE u);
SQL

sub on_both { my ($sql) = @_; return "$sql; " . ($sql =~ s/\b([tu])\b/plain_$1/gr) }
sub send_to { return qq{ALTER ZONE z SET DATA_NODES_FILTER = '\$[?(\@.name == "$_[0]")]'} }

sub has_arrived
{
	my ($node, $case) = @_;
	ok($cluster->poll('node1', $CALM) && all_settled($cluster), "$case: the move ends");
	is($cluster->query('node1', $HOLDERS), $node, "$case: at its target");
	is($cluster->query('node1', sprintf $DIGEST, $_), $cluster->query('node1', sprintf $DIGEST, "plain_$_"),
		"$case: with the rows of $_")
	  for qw(t u);
	ok($cluster->poll($_, "$LEAVES; $FILES", ($_ eq $node ? 1 : 0) . "\n0"), "$case: no litter on $_")
	  for $cluster->nodes;
	return;
}

$cluster->query('node1', on_both('INSERT INTO t SELECT i % 5000, 0 FROM generate_series(1, 20000) i'));
$cluster->query('node1', on_both('INSERT INTO u SELECT i, 0 FROM generate_series(1, 2000) i'));

# Writers from before the copy, which end after its first round.
my ($early, $undone) = map { $cluster->session('node1') } 1 .. 2;
$early->query('BEGIN; ' . on_both('DELETE FROM t WHERE k < 100; INSERT INTO t VALUES (1, 1)'));
$undone->query('BEGIN; ' . on_both('UPDATE t SET v = 9 WHERE k BETWEEN 100 AND 200'));
arm($cluster, 'node1', 'after-first-round');
$cluster->query('node1', send_to('node3'));
await_point($cluster, 'node1', 'after-first-round');
is( $cluster->query('node3', q{SELECT action, phase, rows_copied, percent FROM colocate.moves WHERE node = 'node3'}),
	'copy|catching up|22000|100',
	'the view shows the progress');
$undone->query('ROLLBACK');
$cluster->query('node1', on_both($_))
  for 'UPDATE t SET v = v + 1 WHERE k > 4000', 'DELETE FROM u WHERE k % 2 = 0',
  'INSERT INTO u SELECT i, 0 FROM generate_series(2, 1000, 2) i';
disarm($cluster, 'node1', 'after-first-round');

# The move cannot end before that writer does, and holds up no other.
$cluster->query('node1', on_both('UPDATE t SET v = v + 1 WHERE k > 4500')) for 1 .. 20;
is($cluster->query('node1', q{SELECT phase FROM colocate.moves WHERE node = 'node3'}),
	'catching up', 'an open writer is waited for');
$early->query(on_both('UPDATE u SET v = 1 WHERE k < 10') . '; COMMIT');
has_arrived('node3', 'concurrent writes');

# During the last round, writers wait and readers do not.
arm($cluster, 'node1', 'after-last-round');
$cluster->query('node1', send_to('node2'));
await_point($cluster, 'node1', 'after-last-round');
$early->start(on_both('UPDATE t SET v = v + 1'));
ok($cluster->poll('node1', 'SELECT count(*) > 0 FROM pg_locks WHERE NOT granted'), 'a writer waits');
is($cluster->query('node3', 'SELECT count(*) FROM u'), '1500', 'a reader does not');
disarm($cluster, 'node1', 'after-last-round');
is(($early->finish)[1], q{}, 'the writer sees no error');
has_arrived('node2', 'a waiting writer');

my ($from, $to) = qw(node2 node3);
for my $point (qw(after-first-round after-last-round after-decision))
{
	for my $role (qw(source receiver mover))
	{
		my $victim = { source => $from, receiver => $to, mover => 'node1' }->{$role};

		arm($cluster, 'node1', $point);
		$cluster->query('node2', send_to($to));
		await_point($cluster, 'node1', $point);
		$cluster->crash($victim);
		disarm($cluster, 'node1', $point);
		$cluster->start($victim);
		has_arrived($to, "the $role crashes at $point");
		($from, $to) = ($to, $from);
	}
}

# The mover dies with the move prepared, and is fenced.
arm($cluster, 'node1', 'after-decision');
$cluster->query('node2', send_to($to));
await_point($cluster, 'node1', 'after-decision');
$cluster->crash('node1');
disarm($cluster, 'node1', 'after-decision');
$cluster->query('node2', q{SELECT colocate.fence_node('node1')});
ok($cluster->poll('node2', $HOLDERS, $to), 'another node carries the move on');
$cluster->start('node1');
has_arrived($to, 'the mover is fenced');

# Stops node1 when it alone has committed the step that makes it the only holder.
sub decide_last_step
{
	my ($older, $newer) = map { $cluster->session('node3') } 1 .. 2;
	my $HOLD = 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1';
	$older->query($HOLD);
	$cluster->query('node2', send_to('node1'));
	$cluster->poll('node3', q{SELECT count(*) = 1 FROM colocate.replica WHERE state = 'syncing'});
	$newer->query($HOLD);
	$older->query('COMMIT');
	$cluster->poll('node1', q{SELECT phase FROM colocate.moves WHERE action = 'drop'},
		'waiting for older transactions');
	arm($cluster, $_, 'before-cleaning') for $cluster->nodes;
	await_point($cluster, $_, 'before-cleaning') for $cluster->nodes;
	arm($cluster, 'node1', 'after-decision');
	$newer->query('COMMIT');
	return await_point($cluster, 'node1', 'after-decision');
}

decide_last_step();
$cluster->crash($_) for qw(node2 node3);
disarm($cluster, 'node1', 'after-decision');
like($cluster->error('node1', q{SET colocate.node_timeout = '500ms'; INSERT INTO t VALUES (0, 0)}),
	qr/57P03|55000/, 'it takes no write that its fence would undo');
$cluster->crash('node1');
disarm($cluster, $_, 'before-cleaning') for $cluster->nodes;
$cluster->start($_) for qw(node2 node3);
$cluster->query('node2', q{SELECT colocate.fence_node('node1')});
$cluster->start('node1');
has_arrived('node1', 'an unconfirmed step');

# The others undo the step, and their failover gets the number of its epoch.
$cluster->query('node2', send_to('node2'));
has_arrived('node2', 'on its way back');
decide_last_step();
$cluster->query($_, q{SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
					  WHERE usename LIKE 'colocate%'}) for qw(node2 node3);
disarm($cluster, 'node1', 'after-decision');
my ($misled, $operator) = map { $cluster->session($_) } qw(node1 node2);
my $TERM = q{SELECT term FROM colocate.member WHERE name = 'node1'};
my $term = $misled->query($TERM);
$misled->query('BEGIN; INSERT INTO t VALUES (0, 0)');
$operator->start(q{SELECT colocate.fence_node('node1')});
ok(wait_until(sub { $cluster->error('node1', 'TABLE u') =~ /has been fenced/ }), 'the mover is fenced');
disarm($cluster, $_, 'before-cleaning') for $cluster->nodes;
$operator->finish;
ok($cluster->poll('node1', "SELECT ($TERM) > $term"), 'and taken back');
like($misled->error('COMMIT'), qr/40001/, 'a write by the undone step cannot commit then');
has_arrived('node1', 'an undone step');

# The last round turns out long, and is called off.  The index's code runs as its owner.
$cluster->query('node1', <<'SQL');
CREATE ROLE alice;
GRANT CREATE ON SCHEMA public TO alice;
SET ROLE alice;
CREATE FUNCTION slowly(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
	ASSERT current_user = 'alice';
	PERFORM pg_sleep(0.05) WHERE colocate.node_name() = 'node2';
	RETURN $1;
END $$;
CREATE TABLE slow (k int, pad text) COLOCATE BY (k) ZONE z;
ALTER TABLE slow ALTER pad SET STORAGE EXTERNAL;
CREATE INDEX ON slow ((slowly(k) + slowly(0)));
SQL
$early = $cluster->session('node1');
$early->query(q{BEGIN; SET ROLE alice; INSERT INTO slow SELECT i, repeat('x', 20000) FROM generate_series(1, 20) i});
$cluster->query('node2', send_to('node2'));
$early->query(<<'SQL');
DO $$ BEGIN
	WHILE NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'object' AND NOT granted) LOOP END LOOP;
END $$;
COMMIT;
SQL
$cluster->query('node1', on_both('UPDATE u SET v = v + 1 WHERE k = 11')) for 1 .. 10;
has_arrived('node2', 'a long last round');
is($cluster->query('node1', 'SET ROLE alice; SELECT sum(length(pad)) FROM slow'), '400000', 'with the slow rows');

done_testing();
