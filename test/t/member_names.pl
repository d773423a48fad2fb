# A member's database and its link role keep their names and stay open, and other databases need not.
use strict;
use warnings;
use Test::More;
use TestCluster;

my $servers = TestCluster->new(nodes => 2, join => 0);
my $MEMBER  = qr/0A000: cannot rename database "shop", which is node "a" of cluster "shop".*remove_node/s;

sub address
{
	my ($node) = @_;
	return $servers->conninfo($node) . ' dbname=shop';
}

sub in_shop
{
	my ($node, $sql) = @_;
	return $servers->error($node, $sql, dbname => 'shop');
}

sub renamed
{
	my ($node, $from, $to, %options) = @_;
	return $servers->error($node, "ALTER DATABASE $from RENAME TO $to", %options);
}

$servers->query($_, 'CREATE DATABASE early') for $servers->nodes;
is(renamed('node2', 'early', 'shop'), '', 'a database without the extension is renamed');
$servers->query('node1', 'CREATE EXTENSION colocate; CREATE TABLE d (k int) COLOCATE BY (k)', dbname => 'early');
is(renamed('node1', 'early', 'shop'), '', 'so is one without an address');

$servers->query('node1', "SELECT colocate.init_cluster('shop', 'a', '${\ address('node1')}')", dbname => 'shop');
like(renamed('node1', 'shop', 'store'), $MEMBER, 'a cluster of one is not');
$servers->query('node1', 'CREATE DATABASE copy TEMPLATE shop');
is(renamed('node1', 'copy', 'other'), '', 'a copy of it is');

$servers->query('node1', "SELECT colocate.add_node('b', '${\ address('node2')}')", dbname => 'shop');
my $client = $servers->session('node1', dbname => 'shop');
$client->query('INSERT INTO d VALUES (1)');
like(renamed('node1', 'shop', 'store'), $MEMBER, 'a member says why not, though it is in use');
like($client->error('ALTER DATABASE shop RENAME TO store'), $MEMBER, 'from within too');
undef $client;

$servers->query('node1', "CREATE ROLE alice LOGIN CREATEDB PASSWORD '${\ $servers->password}'");
like(renamed('node1', 'shop', 'store', user => 'alice'), qr/42501/, 'a stranger learns nothing');
like(renamed('node1', 'nowhere', 'store'), qr/3D000/, 'nor is there more to say of a wrong name');

# No worker ever looks into this one.
$servers->query('node1', q{UPDATE pg_database SET datallowconn = false WHERE datname = 'shop'});
$servers->restart('node1');
like(renamed('node1', 'shop', 'store'), $MEMBER, 'it is known right after a start, and without connections');
$servers->query('node1', 'ALTER DATABASE shop ALLOW_CONNECTIONS true');

for my $database (qw(shop postgres other))
{
	like($servers->error('node1', 'ALTER ROLE colocate_shop RENAME TO x', dbname => $database),
		qr/55006: cannot rename role "colocate_shop"/, "the link role is not renamed from $database");
	like($servers->error('node1', 'DROP ROLE alice, colocate_shop', dbname => $database),
		qr/55006: cannot drop role "colocate_shop"/, 'nor dropped');
}
is($servers->error('node1', 'CREATE ROLE colocate_fan; ALTER ROLE colocate_fan RENAME TO colocate_x; DROP ROLE colocate_x'),
	'', 'a role of a like name is');

for my $sql (
	(map { "ALTER ROLE colocate_shop $_" } 'NOLOGIN', q{PASSWORD 'x'}, 'PASSWORD NULL', 'CONNECTION LIMIT 5',
		q{VALID UNTIL '2040-01-01'}),
	(map { "REVOKE $_ ON DATABASE other, shop FROM alice, colocate_shop" } 'CONNECT', 'ALL'),
	(map { "ALTER DATABASE shop $_" } 'ALLOW_CONNECTIONS false', 'CONNECTION LIMIT 5'),
	'DROP OWNED BY colocate_shop')
{
	like($servers->error('node1', $sql, dbname => $_), qr/55006: cannot .*cluster "shop"/, "$sql, from $_")
	  for 'shop', 'postgres';
}
is(in_shop('node1', <<'SQL'), '', 'what shuts out no link is allowed');
ALTER ROLE colocate_shop LOGIN CONNECTION LIMIT -1 VALID UNTIL 'infinity';
ALTER DATABASE shop CONNECTION LIMIT -1;
ALTER DATABASE other CONNECTION LIMIT 5;
REVOKE CONNECT ON DATABASE shop FROM PUBLIC;
REVOKE TEMPORARY ON DATABASE shop FROM colocate_shop;
SQL

