# Every kind of write that only the coordinator has is marked in the name of its transaction, so
# that the others never roll that back by themselves.
# requires: fault points
use strict;
use warnings;
use Test::More;
use TestCluster;
use TestFaults qw(arm await_point disarm);

my $cluster = TestCluster->new;

$cluster->query('node1', <<'SQL');
CREATE ZONE z WITH REPLICAS = 2, PARTITIONS = 6;
CREATE TABLE t (k int PRIMARY KEY, v int, long text) ZONE z;
INSERT INTO t SELECT k, 0 FROM generate_series(1, 30) k;
CREATE TABLE plain AS SELECT generate_series(1, 5) v;
CREATE UNLOGGED TABLE unlogged (v int PRIMARY KEY);
CREATE TABLE parted (v int) PARTITION BY LIST (v);
CREATE TABLE part PARTITION OF parted DEFAULT;
CREATE MATERIALIZED VIEW kept AS SELECT 1 v;
CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler;
CREATE TABLE uncounted (v int) USING other;
SELECT lo_create(4711);
SQL

sub is_marked
{
	my ($sql, $client) = @_;

	$client //= $cluster->session('node1');
	arm($cluster, 'node1', 'before-decision');
	$client->start("BEGIN; UPDATE t SET v = v + 1; $sql; COMMIT");
	await_point($cluster, 'node1', 'before-decision');
	my $name = $cluster->query('node2', 'SELECT gid FROM pg_prepared_xacts ORDER BY prepared DESC LIMIT 1');

	disarm($cluster, 'node1', 'before-decision');
	$client->finish;
	return $name =~ /:s:/ ? 'yes' : $name =~ /:r:/ ? 'no' : $name;
}

is(is_marked($_), 'no', "not marked: $_")
  for 'TABLE plain', 'TABLE uncounted',
  'SAVEPOINT s; INSERT INTO plain VALUES (0); INSERT INTO uncounted VALUES (0); ROLLBACK TO s',
  q{UPDATE t SET long = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 500) i)};

is(is_marked($_), 'yes', "marked: $_")
  for 'INSERT INTO plain VALUES (6)',
  'UPDATE plain SET v = 7 WHERE v = 1',
  'DELETE FROM plain WHERE v = 2',
  'MERGE INTO plain USING (SELECT 3 v) s ON s.v = plain.v WHEN MATCHED THEN DELETE',
  q{COPY plain FROM PROGRAM 'echo 8'},
  'TRUNCATE plain',
  'SAVEPOINT s; INSERT INTO plain VALUES (9); RELEASE s',
  'INSERT INTO plain VALUES (10); SAVEPOINT s',
  'INSERT INTO unlogged VALUES (1) ON CONFLICT DO NOTHING',
  'INSERT INTO parted VALUES (1)',
  'REFRESH MATERIALIZED VIEW kept',
  q{SELECT lo_put(4711, 0, 'x')},
  'SELECT lo_unlink(4711)',
  'CREATE TABLE fresh (v int)',
  q{COMMENT ON TABLE plain IS 'x'},
  'SET LOCAL track_counts = off; INSERT INTO plain VALUES (11)',

  # This plays an access method that reports nothing to the statistics system.
  'SET LOCAL track_counts = off; INSERT INTO uncounted VALUES (1); SET LOCAL track_counts = on';

my $client = $cluster->session('node1');
is(is_marked('TABLE uncounted', $client), 'no', 'a session has looked for such tables');
$cluster->query('node1', 'CREATE TABLE later (v int) USING other');
is(is_marked('SET LOCAL track_counts = off; INSERT INTO later VALUES (1); SET LOCAL track_counts = on', $client),
	'yes', 'and finds one that was made since');

done_testing();
