# An operator fences a lost node, writes go on, and the node comes back by itself.
use strict;
use warnings;
use Test::More;
use TestCluster qw(run_program);

my $cluster = TestCluster->new(settings => { 'colocate.show_leaves' => 'on' });
my $CALM = q{SELECT NOT EXISTS (TABLE colocate.moves) AND bool_and(state = 'up') FROM colocate.nodes};
my $LAYOUT = 'SELECT * FROM colocate.placements ORDER BY 1, 2, 3';

sub fence
{
	my ($node, $force) = @_;
	return sprintf q{SELECT colocate.fence_node('%s'%s)}, $node, $force ? ', force => true' : q{};
}

sub is_sound
{
	my ($node, $case) = @_;
	ok($cluster->poll($node, $CALM), "$case: all nodes are up and in sync");
	return is($cluster->query($node, 'SELECT * FROM colocate.verify()'), q{}, "$case: verified");
}

$cluster->query('node1', <<'SQL');
CREATE ZONE shop WITH REPLICAS = 2, PARTITIONS = 6;
CREATE ZONE everywhere WITH REPLICAS = ALL;
CREATE TABLE kind (id int PRIMARY KEY) ZONE everywhere;
CREATE TABLE artist (artistid int PRIMARY KEY) ZONE shop;
CREATE TABLE album (albumid serial, artistid int, PRIMARY KEY (albumid, artistid))
	COLOCATE BY (artistid) ZONE shop;
CREATE TABLE track (albumid int, title text) COLOCATE BY (albumid) ZONE shop;
CREATE TABLE still (k int, v int) COLOCATE BY (k) ZONE shop;
INSERT INTO kind VALUES (1);
INSERT INTO artist SELECT generate_series(1, 30);
INSERT INTO album (artistid) SELECT generate_series(1, 30);
INSERT INTO track SELECT albumid, 'old' FROM album;
INSERT INTO still SELECT i, i FROM generate_series(1, 300) i;
CREATE TABLE sale (k int, month int, UNIQUE (month, k)) PARTITION BY LIST (month) COLOCATE BY (k) ZONE shop;
CREATE TABLE sale_1 PARTITION OF sale FOR VALUES IN (1);
CREATE TABLE sale_later PARTITION OF sale DEFAULT;
INSERT INTO sale SELECT generate_series(1, 30), 1;
CREATE ROLE alice LOGIN;
SQL
my $layout = $cluster->query('node1', $LAYOUT);

like($cluster->error('node1', fence('node9')), qr/42704: node "node9" does not exist/, 'unknown node');
like($cluster->error('node1', fence('node1')), qr/22023: node "node1" is this node/, 'itself');
like($cluster->error('node1', 'SELECT colocate.fence_node(NULL)'), qr/22004/, 'no name');
like($cluster->error('node1', 'SET ROLE alice; ' . fence('node2')), qr/42501/, 'not a superuser');
like($cluster->error('node1', 'BEGIN; TABLE kind; ' . fence('node2')), qr/25001/, 'amid other work');

# node1 owns the sequences, and leads the replicated zone.
my $LEAVES = q{SELECT string_agg(oid::text, ' ' ORDER BY oid) FROM pg_class WHERE relname = 'still'};
my $leaves = $cluster->query('node1', $LEAVES);
my $overtaken = $cluster->session('node2');
$overtaken->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM artist');

$cluster->crash('node1');
like($cluster->error('node2', q{UPDATE track SET title = 'x'}), qr/0800[16].*node1/s, 'writes fail');
$cluster->query('node2', fence('node1'));
$cluster->query('node3', fence('node1'));
is($cluster->query('node3', 'SELECT name, state FROM colocate.nodes ORDER BY 1'),
	"node1|fenced\nnode2|up\nnode3|up", 'the node is fenced');
is( $cluster->query(
		'node3', q{SELECT DISTINCT role, state FROM colocate.placements
				   WHERE node = 'node1' AND zone <> 'Default'}),
	'backup|stale',
	'its replicas are stale');
like($overtaken->error('SELECT count(*) FROM artist'), qr/40001.*failed over/, 'older work ends');
$overtaken->query('ROLLBACK');

