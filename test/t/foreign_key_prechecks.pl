# Foreign keys give the same outcomes whether their checks are prechecked or left to PostgreSQL.
# requires: fault points
use strict;
use warnings;
use Test::More;
use TestCluster;

my $cluster = TestCluster->new;

$cluster->query('node1', <<'SQL');
CREATE TABLE parent (k int PRIMARY KEY) COLOCATE BY (k);
CREATE TABLE child (k int PRIMARY KEY, v int, now int REFERENCES parent,
					later int REFERENCES parent DEFERRABLE INITIALLY DEFERRED) COLOCATE BY (k);
CREATE TABLE simple (k int PRIMARY KEY, now int REFERENCES parent) COLOCATE BY (k);
INSERT INTO parent SELECT generate_series(1, 40);
SQL

my $SIMPLE = 'INSERT INTO simple SELECT i, i FROM generate_series(1, 40) i';
my $CHILD = 'INSERT INTO child SELECT i, 0, i, i FROM generate_series(1, 40) i';
my @VALID = (
	$SIMPLE,
	$CHILD,
	q{COPY simple FROM PROGRAM 'echo 1,1; echo 2,; echo 3,3' (FORMAT csv)},
	"$SIMPLE; UPDATE simple SET now = 41 - now",
	"$CHILD; UPDATE child SET k = k + 100, later = 1",
	"$CHILD; SET CONSTRAINTS ALL IMMEDIATE; UPDATE child SET later = 2",
	'INSERT INTO child VALUES (1, 0, 1, 50); INSERT INTO parent VALUES (50)');
my @INVALID = (
	'INSERT INTO simple SELECT i, i FROM generate_series(1, 41) i',
	q{COPY simple FROM PROGRAM 'echo 1,1; echo 2,41' (FORMAT csv)},
	"$SIMPLE; UPDATE simple SET now = now + 1",
	"$SIMPLE; INSERT INTO simple VALUES (1, 1) ON CONFLICT (k) DO UPDATE SET now = 41",
	"$CHILD; UPDATE child SET k = k + 100, later = later + 1",
	'INSERT INTO child VALUES (1, 0, 1, 41)',
	'INSERT INTO child VALUES (1, 0, 1, 41); UPDATE child SET v = 1',
	'INSERT INTO child VALUES (1, 0, 1, 41); SET CONSTRAINTS ALL IMMEDIATE; DELETE FROM child',
	'WITH gone AS (DELETE FROM parent WHERE k = 1) INSERT INTO simple VALUES (1, 1)');

# PostgreSQL keeps the plan of its own check, once it has run one.
my $HAS_CHECKED = q{SELECT count(*) > 0 FROM pg_backend_memory_contexts
					WHERE ident LIKE 'SELECT 1 FROM ONLY "public"."parent"%'};

for my $ignored (0, 1)
{
	my $mode = $ignored ? 'without prechecks' : 'with prechecks';
	my $start = $ignored ? 'SET fault_point.ignore_prechecks = on' : 'SELECT';

	for my $sql (@VALID)
	{
		my $session = $cluster->session('node1');

		$session->query($start);
		is($session->error("BEGIN; $sql; COMMIT"), q{}, "$mode: $sql");
		is($session->query($HAS_CHECKED), $ignored ? 't' : 'f', "$mode: who has checked");
		$session->query('TRUNCATE child, simple; DELETE FROM parent WHERE k > 40');
	}
	like($cluster->error('node1', "$start; BEGIN; $_; COMMIT"), qr/23503/, "$mode: $_") for @INVALID;
}

done_testing();
