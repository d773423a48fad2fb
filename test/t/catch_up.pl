# A node that is put back from an older copy gets the DDL that it has missed, and keeps what only it has.
use strict;
use warnings;

use File::Basename qw(dirname);
use File::Path qw(remove_tree);
use File::Temp;
use Test::More;
use TestCluster qw(run_program wait_until);

my $cluster = TestCluster->new(nodes => 4, join => 0, settings => { 'colocate.lease_timeout' => 2 });
my $scripts = dirname(__FILE__) . '/ddl';
my $folder  = $cluster->data_folder('node3');
my $CALM = q{SELECT NOT EXISTS (TABLE colocate.moves) AND bool_and(state = 'up') FROM colocate.nodes};
my $CAUGHT_UP = qr/node "node3" catches up/;

sub run
{
	my (@command) = @_;
	my ($status, $output) = run_program(@command);
	BAIL_OUT("$command[0] failed: $output") if $status != 0;
	return $output;
}

sub run_script
{
	my ($script) = @_;
	return run($cluster->program('psql'), '-Xq', '--set=ON_ERROR_STOP=1', "--file=$scripts/$script.sql",
		$cluster->conninfo('node1') . q{ options='-c colocate.default_zone=Default'});
}

sub add_node
{
	my ($node) = @_;
	return $cluster->query('node1', "SELECT colocate.add_node('$node', '${\ $cluster->conninfo($node)}')");
}

sub take_copy
{
	my ($name) = @_;
	$cluster->stop('node3');
	run('cp', '-a', $folder, "$folder.$name");
	$cluster->start('node3');
	return $cluster->poll('node1', $CALM) && $cluster->poll('node3', $CALM);
}

sub fence
{
	my ($node) = @_;
	$cluster->stop($node);
	return $cluster->query('node1', "SELECT colocate.fence_node('$node')");
}

sub put_back
{
	my ($name) = @_;
	$cluster->stop('node3');
	remove_tree($folder);
	run('cp', '-a', "$folder.$name", $folder);
	$cluster->start('node3');
	return wait_until(sub { $cluster->server_log('node3') =~ /put back from an older copy/ });
}

# Returns the error, if any.
sub accept_loss
{
	$cluster->poll('node1', q{SELECT problem LIKE '%accept_loss%' FROM colocate.nodes WHERE name = 'node3'});
	return $cluster->error('node1', q{SELECT colocate.accept_loss('node3')});
}

my $known_failures = 0;

sub failures
{
	return scalar(() = $cluster->server_log('node1') =~ /cannot catch up/g);
}

sub is_sound
{
	my ($case) = @_;
	wait_until(sub { failures() > $known_failures || $cluster->query('node1', $CALM) eq 't' });
	ok(failures() == $known_failures && $cluster->poll('node3', $CALM), "$case: the node is back")
	  or BAIL_OUT('see the log of node1');
	return is($cluster->query('node3', 'SELECT * FROM colocate.verify()'), q{}, "$case: verified");
}

# Sorted, since the order depends on OIDs.  PostgreSQL 15 records a grantor, which means nothing there.
sub schema_file
{
	my ($node) = @_;
	my $dump = run($cluster->program('pg_dump'), '--schema-only', '--create', $cluster->conninfo($node))
	  . run($cluster->program('pg_dumpall'), '--roles-only', '--no-role-passwords', '-d', $cluster->conninfo($node));
	my $file = File::Temp->new;
	print {$file} map { "$_\n" } sort grep { !/^(--|\\|$)/ } split /\n/, $dump =~ s/ GRANTED BY postgres//gr;
	close $file;
	return $file;
}

# As after an update from 0.1.0.
sub forget_stamps
{
	$cluster->query($_, 'UPDATE colocate.schema_stamp SET stamp = 0') for 'node1', 'node2', 'node3';
	return;
}

sub comes_back_as_it_is
{
	my ($case) = @_;
	my $count = () = $cluster->server_log('node1') =~ /$CAUGHT_UP/g;
	fence('node3');
	$cluster->start('node3');
	is_sound($case);
	return is(scalar(() = $cluster->server_log('node1') =~ /$CAUGHT_UP/g), $count, "$case: nothing renewed");
}

