-- Stored rows depend on these numbers.  If they change, so must the catalog's format.
CREATE ZONE few WITH PARTITIONS = 31;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE DOMAIN code AS varchar(3);

-- The partitions of some values, as the key of a table that exists only meanwhile.
CREATE FUNCTION partitions(type text, VARIADIC keys text[]) RETURNS int[] LANGUAGE plpgsql AS $$
DECLARE
    key text;
    partition int;
    result int[];
BEGIN
    EXECUTE format('CREATE TABLE t (k %s) WITH (colocate.zone = few, colocate.by = k)', type);
    FOREACH key IN ARRAY keys LOOP
        EXECUTE format('SELECT colocate.partition_of(''t'', %L)', key) INTO partition;
        result := result || partition;
    END LOOP;
    DROP TABLE t;
    RETURN result;
END $$;

SELECT type, keys, partitions(type, VARIADIC keys) FROM (VALUES
    ('int2', '{0, 1, -1, 32767, NULL}'::text[]),
    ('int8', '{0, 1, -1, 32767, NULL, 9000000000}'),
    ('numeric', '{0, 1.5, 1.500, 120, NaN}'),
    ('numeric(3, -1)', '{115, 120}'),
    ('float8', '{0, -0, 1.5, NaN}'),
    ('text', '{"", sad, glad, "NL", "NL "}'),
    ('code', '{"", sad}'),
    ('char(3)', '{"NL", "NL "}'),
    ('mood', '{sad, glad}'),
    ('uuid', '{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}'),
    ('date', '{2024-02-29}'),
    ('timestamptz', '{2024-02-29 12:00+00, 2024-02-29 21:00+09}'),
    ('int[]', '{"{1,2}", "{2,1}"}'),
    ('int4range', '{"[1,3)", "[1,2]"}'),
    ('jsonb', '{"[1, true]"}')) AS v (type, keys);

-- Several columns, in the key's order
CREATE TABLE pair (a int, b bigint) COLOCATE BY (b, a) ZONE few;
SELECT colocate.partition_of('pair', 1, 2), colocate.partition_of('pair', 2, 1),
       colocate.partition_of('pair', NULL, 1), colocate.partition_of('pair', 1, NULL),
       colocate.partition_of('pair', 1::int2, 2.0);

-- An enum's OIDs differ between nodes, but not its partitions.
CREATE TABLE moods (k mood) COLOCATE BY (k) ZONE few;
\c :node2
SELECT k, colocate.partition_of('moods', k) FROM unnest(enum_range(NULL::mood)) k;
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';

-- Consecutive keys spread evenly.
SELECT count(*) AS partitions, max(n) < 1.3 * min(n) AS even
FROM (SELECT count(*) AS n FROM generate_series(1, 31000) k
      GROUP BY colocate.partition_of('pair', k, 7)) s;

-- Bad input
SELECT colocate.partition_of('pair', 1);
SELECT colocate.partition_of('pair', 1, true);
SELECT colocate.partition_of('pair', 1, 'one');
SELECT colocate.partition_of('pg_class', 1);
CREATE TYPE two AS (a int, b int);
CREATE TABLE t (k json) COLOCATE BY (k);
CREATE TABLE t (k regclass) COLOCATE BY (k);
CREATE TABLE t (k mood[]) COLOCATE BY (k);
CREATE TABLE t (k two) COLOCATE BY (k);
