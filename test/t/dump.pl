# What pg_dump writes restores into clusters of other sizes, and dumps the same again.
use strict;
use warnings;
use File::Basename qw(dirname);
use File::Temp;
use Test::More;
use TestCluster qw(run_program slurp);

my $source = TestCluster->new;
my $target = TestCluster->new(nodes => 2);
my $files  = File::Temp->newdir;
my $inputs = dirname(__FILE__) . '/dump';

# A database is given as a cluster, a node and further connection parameters.
sub run
{
	my ($database, $program, @options) = @_;
	my ($cluster,  $node,    @more)    = @$database;
	my ($status, $output) = run_program($cluster->program($program),
		@options, '--dbname=' . join ' ', $cluster->conninfo($node), @more);
	is($status, 0, "$program @options" =~ s{\S*/}{}gr) or diag $output;
	return $output;
}

sub run_script
{
	my ($database, $file, @options) = @_;
	return run($database, 'psql', qw(-X -q -v ON_ERROR_STOP=1), @options, '-f', $file);
}

# Rows come in any order, and each dump has its own key for psql.
sub dumped
{
	my ($database, @options) = @_;
	my $text = run($database, 'pg_dump', @options) =~ s/^\\(un)?restrict .*\n//mgr;
	$text =~ s/^(COPY [^\n]*\n)(.*?)^\\\.$/$1 . join('', sort split m{^}, $2)/msge;
	return [ split /\n/, $text ];
}

sub fresh_database
{
	my ($name) = @_;
	$target->query('node2', "CREATE DATABASE $name");
	return [ $target, 'node2', "dbname=$name" ];
}

my $placement = 'SELECT name, zone, colocate_by, parent, parent_columns FROM colocate.tables
				 ORDER BY name::text;
				 SELECT * FROM colocate.routes ORDER BY function::text;
				 SELECT name, partitions, replicas, is_default, owner, storage_profiles, nodes_filter,
						scale_up, scale_down FROM colocate.zone ORDER BY name;
				 SELECT * FROM record_count;
				 SELECT * FROM colocate.verify()';

$_->query('node1', "CREATE ROLE alice LOGIN PASSWORD '${\ $_->password}'") for $source, $target;
$source->query('node1', 'GRANT CREATE ON DATABASE postgres TO alice');
run_script([ $source, 'node1' ], "$inputs/cluster.sql");
$source->query('node3', q{INSERT INTO z_artist (email) VALUES ('late')});

my $original = dumped([ $source, 'node1' ]);
my $expected = $source->query('node1', $placement);
run([ $source, 'node1' ], 'pg_dump', "--file=$files/plain");
run([ $source, 'node1' ], 'pg_dump', "--file=$files/custom", '--format=custom');

my $secret = $source->query('node1', 'TABLE colocate.secret');
unlike(
	slurp("$files/plain"),
	qr/pg_colocate|node\d|127\.0\.0\.1|colocate_my-cluster|SCRAM|$secret/,
	'a dump has nothing of the nodes');
is(scalar(grep { /\@example\.org$/ } @$original), 20, 'and each row once');
is_deeply(
	dumped([ $source, 'node3' ], '--exclude-table=stays_local*'),
	dumped([ $source, 'node1' ], '--exclude-table=stays_local*'),
	'every node gives the same, but for its local tables');

sub is_restored
{
	my ($database, $how) = @_;
	is_deeply(dumped($database), $original, "$how: it dumps the same");
	is(run($database, 'psql', '-XAt', '-c', $placement), "$expected\n", 'and is placed alike');
	return;
}

my $pair = [ $target, 'node2' ];
run_script($pair, "$files/plain");
is_restored($pair, 'on two nodes');
ok( $target->query(
		'node1', q{INSERT INTO z_artist (email) VALUES ('new') RETURNING id}) > $source->query(
		'node1', 'SELECT max(id) FROM z_artist'),
	'a sequence goes on above all values, on the other node too');

