# A cluster that the last release made comes through an upgrade whole, with a fresh install's catalog.
use strict;
use warnings;

use Carp qw(croak);
use Cwd  qw(getcwd realpath);
use Fcntl qw(LOCK_EX);
use File::Basename qw(dirname);
use File::Copy     qw(copy);
use File::Path     qw(make_path);
use Test::More;
use TestCluster qw(run_program slurp);
use TestFaults  qw(all_settled disarm run_until);

my $RELEASE = '0.1.0';
my $COMMIT  = '83f39d0';
my $UPDATE  = 'ALTER EXTENSION colocate UPDATE';
my $INPUTS  = dirname(__FILE__) . '/upgrade_from_release';
my $SCRATCH = $ENV{COLOCATE_TEST_DIR};

plan skip_all => "there is no git history to build $RELEASE from"
  if !-e '.git' || (-e '.git/shallow' && (run_program(qw(git cat-file -e), $COMMIT))[0] != 0);

sub run
{
	my (@command) = @_;
	my ($status, $output) = run_program(@command);
	croak "$command[0] failed: $output" if $status != 0;
	return $output;
}

# Asks a pg_config for one folder.
sub folder
{
	my ($pg_config, $name) = @_;
	return run($pg_config, "--$name") =~ s/\n//r;
}

# Returns the pg_config of a private PostgreSQL with the release, which its own tools build and install.
sub install_release
{
	my $source = getcwd() . "/build/release-$RELEASE";

	# The runner's copy of PostgreSQL has no headers, but its psql leads to the original.
	local $ENV{PG_CONFIG} = dirname(realpath(folder($ENV{PG_CONFIG}, 'bindir') . '/psql')) . '/pg_config';
	local $ENV{MAKEFLAGS} = '-j2';
	delete local @ENV{qw(COPT LD_PRELOAD)};

	make_path($source);
	open my $lock, '>', "$source.lock" or croak "cannot write $source.lock: $!";
	flock $lock, LOCK_EX;
	unpack_release($source);
	my ($build) = run("$source/src/tools/build", qw(test -O0 -g0 -DCOLOCATE_FAULT_POINTS)) =~ /(.*)\n\z/;
	close $lock;
	my ($pg_config) = run("$source/src/tools/stage", $build, "$SCRATCH/release") =~ /(.*)\n\z/;
	return $pg_config;
}

# The files keep the commit's time, so make finds nothing to do again.  The checkout may be another user's.
sub unpack_release
{
	my ($source) = @_;
	run('git', '--git-dir=.git', 'archive', "--output=$source.tar", $COMMIT);
	return run('tar', '--no-same-owner', '--no-same-permissions', '-xf', "$source.tar", '-C', $source);
}

# As "make install" does it, with new files in place of those that running servers have open.
sub install_over
{
	my ($pg_config) = @_;
	for my $pattern ([ pkglibdir => 'colocate.so' ], [ sharedir => 'extension/colocate*' ])
	{
		my ($from, $to) = map { folder($_, $pattern->[0]) } $ENV{PG_CONFIG}, $pg_config;
		for my $file (glob "$from/$pattern->[1]")
		{
			my $target = $to . substr $file, length $from;
			unlink $target;
			copy($file, $target) or croak "cannot copy $file: $!";
		}
	}
	return;
}

my $fresh     = TestCluster->new;
my $pg_config = install_release();
my $cluster   = do { local $ENV{PG_CONFIG} = $pg_config; TestCluster->new(nodes => 3) };

sub psql
{
	my ($servers, $node, $database, @options) = @_;
	return run($servers->program('psql'), qw(-XqAt -v ON_ERROR_STOP=1),
		'--dbname=' . $servers->conninfo($node) . " dbname=$database", @options);
}

sub same_lines
{
	my ($name, %texts) = @_;
	for my $label (keys %texts)
	{
		open my $file, '>', "$SCRATCH/$label" or croak "cannot write $label: $!";
		print {$file} $texts{$label};
		close $file;
	}
	my ($status, $difference) =
	  run_program('diff', '-U0', map { ("--label=$_", "$SCRATCH/$_") } sort keys %texts);
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($status, 0, $name) || diag $difference =~ s/^@@.*\n//mgr;
}

sub contents
{
	my ($servers, $node) = @_;
	return psql($servers, $node, 'postgres', "--file=$INPUTS/contents.sql");
}

# What the release leaves behind.
is($cluster->query('node1', 'SHOW colocate.version'), $RELEASE, "the cluster runs $RELEASE");
psql($cluster, 'node1', 'postgres', "--file=$INPUTS/schema.sql");
for my $database (qw(unused published stale))
{
	$cluster->query('node1', "CREATE DATABASE $database");
	psql($cluster, 'node1', $database, '--command=CREATE EXTENSION colocate');
}
$cluster->query('node1', 'CREATE PUBLICATION everything FOR ALL TABLES', dbname => 'published');

# Like a copy of an earlier cluster of the same name.
my $link_role = $cluster->query('node1', 'SELECT link_role FROM colocate.cluster');
$cluster->query('node1', "INSERT INTO colocate.secret VALUES ('00'); UPDATE colocate.cluster SET link_role = '$link_role'",
	dbname => 'stale');

