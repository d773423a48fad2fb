# Sessions and tables from before add_node stay right after it.
use strict;
use warnings;
use Test::More;
use TestCluster qw(run_program);

my $cluster = TestCluster->new(settings => { shared_preload_libraries => 'autoinc, colocate' }, join => 0);
my $add = sub { sprintf q{SELECT colocate.add_node('%s', '%s')}, $_[0], $cluster->conninfo($_[0]) };

$cluster->query('node1', sprintf <<'SQL', $cluster->port('node1'));
CREATE EXTENSION colocate;
SELECT colocate.init_cluster('shop', 'node1', 'host=127.0.0.1 port=%d');
CREATE SEQUENCE s;
CREATE EXTENSION autoinc;
CREATE TABLE counted (n int);
CREATE TRIGGER fills BEFORE INSERT ON counted FOR EACH ROW EXECUTE FUNCTION autoinc(n, s);
SELECT colocate.distribute('counted');
SQL
$cluster->query('node1', $add->('node2'));
is(join(' ', map { $cluster->query($_, 'INSERT INTO counted VALUES (NULL) RETURNING n') } qw(node2 node1)),
	'1 2', 'a library that was loaded before ours draws from the shared sequence');
$cluster->query('node1', 'DROP TABLE counted');

# Only libpq's PQfn() speaks the fast-path protocol.
my @oids = split /\|/, $cluster->query('node2', q{SELECT 'pg_catalog.nextval'::regproc::oid, 's'::regclass::oid});
run_program('python3', '-c', <<'PYTHON', $cluster->conninfo('node2') . ' password=' . $cluster->password, @oids);
import sys
from ctypes import CDLL, byref, c_int, c_int64, c_void_p
libpq = CDLL("libpq.so.5")
libpq.PQconnectdb.restype = c_void_p
connection = c_void_p(libpq.PQconnectdb(sys.argv[1].encode()))
argument = (c_int * 4)(4, 1, int(sys.argv[3]))
libpq.PQfn(connection, int(sys.argv[2]), byref(c_int64()), byref(c_int()), 0, argument, 1)
PYTHON
is($cluster->query('node1', q{SELECT nextval('s')}), 4, 'so does a fast-path call');

$cluster->query('node1', <<'SQL');
CREATE ZONE everywhere WITH REPLICAS = ALL;
CREATE ZONE used WITH PARTITIONS = 6;
CREATE TABLE kind (id int PRIMARY KEY, weight int) ZONE everywhere;
CREATE TABLE old (id serial PRIMARY KEY, kind int REFERENCES kind) COLOCATE BY (kind) ZONE used;
INSERT INTO kind SELECT i, i FROM generate_series(1, 3) i;
INSERT INTO old (kind) SELECT i % 3 + 1 FROM generate_series(1, 30) i;
CREATE MATERIALIZED VIEW at_first AS SELECT count(*) FROM old;
SQL

my @sessions = map { $cluster->session($_) } qw(node1 node2);
for my $session (@sessions)
{
	$session->query(<<'SQL');
SET plan_cache_mode = force_generic_plan;
PREPARE total AS SELECT sum(weight) FROM old JOIN kind ON kind.id = kind;
PREPARE add AS INSERT INTO old (kind) SELECT id FROM kind;
PREPARE raise (int) AS UPDATE kind SET weight = weight + $1;
EXECUTE raise (0); EXECUTE add; EXECUTE total;
SQL
}

$cluster->query('node1', $add->('node3'));
$_->query('EXECUTE add; EXECUTE raise (1)') for @sessions;
is($_->query('EXECUTE total'), '168', 'prepared statements are planned again') for @sessions;

# The default zone had no tables, so it reaches the new node, which has no copy of "kind".
$cluster->query('node3', <<'SQL');
CREATE TABLE new (id int PRIMARY KEY, kind int REFERENCES kind) COLOCATE BY (id);
INSERT INTO new SELECT i, i % 3 + 1 FROM generate_series(1, 30) i;
UPDATE kind SET weight = id;
UPDATE new SET kind = weight FROM kind WHERE kind.id = kind;
INSERT INTO old (kind) VALUES (1);
SQL
for my $node ($cluster->nodes)
{
	is( $cluster->query($node, <<'SQL'), "60|10|85", "$node joins with the replicated table");
SELECT sum(weight), count(*) FILTER (WHERE kind IN (SELECT id FROM kind WHERE weight = 2)),
	(SELECT sum(weight) FROM old JOIN kind ON kind.id = kind)
FROM new LEFT JOIN kind ON kind.id = kind
SQL
}
is($cluster->query('node3', 'TABLE at_first'), '30', 'the new node has a materialized view');
like($cluster->error('node3', 'INSERT INTO new VALUES (99, 4)'), qr/23503/, 'its keys hold');
like($cluster->error('node3', 'INSERT INTO old VALUES (1, 3)'), qr/23505.*old_pkey/, 'the unique ones too');
is($cluster->query('node3', 'SELECT * FROM colocate.verify()'), q{}, 'all is in order');

done_testing();
