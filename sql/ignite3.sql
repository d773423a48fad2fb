-- Ignite 3's zones, table clauses, types, indexes and EXPLAIN.
\pset format unaligned
\pset tuples_only on

-- Zone statements have tags of their own, and the statements around them keep theirs.
\set QUIET off
CREATE ZONE orchard (PARTITIONS 6, REPLICAS 2) \; SET work_mem = '4MB' \; CREATE ZONE spare;
ALTER ZONE spare RENAME TO "Spare";
DROP ZONE "Spare" \; SELECT 1 / 0;
CALL colocate.zone_ddl('create'::text, 'called', false, '{}');
DROP ZONE called;
\set QUIET on

-- Options that change nothing, options that mean nothing, and options that cannot change
CREATE ZONE calm (AUTO SCALE OFF, NODES FILTER '$..*', CONSISTENCY MODE 'STRONG_CONSISTENCY');
CREATE ZONE loud (REPLICAS 3, QUORUM SIZE 2, CONSISTENCY MODE 'HIGH_AVAILABILITY',
                  DISTRIBUTION ALGORITHM 'rendezvous');
CREATE ZONE z (CONSISTENCY MODE 'eventual');
ALTER ZONE orchard SET REPLICAS 2;
ALTER ZONE orchard SET replicas = 2, data_nodes_auto_adjust_scale_up = 2147483647;
ALTER ZONE orchard SET (REPLICAS 2, AUTO SCALE DOWN OFF);
ALTER ZONE orchard SET (PARTITIONS 7);
ALTER ZONE orchard SET storage_profiles = 'default';
ALTER ZONE orchard SET colour = 'red';
ALTER ZONE orchard SET REPLICAS 2, PARTITIONS 6;
ALTER ZONE orchard OWNER TO postgres;
ALTER ZONE IF EXISTS absent SET REPLICAS 2;
ALTER ZONE absent SET DEFAULT;

-- Renaming, and the default zone
CREATE TABLE early (k int PRIMARY KEY) COLOCATE BY (k);
ALTER ZONE calm RENAME TO orchard;
ALTER ZONE calm RENAME TO still;
ALTER ZONE still SET DEFAULT;
ALTER ZONE still SET DEFAULT;
\c :node2
CREATE TABLE late (k int PRIMARY KEY) COLOCATE BY (k);
SELECT colocate.rename_zone('still', 'quiet'), colocate.set_default_zone('Default');
SELECT t.name, t.zone, z.is_default_zone FROM system.tables t JOIN system.zones z USING (zone_id)
ORDER BY t.id;
CREATE ROLE alice;
SET ROLE alice;
ALTER ZONE orchard RENAME TO hers;
ALTER ZONE orchard SET DEFAULT;
RESET ROLE;

-- Table clauses, old and new
CREATE TABLE tree (TreeId INT, "Plot" INT, PRIMARY KEY USING HASH (TreeId, "Plot"))
    STORAGE PROFILE 'default' ZONE orchard COLOCATE ("Plot");
CREATE TABLE old1 (a INT, b INT, PRIMARY KEY (a, b)) COLOCATE BY (b) WITH PRIMARY_ZONE = 'ORCHARD';
CREATE TABLE old2 (a INT, b INT, PRIMARY KEY (a, b))
    WITH primary_zone = Orchard, STORAGE_PROFILE = 'default', COLOCATION_COLUMNS = 'B, a';
CREATE TABLE old3 (a INT, b INT, PRIMARY KEY (a, b)) WITH COLOCATE_BY = (b);
CREATE TABLE old4 (a INT PRIMARY KEY) WITH replicas = 2, partitions = 3;
CREATE TABLE sorted (a INT, b INT, CONSTRAINT pk PRIMARY KEY USING SORTED (a DESC NULLS LAST, b ASC))
    ZONE orchard WITH (MIN STALE ROWS 100, STALE ROWS FRACTION 0.5);
SELECT name, zone, colocate_by FROM colocate.tables WHERE name::text !~ 'early|late' ORDER BY name::text;
SELECT reloptions FROM pg_class WHERE relname = 'sorted' AND relnamespace = 'public'::regnamespace;
CREATE TABLE t (a INT PRIMARY KEY) ZONE orchard STORAGE PROFILE fast;
CREATE TABLE t (a INT PRIMARY KEY) ZONE orchard STORAGE PROFILE 'fast';
CREATE TABLE t (a INT PRIMARY KEY) WITH PRIMARY_ZONE = 'orchard', replicas = 3;

-- Types.  A name that exists keeps its meaning, and an ordinary table gets none of this.
CREATE DOMAIN clob AS varchar(9);
CREATE TABLE kinds (
    id UUID DEFAULT RAND_UUID PRIMARY KEY, a TINYINT, b INT(11), c DOUBLE, d LONG[], e STRING,
    f VARBINARY(8), g BINARY VARYING(8), h TIMESTAMP(3) WITH LOCAL TIME ZONE, i CLOB,
    j DECIMAL(9,2) NOT NULL DEFAULT 0, k VARCHAR(20), l VARCHAR, m DOUBLE PRECISION) ZONE orchard;
ALTER TABLE kinds ADD n SHORT, ALTER a TYPE LONG;
INSERT INTO kinds DEFAULT VALUES RETURNING id IS NOT NULL;
\c :node3
SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
FROM pg_attribute WHERE attrelid = 'kinds'::regclass AND attnum > 0;
CREATE TABLE t (a DOUBLE);
CREATE TABLE t (a INT(11));
SET colocate.default_zone = orchard;
CREATE TABLE implied (a INT(11) PRIMARY KEY, b DOUBLE);
RESET colocate.default_zone;

-- Indexes
CREATE INDEX one ON kinds USING HASH (b);
CREATE INDEX two ON kinds USING HASH (b, c);
CREATE INDEX three ON kinds USING SORTED (b DESC, c NULLS FIRST);
CREATE INDEX CONCURRENTLY four ON kinds USING SORTED (e);
CREATE TABLE ordinary (a int);
CREATE INDEX ON ordinary USING SORTED (a);
\c :node1
SELECT index_name, type, columns FROM system.indexes WHERE table_name = 'KINDS' ORDER BY index_id;

-- EXPLAIN
SET enable_indexscan = off;
SET enable_bitmapscan = off;
CREATE FUNCTION mapping(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    line text;
BEGIN
    FOR line IN EXECUTE 'EXPLAIN (MAPPING, COSTS OFF) ' || query LOOP
        IF line ~ 'Exchange|Fragment|Execution Nodes|Zone:|Mapping' THEN
            RETURN NEXT trim(line, ' ->');
        END IF;
    END LOOP;
END $$;
SELECT mapping('SELECT * FROM tree JOIN old4 ON a = TreeId') ORDER BY 1;
SELECT mapping('UPDATE tree SET TreeId = 1 WHERE "Plot" = 7');
SELECT node, partition FROM colocate.placements
WHERE zone = 'orchard' AND role = 'primary' AND partition = colocate.partition_of('tree', 7);
CREATE ZONE everywhere (REPLICAS ALL);
CREATE TABLE variety (k int PRIMARY KEY) ZONE everywhere;
SELECT mapping('SELECT * FROM variety');
\o | sed 's/  (cost=.*//'
EXPLAIN PLAN FOR SELECT * FROM tree;
EXPLAIN MAPPING FOR SELECT * FROM tree;
\o
EXPLAIN PLAN FOR SELECT nonsense;

SELECT * FROM colocate.verify();
