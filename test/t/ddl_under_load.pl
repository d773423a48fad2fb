# DDL gives way to a transaction that holds its table on one node and comes for it on the others.
use strict;
use warnings;
use Test::More;
use TestCluster;
use TestFaults qw(key_on);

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

subtest 'DDL that stops giving way still locks every node before it checks the rows' => sub {
	my $insert = 'BEGIN; INSERT INTO d VALUES (' . key_on($cluster, 'd', 'node2') . ', -1)';
	my ($holder, $next) = ($reader, $cluster->session('node2'));
	my $locks = q{SELECT count(*) FROM pg_locks WHERE relation = 'd'::regclass};

	$holder->query($insert);
	$owner->start(q{SET deadlock_timeout = '1ms'; ALTER TABLE d ADD CHECK (v > 0)});

	# Its attempts are shorter. Between them it holds nothing, and each time another writer slips in.
	while ($cluster->poll('node2', "$locks AND waitstart < clock_timestamp() - interval '300 ms'", 1)
		&& !$cluster->query('node1', "$locks AND mode = 'AccessExclusiveLock'"))
	{
		$next->start($insert);
		$cluster->poll('node2', "$locks AND NOT granted", 2);
		$holder->query('ROLLBACK');
		$next->finish;
		($holder, $next) = ($next, $holder);
	}
	$holder->query('COMMIT');
	like(($owner->finish)[1], qr/23514/, 'and finds the row of the last writer');
};

done_testing();