sub has_same_schema
{
	my ($case) = @_;
	is_sound($case);
	my @files = map { schema_file($_) } 'node1', 'node3';
	return is((run_program('diff', @files))[1], q{}, "$case: the dumps are equal");
}

$cluster->query('node1', <<"SQL");
CREATE EXTENSION colocate;
SELECT colocate.init_cluster('test', 'node1', 'host=127.0.0.1 port=${\ $cluster->port('node1')}');
CREATE ZONE small WITH PARTITIONS = 3, REPLICAS = 2;
ALTER ZONE small SET DEFAULT;
DROP ZONE "Default";
ALTER ZONE small RENAME TO "Default";
SQL
add_node($_) for 'node2', 'node3';

# One of every kind of object: created, changed, and dropped.
is($cluster->query('node3', 'TABLE colocate.schema_stamp'),
	$cluster->query('node1', 'TABLE colocate.schema_stamp'), 'a new node has the stamp');
forget_stamps();
take_copy('empty');
run_script($_) for 'roles', 'objects';
$cluster->query('node1', <<'SQL');
ALTER DATABASE postgres SET work_mem = '7MB';
INSERT INTO shop.customer (name, home, note) SELECT 'c' || i, ('x', i)::shop.address, 'a note' FROM generate_series(1, 20) i;
SQL
forget_stamps();
put_back('empty');
has_same_schema('objects made');
comes_back_as_it_is('without stamps');

$cluster->query('node1', q{SELECT setval('shop.customer_id_seq', 900)});
take_copy('objects');
run_script('changes');
$cluster->query('node1', <<'SQL');
ALTER DATABASE postgres RESET work_mem;
ALTER SEQUENCE shop.customer_id_seq RESTART 50;
ALTER ROLE clerk PASSWORD 'changed';
ALTER ROLE clerk RESET work_mem;
COMMENT ON ROLE clerk IS NULL;
REVOKE pg_monitor FROM clerk;
REVOKE SELECT (rolname) ON pg_authid FROM staff;
DROP OWNED BY "Odd ""Name";
DROP ROLE "Odd ""Name";
CREATE ROLE "Odd ""Name";
SQL
put_back('objects');
has_same_schema('objects changed');
is($cluster->query('node3', 'SELECT count(*) FROM pg_roles WHERE rolname = user', user => 'clerk', password => 'changed'),
	1, 'a changed password counts');
is($cluster->query('node3', q{SELECT nextval('shop.customer_id_seq')}), 50, 'so does a restarted sequence');

$cluster->query('node1', <<'SQL');
SET client_min_messages = warning;
DROP SCHEMA shop, office, annex CASCADE;
DROP EXTENSION citext;
DROP OWNED BY clerk, staff;
DROP ROLE clerk, staff, "Odd ""Name";
SQL
put_back('objects');
has_same_schema('objects dropped');

# Nothing is missed, and nothing that DDL would need is asked for.
$cluster->query($_, 'CREATE TABLE own (k int); DROP TABLE own') for 'node1', 'node3';
comes_back_as_it_is('nothing missed');

# A REFRESH leaves only its view's stamp.
$cluster->query('node1',
	'CREATE TABLE urn (k int) COLOCATE BY (k); CREATE MATERIALIZED VIEW drawn AS SELECT random(), count(*) FROM urn');
take_copy('drawn');
$cluster->query('node2', 'REFRESH MATERIALIZED VIEW drawn');
put_back('drawn');
is_sound('a refresh missed');
is($cluster->query('node3', 'TABLE drawn'), $cluster->query('node1', 'TABLE drawn'), 'the view has its rows');
$cluster->query('node1', 'DROP MATERIALIZED VIEW drawn; DROP TABLE urn');
is($cluster->query('node3', 'TABLE colocate.refresh_stamp'), q{}, 'the stamp goes with the view');

