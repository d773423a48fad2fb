# While money moves between accounts on different nodes, every reader sees the same total.
use strict;
use warnings;
use File::Temp;
use Test::More;
use TestCluster qw(run_program);

my $cluster = TestCluster->new;
$cluster->query(
	'node1', 'CREATE ZONE bank WITH REPLICAS=2, PARTITIONS=12;
			  CREATE TABLE account (id int PRIMARY KEY, balance int) ZONE bank;
			  INSERT INTO account SELECT id, 0 FROM generate_series(1, 60) id');

# A wrong total divides by zero, which makes pgbench fail.
my $audit = 'SELECT 1 / (sum(balance) = 0)::int FROM account;';
my @scripts = map { script($_) } <<~'END', $audit, <<~"END";
	\set payer random(1, 30)
	\set payee random(31, 60)
	BEGIN;
	UPDATE account SET balance = balance - 1 WHERE id = :payer;
	UPDATE account SET balance = balance + 1 WHERE id = :payee;
	COMMIT;
	END
	BEGIN ISOLATION LEVEL REPEATABLE READ;
	SELECT sum(balance) AS paid FROM account WHERE id <= 30 \\gset
	SELECT 1 / (sum(balance) + :paid = 0)::int FROM account WHERE id > 30;
	COMMIT;
	END

sub script
{
	my ($text) = @_;
	my $file = File::Temp->new;
	print {$file} $text;
	close $file;
	return $file;
}

for my $node (qw(node1 node3))
{
	my ($status, $output) = run_program(
		$cluster->program('pgbench'),
		qw(--no-vacuum --client=6 --transactions=150),
		(map { "--file=$_" } @scripts),
		$cluster->conninfo($node));

	is($status, 0, "no total is wrong on $node") or diag $output;
	like($output, qr{processed: 900/900}, 'and every transaction ends');
}
is($cluster->query('node2', 'SELECT * FROM colocate.verify()'), '', 'the replicas agree');

done_testing();
