# CREATE UNIQUE INDEX CONCURRENTLY fills a global key's directory while writers go on.
# requires: fault points
use strict;
use warnings;
use Test::More;
use TestCluster;
use TestFaults qw(run_until let_run arm await_point disarm all_in_sync);

my $cluster = TestCluster->new;
$cluster->query(
	'node1', q{
	CREATE ZONE z WITH replicas = 2, partitions = 4;
	CREATE TABLE t (id int, k int, u int, v int, PRIMARY KEY (id, k)) COLOCATE BY (k) ZONE z;
	INSERT INTO t SELECT i, i, i, 0 FROM generate_series(1, 2500) i;});
my $BUILD = 'CREATE UNIQUE INDEX CONCURRENTLY t_u ON t (u)';
my $VALID = q{SELECT indisvalid FROM pg_index WHERE indexrelid = 't_u'::regclass};
my ($one, $two) = map { $cluster->session($_) } qw(node2 node3);
my $elsewhere = $cluster->query('node1',
	q{SELECT min(k) FROM generate_series(1, 20) k WHERE colocate.partition_of('t', k) <> colocate.partition_of('t', 1)});

sub go_on
{
	my ($build, $point) = @_;
	disarm($cluster, 'node1', $point);
	return ($build->finish)[1];
}

sub is_sound
{
	my ($case) = @_;
	is($cluster->query('node2', "$VALID; SELECT * FROM colocate.verify()"), 't', $case);
	return $cluster->query('node1', 'DROP INDEX t_u');
}

sub await_lock_wait
{
	return $cluster->poll('node1', q{SELECT count(*) > 0 FROM colocate.lock_waits});
}

my $build = run_until($cluster, $BUILD, 'node1', 'before-directory-fill');
$one->query(
	q{DELETE FROM t WHERE id BETWEEN 100 AND 119;
	  UPDATE t SET u = -u WHERE id BETWEEN 120 AND 139;
	  UPDATE t SET k = k + 1 WHERE id BETWEEN 140 AND 159;
	  UPDATE t SET v = 1 WHERE id BETWEEN 160 AND 179;
	  INSERT INTO t SELECT -i, i + i % 2, i FROM generate_series(100, 129) i});
$two->query('BEGIN; SELECT FROM t WHERE id IN (200, 201) FOR UPDATE');
disarm($cluster, 'node1', 'before-directory-fill');
await_lock_wait();
is($one->error('UPDATE t SET v = 2 WHERE id NOT IN (200, 201)'), q{}, 'it holds no row while it waits for one');
$two->query('UPDATE t SET k = k + 1 WHERE id = 200; UPDATE t SET v = 3 WHERE id = 201; COMMIT');
is(($build->finish)[1], q{}, 'rows may change before their turn');
like($one->error("INSERT INTO t VALUES (0, $elsewhere, 1)"), qr/23505/, 'the key holds');
is_sound('and each has one entry');

$build = run_until($cluster, $BUILD, 'node1', 'before-batch-entered');
is($one->error('INSERT INTO t VALUES (3000, 3000, 3000)'), q{}, 'a batch holds up no other row');
let_run($cluster, 'node2', $one, 'UPDATE t SET u = u + 10000 WHERE id > 1');
is(go_on($build, 'before-batch-entered') . ($one->finish)[1], q{}, 'a writer of its rows follows it');
is_sound('and removes its entries');

# A duplicate of a row that has no entry yet gets in, but only fails the build if it stays.
$build = run_until($cluster, $BUILD, 'node1', 'before-directory-fill');
$one->query("BEGIN; INSERT INTO t VALUES (0, $elsewhere, 1)");
disarm($cluster, 'node1', 'before-directory-fill');
await_lock_wait();
is($two->error('UPDATE t SET v = 4'), q{}, 'it lets go of its rows while an entry is in doubt');
$one->query('ROLLBACK');
is(($build->finish)[1], q{}, 'a duplicate that is rolled back does no harm');
is_sound('the first row has the entry');