# Last copies, and local objects.
$cluster->query('node1', <<'SQL');
CREATE ZONE single WITH PARTITIONS = 3, REPLICAS = 1;
CREATE ZONE other WITH PARTITIONS = 6, REPLICAS = 1;
CREATE ROLE ann LOGIN;
CREATE ROLE bob LOGIN;
CREATE SCHEMA app;
CREATE TYPE app.colour AS ENUM ('red', 'blue');
CREATE TYPE app.pair AS (a int, b text);
CREATE DOMAIN app.small AS int CHECK (VALUE < 100);
CREATE SEQUENCE app.ticket;
CREATE FUNCTION app.twice(int) RETURNS int IMMUTABLE RETURN 2 * $1;
CREATE FUNCTION app.gone(int) RETURNS int RETURN $1;
CREATE TABLE grown (k int PRIMARY KEY, junk text, c app.colour, p app.pair) ZONE single;
CREATE TABLE widened (k int PRIMARY KEY, v int, c app.colour[], email text UNIQUE) ZONE single;
CREATE TABLE parent (id int PRIMARY KEY, code int UNIQUE) ZONE single;
CREATE TABLE child (code int, n int) COLOCATE BY (code) REFERENCES parent (code) ZONE single;
CREATE TABLE keyed (k int PRIMARY KEY, u int, EXCLUDE (k WITH =)) ZONE single;
INSERT INTO keyed SELECT i, -i FROM generate_series(1, 30) i;
ALTER TABLE keyed ADD early int DEFAULT 5;
CREATE TABLE moved (k int, v int) COLOCATE BY (k) ZONE other;
CREATE TABLE a (k int PRIMARY KEY, x text, y text) ZONE single;
CREATE TABLE b (k int PRIMARY KEY) ZONE single;
CREATE TABLE replaced (k int PRIMARY KEY) ZONE single;
CREATE TABLE emptied (k int PRIMARY KEY) ZONE "Default";
CREATE TABLE withdrawn (k int PRIMARY KEY) ZONE "Default";
INSERT INTO grown SELECT i, 'junk', 'red', (i, 'b')::app.pair FROM generate_series(1, 30) i;
ALTER TABLE grown ADD early int DEFAULT 5;
INSERT INTO widened SELECT i, i, '{blue}', i FROM generate_series(1, 30) i;
INSERT INTO parent SELECT i, 100 + i FROM generate_series(1, 30) i;
INSERT INTO child SELECT code, id FROM parent;
INSERT INTO moved SELECT i, i FROM generate_series(1, 60) i;
INSERT INTO a SELECT i, 'x', 'y' FROM generate_series(1, 30) i;
INSERT INTO b SELECT generate_series(1, 10);
INSERT INTO replaced SELECT generate_series(1, 30);
INSERT INTO emptied SELECT generate_series(1, 30);
CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM emptied;
CREATE FUNCTION routed(k int) RETURNS text LANGUAGE sql AS 'SELECT colocate.node_name()';
SELECT colocate.route_function('routed(int)', 'a', 'k');
SELECT setval('app.ticket', 500);
SQL
$cluster->query('node3', <<'SQL');
CREATE TABLE app.mine (k int DEFAULT nextval('app.ticket'), c app.colour, p app.pair, s app.small,
	t int GENERATED ALWAYS AS (app.twice(k)) STORED);
