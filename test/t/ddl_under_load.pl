# DDL gives way to a transaction that holds its table on one node and comes for it on the others.
use strict;
use warnings;
use Test::More;
use TestCluster;

my $cluster = TestCluster->new(settings => { deadlock_timeout => '60s' });
$cluster->query('node1',
	'CREATE TABLE d (k int) COLOCATE BY (k); INSERT INTO d SELECT generate_series(1, 100)');
my $reader = $cluster->session('node2');
my $owner  = $cluster->session('node1');

for my $ddl ('ALTER TABLE d ADD v int', 'TRUNCATE d')
{
	$reader->query(q{BEGIN; SET LOCAL statement_timeout = '30s'; EXPLAIN TABLE d});
	$owner->start($ddl);
	ok($cluster->poll('node2', 'SELECT count(*) > 0 FROM pg_locks WHERE NOT granted'),
		"$ddl waits for the reader");
	is($reader->query('SELECT count(*) FROM d'), 100, 'which can still reach the other nodes');
	$reader->query('COMMIT');
	is(($owner->finish)[1], '', 'and then goes through');
}

done_testing();
