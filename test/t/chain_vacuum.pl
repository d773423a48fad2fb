# Reclaiming the entries of a chain's directory: against writers, snapshots, DDL, moves and a
# failover, and without being asked.
# requires: fault points
use strict;
use warnings;
use Test::More;
use TestCluster;
use TestFaults qw(run_until let_run disarm all_in_sync);

my $cluster = TestCluster->new(settings => { autovacuum => 'off', autovacuum_naptime => '1s' });
$cluster->query(
	'node1', q{
	CREATE ZONE z WITH replicas = 2, partitions = 6;
	CREATE TABLE album (album int, artist int, PRIMARY KEY (album, artist)) COLOCATE BY (artist) ZONE z;
	CREATE TABLE track (album int) COLOCATE BY (album) REFERENCES album (album) ZONE z;
	CREATE TABLE idle (k int) COLOCATE BY (k) ZONE z;});
my $directory = $cluster->query('node1',
	'SELECT relid FROM colocate.dist_table WHERE is_directory');
my $entries = "SELECT count(*) FROM $directory";
my ($one, $two) = map { $cluster->session($_) } qw(node2 node3);

sub outwait_snapshots
{
	return $cluster->query('node1', 'CREATE INDEX CONCURRENTLY ON idle (k)');
}

# Leaves entries for the albums 1 to 20, which all name one partition, and no rows.
sub abandon_entries
{
	$cluster->query(
		'node1', q{
		TRUNCATE album, track;
		INSERT INTO album SELECT generate_series(1, 20), 1;
		DELETE FROM album;});
	return outwait_snapshots();
}

sub is_left
{
	my ($count, $name) = @_;
	return is($cluster->query('node1', "$entries; SELECT * FROM colocate.verify()"), $count, $name);
}

sub finish_vacuum
{
	my ($vacuum, $point) = @_;
	disarm($cluster, 'node1', $point);
	return ($vacuum->finish)[1];
}

abandon_entries();
$one->query('BEGIN; INSERT INTO track VALUES (1); INSERT INTO album VALUES (2, 1), (3, 2)');
$cluster->query('node1', 'VACUUM album');
$one->query('COMMIT');
is_left(3, 'VACUUM does not wait for writers, and leaves their entries');

abandon_entries();
my $vacuum = run_until($cluster, 'VACUUM album', 'node1', 'before-entries-locked');
$one->query('INSERT INTO track VALUES (1); INSERT INTO album SELECT i, i FROM generate_series(2, 7) i');
$two->query('BEGIN; INSERT INTO track VALUES (8); INSERT INTO album VALUES (9, 2)');
finish_vacuum($vacuum, 'before-entries-locked');
$two->query('COMMIT');
is_left(9, 'nor does it take those of writers that come after its first search');

abandon_entries();
$vacuum = run_until($cluster, 'VACUUM album', 'node1', 'before-entries-deleted');
let_run($cluster, 'node2', $one, 'INSERT INTO track SELECT generate_series(1, 5)');
let_run($cluster, 'node3', $two, 'INSERT INTO album VALUES (5, 2)');
finish_vacuum($vacuum, 'before-entries-deleted');
$_->finish for $one, $two;
is_left(5, 'writers that come after its last search make new entries');
is($cluster->query('node1', 'SELECT album FROM album JOIN track USING (album)'), 5, 'and meet');

abandon_entries();
$cluster->query('node1', 'INSERT INTO track SELECT generate_series(1, 5)');
$one->query('BEGIN ISOLATION LEVEL REPEATABLE READ; DECLARE c CURSOR FOR SELECT * FROM track WHERE album IN (1, 2, 3)');
$cluster->query('node1', 'DELETE FROM track');
$cluster->query('node1', 'VACUUM album');
is_left(5, 'an entry stays while a snapshot shows its rows');
is($one->query('MOVE ALL c; SELECT count(*) FROM track WHERE album IN (1, 2, 3, 6)'), 3, 'which finds them');
like($one->error('INSERT INTO track VALUES (6)'), qr/40001/, 'a snapshot must not show two entries');
$one->query('ROLLBACK');

