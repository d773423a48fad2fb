# A dump shows one moment on all nodes, also when several connections write it.
use strict;
use warnings;
use File::Temp;
use List::Util qw(sum0);
use Test::More;
use TestCluster qw(run_program slurp);

my $cluster = TestCluster->new;
my $files   = File::Temp->newdir;

$cluster->query(
	'node1', <<~'END');
	CREATE ZONE bank WITH REPLICAS=2, PARTITIONS=6;
	CREATE TABLE payer (id int PRIMARY KEY, balance int) ZONE bank;
	CREATE TABLE payee (id int PRIMARY KEY, balance int) ZONE bank;
	INSERT INTO payer SELECT id, 0 FROM generate_series(1, 30) id;
	INSERT INTO payee TABLE payer;
	CREATE PROCEDURE transfer() LANGUAGE plpgsql AS $$
	DECLARE
		account int;
	BEGIN
		LOOP
			account := 1 + floor(random() * 30);
			UPDATE payer SET balance = balance - 1 WHERE id = account;
			UPDATE payee SET balance = balance + 1 WHERE id = 31 - account;
			COMMIT;
		END LOOP;
	END $$
	END

my ($exporter, $importer) = map { $cluster->session('node2') } 1, 2;
my $repeatable = 'BEGIN ISOLATION LEVEL REPEATABLE READ';
my $paid       = 'SELECT sum(balance) FROM payee';

my $snapshot = $exporter->query("$repeatable; SELECT pg_export_snapshot()");
$cluster->query('node1', 'UPDATE payee SET balance = 1');
$importer->query("$repeatable; SET TRANSACTION SNAPSHOT '$snapshot'");
$exporter->query('COMMIT');
$cluster->query('node1', 'VACUUM payee');
is($importer->query($paid), 0, 'an imported snapshot covers all nodes, and outlives its exporter');
$importer->query('COMMIT; UPDATE payee SET balance = 0');

$snapshot = $exporter->query('BEGIN; SELECT pg_export_snapshot()');
$importer->query("$repeatable; SET TRANSACTION SNAPSHOT '$snapshot'");
like($importer->error($paid), qr/0A000.*does not cover/, 'one of READ COMMITTED is refused');
$_->query('ROLLBACK') for $exporter, $importer;

my @writers = map { $cluster->session($_) } $cluster->nodes;
$_->start('CALL transfer()') for @writers;
ok($cluster->poll('node1', 'SELECT sum(balance) > 0 FROM payee'), 'transfers run');

for my $node ($cluster->nodes)
{
	for my $jobs (1, 2)
	{
		my $folder = "$files/$node-$jobs";
		my ($status, $output) = run_program(
			$cluster->program('pg_dump'),
			qw(--format=directory --compress=0 --no-sync),
			"--jobs=$jobs", "--file=$folder", $cluster->conninfo($node));
		my @balances = map { slurp($_) =~ /\t(-?\d+)$/mg } glob "$folder/[0-9]*.dat";

		is_deeply(
			[ $status, scalar @balances, sum0 @balances ],
			[ 0,       60,               0 ],
			"every row, and a right total, from $node with $jobs jobs") or diag $output;
	}
}
$cluster->crash;

done_testing();
