# An extension's update that changes its configuration table keeps the users' rows on every node.
use strict;
use warnings;

use Carp qw(croak);
use File::Basename qw(dirname);
use Test::More;
use TestCluster qw(run_program);

my $extensions = (run_program($ENV{PG_CONFIG}, '--sharedir'))[1] =~ s{\n}{/extension}r;
plan skip_all => 'an extension cannot be added to the installed server'
  if index($extensions, dirname(dirname($ENV{COLOCATE_TEST_DIR}))) != 0;

my %files = (
	'units.control' => q{default_version = '1'},
	'units--1.sql'  => q{
		CREATE TABLE unit (name text PRIMARY KEY, own bool DEFAULT true);
		SELECT pg_extension_config_dump('unit', 'WHERE own');
		INSERT INTO unit VALUES ('metre', false);},
	'units--1--2.sql' => q{
		ALTER TABLE unit ADD factor int DEFAULT 1;
		INSERT INTO unit VALUES ('mile', false, 1609);
		UPDATE unit SET factor = factor + 1 WHERE own;});

for my $name (keys %files)
{
	open my $file, '>', "$extensions/$name" or croak "cannot write $name: $!";
	print {$file} $files{$name};
	close $file or croak "cannot write $name: $!";
}

my $cluster = TestCluster->new;

$cluster->query('node1', q{CREATE EXTENSION units; INSERT INTO unit VALUES ('span')});
$cluster->query('node2', q{ALTER EXTENSION units UPDATE TO '2'});
$cluster->query('node3', q{INSERT INTO unit VALUES ('rod', true, 5)});
is($cluster->query($_, 'SELECT name, factor FROM unit ORDER BY 1'), "metre|1\nmile|1609\nrod|5\nspan|2", "$_ has all rows")
  for $cluster->nodes;
is($cluster->query('node1', 'SELECT * FROM colocate.verify()'), q{}, 'verified');

done_testing();
