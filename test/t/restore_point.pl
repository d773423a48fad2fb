# Base backups and archived WAL bring every node to one restore point that was made under load.
use strict;
use warnings;
use File::Temp;
use Test::More;
use TestCluster qw(run_program);

my $archive = File::Temp->newdir;
chmod 0777, $archive;
my $cluster = TestCluster->new(settings => { archive_mode => 'on', hot_standby => 'off' });
my @nodes   = $cluster->nodes;

for my $node (@nodes)
{
	$cluster->query($node, "ALTER SYSTEM SET archive_command = 'cp %p $archive/$node-%f'");
	$cluster->query($node, 'SELECT pg_reload_conf()');
}
$cluster->query(
	'node1', <<~'END');
	CREATE ZONE bank WITH REPLICAS=2, PARTITIONS=6;
	CREATE TABLE account (id int PRIMARY KEY, balance int) ZONE bank;
	INSERT INTO account SELECT id, 0 FROM generate_series(1, 60) id;
	CREATE ZONE single WITH PARTITIONS=6;
	CREATE TABLE step (n int PRIMARY KEY) ZONE single;
	CREATE PROCEDURE transfer() LANGUAGE plpgsql AS $$
	DECLARE
		payer int;
	BEGIN
		FOR i IN 1..1e9 LOOP
			payer := 1 + floor(random() * 30);
			UPDATE account SET balance = balance - 1 WHERE id = payer;
			UPDATE account SET balance = balance + 1 WHERE id = payer + 30;
			COMMIT;
		END LOOP;
	END $$;
	CREATE PROCEDURE count_up() LANGUAGE plpgsql AS $$
	BEGIN
		FOR i IN 1..1e9 LOOP
			INSERT INTO step VALUES (i);
			COMMIT;
		END LOOP;
	END $$
	END

like($cluster->error('node1', q{BEGIN; SELECT colocate.create_restore_point('x')}),
	qr/25001/, 'a transaction block would hold back all commits');

# Transfers commit on several nodes.  Each step commits on one, after the step before it.
my @writers = map { $cluster->session($_) } @nodes, 'node3';
$writers[$_]->start($_ < @nodes ? 'CALL transfer()' : 'CALL count_up()') for 0 .. $#writers;

for my $node (@nodes)
{
	my ($status, $output) = run_program(
		$cluster->program('pg_basebackup'),
		qw(--checkpoint=fast --wal-method=none --no-sync --no-manifest),
		"--pgdata=$archive/$node", '--dbname=' . $cluster->conninfo($node));
	is($status, 0, "base backup of $node") or diag $output;
}

my $steps  = 'SELECT count(*) FROM step';
my $before = $cluster->query('node1', $steps);
is( $cluster->query(
		'node2', q{SELECT node FROM colocate.create_restore_point('noon') WHERE lsn > '0/0'}),
	join("\n", @nodes),
	'each node gets the point');
my $after = $cluster->query('node1', $steps);
ok($cluster->poll('node1', "SELECT count(*) > $after + 20 FROM step"), 'writes go on');

for my $node (@nodes)
{
	my $file = $cluster->query($node, 'SELECT pg_walfile_name(pg_switch_wal())');
	ok($cluster->poll($node, "SELECT last_archived_wal >= '$file' FROM pg_stat_archiver"),
		"$node has archived it");
}
$cluster->crash('node3');
like($cluster->error('node1', q{SELECT colocate.create_restore_point('x')}),
	qr/08006.*node3/, 'a point needs every node');
$cluster->crash;

for my $node (@nodes)
{
	my $data = $cluster->data_folder($node);
	my ($user, $group) = (stat $data)[ 4, 5 ];

	open my $settings, '>>', "$archive/$node/postgresql.auto.conf" or die $!;
	print {$settings} "restore_command = 'cp $archive/$node-%f %p'\n",
	  "recovery_target_name = 'noon'\n", "recovery_target_action = promote\n";
	close $settings;
	for my $command (
		[ 'touch', "$archive/$node/recovery.signal" ],
		[ 'chown', '-R',             "$user:$group", "$archive/$node" ],
		[ 'rm',    '-r',             $data ],
		[ 'mv',    "$archive/$node", $data ])
	{
		system(@$command) == 0 or die "@$command failed";
	}
}
$cluster->start;

for my $node (@nodes)
{
	ok($cluster->poll($node, 'SELECT count(*) = 0 FROM pg_prepared_xacts'), "$node has recovered");
}
is($cluster->query('node1', 'SELECT sum(balance), max(balance) > 0 FROM account'),
	'0|t', 'no transfer is torn');
is( $cluster->query('node2', "SELECT count(*) = max(n), count(*) BETWEEN $before AND $after FROM step"),
	't|t', 'the steps end at the point, without a gap');
is($cluster->query('node3', 'SELECT * FROM colocate.verify()'), '', 'the replicas agree');
is($cluster->error('node3', 'UPDATE account SET balance = 0'), '', 'and take writes');

done_testing();