$cluster->query($_, <<'SQL') for qw(node2 node3);
WITH new AS (INSERT INTO album (artistid) SELECT generate_series(1, 30) RETURNING albumid)
INSERT INTO track SELECT albumid, 'new' FROM new;
UPDATE album SET artistid = artistid % 30 + 1;
UPDATE kind SET id = id + 1;
UPDATE sale SET month = month + 1 WHERE k > 10;
SQL
my $JOINED = q{SELECT count(DISTINCT albumid), count(*), max(id)
			   FROM artist JOIN album USING (artistid) JOIN track USING (albumid), kind};
is($cluster->query('node2', $JOINED), '90|90|3', 'sequences, chains and replicated tables go on');
like($cluster->error('node2', 'CREATE ZONE z'), qr/08006: node "node1" is fenced/, 'DDL waits');

# Alone, it cannot know what it has missed.
$cluster->stop($_) for qw(node2 node3);
$cluster->start('node1');
like($cluster->error('node1', 'TABLE kind'), qr/57P03.*has not heard/, 'it serves no stale row');
like($cluster->error('node1', fence('node2')), qr/55000/, 'nor can it take over');
$cluster->start('node2');
like($cluster->error('node1', 'TABLE kind'), qr/57P03.*has been fenced/, 'it learns of the fence');
$cluster->start('node3');

is_sound('node2', 'after its return');
is($cluster->query('node1', $JOINED), '90|90|3', 'it is current');
is($cluster->query('node1', 'SELECT tableoid::regclass, month, count(*) FROM sale GROUP BY 1, 2 ORDER BY 2'),
	"sale_1|1|10\nsale_later|3|20", 'and so are its subtables');
is($cluster->query('node1', $LAYOUT), $layout, 'the primaries are back where they were');
is($cluster->query('node1', $LEAVES), $leaves, 'what did not change was not copied');

# It must have learnt how far the sequence got, as it is the only one left to know.
$cluster->crash($_) for qw(node2 node3);
like(
	$cluster->error('node1', fence('node2')),
	qr/55000: node "node2" has the last|55000: cannot fence node "node2" without a majority/,
	'one node of three fences no other');
my $session = $cluster->session('node1');
$session->query(fence('node2', 1));
like($session->messages, qr/WARNING.*node "node3" is down too/, 'one fence is not enough');
like(
	$session->error(fence('node3')),
	qr/55000: node "node3" has the last in-sync copy.*Zone "shop" would lose partitions \d.*public.track/s,
	'the last copy is not given up, and the error says what it holds');
$session->query(fence('node3', 1));
is( $session->query(q{SELECT nextval('album_albumid_seq') > 90}), 't', 'no value is repeated');
is($session->query('UPDATE kind SET id = 4 RETURNING id'), '4', 'the last node writes');
like($session->error('SELECT count(*) FROM still'), qr/08006.*unavailable/, 'never a short answer');

$cluster->start('node3');
ok($cluster->poll('node1', 'SELECT count(*) FROM still', '300'), 'a forced fence loses nothing');
ok($cluster->poll('node1', q{UPDATE track SET title = 'last'; SELECT true}), 'one copy is enough');
$cluster->start('node2');
is_sound('node1', 'after two returns');

# A node that is alive stops at once, and is taken back.
$session->query(fence('node3'));
ok($cluster->poll('node3', q{SELECT count(*) FROM track WHERE title = 'last'}, '90'), 'a live node');
is_sound('node3', 'after a needless fence');