for my $repair ('REINDEX INDEX t_u', 'ALTER TABLE t ALTER v TYPE bigint', 'TRUNCATE t')
{
	$build = run_until($cluster, $BUILD, 'node1', 'before-directory-fill');
	$one->query("INSERT INTO t VALUES (0, $elsewhere, 1)");
	like(go_on($build, 'before-directory-fill'), qr/could not create unique index.*\(u\)=\(1\) is duplicated/s,
		'one that commits fails it');
	$one->query("DELETE FROM t WHERE id = 0; $repair");
	$one->query('REINDEX INDEX t_u') if $one->query($VALID) eq 'f';
	is_sound("no entry is missing after $repair");
}

# A writer that has not heard of the directory must be gone before another adds an entry.
$cluster->query('node1', 'INSERT INTO t SELECT i, i, i FROM generate_series(1, 50) i');
$build = run_until($cluster, $BUILD, 'node1', 'before-directory-added');
$one->query('BEGIN; DELETE FROM t WHERE id = 1');
disarm($cluster, 'node1', 'before-directory-added');
await_lock_wait();
$two->query('INSERT INTO t VALUES (60, 60, 60), (61, 61, 61)');
is( $two->query(
		q{SELECT format('SELECT count(*) FROM %s', relid) FROM colocate.dist_table WHERE is_directory \gexec}),
	0,
	'no entry is added while an older writer runs');
$one->query('DELETE FROM t WHERE id = 60; COMMIT');
is(($build->finish)[1], q{}, 'it waits for that one');
is_sound('whose deletes count');

$build = run_until($cluster, $BUILD, 'node1', 'before-directory-added');
let_run($cluster, 'node2', $one, 'ALTER TABLE t ADD w text DEFAULT 7');
is(go_on($build, 'before-directory-added') . ($one->finish)[1], q{}, 'DDL that waits for it is no deadlock');
is_sound('and the build goes on');

$cluster->query(
	'node1', q{
	UPDATE t SET w = id || (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 500) i), v = id % 2});
$cluster->query('node1', 'CREATE UNIQUE INDEX CONCURRENTLY t_u ON t (md5(w)) WHERE v = 1');
is_sound('an expression of a long value, and a predicate');
$cluster->query('node1', 'CREATE UNIQUE INDEX CONCURRENTLY t_u ON t ((ARRAY[u]), nullif(v, 0)) NULLS NOT DISTINCT');
is_sound('an array, and NULLs that count');

# This statement has the table open for a row lock long before it takes a writer's lock.
$cluster->query(
	'node1', q{
	CREATE FUNCTION insert_late() RETURNS void LANGUAGE plpgsql AS $$
	BEGIN
		WHILE pg_stat_file('colocate.fault_point.late.armed', true) IS DISTINCT FROM NULL LOOP
			PERFORM pg_sleep(0.01);
		END LOOP;
		INSERT INTO t VALUES (70, 70, 70);
	END $$});
$build = run_until($cluster, $BUILD, 'node1', 'before-directory-added');
arm($cluster, 'node2', 'late');
let_run($cluster, 'node2', $one,
	'SELECT insert_late() FROM (SELECT FROM t, pg_am WHERE id = 2 LIMIT 1 FOR KEY SHARE OF t) locked');
arm($cluster, 'node1', 'before-directory-fill');
disarm($cluster, 'node1', 'before-directory-added');
await_point($cluster, 'node1', 'before-directory-fill');
disarm($cluster, 'node2', 'late');
is(($one->finish)[1] . go_on($build, 'before-directory-fill'), q{}, 'a reader may begin to write');
is_sound('and learns of the directory then');

$build = run_until($cluster, $BUILD, 'node1', 'after-table-let-go');
$one->query('ALTER ZONE z SET replicas = 3');
all_in_sync($cluster);
is(go_on($build, 'after-table-let-go'), q{}, 'replicas may be added halfway');
is_sound('and get the index too');

$one->query('ALTER ZONE z SET replicas = 1');
all_in_sync($cluster);
$one->query("INSERT INTO t VALUES (0, $elsewhere, 99), (-1, 1, 99)");
like($one->error($BUILD), qr/is duplicated/, 'a build fails in the fill');
$cluster->query('node1', q{SELECT colocate.remove_node('node3')});
is($one->error('INSERT INTO t SELECT i, i, i FROM generate_series(30, 90) i ON CONFLICT DO NOTHING'),
	q{}, 'its index is an arbiter in partitions that have moved since');

done_testing();