# Roles and the member's database belong to the server, but only that database reaches the other nodes.
my $MISSES = qr/0A000: .*would not reach the other nodes of cluster "shop"/s;
is(in_shop('node1', <<'SQL'), '', 'shared roles are made');
CREATE ROLE bob; CREATE ROLE staff ROLE bob; CREATE ROLE boss; CREATE ROLE tuner; CREATE ROLE guest;
ALTER DATABASE shop OWNER TO boss; GRANT SET ON PARAMETER fsync TO tuner; GRANT CREATE ON DATABASE shop TO guest;
SQL
$servers->query('node1', 'CREATE ROLE loner');
my $outsider = $servers->session('node1');
my @changes = (
	(map { "ALTER ROLE bob $_" } q{PASSWORD 'x'}, 'RENAME TO rob', 'SET work_mem = 99', 'IN DATABASE shop RESET ALL'),
	'ALTER ROLE CURRENT_USER NOREPLICATION', 'ALTER ROLE ALL SET work_mem = 99', 'DROP ROLE bob',
	q{COMMENT ON ROLE bob IS 'x'}, 'GRANT pg_monitor TO bob', 'GRANT staff TO loner', 'REVOKE staff FROM bob',
	'ALTER GROUP staff DROP USER bob', 'CREATE ROLE x IN ROLE staff', 'CREATE ROLE x ADMIN bob',
	'GRANT SET ON PARAMETER fsync TO PUBLIC', 'DROP OWNED BY tuner', 'DROP OWNED BY guest', 'REASSIGN OWNED BY boss TO loner',
	'ALTER DATABASE shop SET work_mem = 99', 'ALTER DATABASE shop OWNER TO bob', 'GRANT CREATE ON DATABASE shop TO bob');
like($outsider->error($_), $MISSES, "$_, from another database") for @changes;
is($outsider->error(<<'SQL'), '', 'what no other node has is changed freely');
ALTER ROLE loner PASSWORD 'x'; GRANT pg_monitor TO loner; GRANT SET ON PARAMETER fsync TO loner;
ALTER ROLE bob IN DATABASE other SET work_mem = 99; GRANT CREATE ON DATABASE other TO bob; DROP OWNED BY bob, loner;
DROP ROLE loner;
SQL
like($servers->error('node1', 'ALTER ROLE bob NOLOGIN', user => 'alice'), qr/42501/, 'rights are checked first');

# A second cluster, first on one of those servers and then on both.
$servers->query($_, 'CREATE DATABASE mall') for $servers->nodes;
my %mall = (dbname => 'mall');
$servers->query('node1', "CREATE EXTENSION colocate; SELECT colocate.init_cluster('mall', 'a', '${\ $servers->conninfo('node1')} dbname=mall')", %mall);
like($servers->error('node1', 'ALTER ROLE staff CREATEDB', %mall), $MISSES, 'nor does a cluster on fewer servers reach them');
$servers->query('node1', "SELECT colocate.add_node('b', '${\ $servers->conninfo('node2')} dbname=mall')", %mall);
$servers->query('node1', 'ALTER ROLE staff CREATEDB', %mall);
is($servers->query('node2', q{SELECT rolcreatedb FROM pg_roles WHERE rolname = 'staff'}), 't', 'one on the same servers does');
is($outsider->error('SET colocate.check_shared_roles = off; ALTER ROLE staff CREATEDB'), '', 'a superuser can see to it instead');
undef $outsider;

ok($servers->poll('node1', '\connect shop' . "\nSELECT count(*) FROM d", 1), 'the cluster works');
is(in_shop('node1', q{SELECT colocate.remove_node('b')}), '', 'a node is removed');
is(renamed('node2', 'shop', 'store'), '', 'and can then be renamed');
is($servers->error('node2', 'ALTER ROLE colocate_shop RENAME TO x'), '', 'as can its link role');

# A session joins a cluster and leaves, while the statement waits for it.
$servers->query('node2', 'CREATE DATABASE late');
$client = $servers->session('node2', dbname => 'late');
$client->query("BEGIN; CREATE EXTENSION colocate; SELECT colocate.init_cluster('late', 'a', '${\ $servers->conninfo('node2')}')");
my $renamer = $servers->session('node2');
$renamer->start('ALTER DATABASE late RENAME TO later');
$servers->poll('node2', q{SELECT count(*) = 1 FROM pg_locks WHERE classid = 'pg_database'::regclass AND mode = 'AccessExclusiveLock'});
$client->query('COMMIT');
undef $client;

# PostgreSQL waits for only five seconds.
like(($renamer->finish)[1], qr/0A000: cannot rename database "late"|55006/, 'a database that joins meanwhile keeps its name');

done_testing();
