# pg_cron's jobs work on distributed tables, once each, from the node where they were scheduled.
# requires: extension pg_cron
use strict;
use warnings;
use Test::More;
use TestCluster;

my $cluster = TestCluster->new(settings => {
	shared_preload_libraries => 'pg_cron, colocate',
	'cron.use_background_workers' => 'on',
	max_worker_processes => 20,
});

$cluster->query('node1', <<'SQL');
CREATE ZONE z WITH PARTITIONS=6, REPLICAS=2;
SET colocate.default_zone = z;
CREATE EXTENSION pg_cron;
CREATE TABLE visit (id serial PRIMARY KEY, job text, node text);
CREATE PROCEDURE visit(job text) LANGUAGE sql
    AS 'INSERT INTO visit (job, node) SELECT job, colocate.node_name() FROM generate_series(1, 20)';
SQL

# Others wait for the next full minute.
sub schedule
{
	my ($node, $name, $sql) = @_;
	return $cluster->query($node, "SELECT cron.schedule('$name', '\@reboot', \$job\$$sql\$job\$)");
}
schedule('node1', 'write', q{CALL visit('write')});
schedule('node1', 'fail', q{CALL visit('fail'); SELECT 1 / (count(*) - count(*)) FROM visit});
schedule('node1', 'vacuum', 'VACUUM ANALYZE visit');
schedule('node2', 'ddl', 'CREATE TABLE made (k int) COLOCATE BY (k) ZONE z');
schedule('node2', 'write', q{CALL visit('write')});

sub outcomes
{
	my ($node, $count) = @_;
	$cluster->poll($node, "SELECT count(*) = $count FROM cron.job_run_details WHERE end_time IS NOT NULL");
	return $cluster->query($node, q{SELECT string_agg(jobname || ' ' || status ||
		CASE status WHEN 'failed' THEN ' ' || return_message ELSE '' END, ', ' ORDER BY jobname)
		FROM cron.job JOIN cron.job_run_details USING (jobid)});
}

# One at a time, since DDL needs every node.
$cluster->restart('node1');
like(outcomes('node1', 3), qr/^fail failed .*division by zero.*, vacuum succeeded, write succeeded$/s,
	'jobs run in background workers');
$cluster->restart('node2');
is(outcomes('node2', 2), 'ddl succeeded, write succeeded', 'and on any node');

is($cluster->query('node3', 'SELECT job, node, count(*) FROM visit GROUP BY 1, 2 ORDER BY 1, 2'),
	"write|node1|20\nwrite|node2|20", 'each has run once, and the failed one has left nothing');
is($cluster->query('node3', 'SELECT count(*) FROM made'), 0, "a job's table is on every node");
is($cluster->error('node3', 'DROP EXTENSION pg_cron'), '', 'the extension can be dropped');
is($cluster->query('node1', 'SELECT * FROM colocate.verify()'), '', 'the cluster is whole');

done_testing();