# DDL comes before the stale replicas have caught up.
$cluster->query('node1', 'CREATE TABLE twins (k int) COLOCATE BY (k) ZONE shop;
						  INSERT INTO twins SELECT i / 2 FROM generate_series(0, 119) i');
$cluster->crash('node3');
$session->query(fence('node3'));
$session->query('DELETE FROM twins; INSERT INTO twins SELECT generate_series(1, 60)');
$cluster->query('node1', q{ALTER SYSTEM SET colocate.move_rate = '2kB'});
$cluster->query('node1', 'SELECT pg_reload_conf()');
$cluster->start('node3');
$cluster->poll('node1', q{SELECT state <> 'fenced' FROM colocate.nodes WHERE name = 'node3'});
is($session->error('CREATE UNIQUE INDEX ON twins (k)'), q{}, 'rows that are long gone fail no DDL');
is_sound('node1', 'after DDL on stale replicas');

# node3 must miss no grant while it is down, since it may be the last one left.
$cluster->query('node1', q{CREATE SEQUENCE s; SELECT nextval('s') FROM generate_series(1, 100)});
$cluster->crash('node3');
like(
	$cluster->error('node1', q{SELECT nextval('s') FROM generate_series(1, 100)}),
	qr/08006: sequence "s" has no values left here, and node "node3" is down/,
	'a grant needs every unfenced node');
$cluster->start('node3');
for my $node (qw(node1 node2))
{
	$cluster->crash($node);
	$cluster->query('node3', fence($node, 1));
}
is($cluster->query('node3', q{SELECT nextval('s') > 100}), 't', 'a sequence outlives two nodes');
$cluster->start($_) for qw(node1 node2);
is_sound('node3', 'after two failovers');

# node1 hears that both others are fenced, but not that one of them has come back.
$cluster->crash('node1');
$cluster->query('node2', fence('node1'));
$cluster->query('node2', q{SELECT nextval('s') FROM generate_series(1, 100)});
$cluster->query('node2', fence('node3', 1));
ok($cluster->poll('node3', q{SELECT nextval('s') > 0}), 'a second node is fenced, and back');
$cluster->crash('node2');
$cluster->query('node3', fence('node2', 1));
my $blocker = $cluster->session('node3');
$blocker->query('BEGIN; SELECT FROM colocate.cluster FOR UPDATE');
$cluster->start('node1');
ok($cluster->poll('node1', 'SELECT count(*) FROM colocate.fenced_member', '3'), 'all seem fenced');
like($cluster->error('node1', q{SELECT nextval('s')}), qr/57P03/, 'that is no cluster of one');
like((run_program($cluster->program('pg_dump'), '--table=s', $cluster->conninfo('node1')))[1],
	qr/has been fenced/, 'nor does it put its old mark into a dump');
$blocker->query('COMMIT');
$cluster->start('node2');
is_sound('node3', 'after three failovers');
$session = $cluster->session('node1');

# A node that is gone for good.
$cluster->query('node1', <<'SQL');
CREATE TABLE lone (k int) COLOCATE BY (k);
INSERT INTO lone SELECT generate_series(1, 100);
CREATE TABLE keyed (k int, id int PRIMARY KEY) COLOCATE BY (k);
CREATE TABLE follower (id int) COLOCATE BY (id) REFERENCES keyed (id);
INSERT INTO keyed SELECT i, -i FROM generate_series(1, 100) i;
INSERT INTO follower SELECT id FROM keyed;
SELECT colocate.set_node_attributes('node3', '{"disk": "fast"}');
CREATE ZONE fast WITH PARTITIONS = 2, DATA_NODES_FILTER = '$[?(@.disk == "fast")]';
CREATE TABLE picky (k int) COLOCATE BY (k) ZONE fast;
SQL
my $kept = $cluster->query(
	'node1', q{SELECT count(*) FROM lone JOIN colocate.placements
			   ON zone = 'Default' AND partition = colocate.partition_of('lone', k) AND node <> 'node3'});
$cluster->crash('node3');
my $REMOVE = q{SELECT colocate.remove_node('node3')};
like($session->error($REMOVE), qr/08006: node "node3" is down/, 'it must be fenced first');
$session->query(fence('node3', 1));
like($session->error($REMOVE), qr/55000.*public.lone/s, 'its only copies are not dropped unasked');
$session->query(q{SELECT colocate.remove_node('node3', force => true)});
like($session->messages, qr/no other node passes the filter of zone "fast"/, 'a filter gives way');
is($session->query('INSERT INTO picky VALUES (1) RETURNING k'), '1', 'and its zone works');
is($session->query('SELECT count(*) FROM lone'), $kept, 'with force, just those rows are gone');
is( $session->query(
		"SELECT count(*) FROM generate_series(-100, -1) i, LATERAL (SELECT FROM $_ WHERE id = i OFFSET 0) found"),
	$kept,
	"and the rest of $_ is found by key") for qw(keyed follower);
is($session->query(q{SELECT count(*) FROM colocate.placements WHERE zone = 'shop'}),
	'12', 'the others have their replicas again');
is($session->error('CREATE ZONE z'), q{}, 'DDL works again');
is_sound('node2', 'after the removal');

$cluster->start('node3');
like($cluster->error('node3', 'TABLE lone'), qr/57P03/, 'the removed node serves nothing');

done_testing();
