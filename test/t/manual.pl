# Holds the manual to the product: its examples run, its links resolve, and its reference is complete.
use strict;
use warnings;

use File::Basename qw(dirname);
use Test::More;
use TestCluster qw(run_program slurp);
use TestManual qw(blocks check_examples);

my @pages = ('README.md', slurp('README.md') =~ /^\| \[.*?\]\((docs\/.*?)\)/mg);
is_deeply([ sort @pages ], [ sort 'README.md', glob 'docs/*.md' ], 'the README lists every page');

sub prose
{
	my ($page) = @_;
	return slurp($page) =~ s/^( *)```.*?^\1```$//msgr;
}

sub resolves
{
	my ($page, $link) = @_;
	my ($file, $anchor) = split /#/, $link;
	my $target = $file eq '' ? $page : dirname($page) . "/$file";
	return 0 if !-e $target;
	return 1 if !defined $anchor;
	return grep { $anchor eq lc =~ s/[^\w -]//gr =~ tr/ /-/r } prose($target) =~ /^#+ (.*)/mg;
}

# Source files are named from the root, from src/, or from their own folder.
sub source_exists
{
	my ($name) = @_;
	return grep { -e } glob "{,src/,src/*/,src/*/*/,test/,test/*/,test/t/*/}$name";
}

for my $page (@pages)
{
	my @links = grep { !/^https?:/ } prose($page) =~ /\]\((.*?)\)/g;
	is(join(' ', grep { !resolves($page, $_) } @links), '', "the links of $page resolve");

	my @sources = prose($page) =~ /`(\w[\w*\/]*\.(?:[ch]|pl|py|sql))`/g;
	is(join(' ', grep { !source_exists($_) } @sources), '', "the files that $page names exist");

	# SQL in a block without a language would escape the tests.
	is(join(' ', map { $_->{place} } grep { !$_->{language} } blocks($page)),
		'', "the blocks of $page name their language");
}

my $cluster = TestCluster->new;

# Compares the first cells of the rows in a section of the reference with a query's rows.
sub check_reference
{
	my ($section, $cells, $sql) = @_;
	my ($text) = slurp('docs/reference.md') =~ /^## $section\n(.*?)(?=^## |\z)/ms;
	my %surplus;
	$surplus{ join '|', (split / *\| */, tr/`//dr)[ 1 .. $cells ] }++ for $text =~ /^(\| `.*)/mg;
	$surplus{$_}-- for split /\n/, $cluster->query('node1', $sql);
	my @rows = sort keys %surplus;
	is(join("\n", grep { $surplus{$_} < 0 } @rows), '', "$section: the reference lacks nothing");
	is(join("\n", grep { $surplus{$_} > 0 } @rows), '', "$section: and has nothing else");
	return;
}

check_reference(
	'Functions', 2, q{
	SELECT regexp_replace(p.oid::regprocedure::text, '^colocate\.|\(.*', '', 'g') || '(' ||
		   replace(regexp_replace(pg_get_function_arguments(p.oid), '(, )?\mOUT .*|::[\w[\]]+', '', 'g'),
				   'DEFAULT', '=') || ')',
		   coalesce('(' || (SELECT string_agg(name, ', ') FROM unnest(proargnames, proargmodes) a (name, mode)
							WHERE mode IN ('o', 't')) || ')',
					nullif(pg_get_function_result(p.oid), 'void'))
	FROM pg_proc p
	WHERE pronamespace::regnamespace::text IN ('colocate', 'system') AND obj_description(oid, 'pg_proc') <> ''});
check_reference(
	'Views', 2, q{
	SELECT oid::regclass, string_agg(attname, ', ' ORDER BY attnum)
	FROM pg_class JOIN pg_attribute ON attrelid = oid AND attnum > 0
	WHERE relnamespace::regnamespace::text IN ('colocate', 'system') AND obj_description(oid, 'pg_class') <> ''
	GROUP BY oid});
check_reference(
	'Settings', 3, q{
	SELECT name, regexp_replace(boot_val || CASE boot_val WHEN '0' THEN '' ELSE coalesce(unit, '') END, '000ms$', 's'),
		   CASE context WHEN 'user' THEN 'session' WHEN 'sighup' THEN 'reload' WHEN 'postmaster' THEN 'restart'
						ELSE context END
	FROM pg_settings WHERE name LIKE 'colocate.%'});

my $node1 = $cluster->conninfo('node1');
for my $script ('docs/musicstore.sql', 'test/helpers.sql')
{
	my @psql = ($cluster->program('psql'), '-Xq', '--set=ON_ERROR_STOP=1');
	is_deeply([ run_program(@psql, "--file=$script", $node1) ], [ 0, '' ], "$script loads");
}

# These two set up servers of their own, in the tests of the same names.
check_examples($cluster, $node1, map { blocks($_) } grep { !/\/(deployment|migrating)\.md/ } @pages);
is($cluster->query('node2', 'SELECT * FROM colocate.verify()'), '', 'the cluster is sound');

done_testing();
