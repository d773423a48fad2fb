-- colocate.verify() finds each kind of fault, planted here behind the extension's back.
SET colocate.show_leaves = on;
ALTER DATABASE postgres SET colocate.show_leaves = on;
CREATE ZONE z WITH replicas = 2, partitions = 3;
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE TABLE d (k int PRIMARY KEY, v text, m mood[]) ZONE z;
CREATE TABLE parent (id int, home int, PRIMARY KEY (id, home)) COLOCATE BY (home) ZONE z;
CREATE TABLE child (p bigint) COLOCATE BY (p) REFERENCES parent (id) ZONE z;
INSERT INTO d SELECT i, repeat('v', i * 500), '{low, high}' FROM generate_series(1, 20) i;
ALTER TABLE d ADD later int DEFAULT 5;
INSERT INTO parent SELECT i, i + 100 FROM generate_series(1, 20) i;
INSERT INTO child SELECT generate_series(1, 30);
INSERT INTO child VALUES (NULL);

-- Runs a statement on this node's leaves of a table, or on one of them.
CREATE PROCEDURE on_leaves(tab name, statement text, part text DEFAULT '%') LANGUAGE plpgsql AS $$
DECLARE
    leaf regclass;
BEGIN
    FOR leaf IN SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                WHERE relname LIKE tab AND relkind = 'r' AND nspname SIMILAR TO 'pg_colocate_[0-9]+\_' || part
    LOOP
        EXECUTE format(statement, leaf);
    END LOOP;
END $$;
CREATE FUNCTION first_leaf(name) RETURNS oid
    RETURN (SELECT oid FROM pg_class
            WHERE relname = $1 AND relnamespace::regnamespace::text LIKE 'pg\_colocate%\_0');
\set faults 'SELECT * FROM colocate.verify() ORDER BY 1, 2, 3, 4, 5'

SELECT partition, node, role FROM colocate.placements WHERE zone = 'z' ORDER BY 1, 2;
:faults;

-- A transaction's own writes are no fault, although backups get them late.
BEGIN;
UPDATE d SET v = 'new';
UPDATE parent SET home = home + 1;
:faults;
ROLLBACK;

-- Replicas
BEGIN;
CALL on_leaves('d', 'UPDATE %1$s SET m = ''{high, low}'' WHERE k = (SELECT min(k) FROM %1$s)', '0');
CALL on_leaves('d', 'DELETE FROM %1$s WHERE k = (SELECT min(k) FROM %1$s)', '2');
:faults;
ROLLBACK;

-- A row away from its hash, a chained one with a NULL key too
BEGIN;
CALL on_leaves('d', 'INSERT INTO %s VALUES (100)');
CALL on_leaves('child', 'INSERT INTO %s VALUES (NULL)');
SELECT * FROM colocate.verify() WHERE fault <> 'replicas differ' ORDER BY 1, 2, 3, 4, 5;
CALL on_leaves('d', 'INSERT INTO %s SELECT generate_series(101, 400)', '0');
SELECT count(*), min(detail) FILTER (WHERE detail LIKE 'and %')
FROM colocate.verify() WHERE (fault, object, partition) = ('misplaced row', 'public.d', 0);
ROLLBACK;

-- Chains.  Partition 0 has its primary here.
\set chain_faults 'SELECT * FROM colocate.verify() WHERE fault <> ''replicas differ'' ORDER BY 1, 2, 3, 4, 5'
BEGIN;
CALL on_leaves('child', 'INSERT INTO %s VALUES (4), (5), (6), (99)', '0');
:chain_faults;
ROLLBACK;
BEGIN;
CALL on_leaves('parent', 'INSERT INTO %1$s SELECT i, min(home) FROM %1$s, generate_series(4, 5) i GROUP BY i', '0');
:chain_faults;
ROLLBACK;
BEGIN;
CALL on_leaves('directory%', 'DELETE FROM %s WHERE key1 < 9', '0');
:chain_faults;
ROLLBACK;
BEGIN;
CALL on_leaves('directory%', 'UPDATE %s SET partition = partition + 1 WHERE key1 < 9', '0');
:chain_faults;
ROLLBACK;

-- Leaves
BEGIN;
UPDATE pg_attribute SET atttypid = 'varchar'::regtype WHERE (attrelid, attname) = (first_leaf('d'), 'v');
UPDATE pg_index SET indisvalid = false WHERE indexrelid = first_leaf('parent_pkey');
:faults;
ROLLBACK;
BEGIN;
DELETE FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid IN (first_leaf('child'), first_leaf('d_pkey'))
    AND refobjid IN ('child'::regclass, 'd_pkey'::regclass);
:faults;
ROLLBACK;

-- Catalogs and definitions
BEGIN;
DELETE FROM colocate.replica WHERE (zone, node, is_primary) = (2, 0, false);
UPDATE colocate.zone SET replicas = 3 WHERE name = 'z';
:faults;
ROLLBACK;
BEGIN;
UPDATE pg_enum SET enumsortorder = -1 WHERE enumlabel = 'high';
UPDATE pg_class SET relacl = acldefault('r', relowner) || '=r/postgres'::aclitem WHERE oid = 'd'::regclass;
:faults;
ROLLBACK;

\c :node2
:faults;

CREATE ROLE alice LOGIN PASSWORD :'password';
\c - alice
:faults;
