# The new syntax by the extended protocol, and with the redirect turned off.
use strict;
use warnings;
use File::Temp;
use Test::More;
use TestCluster qw(run_program);

my $cluster = TestCluster->new(nodes => 2);

for my $mode (qw(extended prepared))
{
	my $script = File::Temp->new;
	print $script <<"SQL";
BEGIN;
CREATE ZONE IF NOT EXISTS $mode WITH replicas = 2, partitions = 4;
CREATE TABLE IF NOT EXISTS by_$mode (k int) COLOCATE BY (k) ZONE $mode;
COMMIT;
SQL
	close $script;
	run_program($cluster->program('pgbench'),
		'-n', '-t', '2', '-M', $mode, '-f', "$script", $cluster->conninfo('node1'));
	is($cluster->query('node2', "SELECT zone FROM colocate.tables WHERE name = 'by_$mode'::regclass"),
		$mode, "in $mode mode");
}

$cluster->query('node2', 'ALTER SYSTEM SET colocate.grammar = off');
$cluster->restart('node2');
like($cluster->error('node2', 'CREATE ZONE off'), qr/42601.*"ZONE"/, 'off gives the stock parser');

$cluster->query('node2',
	q{SELECT colocate.ddl('CREATE ZONE off; CREATE TABLE t (k int PRIMARY KEY) ZONE off')});
is($cluster->query('node1', q{SELECT zone FROM system.tables WHERE name = 'T'}),
	'OFF', 'colocate.ddl() does without the redirect');

$cluster->query('node1',
	q{DO $$ BEGIN PERFORM colocate.ddl('CREATE ZONE mixed; ALTER TABLE t ADD v int'); END $$});
is($cluster->query('node2', q{SELECT count(*) FROM pg_attribute WHERE attrelid = 't'::regclass AND attname = 'v'}),
	1, 'so does a node that is sent part of a string with new syntax');

done_testing();
