# Each database with the extension has a worker, which is in nobody's way.
use strict;
use warnings;
use Test::More;
use TestCluster;

my $cluster = TestCluster->new(nodes => 1);
my $worker = "pg_stat_activity WHERE backend_type = 'colocate worker' AND datname = 'other'";
my $runs = "SELECT count(*) = 1 FROM $worker";

$cluster->query('node1', 'CREATE DATABASE other');
$cluster->query('node1', 'CREATE EXTENSION colocate', dbname => 'other');
$cluster->restart('node1');
ok($cluster->poll('node1', $runs), 'it starts with the server');

$cluster->query('node1', "SELECT pg_terminate_backend(pid, 60000) FROM $worker");
ok($cluster->poll('node1', $runs), 'it comes back when it is ended');

is($cluster->error('node1', 'CREATE DATABASE copied TEMPLATE other'), '', 'it lets a copy be made');
ok($cluster->poll('node1', $runs), 'and comes back afterwards');

is($cluster->error('node1', 'DROP DATABASE other'), '', 'it lets the database be dropped');

done_testing();
