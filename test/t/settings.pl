# A session has the same settings on every node, however it came by them.
use strict;
use warnings;
use Test::More;
use TestCluster qw(wait_until);

my $cluster = TestCluster->new;
my $link_role = $cluster->query('node1', 'SELECT link_role FROM colocate.cluster');

# value_of() claims to be immutable so that it is sent to the rows.
$cluster->query('node1', <<"SQL" . <<'SQL');
CREATE ROLE alice LOGIN PASSWORD '@{[ $cluster->password ]}';
SQL
CREATE ZONE z WITH PARTITIONS=6;
CREATE TABLE t (k int PRIMARY KEY, tenant int) ZONE z;
INSERT INTO t SELECT i, i % 2 FROM generate_series(1, 30) i;
GRANT ALL ON t TO PUBLIC;
CREATE EXTENSION pg_trgm;
CREATE FUNCTION value_of(k int, expression text) RETURNS text[] LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    result text;
BEGIN
    IF colocate.node_name() <> 'node1' THEN
        EXECUTE 'SELECT ' || expression INTO result;
    END IF;
    RETURN ARRAY[colocate.node_name(), coalesce(result, 'NULL')];
END
$$;
CREATE FUNCTION on_others(expression text) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(v[2], '|' ORDER BY v[1]) FILTER (WHERE v[1] <> 'node1')
    FROM (SELECT public.value_of(k, expression) FROM public.t GROUP BY 1) s (v)
$$;
CREATE FUNCTION everywhere(name text) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(current_setting(name, true), 'NULL') || '|' ||
           public.on_others(format('current_setting(%L, true)', name))
$$;
SQL

my $session = $cluster->session('node1');

sub has
{
	my ($name, $value, $description) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($session->query("SELECT public.everywhere('$name')"),
		"$value|$value|$value", "$name $description");
}

sub after
{
	my ($sql, $name, $value) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$session->query($sql);
	return has($name, $value, "after $sql");
}

# Returns once new backends have the new configuration; older ones read it before their next work.
sub configure
{
	my ($node, %settings) = @_;
	my $loaded = $cluster->query($node, 'SELECT pg_conf_load_time()');
	open my $file, '>>', $cluster->data_folder($node) . '/postgresql.conf' or die $!;
	print {$file} map { "$_ = '$settings{$_}'\n" } sort keys %settings;
	close $file;
	$cluster->query($node, 'SELECT pg_reload_conf()');
	$cluster->poll($node, "SELECT pg_conf_load_time() > '$loaded'");
	return;
}

note 'Each way of changing a setting';
has('app.a', 'NULL', 'before it is set');
after('BEGIN; SET LOCAL app.a = 1; COMMIT', 'app.a', '');
for my $case ([ 'app.a', '', 1, 2 ], [ 'temp_file_limit', -1, '1GB', '2GB' ],
	[ 'enable_sort', 'on', 'off', 'on' ], [ 'cursor_tuple_fraction', 0.1, 0.2, 0.3 ],
	[ 'xmlbinary', 'base64', 'hex', 'base64' ], [ 'TimeZone', 'UTC', 'Asia/Tokyo', 'Europe/Oslo' ])
{
	my ($name, $default, $one, $two) = @$case;
	after("SET $name = '$one'", $name, $one);
	after("BEGIN; SAVEPOINT s; SET $name = '$two'", $name, $two);
	after('ROLLBACK TO s', $name, $one);
	after("SELECT set_config('$name', '$two', true)", $name, $two);
	after('COMMIT', $name, $one);
	after("RESET $name", $name, $default);
	after("SET $name = '$one'", $name, $one);
	after('RESET ALL', $name, $default);
}
after('SET APP.A = 3', 'app.a', 3);
after('DISCARD ALL', 'app.a', '');

$session->query(q{CREATE FUNCTION inside() RETURNS text LANGUAGE sql SET app.a = 'clause'
	AS $$ SELECT everywhere('app.a') $$});
is($session->query(q{SELECT inside(), everywhere('app.a')}), 'clause|clause|clause|||',
	"a function's SET clause holds while it runs");
is( $session->query(
		q{SELECT string_agg(everywhere('app.a'), ' ') FROM generate_series(1, 2) i
		  WHERE set_config('app.a', i::text, false) <> ''}),
	'1|1|1 2|2|2',
	'set_config() in the middle of a statement');
