# Nothing depends on the order in which a catalog's rows are stored, which VACUUM and updates change.
use strict;
use warnings;
use File::Basename qw(dirname);
use Test::More;
use TestCluster qw(run_program slurp);

my $cluster  = TestCluster->new;
my $newcomer = TestCluster->new(nodes => 1, join => 0);

$cluster->query('node1', 'CREATE ROLE alice; GRANT CREATE ON DATABASE postgres TO alice');
$cluster->query('node1', slurp(dirname(__FILE__) . '/dump/cluster.sql'));
$cluster->query(
	'node1', q{
	CREATE ROLE bob IN ROLE alice; CREATE ROLE carol IN ROLE alice, bob;
	CREATE DOMAIN small AS int CHECK (VALUE > 0) CHECK (VALUE < 99);
	CREATE TABLE parts (k int PRIMARY KEY, a serial, b serial, s small, artist int, album int,
						CHECK (a > 0), UNIQUE (k, a) DEFERRABLE) COLOCATE BY (k);
	CREATE INDEX ON parts (a);
	CREATE INDEX ON parts ((1));
	CREATE STATISTICS parts_stats ON a, b FROM parts;
	CREATE RULE parts_rule AS ON DELETE TO parts WHERE false DO INSTEAD NOTHING;
	CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
	CREATE CONSTRAINT TRIGGER forward AFTER INSERT ON parts FROM country FOR EACH ROW EXECUTE FUNCTION nothing();
	CREATE CONSTRAINT TRIGGER back AFTER INSERT ON country FROM parts FOR EACH ROW EXECUTE FUNCTION nothing();
	INSERT INTO parts (k, artist, album) VALUES (1, -1, -1)});

# The rows that were written since initdb change places, first with last.
sub reverse_catalogs
{
	my ($node) = @_;
	return $cluster->query(
		$node, q{
		SET colocate.show_leaves = on;
		DO $$
		DECLARE
			catalog text;
		BEGIN
			FOREACH catalog IN ARRAY '{pg_depend, pg_shdepend, pg_class, pg_attribute, pg_attrdef, pg_index,
					pg_constraint, pg_trigger, pg_rewrite, pg_policy, pg_type, pg_enum, pg_proc, pg_namespace,
					pg_sequence, pg_statistic_ext, pg_auth_members, pg_seclabel, pg_description,
					colocate.zone, colocate.member, colocate.replica, colocate.target, colocate.dist_table,
					colocate.shared_object, colocate.route}'::text[]
			LOOP
				EXECUTE format('WITH gone AS (DELETE FROM %1$s t WHERE xmin::text::int8 > %2$s
											  RETURNING ctid AS place, t AS whole)
								INSERT INTO %1$s SELECT (whole).* FROM gone ORDER BY place DESC',
							   catalog, (SELECT xmin::text::int8 - 1 FROM pg_extension WHERE extname = 'colocate'));
			END LOOP;
		END $$});
}

sub dumped
{
	my (undef, $text) =
	  run_program($cluster->program('pg_dump'), '--schema-only', '--dbname', $cluster->conninfo('node1'));
	return [ grep { !/^\\(un)?restrict/ } split /\n/, $text ];
}

# For each leaf of an index, whether its tie to the shell's index is stored before that to its table.
my $SHELL_FIRST = q{
	SELECT DISTINCT tie.ctid < own.ctid FROM pg_depend tie JOIN pg_depend own USING (classid, objid)
	WHERE tie.refobjid = 'parts_a_idx'::regclass AND own.refobjsubid > 0};
my $KEYS = 'ALTER TABLE parts ADD CONSTRAINT one FOREIGN KEY (artist) REFERENCES z_artist,
							  ADD CONSTRAINT two FOREIGN KEY (album) REFERENCES record';

my $before = dumped();
reverse_catalogs('node1');
like($cluster->query('node1', $SHELL_FIRST), qr/t/, 'the rows of pg_depend have changed places');
is($cluster->query($_, 'SELECT * FROM colocate.verify()'), '', "$_ finds the nodes alike") for qw(node1 node2);
is_deeply(dumped(), $before, 'a dump is the same');

for my $node (qw(node1 node2))
{
	is( $cluster->error(
			$node, "ALTER TABLE parts ADD from_$node serial; ALTER TABLE country ADD from_$node int;
					ALTER INDEX parts_a_idx SET (fillfactor = 80); ALTER TABLE parts ALTER b TYPE int8;
					ALTER TRIGGER forward ON parts RENAME TO ahead; ALTER TRIGGER ahead ON parts RENAME TO forward"),
		'', "DDL from $node has the same outcome everywhere");
	like($cluster->error($node, $KEYS), qr/23503.*"one"/, 'the first of two violated keys is named');
}

is($cluster->error('node1', "SELECT colocate.add_node('node4', '" . $newcomer->conninfo('node1') . "')"),
	'', 'a node is added');
is($newcomer->query('node1', 'SELECT * FROM colocate.verify()'), '', 'and is like the others');
is($cluster->error('node1', q{SELECT colocate.undistribute('"It''s"."By Genre"'); DROP TABLE parts CASCADE}),
	'', 'tables are made local, and dropped');
is($cluster->query('node1', 'SELECT * FROM colocate.verify()'), '', 'on every node');

done_testing();
