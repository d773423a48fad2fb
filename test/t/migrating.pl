# Runs the examples of docs/migrating.md, and holds them to the output shown.
use strict;
use warnings;
use File::Basename qw(dirname);
use File::Temp;
use Test::More;
use TestCluster qw(run_program);
use TestManual qw(blocks check_examples);

my $cluster = TestCluster->new(join => 0);
my $folder  = File::Temp->newdir;
my @blocks  = blocks('docs/migrating.md');

sub shop_on
{
	my ($node) = @_;
	return $cluster->conninfo($node) . ' dbname=shop';
}

sub query
{
	my ($node, $sql) = @_;
	my ($status, $output) = run_program($cluster->program('psql'), '-XAtqc', $sql, shop_on($node));
	die "$output\n" if $status;
	return $output;
}

$cluster->query($_, 'CREATE DATABASE shop') for $cluster->nodes;
query('node2', 'CREATE EXTENSION colocate');
query('node2', "SELECT colocate.init_cluster('shop', 'node2', '${\ shop_on('node2')}')");
query('node2',
	"SELECT colocate.add_node('node3', '${\ shop_on('node3')} password=${\ $cluster->password}')");

check_examples($cluster, shop_on('node1'), @blocks);
query(
	'node1', q{
	INSERT INTO country VALUES ('is', 'Iceland');
	INSERT INTO customer (email, country) SELECT i, 'is' FROM generate_series(1, 20) i;
	INSERT INTO purchase (customer) SELECT id FROM customer, generate_series(1, 2);
	INSERT INTO item SELECT id, n, id * n FROM purchase, generate_series(1, 3) n});
my $all_rows = 'SELECT * FROM item i JOIN purchase p ON p.id = purchase JOIN customer c ON c.id = customer
				JOIN country ON code = country ORDER BY purchase, n';
my $rows = query('node1', $all_rows);

local $ENV{PATH}   = dirname($cluster->program('psql')) . ":$ENV{PATH}";
local $ENV{PSQLRC} = '/dev/null';
local $ENV{OLD}    = shop_on('node1');

# The nodes take turns, as behind a load balancer.
my $turn = 0;
for my $block (grep { $_->{language} eq 'sh' } @blocks)
{
	local $ENV{NEW} = shop_on($turn++ % 2 ? 'node3' : 'node2');
	my ($status, $output) = run_program('sh', '-ec', "cd '$folder'\n$block->{text}");
	is($status, 0, "$block->{place} runs") or diag $output;
	is($output =~ s/\AANALYZE\n| +$//mgr, "$block->{shown}\n", 'and gives what is shown')
	  if $block->{shown};
}

my $placement = 'SELECT name, zone, colocate_by, parent FROM colocate.tables ORDER BY name::text;
				 SELECT * FROM colocate.verify()';
is(query('node1', $placement), query('node2', $placement), 'both ways place the tables alike');
is(query($_, $all_rows), $rows, "$_ has the rows") for $cluster->nodes;
is(query('node2', 'INSERT INTO customer DEFAULT VALUES RETURNING id > 20'), "t\n", 'ids go on');

done_testing();
