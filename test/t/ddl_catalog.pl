# Every node ends up with the schema that one plain database gets from the same statements.
use strict;
use warnings;

use File::Basename qw(dirname);
use File::Temp;
use Test::More;
use TestCluster qw(run_program);

my $cluster = TestCluster->new(join => 0);
my $scripts = dirname(__FILE__) . '/ddl';

sub run_tool
{
	my ($tool, @arguments) = @_;
	my ($status, $output) = run_program($cluster->program($tool), @arguments);
	BAIL_OUT("$tool failed: $output") if $status != 0;

	# Comments and the key of \restrict differ between dumps.
	return $output =~ s/^(--|\\).*\n//mgr =~ s/\n+/\n/gr;
}

sub run_script
{
	my ($node, $script, $options) = @_;
	return run_tool('psql', '-Xq', '--set=ON_ERROR_STOP=1', "--file=$scripts/$script.sql",
		$cluster->conninfo($node) . " $options");
}

sub schema_of
{
	my ($node, $database) = @_;
	my $dump = run_tool('pg_dump', '--schema-only', '--no-table-access-method', '--extension=citext',
		'--no-security-labels',
		'--exclude-schema=colocate|system', $cluster->conninfo($node) . " dbname=$database");

	# The order depends on OIDs.
	return join ";\n", sort split /;\n/, $dump;
}

sub roles_of
{
	my ($node) = @_;
	my $dump = run_tool('pg_dumpall', '--roles-only', '--no-role-passwords', '-d',
		$cluster->conninfo($node));

	# PostgreSQL 15 records a grantor, which means nothing there.
	return join "\n", sort split /\n/, $dump =~ s/ GRANTED BY postgres//gr;
}

sub same_text
{
	my ($got, $expected, $name) = @_;
	my @files = map { File::Temp->new } 1 .. 2;
	print { $files[0] } $expected;
	print { $files[1] } $got;
	close $_ for @files;
	return is((run_program('diff', '-u', @files))[1], '', $name);
}

sub check_nodes
{
	my ($when) = @_;
	my $expected = schema_of('node1', 'plain');
	like($expected, qr/CREATE TABLE shop.customer/, "$when: the dump has the tables");
	same_text(schema_of($_, 'postgres'), $expected, "$when: schema of $_") for $cluster->nodes;
	same_text(roles_of($_), roles_of('node1'), "$when: roles of $_") for 'node2', 'node3';
	return;
}

sub add_node
{
	my ($node) = @_;
	return $cluster->query('node1',
		"SELECT colocate.add_node('$node', '${\ $cluster->conninfo($node)}')");
}

$cluster->query('node1', 'CREATE DATABASE plain');
run_script('node1', 'roles',   '');
run_script('node1', 'objects', "dbname=$_") for 'plain', 'postgres';
$cluster->query('node1', "ALTER DATABASE postgres SET work_mem = '7MB'");

# One node joins before the tables are distributed, and one after.
$cluster->query(
	'node1', qq{
	CREATE EXTENSION colocate;
	SELECT colocate.init_cluster('test', 'node1', 'host=127.0.0.1 port=${\ $cluster->port('node1')}')});
add_node('node2');
$cluster->query(
	'node1', q{
	SET search_path = shop;
	ALTER TABLE customer DROP CONSTRAINT customer_id_last_purchase_fkey;
	SELECT colocate.distribute('customer'), colocate.distribute('purchase', colocate_by => '{customer}');
	SELECT colocate.distribute(t) FROM unnest('{visit,remark,animal}'::regclass[]) t;
	ALTER TABLE customer ADD FOREIGN KEY (id, last_purchase) REFERENCES purchase DEFERRABLE NOT VALID});
add_node('node3');
check_nodes('made before the cluster');
is($cluster->query('node3', 'SHOW work_mem'), '7MB', "a new node gets the database's settings");
is($cluster->query('node3', 'SHOW search_path', user => 'clerk', password => 'secret'),
	'"$user", "Back Office", shop', 'a role has its password and settings on a new node');

$cluster->query(
	'node2', q{
	SET client_min_messages = warning;
	DROP SCHEMA shop, "Back Office" CASCADE;
	DROP OWNED BY clerk});
is($cluster->query($_, "SELECT count(*) FROM colocate.shared_object WHERE classid <> 'pg_authid'::regclass"),
	0, "nothing dropped stays listed on $_")
  for $cluster->nodes;

my $distributed = q{options='-c colocate.default_zone=Default'};
run_script('node2', 'objects', $distributed);
check_nodes('made in the cluster');

run_script('node1', 'changes', 'dbname=plain');
run_script('node3', 'changes', $distributed);
check_nodes('changed');

done_testing();
