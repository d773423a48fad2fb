# auto_explain and pg_stat_statements see a statement as they do on one server, in either order of
# the hooks.  "test/run --preload" runs other tests with them.
use strict;
use warnings;
use Test::More;
use TestCluster;

my $cluster = TestCluster->new(settings => {
	'auto_explain.log_min_duration' => 0,
	'auto_explain.log_nested_statements' => 'on',
	'auto_explain.log_verbose' => 'on',
	'pg_stat_statements.track' => 'all',
	'pg_stat_statements.track_planning' => 'on',
});

my $SCHEMA = <<'SQL';
CREATE TABLE a (k int PRIMARY KEY, v int) ZONE z;
CREATE TABLE b (k int PRIMARY KEY, v int) ZONE z;
CREATE SEQUENCE s;
CREATE VIEW joined AS SELECT a, b.v AS other FROM a JOIN b ON a.v = b.v;
CREATE VIEW total AS SELECT v, count(*) AS n FROM a GROUP BY v;
CREATE FUNCTION size() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM b); END';
SQL
$cluster->query('node1', "CREATE ZONE z WITH PARTITIONS=6, REPLICAS=2; $SCHEMA");
$cluster->query('node1', 'CREATE SCHEMA plain; SET search_path = plain; ' . $SCHEMA =~ s/ ZONE z//gr);

my @STATEMENTS = (
	'INSERT INTO a SELECT i, i % 7 FROM generate_series(1, 60) i',
	'INSERT INTO b SELECT k, v + 1 FROM a',
	'SELECT v FROM a WHERE k = 5',
	'SELECT count(*) FROM a JOIN b ON a.v = b.v',
	'SELECT * FROM joined ORDER BY 1, 2 LIMIT 3',
	'SELECT * FROM total ORDER BY v',
	'SELECT k, (SELECT max(b.v) FROM b WHERE b.k = a.k) FROM a ORDER BY k LIMIT 2',
	'SELECT u FROM (SELECT * FROM a UNION ALL SELECT * FROM b) u ORDER BY 1 LIMIT 2',
	'SELECT size()',
	q{SELECT nextval('s') > 0, k FROM a WHERE k = 1},
	'UPDATE a SET v = v + 1 WHERE k < 30',
	'UPDATE a SET v = b.v FROM b WHERE b.k = a.k AND a.k = 7 RETURNING a.*',
	'WITH gone AS (DELETE FROM b WHERE k > 50 RETURNING v) SELECT sum(v) FROM gone',
	'DELETE FROM a',
	'ANALYZE a',
	'TRUNCATE b');

# The answers, and what pg_stat_statements has made of the statements.
sub work
{
	my ($schema, $options) = @_;
	my $session = $cluster->session('node1');
	$session->query("SET search_path = $schema; SET colocate.shuffle = always; $options");
	$cluster->query($_, 'SELECT pg_stat_statements_reset()') for $cluster->nodes;
	my @answers = map { $session->query($_) } @STATEMENTS;
	return (@answers, $cluster->query('node1', q{SELECT query, toplevel, plans, calls, rows
		FROM pg_stat_statements WHERE query ~ '\m(a|b|joined|total|size)\M' AND query !~ 'colocate|pg_'
		ORDER BY query COLLATE "C"}));
}

for my $libraries ('auto_explain, pg_stat_statements, colocate',
	'colocate, auto_explain, pg_stat_statements')
{
	$cluster->query($_, "ALTER SYSTEM SET shared_preload_libraries = $libraries") for $cluster->nodes;
	$cluster->restart;
	$cluster->query('node1', 'CREATE EXTENSION IF NOT EXISTS pg_stat_statements');

	for my $options ('', 'SET auto_explain.log_analyze = on; SET auto_explain.log_triggers = on;
		SET auto_explain.log_buffers = on; SET auto_explain.log_format = json')
	{
		my $mode = $libraries . ($options ? ', analyzed' : '');
		is_deeply([ work('public', $options) ], [ work('plain', $options) ], "the same with $mode");
	}
	work('public', '');
	is($cluster->query($_, q{SELECT count(*) FROM pg_stat_statements
		WHERE query = '' OR query ~ '^(SELECT|UPDATE|DELETE).* (a|b)\M' AND query !~ 'pg_'}),
		0, "$_ counts no part of them")
	  for 'node2', 'node3';

	my $session = $cluster->session('node1');
	$session->query('SET auto_explain.log_level = notice; SELECT count(*) FROM a WHERE v = 1');
	is(scalar(() = $session->messages =~ /Query Text/g), 1, 'a statement has one plan');
	like($session->messages, qr/Exchange.*Partitions: 6\s+Nodes: 3.*Scan on public\.a.*a\.v = 1/s,
		'which shows what the nodes did');

	is( $session->error(
			'SET plan_cache_mode = force_generic_plan;
			 PREPARE p (int) AS SELECT * FROM a WHERE k = 1 / $1 AND $1 <> 0; EXECUTE p (0)'),
		'',
		'explaining evaluates nothing that the statement did not');
}

done_testing();