abandon_entries();
$one->query('BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE track');
$cluster->query('node1', 'VACUUM album');
$two->query('INSERT INTO album VALUES (1, 1); DELETE FROM album');
like($one->error('INSERT INTO album VALUES (1, 2)'), qr/40001/, 'nor if the new one names the same partition');
$one->query('ROLLBACK');

$_->query('BEGIN ISOLATION LEVEL SERIALIZABLE') for $one, $two;
$one->query('INSERT INTO track SELECT generate_series(100, 120)');
$two->query('INSERT INTO track SELECT generate_series(200, 220)');
is($_->error('COMMIT'), q{}, 'that check makes no conflict between other values') for $one, $two;

abandon_entries();
$vacuum = run_until($cluster, 'VACUUM album', 'node1', 'before-entries-locked');
let_run(
	$cluster, 'node2', $one, q{
	CREATE TABLE review (album int) COLOCATE BY (album) REFERENCES album (album) ZONE z;
	INSERT INTO review VALUES (1), (2)});
finish_vacuum($vacuum, 'before-entries-locked');
$one->finish;
is_left(2, 'a new child keeps its entries');
$cluster->query('node1', 'DROP TABLE review');

abandon_entries();
$one->query('BEGIN; LOCK track');
$cluster->query('node1', 'VACUUM (SKIP_LOCKED) album');
is($one->query($entries), 20, 'SKIP_LOCKED passes over a chain with a locked table');
let_run($cluster, 'node3', $two, 'VACUUM album');
$one->query('LOCK album; COMMIT');
is(($two->finish)[1], q{}, 'VACUUM holds no table while it waits for another');
is_left(0, 'and then goes on');

abandon_entries();
$one->query('BEGIN; TABLE track');
$cluster->query('node1', 'TRUNCATE album');
$one->query('COMMIT');
is_left(20, 'TRUNCATE waits for no other table of the chain');

abandon_entries();
$cluster->query('node1', 'INSERT INTO track VALUES (1), (2)');
$vacuum = run_until($cluster, 'VACUUM album', 'node1', 'before-entries-deleted');
let_run($cluster, 'node2', $one, 'ALTER ZONE z SET replicas = 3');
finish_vacuum($vacuum, 'before-entries-deleted');
$one->finish;
all_in_sync($cluster);
is_left(2, 'a new replica has the same entries');

# The backups that take over have none of its locks, and their writers do not wait for it.
abandon_entries();
$vacuum = run_until($cluster, 'VACUUM album', 'node1', 'before-entries-deleted');
$cluster->crash('node3');
$cluster->query('node2', q{SELECT colocate.fence_node('node3')});
let_run($cluster, 'node2', $one, 'INSERT INTO track SELECT generate_series(1, 20)');
isnt(finish_vacuum($vacuum, 'before-entries-deleted'), q{}, 'a failover fails the batch');
$one->finish;
$cluster->query('node1', 'DELETE FROM track WHERE album > 15');
$cluster->query('node1', 'VACUUM album');
$cluster->start('node3');
all_in_sync($cluster);
outwait_snapshots();
$cluster->query('node1', 'VACUUM album');
is_left(15, 'and no row loses its entry');

for my $node ($cluster->nodes)
{
	$cluster->query($node, $_) for 'ALTER SYSTEM SET autovacuum = on', 'SELECT pg_reload_conf()';
}
$cluster->query('node2', 'INSERT INTO album SELECT i, i FROM generate_series(1, 2000) i');
$cluster->query('node2', 'DELETE FROM album WHERE album > 10');
ok($cluster->poll('node1', $entries, 15), 'entries go without being asked');
is_left(15, 'but not those of parents and orphans');

done_testing();
