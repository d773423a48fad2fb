# A snapshot that shows a commit shows all that came before it, on whichever node.
# requires: fault points
use strict;
use warnings;
use Test::More;
use TestCluster qw(slurp wait_until);
use TestFaults qw(arm await_point has_reached disarm let_run key_on);

my $cluster = TestCluster->new(settings => { wal_level => 'logical' });
my $writer = $cluster->session('node1');

$writer->query(
	'CREATE ZONE z WITH PARTITIONS=6;
	 CREATE TABLE t (k int PRIMARY KEY, v int) ZONE z;
	 INSERT INTO t SELECT k, 0 FROM generate_series(1, 30) k;
	 CREATE TABLE bystander (k int PRIMARY KEY, v int) ZONE z;
	 CREATE TABLE ordinary (k int PRIMARY KEY, v int);
	 INSERT INTO ordinary VALUES (1, 0)');
my ($k1, $k2, $k3) = map { key_on($cluster, 't', $_) } $cluster->nodes;
my $version = 0;

sub hold
{
	my ($node, $point, $session, $sql) = @_;

	arm($cluster, $node, $point);
	$session->start($sql);
	return await_point($cluster, $node, $point);
}

sub answer
{
	my ($session) = @_;
	my ($output, $error) = $session->finish;
	return $error || $output;
}

# How far node2 is ahead of node3. It is always written first.
my $lead = "SELECT sum(CASE k WHEN $k2 THEN v ELSE -v END) FROM t WHERE k IN ($k2, $k3)";
my $repeatable = 'BEGIN ISOLATION LEVEL REPEATABLE READ';

$writer->query(
	"CREATE FUNCTION lead_at(key int) RETURNS bigint STABLE LANGUAGE sql AS '$lead';
	 SELECT colocate.route_function('lead_at(int)', 't', 'key')");

my %readers = (
	'a statement'              => $lead,
	'REPEATABLE READ'          => "$repeatable; $lead; COMMIT",
	'SERIALIZABLE'             => "BEGIN ISOLATION LEVEL SERIALIZABLE; $lead; COMMIT",
	'a cursor'                 => "BEGIN; DECLARE c CURSOR FOR $lead; FETCH ALL c; COMMIT",
	'COPY'                     => "COPY ($lead) TO STDOUT",
	'a STABLE routed function' => "SELECT lead_at($k2)",
	'runs on all nodes'        => "$repeatable; SELECT sum(n) FROM
		colocate.run_per_partition('t', '$lead') r (n bigint); COMMIT");

# Writes on node2 and then on node3, while the reader has its snapshot of node2 and not of node3.
sub read_during
{
	my ($sql, $writes) = @_;
	my $reader = $cluster->session('node1');

	arm($cluster, 'node2', 'before-snapshot');
	hold('node3', 'before-snapshot', $reader, $sql);
	await_point($cluster, 'node2', 'before-snapshot');
	disarm($cluster, 'node2', 'before-snapshot');
	$writes->(++$version);
	disarm($cluster, 'node3', 'before-snapshot');
	return $reader;
}

sub write_both
{
	my ($value) = @_;
	return $writer->query("UPDATE t SET v = $value WHERE k = $k2; UPDATE t SET v = $value WHERE k = $k3");
}

is(answer(read_during($readers{$_}, \&write_both)), 0, "$_ keeps a session's order")
  for sort keys %readers;

subtest 'a transaction comes after what it has read' => sub {
	my ($on2, $on3) = map { $cluster->session($_) } qw(node2 node3);
	my $reader = read_during(
		$lead,
		sub {
			$on2->query("UPDATE t SET v = $_[0] WHERE k = $k2");
			my $seen = $on3->query("SELECT v FROM t WHERE k = $k2");
			$on3->query("UPDATE t SET v = $seen WHERE k = $k3");
		});

	is(answer($reader), 0, 'although no node has both commits');
};

subtest 'an exported snapshot' => sub {
	my $exporter = read_during("$repeatable; SELECT pg_export_snapshot()", \&write_both);
	my $snapshot = answer($exporter);

	$writer->query("UPDATE t SET v = v + 1 WHERE k = $k3");
	is($cluster->query('node1', "$repeatable; SET TRANSACTION SNAPSHOT '$snapshot'; $lead"),
		0, "keeps a session's order");
	write_both(++$version);
};

subtest 'the second round hides the commits that come during it' => sub {
	my $idle = $cluster->session('node3');

	# A running subtransaction, in a snapshot that the hidden ones make overflow.
	$idle->query("BEGIN; SAVEPOINT s; INSERT INTO bystander VALUES ($k3, 0)");
	for my $sql (@readers{ 'a cursor', 'REPEATABLE READ' })
	{
		arm($cluster, 'node3', 'before-advance');
		my $reader = read_during($sql, \&write_both);

		await_point($cluster, 'node3', 'before-advance');
		$writer->query(
			"BEGIN; SAVEPOINT s; UPDATE t SET v = -1 WHERE k = $k3; COMMIT;
			 UPDATE t SET v = -2 WHERE k = $k3; VACUUM t");
		disarm($cluster, 'node3', 'before-advance');
		is(answer($reader), 0, 'and VACUUM has kept their old rows');
	}
	write_both(++$version);
};

subtest 'an ordinary table is read in the same state as a distributed one' => sub {
	my $ordinary = 'SELECT v FROM ordinary';
	my $remote = "SELECT v FROM t WHERE k = $k3";
	my $by_xml = sub { "(xpath('//v/text()', query_to_xml('$_[0]', false, false, '')))[1]::text::int" };

	# The planner runs tenant(), to estimate how many rows there are.
	my $both = "SELECT o.v - t.v AS d FROM ordinary o, t WHERE t.k = $k3 AND o.k = tenant()";

	$writer->query(
		"CREATE FUNCTION tenant() RETURNS int STABLE LANGUAGE sql AS 'SELECT k FROM public.ordinary';
		 CREATE FUNCTION in_sql() RETURNS int STABLE LANGUAGE sql AS '$ordinary';
		 CREATE FUNCTION in_plpgsql() RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN ($ordinary); END';
		 CREATE FUNCTION remote() RETURNS int STABLE LANGUAGE sql AS '$remote';
		 CREATE FUNCTION difference() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN in_sql() - remote(); END';
		 CREATE FUNCTION reversed() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN remote() + pause() - in_sql(); END';
		 CREATE MATERIALIZED VIEW stored AS $both");
	for my $sql (
		"SELECT ($ordinary) - ($remote)", $both,
		"$repeatable; $both; COMMIT", "COPY ($both) TO STDOUT",
		"CREATE TEMP TABLE kept AS $both; TABLE kept", 'REFRESH MATERIALIZED VIEW stored; TABLE stored',
		"BEGIN; DECLARE c CURSOR FOR $both; FETCH c; COMMIT", "PREPARE p AS $both; EXECUTE p",
		"SELECT (SELECT in_sql()) - v FROM t WHERE k = $k3", "SELECT (SELECT in_plpgsql()) - v FROM t WHERE k = $k3",
		'SELECT in_sql() - remote()', 'SELECT v - remote() FROM ordinary',
		'SELECT -remote() + in_plpgsql()', 'SELECT difference()',
		'SELECT DISTINCT o.v - x.v FROM ordinary o, (VALUES (remote()), (remote())) x (v)',
		"SELECT ${\ $by_xml->($ordinary)} - v FROM t WHERE k = $k3", "SELECT v - ${\ $by_xml->($remote)} FROM ordinary")
	{
		my $reader = $cluster->session('node1');

		hold('node3', 'before-snapshot', $reader, $sql);
		$version++;
		$writer->query("UPDATE ordinary SET v = $version; UPDATE t SET v = $version WHERE k = $k3");
		disarm($cluster, 'node3', 'before-snapshot');
		is(answer($reader), 0, $sql);
	}

	my $reader = $cluster->session('node1');

	$writer->query('CREATE TABLE document (k int PRIMARY KEY, content oid) ZONE z');
	hold('node3', 'before-snapshot', $reader, "SELECT lo_get(content) FROM document WHERE k = $k3");
	$writer->query("INSERT INTO document VALUES ($k3, lo_from_bytea(0, 'a'))");
	disarm($cluster, 'node3', 'before-snapshot');
	is(answer($reader), '\x61', 'and so is a large object');
};

# Runs a statement that calls pause(), and during that call another.
sub with_pause
{
	my ($sql, $meanwhile) = @_;
	my $session = $cluster->session('node1');

	$writer->query('BEGIN; LOCK turnstile');
	$session->start($sql);
	$cluster->poll('node1', q{SELECT count(*) = 1 FROM pg_locks WHERE relation = 'turnstile'::regclass AND NOT granted});
	$cluster->query('node1', $meanwhile);
	$writer->query('COMMIT');
	return answer($session);
}

$writer->query(
	q{CREATE TABLE turnstile ();
	  CREATE FUNCTION pause() RETURNS int LANGUAGE plpgsql AS 'BEGIN LOCK turnstile IN ROW SHARE MODE; RETURN 0; END'});

subtest 'a snapshot that has been used does not change' => sub {
	my $reader = $cluster->session('node1');
	my $object = $writer->query(q{SELECT lo_from_bytea(0, 'a')});
	my $file = "$ENV{COLOCATE_TEST_DIR}/object";

	$version++;
	is(with_pause('SELECT reversed()', "UPDATE ordinary SET v = $version; UPDATE t SET v = $version WHERE k = $k3"),
		0, "an expression's, between two functions");

	$reader->query('BEGIN; DECLARE c CURSOR FOR SELECT in_sql()');
	$writer->query('UPDATE ordinary SET v = -1');
	is($reader->query('FETCH c; COMMIT'), $version, "a cursor's, when its function first reads");

	is(with_pause("SELECT lo_get($object), pause(), in_sql(), lo_get($object)", "SELECT lo_put($object, 0, 'b')"),
		'\x61|0|-1|\x61', "a statement's, between two reads of a large object");

	$reader->query("\\lo_export $object $file\n$repeatable;\n\\lo_export $object $file");
	$writer->query("SELECT lo_put($object, 0, 'c')");
	is($reader->query("SELECT encode(lo_get($object), 'escape'); COMMIT"), slurp($file), "a transaction's, after the fast path");

	is( with_pause(
			q{SET default_transaction_isolation = 'repeatable read';
			  DO 'DECLARE n int := (SELECT count(*) FROM pg_class);
				  BEGIN PERFORM pause(); PERFORM FROM ordinary; ASSERT n = (SELECT count(*) FROM pg_class); END'},
			'CREATE TABLE newcomer ()'),
		q{}, 'or after a look at the catalog');

	is( with_pause(
			q{SET default_transaction_isolation = 'repeatable read';
			  SELECT pause(), obj_description(oid, 'pg_class') FROM pg_class WHERE relname = 'newcomer'},
			q{COMMENT ON TABLE newcomer IS 'later'}),
		'0|', 'or in the middle of one');
};

subtest 'a query that nobody foresaw under a statement\'s snapshot' => sub {
	my $library = $cluster->build_library('peek', <<~'SOURCE');
		#include "postgres.h"
		#include "executor/spi.h"
		#include "utils/builtins.h"
		#include "utils/snapmgr.h"
		PG_MODULE_MAGIC;
		PG_FUNCTION_INFO_V1(peek);
		Datum peek(PG_FUNCTION_ARGS)
		{
			bool isnull;
			Datum value;

			SPI_connect();
			if (PG_NARGS() > 1)
				PushCopiedSnapshot(GetActiveSnapshot());
			SPI_execute(text_to_cstring(PG_GETARG_TEXT_PP(0)), true, 1);
			if (PG_NARGS() > 1)
				PopActiveSnapshot();
			value = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &isnull);
			SPI_finish();
			return value;
		}
		SOURCE
	my ($here, $there) = ('SELECT v FROM ordinary', "SELECT v FROM t WHERE k = $k3");
	my $serial = 0;
	my $write = sub {
		$version++;
		return "BEGIN; UPDATE ordinary SET v = $version; UPDATE t SET v = $version WHERE k IN ($k1, $k2, $k3); COMMIT";
	};

	$writer->query(
		"CREATE FUNCTION fixed(query text) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
			'DECLARE v int; BEGIN EXECUTE query INTO v; RETURN v; END';
		 CREATE TABLE checked (v int CHECK (v = remote()))");

	# Each run has a function of its own, so that the server has not met its kind.
	for my $sql (
		"SELECT v + pause() - peek('$there') FROM ordinary",
		"SELECT v + pause() - peek('$there') FROM t WHERE k = $k2",
		"SELECT v + pause() - peek('$there') FROM t WHERE k = $k1",
		"SELECT v + pause() - peek('$here') FROM t WHERE k = $k3",
		"SELECT min(v) + pause() - peek('$there') FROM t WHERE k IN ($k1, $k2)",
		"SELECT peek('$here') + pause() - peek('$there')",
		"SELECT v - fixed('$there - ' || pause()) FROM ordinary",
		'INSERT INTO checked SELECT v + pause() FROM ordinary RETURNING 0')
	{
		my $anew = sub {
			$serial++;
			$writer->query(
				"CREATE FUNCTION peek$serial(text) RETURNS int STABLE LANGUAGE c AS '$library', 'peek';
				 CREATE FUNCTION pause$serial() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN pause(); END'");
			return $sql =~ s/\b(peek|pause)\(/$1$serial(/gr;
		};
		my $statement = $anew->();

		$writer->query($write->());
		like(with_pause($statement, $write->()), qr/40001: could not extend/, "$sql fails if rows have changed");
		is(with_pause($statement, $write->()), 0, 'but only once');
		is(with_pause($anew->(), 'CREATE TEMP TABLE unrelated AS SELECT 1'), 0, 'and not for other commits');
	}
	my $scratch = "CREATE TEMP TABLE scratch AS SELECT 0 AS n;
				   INSERT INTO checked SELECT v + pause() FROM ordinary, scratch WHERE fixed('SELECT ' || n) = 0 RETURNING 0";

	like(with_pause($scratch, $write->()), qr/40001/, 'a statement with a temporary table fails');
	is(with_pause($scratch, $write->()), 0, 'only once too');
	my $fresh = "BEGIN; CREATE TABLE fresh (v int);
				 INSERT INTO fresh SELECT v - fixed('$there - ' || pause()) FROM ordinary, pg_am LIMIT 1; ROLLBACK";

	like(with_pause($fresh, $write->()), qr/40001/, 'so does one with a table of its own transaction');
	is(with_pause($fresh, $write->()), q{}, 'whose OID is another in the retry');
	my $object = $writer->query(q{SELECT lo_from_bytea(0, '')});
	my $measure = "SELECT v + pause() - peek('SELECT length(lo_get($object))') FROM t WHERE k = $k2";
	my $grow = sub { return $write->() =~ s/COMMIT/SELECT lo_put($object, $version - 1, 'x'); COMMIT/r };

	$writer->query("CREATE FUNCTION peek(text) RETURNS int STABLE LANGUAGE c AS '$library'");
	$writer->query($grow->());
	like(with_pause($measure, $grow->()), qr/40001: could not extend/, 'a read of a large object fails');
	is(with_pause($measure, $grow->()), 0, 'and then agrees with the row');
	$writer->query('CREATE TABLE gap (n int)');
	with_pause(
		"PREPARE note (int) AS INSERT INTO gap SELECT o.v - t.v + \$1 FROM ordinary o, t WHERE t.k = $k3;
		 EXPLAIN ANALYZE EXECUTE note(length(lo_get($object)) * 0 + pause())", $write->());
	is($writer->query('TABLE gap'), 0, 'a large object in an argument leaves the statement one state');
	$writer->query(q{CREATE FUNCTION size_of(o oid) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN length(lo_get(o)); END'});
	is(with_pause("SELECT pause() + size_of($object) - v FROM t WHERE k = $k2", $grow->()),
		1, 'a VOLATILE function reads one by a snapshot of its own');
	$writer->query(q{CREATE FUNCTION excess(o oid) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN length(lo_get(o)) + pause() - remote(); END'});
	is(with_pause("SELECT excess($object)", $grow->()), 0, 'by which its expression also reads other nodes');
	is( with_pause(
			"SET default_transaction_isolation = 'repeatable read';
			 SELECT size_of(oid) FROM pg_largeobject_metadata WHERE oid = $object AND pause() = 0", $grow->()),
		$version - 1, 'the list of large objects agrees with their contents');
	is( with_pause(
			"PREPARE given (int) AS SELECT \$1;
			 EXPLAIN (COSTS OFF) EXECUTE given(length(lo_get($object)) * 0 + in_sql() + pause() - remote())", $write->()),
		'Result', 'a snapshot keeps the cut that it took for one');

	# From 18 on, each statement of the function is planned only when its turn has come.
	my ($count, $error) = $cluster->session('node1')->attempt(
			q{CREATE TEMP TABLE brief (a int);
			  CREATE FUNCTION stale() RETURNS bigint LANGUAGE sql
				AS 'DROP TABLE brief; CREATE TEMP TABLE brief (a int); SELECT count(*) FROM brief';
			  SELECT stale()});
	like($error || $count, qr/42P01|^0$/, 'a plan may outlast its table');
	is(with_pause("DO \$\$ DECLARE n int; BEGIN n := fixed('$there'); PERFORM pause(); n := fixed('$there + ' || n); END \$\$", $write->()),
		q{}, 'what the planner has read does not count');
	$writer->query("CREATE FUNCTION peek(text, by_copy bool) RETURNS int LANGUAGE c AS '$library'; DROP TABLE checked");
	is(with_pause("SELECT remote() * 0 + pause() + peek('SELECT ($here) - ($there)', true) FROM ordinary", $write->()),
		0, 'a copy of the snapshot shows one state');
};

subtest 'ordinary and distributed tables agree' => sub {
	my $reader = $cluster->session('node1');

	$writer->query(
		"CREATE TABLE paper (k int, body text); INSERT INTO paper VALUES (1, 'secret'); CREATE TABLE published (k int) ZONE z;
		 ALTER TABLE paper ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON paper USING (k IN (TABLE published));
		 CREATE ROLE guest; GRANT SELECT ON paper, published TO guest");
	$writer->query(q{BEGIN; LOCK paper; UPDATE paper SET body = 'redacted'; INSERT INTO published VALUES (1)});
	$reader->start('SET ROLE guest; COPY paper (body) TO STDOUT');
	$cluster->poll('node1', q{SELECT count(*) = 1 FROM pg_locks WHERE relation = 'paper'::regclass AND NOT granted});
	$writer->query('COMMIT');
	like(answer($reader), qr/\A(redacted)?\z/, 'in a policy under COPY');

	$writer->query(
		"UPDATE ordinary SET v = 0; UPDATE t SET v = 0 WHERE k = $k3; CREATE TABLE trip (n int); CREATE TABLE difference (n int);
		 CREATE RULE compare AS ON INSERT TO trip DO ALSO INSERT INTO difference SELECT o.v - t.v FROM ordinary o, t WHERE t.k = $k3");
	with_pause(q{SET default_transaction_isolation = 'repeatable read'; INSERT INTO trip SELECT pause() FROM pg_class LIMIT 1},
		"BEGIN; UPDATE ordinary SET v = 1; UPDATE t SET v = 1 WHERE k = $k3; COMMIT");
	is($writer->query('TABLE difference; DROP TABLE trip'), 0, 'in a rule whose statement reads only the catalog');
};

subtest "a rule's statements see the same rows" => sub {
	for (map { ([ $_, q{} ], [ $_, 'EXPLAIN ANALYZE' ]) } q{}, 'COLOCATE BY (k) ZONE z')
	{
		my ($placement, $explain) = @{$_};

		$writer->query(
			"CREATE TABLE queue (k int) $placement; CREATE TABLE archive (k int) $placement; INSERT INTO queue VALUES (1);
			 CREATE RULE keep AS ON DELETE TO queue DO ALSO INSERT INTO archive VALUES (old.k + pause())");
		with_pause("$explain DELETE FROM queue WHERE k >= tenant()", 'INSERT INTO queue VALUES (2)');
		is($writer->query('SELECT (TABLE archive), (TABLE queue)'), '1|2', "$explain DELETE, $placement");
		with_pause("PREPARE drain AS DELETE FROM queue WHERE k >= \$1; $explain EXECUTE drain(in_sql() * 0)",
			'INSERT INTO queue VALUES (3)');
		is($writer->query('SELECT (SELECT max(k) FROM archive), (TABLE queue)'),
			'2|3', "$explain EXECUTE with a query in its argument, $placement");
		$writer->query('DROP TABLE queue, archive');
	}
};

is($writer->error("$_; TRUNCATE turnstile; COPY turnstile FROM PROGRAM 'true' (FREEZE); COMMIT"), q{}, "COPY FREEZE after $_")
  for "$repeatable; SELECT FROM t", 'BEGIN; CREATE TEMP TABLE made AS SELECT in_sql()';

# Runs a message on a node while a transaction of node1 is still prepared on node3.
sub during_commit
{
	my ($transaction, $node, $sql) = @_;
	my $session = $cluster->session($node);

	$writer->query("BEGIN; $transaction");
	hold('node3', 'before-commit-prepared', $writer, 'COMMIT');
	let_run($cluster, $node, $session, $sql);
	disarm($cluster, 'node3', 'before-commit-prepared');
	$writer->finish;
	return answer($session);
}

subtest 'whoever builds on a commit sees all of it' => sub {
	my $lock = "SELECT FROM t WHERE k = $k1 FOR UPDATE";

	$writer->query(
		'CREATE TABLE sliced (k int PRIMARY KEY, v int) PARTITION BY RANGE (k);
		 CREATE TABLE slice PARTITION OF sliced DEFAULT; INSERT INTO sliced VALUES (1, 0)');
	for (
		[ 'a row lock', $lock, $lock ],
		[ 'the lock of an ordinary row', ('SELECT FROM ordinary FOR UPDATE') x 2 ],
		[ 'an ordinary row', 'UPDATE ordinary SET v = 0', 'SELECT FROM ordinary' ],
		[   'a conflict with an ordinary row', 'UPDATE ordinary SET v = 0',
			'INSERT INTO ordinary VALUES (1) ON CONFLICT (k) DO UPDATE SET v = ordinary.v'
		],
		[   'the same in a partitioned table', 'UPDATE sliced SET v = 0',
			'INSERT INTO sliced VALUES (1) ON CONFLICT (k) DO UPDATE SET v = sliced.v'
		])
	{
		my ($name, $first, $next) = @{$_};

		$version++;
		is( during_commit(
				"$first; UPDATE t SET v = $version WHERE k = $k3",
				'node1', "$next\\; SELECT v FROM t WHERE k = $k3"),
			$version, $name);
	}
};

subtest 'a table is not found empty while its rewrite is half committed' => sub {
	$writer->query('DROP MATERIALIZED VIEW stored');
	is(during_commit('ALTER TABLE t ALTER v TYPE bigint', 'node2', 'SELECT count(*) FROM t'),
		30, 'on all nodes');
	is(during_commit('ALTER TABLE t ALTER v TYPE int', 'node2', "SELECT count(*) FROM t WHERE k = $k3"),
		1, 'nor on the one that is behind');
};

subtest 'a replication slot keeps its own snapshot' => sub {
	my $sender = TestSession->new($cluster->program('psql'),
		$cluster->conninfo('node1') . ' replication=database');

	$sender->query("$repeatable READ ONLY; CREATE_REPLICATION_SLOT s TEMPORARY LOGICAL pgoutput USE_SNAPSHOT");
	$writer->query('INSERT INTO ordinary VALUES (2, 0)');
	is($sender->query('SELECT count(*) FROM ordinary'), 1, 'so that no row is both copied and streamed');
};

subtest "a subscription's two-phase commit has its place in the order" => sub {
	my $source = $cluster->conninfo('node2');
	my $on2 = $cluster->session('node2');
	my $prepared = q{SELECT count(*) FROM pg_prepared_xacts WHERE gid LIKE 'pg_gid%'};
	my $reading = q{SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'SELECT (SELECT count%'};

	$cluster->query($_, 'CREATE TABLE fed (v int)') for qw(node1 node2);
	$on2->query(
		q{CREATE PUBLICATION p FOR TABLE fed;
		  SELECT pg_create_logical_replication_slot('feed', 'pgoutput', false, true)});
	$writer->query(
		"CREATE SUBSCRIPTION feed CONNECTION '$source' PUBLICATION p
			WITH (two_phase, create_slot = false, copy_data = false)");
	$cluster->poll('node1', q{SELECT subtwophasestate = 'e' FROM pg_subscription});
	for my $restart (0, 1)
	{
		$on2->query(q{BEGIN; INSERT INTO fed VALUES (1); PREPARE TRANSACTION 'second'});
		$cluster->poll('node1', $prepared, 1);
		if ($restart)
		{
			$cluster->restart('node1');
			$writer = $cluster->session('node1');
		}
		$writer->query('SELECT pg_current_xact_id()');

		# Between the time of a cut and its snapshot of node1, one commit comes, and then another.
		# Just after a restart, a cut starts over where it would advance.
		my $reader;

		arm($cluster, 'node1', 'before-advance');
		until (has_reached($cluster, 'node1', 'before-advance'))
		{
			$reader = read_during("SELECT (SELECT count(*) FROM fed), ($lead)", \&write_both);
			wait_until(sub { has_reached($cluster, 'node1', 'before-advance') || $writer->query($reading) == 0 },
				sub { 'the reader neither advances nor ends' });
		}
		$on2->query(q{INSERT INTO fed VALUES (0); COMMIT PREPARED 'second'});
		$cluster->poll('node1', $prepared, 0);
		disarm($cluster, 'node1', 'before-advance');

		# A cut that starts over shows both, and the second alone would make the count odd.
		like(answer($reader), qr/\A[024]\|0\z/, $restart ? 'also after a restart' : 'both show, or neither');
	}
	$writer->query('DROP SUBSCRIPTION feed');
};

done_testing();