run($pair, 'pg_restore', qw(--clean --jobs=4 --exit-on-error), "$files/custom");
is_restored($pair, 'over itself, in parallel');
is($target->query('node1', 'SELECT count(*) FROM z_artist'), 21, 'the nodes are still a cluster');

my $alone = fresh_database('alone');
run($alone, 'pg_restore', qw(--single-transaction --schema-only), "$files/custom");
run($alone, 'pg_restore', qw(--data-only --disable-triggers),     "$files/custom");
run($alone, 'psql', '-c', 'REFRESH MATERIALIZED VIEW record_count');
is_restored($alone, 'in two steps, without the extension');

run([ $source, 'node1' ], 'pg_dump', qw(--clean --if-exists --inserts), "--file=$files/inserts");
run_script($alone, "$files/inserts", '--single-transaction');
is_restored($alone, 'from INSERT statements');

# One table, by a user who owns nothing else.
run([ $source, 'node2', 'user=alice' ], 'pg_dump', '--table=country', "--file=$files/country");
my $small = fresh_database('small');
run($small, 'psql', '-c',
	'CREATE EXTENSION colocate; GRANT CREATE ON DATABASE small TO alice; GRANT ALL ON SCHEMA public TO alice'
);
run_script([ @$small, 'user=alice' ], "$files/country");
is(run($small, 'psql', '-XAtc', 'SELECT zone, (SELECT count(*) FROM country) FROM colocate.tables'),
	"everywhere|2\n", 'a table brings its zone');

for my $case (
	[ q{TABLE country IS NULL},                             '22023' ],
	[ q{TABLE country IS '{"zone": "music", "by": []}'},    '22023' ],
	[ q{TABLE country IS '{"zone": "no", "by": ["code"]}'}, '42704' ],
	[ q{TABLE record IS '{"zone": "music", "by": ["id"]}'}, '42501' ],
	[ q{COLUMN country.code IS '{}'},                       '42809' ])
{
	like($source->error('node1', "SECURITY LABEL FOR colocate ON $case->[0]", user => 'alice'),
		qr/$case->[1]/, "refused: $case->[0]");
}

my $ordinary = fresh_database('ordinary');
run_script($ordinary, "$inputs/ordinary.sql");
run($ordinary, 'pg_dump', '--format=custom', "--file=$files/ordinary");
my $empty = 'DROP SCHEMA IF EXISTS public, "It\'s" CASCADE; CREATE SCHEMA public';
my $zone  = '-c colocate.default_zone=music';
$source->query('node1', $empty);
like(
	join(' ', run_program($source->program('pg_restore'), '--single-transaction', "$files/ordinary",
		'--dbname=' . $source->conninfo('node2') . " options='$zone -c colocate.local_tables=kind_history'")),
	qr/\A[1-9].*booking_during_excl.*"booking".*colocate\.local_tables/s,
	'a table that cannot be distributed stops a restore');
run([ $source, 'node2', "options='$zone -c colocate.local_tables=booking,public.archive,kind_history'" ],
	'pg_restore', '--jobs=2', "$files/ordinary");
is( $source->query('node3', q{SELECT string_agg(format('%s %s', name, colocate_by), ' ' ORDER BY name::text COLLATE "C")
							  FROM colocate.tables WHERE zone = 'music'}),
	'animal {name} dog {name} kind {id} kind_alias {kind} kind_name {id} log {line} '
	  . 'orders {user_id,n} reading {id,day} reading_1 {id,day} users {id}',
	'an ordinary dump goes into the default zone, by its primary keys');
my @bare = qw(--no-security-labels --no-table-access-method --table=public.*);
is_deeply(dumped([ $source, 'node2' ], @bare), dumped($ordinary, @bare), 'with all that it had');
is($source->query('node1', 'SELECT * FROM colocate.verify()'), '', 'and in order');

done_testing();
