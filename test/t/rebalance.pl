# Nodes join and leave while clients write, and no client notices.
use strict;
use warnings;
use Test::More;
use TestCluster;

my $cluster = TestCluster->new(nodes => 4, join => 0, settings => { 'colocate.show_leaves' => 'on' });
my $add = sub { sprintf q{SELECT colocate.add_node('%s', '%s');}, $_[0], $cluster->conninfo($_[0]) };
my $SPREAD = q{SELECT string_agg(format('%s:%s/%s', node, copies, primaries), ' ' ORDER BY node)
			   FROM (SELECT node, count(*) copies, count(*) FILTER (WHERE role = 'primary') primaries
					 FROM colocate.placements WHERE zone = 'shop' AND state = 'in_sync' GROUP BY 1) s};
my $COPIES = q{SELECT format('%s %s', partition, node) FROM colocate.placements WHERE zone = 'shop'};

$cluster->query('node1', sprintf <<'SQL', $cluster->port('node1'), $add->('node2') . $add->('node3'));
CREATE EXTENSION colocate;
SELECT colocate.init_cluster('shop', 'node1', 'host=127.0.0.1 port=%d');
CALL colocate.rebalance();
%s
CREATE ZONE shop WITH REPLICAS = 2, PARTITIONS = 12;
CREATE ZONE single WITH PARTITIONS = 4;
CREATE ZONE everywhere WITH REPLICAS = ALL;
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE TABLE kind (id int PRIMARY KEY, uses int) ZONE everywhere;
CREATE TABLE artist (artistid int PRIMARY KEY) ZONE shop;
CREATE TABLE album (albumid int, artistid int, PRIMARY KEY (albumid, artistid))
	COLOCATE BY (artistid) ZONE shop;
CREATE TABLE track (albumid int, gone int, notes text) COLOCATE BY (albumid) ZONE shop;
CREATE TABLE tally (k int, n int, m mood) COLOCATE BY (k) ZONE single;
CREATE TABLE entry (id bigserial PRIMARY KEY, k int) PARTITION BY HASH (id) COLOCATE BY (k) ZONE single;
CREATE TABLE entry_0 PARTITION OF entry FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE entry_1 PARTITION OF entry FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE stop (k int) ZONE everywhere;
INSERT INTO kind VALUES (1, 0);
INSERT INTO artist SELECT generate_series(1, 40);
INSERT INTO album SELECT i, i FROM generate_series(1, 40) i;
INSERT INTO track SELECT i %% 40 + 1, 0, (SELECT string_agg(md5(j || '/' || i), '')
	FROM generate_series(1, i) j) FROM generate_series(1, 200) i;
ALTER TABLE track DROP gone, ADD plays int DEFAULT 7;
INSERT INTO tally SELECT i %% 40 + 1, 0, 'low' FROM generate_series(1, 80) i;

-- Each client keeps to its own keys, so no error has an excuse.
CREATE PROCEDURE work(first int) LANGUAGE plpgsql AS $$
DECLARE
	key int;
	wrong bool;
BEGIN
	FOR round IN 0..1000000 LOOP
		key := first + round %% 10;
		UPDATE tally SET n = n + 1, m = 'high' WHERE k = key;
		INSERT INTO entry (k) VALUES (key);
		UPDATE album SET artistid = artistid %% 40 + 1 WHERE albumid = key;
		UPDATE track SET plays = plays + 1 WHERE albumid = key;
		UPDATE kind SET uses = uses + 1 WHERE first = 1;
		COMMIT;
		SELECT (SELECT sum(n) FROM tally) <> 2 * (SELECT count(*) FROM entry)
			OR (SELECT sum(plays - 7) FROM artist JOIN album USING (artistid)
				JOIN track USING (albumid), kind) <> 5 * (SELECT count(*) FROM entry) INTO wrong;
		ASSERT NOT wrong;
		EXIT WHEN EXISTS (TABLE stop);
		COMMIT;
	END LOOP;
END $$;
SQL

# Runs a statement on node1 while node1 and node2 are at work.
sub under_load
{
	my ($sql, $case) = @_;
	my %clients = map { $_ => $cluster->session($_) } qw(node1 node2);
	my $before = $cluster->query('node1', 'SELECT count(*) FROM entry');

	$cluster->query('node1', 'DELETE FROM stop');
	$clients{node1}->start('CALL work(1)');
	$clients{node2}->start('CALL work(21)');
	$cluster->poll('node1', "SELECT count(*) > $before + 10 FROM entry");
	is($cluster->error('node1', $sql), q{}, $case);
	$cluster->query('node1', 'INSERT INTO stop DEFAULT VALUES');
	is(($clients{$_}->finish)[1], q{}, "$case: no error and no wrong total on $_") for sort keys %clients;
	is($cluster->query('node2', 'TABLE colocate.moves'), q{}, "$case: nothing is left to do");
	return is($cluster->query('node2', 'SELECT * FROM colocate.verify()'), q{}, "$case: verified");
}