INSERT INTO app.mine VALUES (1, 'red', (1, 'b'), 7);
ALTER TABLE app.mine OWNER TO ann;
GRANT SELECT ON app.mine TO bob;
CREATE VIEW joined AS SELECT w.v, m.c, app.gone(m.k) FROM widened w JOIN app.mine m USING (k);
GRANT SELECT ON joined TO ann;
CREATE MATERIALIZED VIEW snapshot AS SELECT g.c FROM grown g JOIN app.mine USING (k);
CREATE TABLE promoted (k serial PRIMARY KEY);
INSERT INTO promoted DEFAULT VALUES;
SQL
take_copy('rows');
$cluster->query('node3', <<'SQL');
DROP VIEW joined;
REVOKE ALL ON app.mine FROM bob;
INSERT INTO promoted DEFAULT VALUES;
SELECT colocate.distribute('promoted', 'Default');
SQL
$cluster->query('node1', <<'SQL');
ALTER ROLE ann RENAME TO anna;
DROP ROLE bob;
DROP FUNCTION app.gone;
ALTER TYPE app.colour RENAME VALUE 'red' TO 'crimson';
ALTER TYPE app.colour ADD VALUE 'green' BEFORE 'crimson';
ALTER TYPE app.colour RENAME VALUE 'crimson' TO 'red';
ALTER TYPE app.colour RENAME VALUE 'blue' TO 'navy';
ALTER TYPE app.colour RENAME TO hue;
ALTER TYPE app.pair ADD ATTRIBUTE c int, DROP ATTRIBUTE a;
ALTER DOMAIN app.small SET DEFAULT 3;
ALTER FUNCTION app.twice COST 5;
ALTER SEQUENCE app.ticket INCREMENT 10 RESTART 100;
ALTER SCHEMA app RENAME TO shop;
ALTER TABLE grown DROP junk, ADD late text NOT NULL DEFAULT 'late', ADD d shop.hue DEFAULT 'green';
CREATE INDEX ON grown (late);
ALTER TABLE grown RENAME TO bigger;
ALTER TABLE widened ADD g int GENERATED ALWAYS AS (k + 1) STORED;
ALTER TABLE widened RENAME v TO value;
ALTER TABLE widened ALTER value TYPE bigint;
ALTER TABLE widened ADD late int DEFAULT 4;
ALTER TABLE parent ALTER code SET NOT NULL;
ALTER INDEX parent_code_key RENAME TO by_code;
ALTER TABLE child ADD CHECK (n > 0);
ALTER TABLE keyed ADD UNIQUE (u), ADD s shop.small DEFAULT NULL;
CREATE TABLE follower (u int) COLOCATE BY (u) REFERENCES keyed (u) ZONE single;
ALTER TABLE keyed SET SCHEMA shop;
ALTER TABLE child SET SCHEMA shop;
SELECT colocate.distribute('moved', 'single');
DROP ZONE other;
ALTER TABLE a RENAME x TO z; ALTER TABLE a RENAME y TO x; ALTER TABLE a RENAME z TO y;
ALTER TABLE a RENAME TO c; ALTER TABLE b RENAME TO a; ALTER TABLE c RENAME TO b;
DROP TABLE replaced;
CREATE TABLE replaced (k int PRIMARY KEY) ZONE single;
TRUNCATE emptied;
REFRESH MATERIALIZED VIEW total;
SELECT colocate.undistribute('withdrawn');
CREATE ZONE fresh WITH PARTITIONS = 2, REPLICAS = 3;
CREATE TABLE novel (k int PRIMARY KEY, u int UNIQUE) ZONE fresh;
INSERT INTO novel SELECT i, i FROM generate_series(1, 30) i;
SELECT colocate.unroute_function('routed(int)');
SELECT colocate.route_function('routed(int)', 'novel', 'k');
SQL
$cluster->query('node1', 'ALTER TABLE novel ADD w int DEFAULT 1');
ok($cluster->error('node1', 'CREATE UNIQUE INDEX CONCURRENTLY unfinished ON novel (k, w, (1 / (k - 1)))'),
	'an index is left unfinished');
my $apart = $cluster->query('node1',
	q{SELECT string_agg(k::text, ',') FROM (SELECT min(k) k FROM novel GROUP BY colocate.partition_of('novel', k)) firsts});
like($cluster->error('node1', "CREATE UNIQUE INDEX CONCURRENTLY unfilled ON novel (w) WHERE k IN ($apart)"),
	qr/is duplicated/, 'and another with a part of its directory');
put_back('rows');
is(accept_loss(), q{}, 'the loss is accepted') or BAIL_OUT('the node stays away');
is_sound('last copies');

