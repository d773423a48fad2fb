# Nodes of different versions say so and lose nothing, and a cluster can be taken to a new release.
# requires: fault points
use strict;
use warnings;

use Carp qw(croak);
use File::Basename qw(dirname);
use Test::More;
use TestCluster qw(run_program wait_until);

my $NEW = '99.0.0';

my $extensions = (run_program($ENV{PG_CONFIG}, '--sharedir'))[1] =~ s{\n}{/extension}r;
plan skip_all => 'an update script cannot be added to the installed extension'
  if index($extensions, dirname(dirname($ENV{COLOCATE_TEST_DIR}))) != 0;

my $cluster = TestCluster->new;
my $old     = $cluster->query('node1', 'SHOW colocate.version');
my $script  = "$extensions/colocate--$old--$NEW.sql";
my $UPDATE  = "ALTER EXTENSION colocate UPDATE TO '$NEW'";

END { unlink $script if $script }

sub write_file
{
	my ($path, $text) = @_;
	open my $file, '>', $path or croak "cannot write $path: $!";
	print {$file} $text;
	return close $file;
}

sub restart_with
{
	my ($servers, $node, $version) = @_;
	write_file($servers->data_folder($node) . '/colocate.fault_point.version', $version);
	return $servers->restart($node);
}

sub logs
{
	my ($node, $pattern) = @_;
	return wait_until(sub { $cluster->server_log($node) =~ $pattern });
}

# What a release might do.
write_file(
	$script, q{
	ALTER TABLE colocate.cluster ADD novelty int4 NOT NULL DEFAULT 0;
	UPDATE colocate.cluster SET novelty = 1;
	CREATE TABLE colocate.novelty (id int4 PRIMARY KEY);
	CREATE VIEW colocate.novelties AS SELECT * FROM colocate.novelty;
	GRANT SELECT ON colocate.novelties TO PUBLIC;
	CREATE FUNCTION colocate.novel() RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_node_name';
	ALTER TABLE colocate.target RENAME TO aim;
	ALTER TABLE colocate.aim RENAME TO target;
	DROP VIEW system.index_columns;});

my $SCHEMA = q{
	CREATE ZONE twice WITH PARTITIONS = 6, REPLICAS = 2;
	CREATE ZONE once WITH PARTITIONS = 6, REPLICAS = 1;
	CREATE TABLE d (k int PRIMARY KEY, v int) ZONE twice;
	CREATE TABLE sole (k int PRIMARY KEY, n serial) ZONE once;
	INSERT INTO d SELECT generate_series(1, 100), 0;
	INSERT INTO sole SELECT generate_series(1, 100)};
my $TOTALS = 'SELECT count(*), sum(v) FROM d JOIN sole USING (k)';
$cluster->query('node1', $SCHEMA);
$cluster->query('node3', 'CREATE TABLE plain (k serial PRIMARY KEY, t text)');

is($cluster->query('node1', "SELECT extversion FROM pg_extension WHERE extname = 'colocate'"),
	$old, 'the library has the version of the extension');
like(
	$cluster->error('node1', $UPDATE),
	qr/55000: cannot update to colocate $NEW while the server has loaded colocate $old.*Restart/s,
	'an update before the restart is refused');

# One node has the new library, and the old extension.
restart_with($cluster, 'node3', $NEW);
my $outdated = qr/has colocate $old, but its server has loaded colocate $NEW.*ALTER EXTENSION/s;
ok(logs('node3', $outdated), 'it logs that the extension is outdated');
for my $sql (
	'SELECT * FROM d',
	'INSERT INTO d VALUES (0, 0)',
	'COPY d TO STDOUT',
	'TRUNCATE d',
	'DROP TABLE d',
	'ALTER TABLE d ADD w int',
	"SELECT nextval('sole_n_seq')",
	'CREATE ROLE alice',
	'CREATE TABLE e (k int PRIMARY KEY) ZONE once',
	'SELECT * FROM colocate.nodes')
{
	like($cluster->error('node3', $sql), $outdated, "it refuses $sql");
}
like($cluster->error('node3', 'DROP EXTENSION colocate CASCADE'), qr/2BP01/, 'the extension stays');
for my $sql (
	"INSERT INTO plain (t) VALUES ('kept'), ('gone'); DELETE FROM plain WHERE t = 'gone'",
	'BEGIN ISOLATION LEVEL REPEATABLE READ; LOCK plain; UPDATE plain SET k = k; COMMIT',
	'BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT * FROM plain; COMMIT',
	'CREATE TABLE other (k serial PRIMARY KEY CHECK (k > 0), t text DEFAULT 1)',
	'CREATE INDEX ON other (t); ALTER TABLE other ADD u int; GRANT SELECT ON other TO PUBLIC',
	'TRUNCATE other; DROP TABLE other',
	'CREATE TEMP TABLE copied AS SELECT * FROM plain',
	'VACUUM ANALYZE plain',
	'DO $$ BEGIN PERFORM count(*) FROM pg_class; END $$',
	"SELECT pg_total_relation_size('plain')")
{
	is($cluster->error('node3', $sql), '', "it runs $sql");
}
my @dump = ($cluster->program('pg_dump'), '--dbname', $cluster->conninfo('node3'));
like((run_program(@dump, '--exclude-table=d', '--exclude-table=sole'))[1],
	qr/^1\tkept$/m, 'its ordinary tables can be dumped');