sub new_copies
{
	my ($before) = @_;
	my %had = map { $_ => 1 } split /\n/, $before;
	return scalar grep { !$had{$_} } split /\n/, $cluster->query('node1', $COPIES);
}

my $notes = $cluster->query('node1', 'SELECT sum(hashtext(notes)) FROM track');
my $copies = $cluster->query('node1', $COPIES);
$cluster->query('node1', $add->('node4'));

# At this rate the first copy takes long enough to be canceled.
my $impatient = $cluster->session('node1');
$impatient->start(q{SET colocate.move_rate = '1kB'; CALL colocate.rebalance()});
ok($cluster->poll('node2', q{SELECT count(*) = 1 FROM colocate.moves WHERE zone = 'shop'}),
	'a slow rebalance begins');
$impatient->interrupt;
like(($impatient->finish)[1], qr/57014/, 'it is canceled');
ok($cluster->poll('node2', 'SELECT count(*) FROM colocate.moves', '0'), 'and stops');
is(new_copies($copies), 0, 'having moved nothing');
is($cluster->query('node4', q{SELECT count(*) FROM pg_class WHERE relname = 'track'}),
	'1', 'and left no leaf');

under_load('CALL colocate.rebalance()', 'a fourth node');
is($cluster->query('node4', $SPREAD), 'node1:6/3 node2:6/3 node3:6/3 node4:6/3', 'an even spread');
is(new_copies($copies), 6, 'by the fewest moves');

under_load(q{SELECT colocate.remove_node('node3')}, 'a node leaves');
is($cluster->query('node4', $SPREAD), 'node1:8/4 node2:8/4 node4:8/4', 'an even spread again');
is($cluster->query('node4', 'SELECT sum(hashtext(notes)) FROM track'), $notes, 'long values arrive');
like($cluster->error('node3', 'TABLE kind'), qr/57P03.*removed/, 'the node serves no more');
is($cluster->query('node3', q{SELECT count(*) FROM pg_class WHERE relname = 'track'}),
	'1', 'and has no leaves');

# It can start afresh, under the id that it had.
like($cluster->error('node3', 'DROP EXTENSION colocate CASCADE'),
	qr/2BP01/, 'tables without leaves keep the extension too');
$cluster->query('node3',
	'DROP SCHEMA public CASCADE; DROP EXTENSION colocate CASCADE; CREATE SCHEMA public');
under_load($add->('node3') . 'CALL colocate.rebalance()', 'it joins again');
is($cluster->query('node3', $SPREAD), 'node1:6/3 node2:6/3 node3:6/3 node4:6/3', 'and gets its share');

# The first node owns the sequences and leads the moves.
my $highest = $cluster->query('node2', 'SELECT max(id) FROM entry');
$cluster->query('node1', q{SELECT colocate.remove_node('node1')});
$cluster->crash('node1');
is($cluster->query('node3', "INSERT INTO entry (k) VALUES (1) RETURNING id > $highest"),
	't', 'the first node can leave too, on its own word');

# A snapshot from before a move keeps its rows, and the move waits for it.
my $reader = $cluster->session('node3');
my $operator = $cluster->session('node2');
my $idle = $cluster->session('node2');
$idle->query('BEGIN; SELECT count(*) FROM tally');
$reader->query('BEGIN ISOLATION LEVEL REPEATABLE READ;
				DECLARE late CURSOR FOR SELECT count(*) FROM tally JOIN kind ON id <= k');
my $total = $cluster->query('node2', 'SELECT sum(n) FROM tally');
$operator->start(q{SELECT colocate.remove_node('node4')});
ok( $cluster->poll(
		'node2', q{SELECT count(*) > 0 FROM colocate.moves
				   WHERE zone = 'single' AND phase = 'waiting for older transactions'}),
	'the view says what a move waits for');
$cluster->query('node2', 'UPDATE tally SET n = n + 1');
is($reader->query('FETCH late'), '80', 'a plan may still count on a replicated table');
is($reader->query('SELECT sum(n) FROM tally; COMMIT'), $total, 'the old snapshot is whole');
is(($operator->finish)[1], q{}, 'then the move ends, whoever is idle');
is($idle->query('SELECT sum(n) - 80 FROM tally; COMMIT'), $total, 'who then finds the rows');
is($reader->query('SELECT sum(n) - 80 FROM tally'), $total, 'with the write made meanwhile');

done_testing();