my %expected = (
	'SELECT count(*), c, (p).b, (p).c, early, late, d FROM bigger GROUP BY 2, 3, 4, 5, 6, 7' =>
	  '30|red|b||5|late|green',
	q{SELECT count(*) FROM bigger WHERE late = 'late'} => 30,
	'SELECT count(*), sum(value), sum(g), sum(late), min(c) FROM widened' => '30|465|495|120|{navy}',
	'SELECT count(*) FROM parent JOIN shop.child USING (code) WHERE id = n' => 30,
	'SELECT count(*), min(x), min(y) FROM b' => '30|y|x',
	'SELECT count(*) FROM a' => 10,
	'SELECT count(*), sum(early), count(s) FROM shop.keyed' => '30|150|0',
	'SELECT count(*) FROM generate_series(1, 30) i WHERE (SELECT k FROM shop.keyed WHERE u = -i) = i' => 30,
	'SELECT count(*) FROM replaced' => 0,
	'SELECT count(*), (TABLE total) FROM emptied' => '0|0',
	'SELECT count(*) = count(DISTINCT k) AND count(*) BETWEEN 41 AND 60 FROM moved' => 't',
	'SELECT count(*) FROM novel' => 30,
	q{SELECT indisvalid FROM pg_index WHERE indexrelid = 'unfinished'::regclass} => 'f',
	q{SELECT to_regclass('withdrawn')} => q{},
	'SELECT * FROM shop.mine WHERE k = 1' => '1|red|(b,)|7|2',
	'INSERT INTO shop.mine DEFAULT VALUES RETURNING k, s' => '100|3',
	q{SELECT tableowner FROM pg_tables WHERE tablename = 'mine'} => 'anna',
	q{SELECT *, has_table_privilege('anna', 'joined', 'SELECT') FROM joined} => '1|red|1|t',
	'TABLE snapshot' => 'red',
	q{SELECT rolcanlogin FROM pg_roles WHERE rolname = 'bob'} => 'f',
	'SELECT count(*) FROM promoted' => 2);
is($cluster->query('node3', $_), $expected{$_}, $_) for sort keys %expected;
my ($schema) = $cluster->server_log('node3') =~ /local table public.promoted has been moved to schema (\w+)/;
is($cluster->query('node3', "TABLE $schema.promoted"), 1, 'a local table makes room, and keeps its rows');
like($cluster->error('node3', q{INSERT INTO widened (k, email) VALUES (99, '7')}), qr/23505/, 'a global key holds');
is($cluster->error('node3', <<'SQL'), q{}, 'DDL works');
DROP TABLE novel, bigger, widened, parent, shop.child, shop.keyed, follower, moved, a, b, replaced CASCADE
SQL

# What cannot be kept holds the node back, until the operator has seen to it.
$cluster->query('node1', 'CREATE TABLE doomed (k int PRIMARY KEY) ZONE "Default"');
$cluster->query('node3', 'CREATE MATERIALIZED VIEW precious AS SELECT k FROM doomed JOIN shop.mine USING (k)');
take_copy('view');
$cluster->query('node1', 'DROP TABLE doomed CASCADE');
put_back('view');
ok(wait_until(\&failures), 'a local object with rows is in the way');
like($cluster->server_log('node1'),
	qr/"node3" cannot catch up.*local materialized view public.precious depends on table public.doomed.*\n.*HINT/,
	'the log names it');
$cluster->query('node3', 'DROP MATERIALIZED VIEW precious');
$cluster->poll('node1', $CALM);
$known_failures = failures();
is_sound('without the local object');

$cluster->query('node1', <<'SQL');
CREATE TABLE priced (k int PRIMARY KEY, price numeric) ZONE single;
INSERT INTO priced SELECT i, i FROM generate_series(1, 30) i;
CREATE TABLE checked (k int PRIMARY KEY, v int) ZONE single;
INSERT INTO checked SELECT i, 0 FROM generate_series(1, 30) i;
SQL
take_copy('prices');
$cluster->query('node1', <<'SQL');
ALTER TABLE priced ALTER price TYPE int USING 100 * price;
UPDATE checked SET v = 1;
ALTER TABLE checked ADD CONSTRAINT positive CHECK (v > 0);
SQL
put_back('prices');
my $error = accept_loss();
like($error, qr/cannot keep its last copy of rows of table public.priced: .* column "price"/,
	'rows are not converted by guessing');
