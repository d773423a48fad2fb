# COPY and chain lookups go on from backups, and never give a short answer.
use strict;
use warnings;
use Test::More;
use TestCluster;

my $cluster = TestCluster->new;
$cluster->query('node1', <<'SQL');
CREATE ZONE twice WITH PARTITIONS = 6, REPLICAS = 2;
CREATE ZONE once WITH PARTITIONS = 6, REPLICAS = 1;
CREATE TABLE album (album int, artist int) COLOCATE BY (artist) ZONE twice;
CREATE TABLE track (album int) COLOCATE BY (album) REFERENCES album (album) ZONE twice;
CREATE TABLE single (k int PRIMARY KEY) ZONE once;
INSERT INTO track SELECT generate_series(1, 30);
INSERT INTO album SELECT i, i * 7 FROM generate_series(1, 30) i;
INSERT INTO single SELECT generate_series(1, 30);
SQL
$cluster->stop('node3');

is(join(' ', sort { $a <=> $b } split /\n/, $cluster->query('node2', 'COPY track TO stdout')),
	join(' ', 1 .. 30), 'COPY reads backups');
like($cluster->error('node2', 'COPY single TO stdout'), qr/node3/, 'COPY names a lost node');
is($cluster->query('node2', join '', map { "SELECT * FROM track WHERE album = $_;" } 1 .. 30),
	join("\n", 1 .. 30), 'the directory is read from backups');
like($cluster->error('node2', 'INSERT INTO album SELECT i, i FROM generate_series(31, 60) i'),
	qr/node3/, 'a write needs every replica');

$cluster->start('node3');
ok($cluster->poll('node2', 'SELECT count(*) = 0 FROM colocate.verify()'), 'the cluster is sound');
is($cluster->query('node3', 'SELECT count(*) FROM album'), 30, 'the failed write left nothing');

done_testing();