my $NEXT   = q{SELECT nextval('ticket')};
my @given  = map { $cluster->query($_, $NEXT) } $cluster->nodes;
my $dumped = contents($cluster, 'node1');
run($cluster->program('pg_dump'), '--dbname', $cluster->conninfo('node1'), "--file=$SCRATCH/dump");

# node3 is fenced, and misses a write.
$cluster->crash('node3');
$cluster->query('node1', q{SELECT colocate.fence_node('node3')});
$cluster->query('node1', 'UPDATE track SET plays = plays + 1');
my $stored = contents($cluster, 'node1');

# node2 is left with two transactions in doubt, of which node1 has committed one.
my @clients = (
	run_until($cluster, 'UPDATE undecided SET v = 1', 'node1', 'before-decision'),
	run_until($cluster, 'UPDATE decided SET v = 1',   'node1', 'after-decision'));
$cluster->crash($_) for qw(node2 node1);    # in this order, or node2 might still get an answer
$_->finish for @clients;
disarm($cluster, 'node1', $_) for qw(before-decision after-decision);

# The upgrade, as docs/install.md has it.
install_over($pg_config);
$cluster->start;
for my $node (qw(node3 node2 node1))
{
	is($cluster->query($node, 'SELECT count(*) FROM pg_prepared_xacts'), 2, 'node2 has two in doubt')
	  if $node eq 'node2';
	is($cluster->error($node, "SET lock_timeout = '20s'; $UPDATE"), '', "$node is updated")
	  or croak 'the update script fails';
}

my $published = $cluster->session('node1', dbname => 'published');
like($published->error($UPDATE), qr/0A000: publication "everything" cannot be for all tables.*Replace it/s,
	'a publication of our tables stands in the way');
is($published->error("DROP PUBLICATION everything; $UPDATE"), '', 'until it is dropped');
undef $published;

my $PASSWORD = "SELECT rolpassword FROM pg_authid WHERE rolname = '$link_role'";
my $password = $cluster->query('node1', $PASSWORD);
psql($cluster, 'node1', 'stale', "--command=$UPDATE");
is($cluster->query('node1', $PASSWORD), $password, 'the update of a copy leaves the link role alone');

# The catalog.  "-" marks what the update script lacks, and "+" what it should have removed.
$fresh->query('node1', 'CREATE DATABASE unused');
psql($fresh,   'node1', 'unused', '--command=CREATE EXTENSION colocate');
psql($cluster, 'node1', 'unused', "--command=$UPDATE");
for my $case ([ 'objects', 'node1', 'unused' ], [ 'rows', 'node1', 'unused' ],
	map { [ 'objects', $_, 'postgres' ] } $cluster->nodes)
{
	my ($what, $node, $database) = @$case;
	same_lines(
		"the update leaves the $what of a fresh install in database $database of $node",
		fresh   => psql($fresh,   'node1', 'unused',  "--file=$INPUTS/$what.sql"),
		updated => psql($cluster, $node,   $database, "--file=$INPUTS/$what.sql"))
	  or last;
}

# The data.
ok(all_settled($cluster), 'the transactions in doubt are settled');
ok( $cluster->poll(
		$_, q{SELECT bool_and(state = 'up') AND NOT EXISTS (TABLE colocate.moves) FROM colocate.nodes}),
	"$_ finds every node up, the fenced one too") for $cluster->nodes;
for my $node ($cluster->nodes)
{
	same_lines("$node has what was stored", before => $stored, now => contents($cluster, $node));
	is($cluster->query($node, 'SELECT (SELECT sum(v) FROM decided), (SELECT sum(v) FROM undecided)'),
		'30|0', 'with all of the committed transaction, and none of the other');
	push @given, $cluster->query($node, $NEXT);
}
my %distinct = map { $_ => 1 } @given;
is(scalar keys %distinct, 6, 'a sequence repeats no value');
is($cluster->query('node1', 'SELECT * FROM colocate.verify()'), '', 'the cluster is sound');
unlike($cluster->server_log('node1'), qr/catches up/, 'the fenced node has missed no DDL');

sub is_usable
{
	my ($servers, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is($servers->error('node3', slurp("$INPUTS/use.sql")), '', "$name takes writes and DDL");
	like($servers->error('node2', q{INSERT INTO artist (email) VALUES ('7@example.org')}),
		qr/23505/, 'a global key holds');
	like($servers->error('node2', 'INSERT INTO track VALUES (0, 0)'), qr/23503/, 'a foreign key holds');
	my %homes = map { $_ => 1 } split /\n/, $servers->query('node1', join '', map { "SELECT home($_);" } 1 .. 20);
	is(join(' ', sort keys %homes), 'node1 node2 node3', 'calls are routed');
	return is($servers->query('node1', 'SELECT * FROM colocate.verify()'), '', 'and it is sound');
}
is_usable($cluster, 'the upgraded cluster');

psql($fresh, 'node2', 'postgres', "--file=$SCRATCH/dump");
same_lines("a dump of $RELEASE restores", dumped => $dumped, restored => contents($fresh, 'node1'));
is_usable($fresh, 'the restored cluster');

done_testing();