my $dumped = "$ENV{COLOCATE_TEST_DIR}/dump";
is_deeply(
	[ run_program(@dump, '--table=plain', '--jobs=2', '--format=directory', "--file=$dumped") ],
	[ 0, '' ], 'in parallel too');
like((run_program(@dump))[1], $outdated, 'a whole dump fails, rather than lack rows');

my $newer = qr/"node3".*colocate $NEW on PostgreSQL \d+, but node "node1" runs colocate $old.*Install/s;
for my $sql ('SELECT count(*) FROM sole', 'UPDATE d SET v = v + 1', 'CREATE ROLE alice')
{
	like($cluster->error('node1', $sql), $newer, "another node names both versions for $sql");
}
is($cluster->query('node1', "SELECT state FROM colocate.nodes WHERE name = 'node3'"),
	'down', 'it counts the node as down');
ok(logs('node1', qr/LOG: +node "node3" runs another version/), 'and logs why');

restart_with($cluster, 'node3', $old);
ok($cluster->poll('node3', $TOTALS, '100|0'), 'until the update, there is a way back');

# That node has both, and is alone with them.
restart_with($cluster, 'node3', $NEW);
my $waiting = $cluster->session('node3');
like($waiting->error($TOTALS), $outdated, 'a session is open before the update');
is($cluster->error('node3', $UPDATE), '', 'the update needs no other node');
is($waiting->query('SELECT colocate.novel(), novelty FROM colocate.cluster'),
	'node3|1', 'the open session sees it');
like(
	$waiting->error('UPDATE d SET v = v + 1'),
	qr/"node[12]".*colocate $old on PostgreSQL \d+, but node "node3" runs colocate $NEW.*Install/s,
	'the updated node names both versions');

restart_with($cluster, 'node3', $old);
like(
	$cluster->error('node3', $TOTALS),
	qr/has colocate $NEW, but its server has loaded colocate $old.*Install colocate $NEW/s,
	'the old library refuses the newer extension');
is($cluster->query('node3', 'SELECT t FROM plain'), 'kept', 'but serves ordinary tables');

# The rest follow.
restart_with($cluster, $_, $NEW) for $cluster->nodes;
like($cluster->error('node3', $TOTALS), qr/"node[12]".*$outdated/s, 'a forgotten update is named');
is($cluster->error($_, $UPDATE), '', "$_ is updated") for qw(node1 node2);
ok($cluster->poll($_, $TOTALS, '100|0'), "$_ has all rows") for $cluster->nodes;
$cluster->query('node2', 'UPDATE d SET v = 1; ALTER TABLE d ADD w int; CREATE ROLE alice');
is($cluster->query('node3', $TOTALS), '100|100', 'writes and DDL work again');
is($cluster->query('node1', 'SELECT * FROM colocate.verify()'), '', 'the cluster is sound');

# A catalog that this library does not know.
$cluster->query('node3', 'UPDATE colocate.cluster SET format = format + 1');
like($cluster->error('node3', $TOTALS), qr/catalog has format \d+, but/, 'a format is checked');
is($cluster->query('node3', 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT t FROM plain'),
	'kept', 'ordinary tables do not depend on it');
$cluster->query('node3', 'UPDATE colocate.cluster SET format = format - 1');

my $stranger = TestCluster->new(nodes => 1, join => 0);
like(
	$cluster->error('node1', "SELECT colocate.add_node('node4', '" . $stranger->conninfo('node1') . "')"),
	qr/colocate version differs.*"node4" has "$old", and node "node1" has "$NEW".*Install/s,
	'add_node names both versions');
$stranger->stop;
$cluster->stop;

SKIP:
{
	skip $ENV{COLOCATE_WITHOUT_ETCD}, 4 if $ENV{COLOCATE_WITHOUT_ETCD};

	# With automatic failover, the others go on without a node that is ahead of them.
	$cluster = TestCluster->new(etcd => 1, settings => { 'colocate.lease_timeout' => 2 });
	$cluster->query('node1', $SCHEMA);
	restart_with($cluster, 'node3', $NEW);
	$cluster->query('node3', $UPDATE);
	ok($cluster->poll('node1', 'UPDATE d SET v = 1; SELECT true'), 'writes resume without it');
	like($cluster->error('node3', 'SELECT sum(v) FROM d'), qr/57P03|08001/, 'it serves no stale rows');

	$cluster->stop($_) for qw(node1 node2);
	for my $node (qw(node1 node2))
	{
		restart_with($cluster, $node, $NEW);
		$cluster->query($node, $UPDATE);
	}
	ok($cluster->poll('node3', $TOTALS, '100|100'), 'it comes back once all are updated');
	ok($cluster->poll('node1', 'SELECT count(*) FROM colocate.verify()', '0'), 'nothing is lost');
}

done_testing();
