# A copy of a database, a node or a cluster does not pass for the original.
use strict;
use warnings;
use Test::More;
use TestCluster qw(wait_until);
use TestFaults qw(all_in_sync);

my $etcd    = !$ENV{COLOCATE_WITHOUT_ETCD};
my $cluster = TestCluster->new($etcd ? (etcd => 1) : (), settings => { 'colocate.lease_timeout' => '10s' });
my $spare   = TestCluster->new(join => 0);
my $TOTAL   = 'SELECT count(*), sum(v) FROM t';
my $TERMS   = 'SELECT sum(term), (SELECT count(*) FROM colocate.fence) FROM colocate.member';
my $COPY    = qr/57P03: this database is a copy of node "node\d" of cluster.*HINT:.*pg_dump/s;
my @HARM    = (
	$TOTAL, 'DELETE FROM t', 'DROP TABLE t',
	q{SELECT nextval('t_k_seq')},
	q{SELECT colocate.fence_node('node3', force => true)},
	q{SELECT colocate.remove_node('node3')});

$spare->stop;
$cluster->query(
	'node1', 'CREATE ZONE z WITH PARTITIONS = 6, REPLICAS = 2;
			  CREATE TABLE t (k serial PRIMARY KEY, v int) ZONE z;
			  CREATE TABLE local (v int);
			  INSERT INTO t (v) SELECT 1 FROM generate_series(1, 100)');
my $terms = $cluster->query('node1', $TERMS);

sub is_untouched
{
	is($cluster->query($_, $TOTAL), '100|100', "$_ has its rows") for $cluster->nodes;
	return is($cluster->query('node1', $TERMS), $terms, 'nobody has been fenced');
}

subtest 'a database made from a template' => sub {
	$cluster->query('node1', 'CREATE DATABASE staging TEMPLATE postgres', dbname => 'template1');
	my $copy = $cluster->session('node1', dbname => 'staging');

	like($copy->error($_), $COPY, $_) for @HARM;
	is($copy->query('INSERT INTO local VALUES (1) RETURNING v'), '1', 'ordinary tables work');
	ok( $cluster->poll(
			'node1', q{SELECT count(*) FROM pg_stat_activity
					   WHERE datname = 'staging' AND backend_type LIKE 'colocate%'}, '0'),
		'it keeps no background process');
	undef $copy;
	is($cluster->error('node1', 'DROP DATABASE staging'), '', 'and can be dropped');
	is_untouched();
};

subtest 'a standby, and the clone that it becomes' => sub {
	$spare->replace_data('node2', $cluster->base_backup('node2', '--write-recovery-conf'), $cluster);
	$spare->start('node2');
	like($spare->error('node2', $TOTAL), qr/57P03: this server is a standby of node "node2"/, 'reads');
	$spare->query('node2', 'SELECT pg_promote()');
	like($spare->error('node2', $_), $COPY, $_) for @HARM;
	like(
		$spare->query('node2', q{SELECT problem FROM colocate.nodes WHERE name = 'node2'}),
		qr/^This database is a copy/, 'the view says so');
	$spare->stop('node2');
	is_untouched();
};

subtest 'a copy of the whole cluster' => sub {
	$spare->replace_data($_, $cluster->base_backup($_), $cluster) for $cluster->nodes;
	$spare->start;
	like($spare->error('node1', $_), $COPY, $_) for @HARM;
	is_untouched();

	$cluster->stop('node1');
	$spare->restart('node1');
	like(
		$spare->error('node1', 'DELETE FROM t'),
		qr/57P03: this database is node "node1" .* or a copy of it, and does not answer/,
		'it is refused while the original is down too');
	$spare->stop;
	$cluster->start('node1');
	ok(all_in_sync($cluster), 'the original is whole');
};

subtest "a standby that is promoted in its node's place" => sub {
	$spare->replace_data('node2', $cluster->base_backup('node2', '--write-recovery-conf'), $cluster);
	$spare->start('node2');
	$cluster->query('node1', 'UPDATE t SET v = 2');
	my $end = $cluster->query('node2', 'SELECT pg_current_wal_lsn()');
	ok($spare->poll('node2', "SELECT pg_last_wal_replay_lsn() >= '$end'"), 'has everything');

	$cluster->crash('node2');
	$spare->query('node2', 'SELECT pg_promote()');
	$spare->stop('node2');
	$cluster->replace_data('node2', $spare->data_folder('node2'));
	$cluster->start('node2');
	ok($cluster->poll('node2', $TOTAL, '100|200'), 'it is that node');
	unlike($cluster->server_log('node2'), qr/older copy/, 'and has not gone back');
};

subtest 'a synchronous standby that is away holds up no background work' => sub {
	$cluster->set('node3', 'synchronous_standby_names', 'absent');
	$cluster->restart('node3');
	ok($cluster->poll('node3', $TOTAL, '100|200'), 'the node starts to serve');
};

done_testing();
