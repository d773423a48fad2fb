# DDL and sequences while a node is down, and after a crash.
use strict;
use warnings;

use Test::More;
use TestCluster;

my $cluster = TestCluster->new;
my $draw    = q{SELECT string_agg(nextval('s')::text, ' ') FROM generate_series(1, 100)};
my @values;

$cluster->query('node1', 'CREATE SEQUENCE s; CREATE VIEW shared AS SELECT 1 AS one');
push @values, split ' ', $cluster->query($_, $draw) for $cluster->nodes;

$cluster->crash('node3');
like($cluster->error('node2', $_), qr/08006: node "node3" is down/, "$_ names the missing node")
  for 'CREATE SCHEMA s', 'DROP VIEW shared', 'GRANT SELECT ON shared TO PUBLIC',
  q{SELECT setval('s', 1)};
is( $cluster->error(
		'node2', q{
		CREATE TABLE mine (k serial PRIMARY KEY);
		INSERT INTO mine DEFAULT VALUES;
		CREATE VIEW over_mine AS TABLE mine;
		CREATE FUNCTION key_of(mine) RETURNS int RETURN $1.k;
		CREATE TEMP SEQUENCE passing;
		GRANT SELECT ON mine TO PUBLIC;
		ALTER TABLE mine ADD COLUMN v int;
		DROP FUNCTION key_of;
		DROP VIEW over_mine;
		DROP TABLE mine}),
	'',
	'local DDL needs no other node');
like($cluster->error('node2', $draw), qr/08006.*node3/, 'a new block needs every node');
$cluster->start('node3');
push @values, split ' ', $cluster->query('node2', $draw);

# Nothing that draws these values commits.
my $open = $cluster->session('node2');
$open->query('BEGIN');
push @values, split ' ', $open->query($draw);
my $highest = $values[-1];
$cluster->crash($_) for 'node1', 'node2';
$cluster->start('node2');
cmp_ok($cluster->query('node2', 'SELECT last_value FROM s'),
	'>=', $highest, 'the mark survives on a node that is not the owner');
like($cluster->error('node2', $draw), qr/node1/, 'the owner too');

$cluster->start('node1');
push @values, split ' ', $cluster->query($_, $draw) for $cluster->nodes;

my @sessions = map { $cluster->session($_) } $cluster->nodes, $cluster->nodes;
$_->start($draw =~ s/100/2000/r) for @sessions;
for my $session (@sessions)
{
	my @own = split ' ', ($session->finish)[0];
	is_deeply(\@own, [ sort { $a <=> $b } @own ], "a session's values rise");
	push @values, @own;
}

my %seen = map { $_ => 1 } @values;
is(scalar keys %seen, 800 + 6 * 2000, 'no value is given twice');

done_testing();