my ($leaf) = $error =~ /such as (\S+),/;
$cluster->query('node3', "CREATE TABLE saved AS TABLE $leaf; DELETE FROM $leaf");
$error = accept_loss();
like($error, qr/rows of table public.checked: some violate check constraint "positive"/, 'nor kept against a constraint');
($leaf) = $error =~ /such as (\S+),/;
$cluster->query('node3', "UPDATE $leaf SET v = 1");
is(accept_loss(), q{}, 'the hints show a way out');
$known_failures = failures();
is_sound('without the rows');
is($cluster->query('node3', 'SELECT count(*) + (SELECT count(*) FROM saved) FROM priced'), 30, 'no row is lost');

# Nor do rows get a value that they never had, or keep one that their type forbids.
$cluster->query('node1', <<'SQL');
CREATE TYPE phase AS ENUM ('open', 'closed');
CREATE TYPE side AS ENUM ('left', 'right');
CREATE DOMAIN amount AS int;
CREATE ZONE spare WITH PARTITIONS = 3, REPLICAS = 1;
CREATE TABLE filled (k int) COLOCATE BY (k) ZONE single;
CREATE TABLE bounded (k int, v amount) COLOCATE BY (k) ZONE single;
CREATE TABLE labeled (k int, v phase) COLOCATE BY (k) ZONE single;
CREATE TABLE swapped (k int, v side[]) COLOCATE BY (k) ZONE spare;
INSERT INTO filled SELECT generate_series(1, 30);
INSERT INTO bounded SELECT k, 0 FROM filled;
INSERT INTO labeled SELECT k, 'open' FROM filled;
INSERT INTO swapped SELECT k, '{left}' FROM filled;
SQL
take_copy('values');
$cluster->query('node1', <<'SQL');
ALTER TABLE filled ADD v float8 DEFAULT random();
UPDATE bounded SET v = 1;
ALTER DOMAIN amount ADD CONSTRAINT some_amount CHECK (VALUE > 0);
ALTER TYPE phase RENAME VALUE 'open' TO 'draft';
ALTER TYPE phase ADD VALUE 'open' AFTER 'draft';
SELECT colocate.distribute('swapped', 'single');
DROP ZONE spare;
ALTER TYPE side RENAME VALUE 'left' TO 'x';
ALTER TYPE side RENAME VALUE 'right' TO 'left';
ALTER TYPE side RENAME VALUE 'x' TO 'right';
SQL
put_back('values');
for my $cause (
	'filled: some have no value for column "v"',
	'bounded: .*"some_amount"',
	'labeled: .* labels in column "v"',
	'swapped: .* labels in column "v"')
{
	$error = accept_loss();
	like($error, qr/rows of table public.$cause/, $cause) or BAIL_OUT('the rows are kept');
	($leaf) = $error =~ /such as (\S+),/;
	$cluster->query('node3', "DELETE FROM $leaf");
}
is(accept_loss(), q{}, 'without those rows the loss is accepted');
$known_failures = failures();
is_sound('doubtful values');
$cluster->query('node1', 'DROP TABLE filled, bounded, labeled, swapped');

# Members, while another node is away.
$cluster->query('node1', 'DROP TABLE priced, checked; DROP ZONE single; DROP ZONE fresh');
take_copy('members');
add_node('node4');
$cluster->query('node1', <<'SQL');
SELECT colocate.set_node_attributes('node3', '{"disk": "fast"}');
CREATE TABLE late (k int PRIMARY KEY) ZONE "Default";
INSERT INTO late SELECT generate_series(1, 30);
SQL
fence('node4');
$cluster->poll('node1', 'UPDATE late SET k = k; SELECT true');
put_back('members');
ok($cluster->poll('node1', q{SELECT state = 'up' FROM colocate.nodes WHERE name = 'node3'}),
	'a node catches up while another is fenced');
$cluster->start('node4');
is_sound('a member added');

$cluster->query('node1', q{SELECT colocate.remove_node('node2')});
put_back('members');
is_sound('a member added and one removed');
is($cluster->query('node3', 'SELECT name, attributes FROM colocate.nodes ORDER BY 1'),
	qq(node1|{}\nnode3|{"disk": "fast"}\nnode4|{}), 'it has the members');

done_testing();