$session->query(q{SELECT on_others($$set_config('app.a', 'stray', false)$$)});
has('app.a', 2, 'is put back after a function has changed it on a node');

$session->query(q{CREATE FUNCTION mine(t int) RETURNS bool LANGUAGE plpgsql IMMUTABLE
	AS $$ BEGIN RETURN t::text = current_setting('app.tenant', true); END $$; SET app.tenant = 1});
is( $session->query(
		'BEGIN; WITH d AS (DELETE FROM t WHERE mine(tenant) IS NOT TRUE RETURNING tenant)
		 SELECT count(*), max(tenant) FROM d; ROLLBACK'),
	'15|0',
	'a DELETE sees the tenant');

note 'Settings of the connection are shown, but leave the link alone';
after(q{SET application_name = 'shop'}, 'application_name', 'shop');
is($cluster->query('node2', q{SELECT count(*) FROM pg_stat_activity WHERE application_name = 'shop'}),
	0, 'the link keeps its name');
after(q{SET statement_timeout = '1h'}, 'statement_timeout', '1h');
after(q{SET client_encoding = 'LATIN1'}, 'client_encoding', 'LATIN1');
after('SET exit_on_error = on', 'exit_on_error', 'on');
my $backends = $session->query(q{SELECT on_others('pg_backend_pid()')});
$session->query('RESET ALL');
after('BEGIN; SET default_transaction_read_only = on', 'default_transaction_read_only', 'on');
is($session->error('UPDATE t SET tenant = tenant; ROLLBACK'), '', 'which does not stop a write');
is($session->query(q{SELECT on_others('pg_backend_pid()')}), $backends, 'the links have lasted');

$session->query(q{SET allow_in_place_tablespaces = on});
$session->query(q{CREATE TABLESPACE here LOCATION ''});
after('SET temp_tablespaces = here', 'temp_tablespaces', 'here');
after('SET default_tablespace = here', 'default_tablespace', 'here');
$session->query('RESET ALL');

note 'A setting may name what only the coordinator has';
$session->query(q{CREATE TEXT SEARCH CONFIGURATION pg_temp.mine (COPY = simple)});
$session->query(q{CREATE ACCESS METHOD mine TYPE TABLE HANDLER heap_tableam_handler});
my $configuration = $session->query(q{SELECT pg_my_temp_schema()::regnamespace || '.mine'});
for my $case ([ 'temp_tablespaces', 'here' ], [ 'default_tablespace', 'here' ],
	[ 'default_text_search_config', $configuration ], [ 'default_table_access_method', 'mine' ])
{
	my ($name, $value) = @$case;
	is( $session->error(
			"BEGIN; SET LOCAL $name = '$value'; SET LOCAL min_parallel_table_scan_size = 0;
			 CREATE INDEX ON t (tenant) TABLESPACE pg_default"),
		'',
		"$name does not stop a node's parallel workers");
	$session->query('ROLLBACK');
}

note 'Limits';
my $SPILL = q{SELECT on_others('count(*) FROM generate_series(1, 50000)')};
like($session->error(qq{SET work_mem = 64; SET temp_file_limit = 10; $SPILL}),
	qr/53400/, 'temp_file_limit stops work on a node');
$session->query('RESET ALL');

note 'Libraries that only one side has loaded';
my $SIMILAR = q{SELECT on_others($$'word' % 'wordy'$$)};
$session->query('SET pg_trgm.similarity_threshold = 0.9');
is($session->query($SIMILAR), 'false|false', 'a placeholder counts once the node loads its library');
$session->query('SET pg_trgm.similarity_threshold = 0.5');
is($session->query($SIMILAR), 'true|true', 'and afterwards');
after(q{SELECT set_limit(0.9)}, 'pg_trgm.similarity_threshold', 0.9);
after('RESET ALL', 'pg_trgm.similarity_threshold', 0.3);
$session->query('SET pg_trgm.similarity_threshold = 0.5714286');
is($session->query($SIMILAR), join('|', ($session->query(q{SELECT ('word' % 'wordy')::text})) x 2),
	'no digit is lost');
after(q{LOAD 'auto_explain'}, 'auto_explain.log_format', 'text');

note "An ordinary user's placeholder is no way to a superuser's setting";
$cluster->query('node1', q{CREATE FUNCTION conflict(k int) RETURNS text LANGUAGE plpgsql IMMUTABLE
	AS $$ BEGIN RETURN current_setting('plpgsql.variable_conflict'); END $$});
my $key = $cluster->query('node1',
	q{SELECT (array_agg(k ORDER BY k))[1] FROM t WHERE (value_of(k, 'NULL'))[1] = 'node2'});
my $CONFLICT = "SELECT conflict(tenant) FROM t WHERE k = $key";
for my $user ('alice', 'postgres')
{
	my $expected = $user eq 'alice' ? 'error' : 'use_column';
	my $other = $cluster->session('node1', user => $user);
	$other->query('SET plpgsql.variable_conflict = use_column');
	is($other->query($CONFLICT), $expected, "$user sets it before the node loads the library");
	$other->query('SET plpgsql.variable_conflict = use_column');
	$other = $cluster->session('node1', user => $user);
	$other->query($CONFLICT);
	$other->query('SET plpgsql.variable_conflict = use_column');
	is($other->query($CONFLICT), $expected, "$user sets it afterwards");

	local $ENV{PGOPTIONS} = '-c plpgsql.variable_conflict=use_column';
	$other = $cluster->session('node1', user => $user);
	is($other->query($CONFLICT), $expected, "$user gives it as a connection option");
	is($other->query($CONFLICT), $expected, 'and it stays so');
}

note 'A secret stays one where its library is not loaded';
{
	my $library = $cluster->build_library('vault', <<'C');
#include "postgres.h"
#include "fmgr.h"
#include "utils/guc.h"
PG_MODULE_MAGIC;
static char *key;
PGDLLEXPORT void _PG_init(void)
{
	DefineCustomStringVariable("vault.key", "", NULL, &key, NULL, PGC_SUSET, GUC_SUPERUSER_ONLY,
							   NULL, NULL, NULL);
}
PG_FUNCTION_INFO_V1(load_vault);
PGDLLEXPORT Datum load_vault(PG_FUNCTION_ARGS)
{
	PG_RETURN_VOID();
}
C

	my $other = $cluster->session('node1');
	$other->query("LOAD '$library'; SET vault.key = 'hidden'");
	my $READ = q{SELECT on_others($$current_setting('vault.key')$$)};
	is($other->query($READ), 'hidden|hidden', 'a superuser reads it');
	like($other->error("SET ROLE alice; $READ"), qr/42501/, 'and no one else');

	$cluster->query('node1', <<"SQL");
CREATE FUNCTION load_vault() RETURNS void LANGUAGE c AS '$library';
CREATE FUNCTION unlock() RETURNS void LANGUAGE plpgsql SECURITY DEFINER
    AS 'BEGIN PERFORM load_vault(); SET vault.key = hidden; END';
SQL
	$other = $cluster->session('node1', user => 'alice');
	$other->query("SELECT colocate.run_at('t', $key, 'SELECT unlock()')");
	like($other->error('SHOW vault.key'), qr/42501/, 'nor once a job has set it');
	like($other->error($READ), qr/42501/, 'on any node');
}

note 'Defaults';
$cluster->query('node1', q{GRANT SET ON PARAMETER temp_file_limit TO alice});
$cluster->query('node1', q{ALTER ROLE alice SET app.role = 'r'; ALTER ROLE alice SET log_temp_files = '1GB'});
$cluster->query('node2', qq{ALTER ROLE "$link_role" SET lo_compat_privileges = on});
$cluster->query('node2', qq{ALTER ROLE "$link_role" SET deadlock_timeout = '7s'});
configure('node2', TimeZone => 'Asia/Tokyo', DateStyle => 'German', search_path => 'elsewhere',
	work_mem => '9MB', session_replication_role => 'local', 'app.there' => 'x',
	log_min_duration_statement => '1h');
configure('node1', IntervalStyle => 'iso_8601', 'app.here' => 'y');
{
	local $ENV{PGOPTIONS} = '-c app.option=o -c geqo=off';
	$session = $cluster->session('node1', user => 'alice');
}
$session->query('SELECT');
$cluster->query('node1', q{ALTER DATABASE postgres SET app.later = 'l'});
my %defaults = (
	'app.role' => 'r', log_temp_files => '1GB', 'app.option' => 'o', geqo => 'off',
	lo_compat_privileges => 'off', deadlock_timeout => '1s', TimeZone => 'UTC',
	DateStyle => 'ISO, MDY', search_path => '"$user", public', work_mem => '4MB',
	session_replication_role => 'origin', 'app.there' => 'NULL', IntervalStyle => 'iso_8601',
	'app.here' => 'y', 'app.later' => 'NULL');
has($_, $defaults{$_}, "is the session's") for sort keys %defaults;
is($session->query(q{SELECT everywhere('log_min_duration_statement')}),
	'-1|1h|-1', "a server's logging is its own");
after(q{SET temp_file_limit = '3GB'}, 'temp_file_limit', '3GB');

configure('node3', extra_float_digits => 0, 'app.reloaded' => 'z');
configure('node1', bytea_output => 'escape');
ok( wait_until(sub { $session->query('SHOW bytea_output') eq 'escape' }),
	'the session has seen the reload');
has('bytea_output', 'escape', 'follows a reload');
has('extra_float_digits', 1, "ignores a node's reload");
has('app.reloaded', 'NULL', "ignores a node's reload");

{
	my $admin = $cluster->session('node1');
	my $SHOW = q{SELECT everywhere('log_min_duration_statement')};
	is($admin->query("BEGIN; SET LOCAL log_min_duration_statement = -1; $SHOW; COMMIT; $SHOW"),
		"-1|-1|-1\n-1|1h|-1", "a value equal to the default overrides a node's, and only while it is set");
}

note "A library that a node loads late finds that node's configuration";
$cluster->query('node1', 'CREATE EXTENSION pg_prewarm');
my $INTERVAL = q{SELECT on_others($$current_setting('pg_prewarm.autoprewarm_interval')
	FROM pg_prewarm('pg_am')$$)};
configure($_, 'pg_prewarm.autoprewarm_interval' => '77s') for $cluster->nodes;
is($cluster->query('node1', "LOAD 'pg_prewarm'; $INTERVAL"),
	'77s|77s', 'if the session has loaded it first');
configure('node1', 'pg_prewarm.autoprewarm_interval' => '88s');
is($cluster->query('node1', $INTERVAL), '88s|88s', "or the session's, while nobody knows whose it is");

note 'What a job sets';
sub in_job
{
	my ($sql) = @_;
	return "SELECT colocate.run_at('t', $key, \$job\$$sql\$job\$)";
}
after(in_job(q{SELECT set_config('app.job', 'a', false)}), 'app.job', 'a');
after('BEGIN; ' . in_job('SET LOCAL app.job = b'), 'app.job', 'b');
after('COMMIT', 'app.job', 'a');
after('BEGIN; ' . in_job('SET app.job = c; SET LOCAL app.job = d'), 'app.job', 'd');
after('COMMIT', 'app.job', 'c');
after('BEGIN; ' . in_job('SET app.job = e') . '; ROLLBACK', 'app.job', 'c');
after(in_job(q{DO $$ BEGIN SET app.undone = 1; RAISE 'no'; EXCEPTION WHEN OTHERS THEN END $$}),
	'app.undone', '');
after(in_job(q{SET application_name = 'job'}), 'application_name', 'job');
after(q{SET app.role = 'other'; } . in_job(q{RESET app.role; SELECT set_config('app.job',
	current_setting('app.role'), false)}), 'app.job', 'r');
has('app.role', 'r', 'is reset by a job');
after(in_job(q{SET app.lent = 'job'; SELECT set_config('app.job', string_agg(DISTINCT
	(value_of(k, $$current_setting('app.lent')$$))[2], ',' ORDER BY
	(value_of(k, $$current_setting('app.lent')$$))[2]), false) FROM t
	WHERE (value_of(k, 'NULL'))[1] <> 'node1'}), 'app.job', 'job');
like($session->error(in_job('SET log_temp_files = 0')), qr/42501/, 'a job has no more rights');
$cluster->query('node1', 'CREATE ROLE bob; GRANT bob TO alice');
is($session->query('BEGIN; ' . in_job('SET LOCAL ROLE bob') . '; SELECT current_user; COMMIT; SELECT current_user'),
	"bob\nalice", 'the role comes back too');
after(q{SELECT colocate.run_on_nodes($$SET app.job = 'all'$$)}, 'app.job', 'all');

done_testing();
