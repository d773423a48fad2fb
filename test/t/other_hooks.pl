# Another library's join hook, and its hold on a snapshot, work as they do with plain tables.
use strict;
use warnings;
use Test::More;
use TestCluster;

my $SOURCE = <<'C';
#include "postgres.h"
#include "executor/spi.h"
#include "optimizer/paths.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
PG_MODULE_MAGIC;
static set_join_pathlist_hook_type next;
static Snapshot held;
static void offered(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer, RelOptInfo *inner,
					JoinType type, JoinPathExtraData *extra)
{
	elog(NOTICE, "offered a join");
	if (next)
		next(root, rel, outer, inner, type, extra);
}
PGDLLEXPORT void _PG_init(void)
{
	next = set_join_pathlist_hook;
	set_join_pathlist_hook = offered;
}
PG_FUNCTION_INFO_V1(as_of_first_call);
PGDLLEXPORT Datum as_of_first_call(PG_FUNCTION_ARGS)
{
	bool isnull;
	Datum value;
	if (held == NULL)
		held = RegisterSnapshotOnOwner(GetTransactionSnapshot(), TopTransactionResourceOwner);
	PushActiveSnapshot(held);
	SPI_connect();
	SPI_execute(text_to_cstring(PG_GETARG_TEXT_PP(0)), true, 0);
	value = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &isnull);
	SPI_finish();
	PopActiveSnapshot();
	return value;
}
C

my $cluster = TestCluster->new;
my $library = $cluster->build_library('other', $SOURCE);

$cluster->query('node1', <<"SQL");
CREATE ZONE z WITH PARTITIONS=6, REPLICAS=1;
CREATE TABLE spread (k int PRIMARY KEY, v int) ZONE z;
CREATE TABLE plain (k int PRIMARY KEY, v int);
INSERT INTO spread SELECT i, 0 FROM generate_series(1, 60) i;
INSERT INTO plain TABLE spread;
CREATE TABLE spread_too (k int PRIMARY KEY) ZONE z;
INSERT INTO spread_too SELECT k FROM spread;
CREATE TABLE plain_too AS SELECT k FROM plain;
CREATE FUNCTION as_of_first_call(text) RETURNS int LANGUAGE c AS '$library';
SQL

# The answer, and whether the library was offered the join.  From 18, one of a table with itself is removed.
sub join_of
{
	my ($table, $condition) = @_;
	my $session = $cluster->session('node1');
	$session->query("LOAD '$library'");
	my $count = $session->query("SELECT count(*) FROM $table JOIN ${table}_too USING (k) WHERE $condition");
	return [ $count, $session->messages =~ /offered a join/ ? 'offered' : 'not offered' ];
}

is_deeply(join_of('spread', 'true'), [ 60, 'offered' ], 'a library that is loaded later sees joins');
is_deeply(join_of('spread', $_), join_of('plain', $_), "and with $_ only if PostgreSQL offers them")
  for q{now() > '2000-01-01'}, q{now() < '2000-01-01'};

my $session = $cluster->session('node1');
$session->query(q{BEGIN; SELECT as_of_first_call('SELECT v FROM spread WHERE k = 1')});
$cluster->query('node2', 'UPDATE spread SET v = 1');
is($session->query('SELECT sum(v) FROM spread'), 60, 'a new statement sees a later write');
is($session->query(q{SELECT as_of_first_call('SELECT sum(v)::int FROM spread')}),
	0, 'a snapshot that the library holds does not, on any node');
$session->query('ROLLBACK');

done_testing();
