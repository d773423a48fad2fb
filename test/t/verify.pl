# colocate.verify() raises no false alarm under writes and DDL, and reports a node that is down.
use strict;
use warnings;
use Test::More;
use TestCluster qw(wait_until);

my $cluster = TestCluster->new;
$cluster->query(
	'node1', q{
	CREATE ZONE z WITH replicas = 2, partitions = 6;
	CREATE TABLE parent (id int, home int, PRIMARY KEY (id, home)) COLOCATE BY (home) ZONE z;
	CREATE TABLE child (p int, v float8) COLOCATE BY (p) REFERENCES parent (id) ZONE z;
	CREATE TABLE finished (k int PRIMARY KEY) ZONE z;
	INSERT INTO parent SELECT i, i FROM generate_series(1, 20) i;
	INSERT INTO child SELECT i % 20 + 1, 0 FROM generate_series(1, 60) i;});

my $writer = $cluster->session('node2');
$writer->start(
	q{DO $$
	DECLARE
		round int := 0;
	BEGIN
		WHILE NOT EXISTS (TABLE finished) LOOP
			round := round + 1;
			UPDATE parent SET home = home + 1 WHERE id = round % 20 + 1;
			UPDATE child SET v = random() WHERE p % 3 = round % 3;
			INSERT INTO child VALUES (1000 + round, 0);
			COMMIT;
			IF round % 10 = 0 THEN
				CREATE TABLE passing (k int PRIMARY KEY) WITH (colocate.zone = 'z');
				COMMIT;
				DROP TABLE passing;
				COMMIT;
			END IF;
		END LOOP;
	END $$});

my $checker = $cluster->session('node1');
my $faults = '';
wait_until(
	sub {
		$faults .= $checker->query('SELECT * FROM colocate.verify()');
		return $checker->query('SELECT count(*) > 100 FROM child WHERE p > 1000') eq 't';
	});
$checker->query('INSERT INTO finished VALUES (1)');
my (undef, $error) = $writer->finish;
is($error, '', 'the writer ran to its end');
is($faults, '', 'no fault was reported meanwhile');

$cluster->crash('node3');
is($cluster->query('node1', 'SELECT fault, node FROM colocate.verify()'),
	'unreachable node|node3', 'a node that is down is the only fault');

done_testing();
