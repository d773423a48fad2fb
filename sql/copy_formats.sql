-- COPY reads and writes the files that it does for an ordinary table.
CREATE ZONE z WITH PARTITIONS = 5, REPLICAS = 2;
CREATE ZONE whole WITH REPLICAS = ALL;
CREATE TABLE hashed (k int PRIMARY KEY, v text NOT NULL DEFAULT 'unset',
                     twice int GENERATED ALWAYS AS (2 * k) STORED) ZONE z;
CREATE TABLE replicated (LIKE hashed INCLUDING ALL) ZONE whole;
CREATE TABLE parent (k int, g int) COLOCATE BY (g) ZONE z;
CREATE TABLE chained (LIKE hashed INCLUDING ALL) COLOCATE BY (k) REFERENCES parent (k) ZONE z;

-- For a table with such a sequence, the extension sets COPY up itself.
CREATE TABLE numbered (LIKE hashed INCLUDING ALL, n int GENERATED ALWAYS AS IDENTITY) ZONE z;
INSERT INTO parent SELECT i, -i FROM generate_series(1, 3) i;
CALL test.make_plain_copies();

CREATE FUNCTION path() RETURNS text RETURN current_setting('data_directory') || '/input';

CREATE FUNCTION load(target text, clauses text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    count int8;
    rows text;
    detail text;
    context text;
BEGIN
    EXECUTE format('TRUNCATE %s', target);
    EXECUTE format('COPY %s (k, v) FROM %L %s', target, path(), clauses);
    GET DIAGNOSTICS count = ROW_COUNT;
    EXECUTE format('SELECT json_agg((k, v, twice)::text ORDER BY k) FROM %s', target) INTO rows;
    RETURN concat_ws(' ', count, rows);
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
    RETURN concat_ws(' | ', SQLSTATE, SQLERRM, substring(context FROM '^(.*?)\nSQL statement "COPY'));
END $$;

-- The first table's outcome, if every table has that of its ordinary twin.
CREATE FUNCTION try(content bytea, clauses text DEFAULT '') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    object oid := lo_from_bytea(0, content);
BEGIN
    PERFORM lo_export(object, path()), lo_unlink(object);
    RETURN (SELECT coalesce(string_agg(format('DIFFERENT: %s, not %s', ours, theirs), E'\n')
                                FILTER (WHERE ours IS DISTINCT FROM theirs),
                            min(ours) FILTER (WHERE t = 'hashed'))
            FROM unnest('{hashed, replicated, chained, numbered}'::text[]) t,
                load('public.' || t, clauses) ours, load('plain.' || t, clauses) theirs);
END $$;

\pset format unaligned
\pset tuples_only on

SELECT try(E'1\tone\r\n2\ttwo\r\n3\tlast');
SELECT try(E'1\tone\n2\ttwo\r\n');
SELECT try(E'1\tone\n\\134.\n2\tafter the end\n');
SELECT try(E'1\tone\n\n');
SELECT try(E'1\tone\n2\ttwo\tthree\n');
SELECT try(E'1\tone\n2\t\\134N\n');
SELECT try(E'k;v\n1;"a\nb"\n2;"say ""hi"""\n3;\n', $$(FORMAT csv, DELIMITER ';', HEADER MATCH, FORCE_NOT_NULL (v))$$);
SELECT try(E'v,k\none,1\n', '(FORMAT csv, HEADER MATCH)');
SELECT try(E'1,"a\nb"\nx,c\n', '(FORMAT csv)');
SELECT try(E'1,a\n2,"open\n3,c\n', '(FORMAT csv)');
SELECT try(E'1,caf\\351\n2,\\200\n', $$(FORMAT csv, ENCODING 'WIN1252')$$) = U&'2 ["(1,caf\00E9,2)", "(2,\20AC,4)"]';
SELECT try(E'1,a\n2,caf\\351\n', $$(FORMAT csv, ENCODING 'UTF8')$$);
SELECT try(E'1,a\n2,b\n3,c\n4,d\n', '(FORMAT csv) WHERE k % 2 = 0');
SELECT try(E'1,a\n', '(FORMAT binary)');

-- Only the comparison is shown where versions differ, or an older one lacks the option.
SET client_min_messages = warning;
SELECT clauses, try(content, clauses) NOT LIKE 'DIFFERENT%' AS same
FROM (VALUES (E'1,a\n2,D\n'::bytea, $$(FORMAT csv, DEFAULT 'D')$$),
             (E'1,a\nx,b\n3,c\n', '(FORMAT csv, ON_ERROR ignore, LOG_VERBOSITY verbose)'),
             (E'1,a\nx,b\n1,c\n2,d\n', '(FORMAT csv, ON_ERROR ignore)'),
             (E'1,a\nx,b\ny,c\n', '(FORMAT csv, ON_ERROR ignore, REJECT_LIMIT 1)'),
             (E'1,a\n\\134.\n2,b\n', '(FORMAT csv)'),
             (E'1,a\n', '(FORMAT csv) WHERE twice > 0'),
             (E'1,a\n', '(FORMAT csv) WHERE hashed IS NOT NULL'),
             (E'1,a\n', '(FORMAT csv) WHERE xmin IS NOT NULL'),
             (E'1,a\n', '(FORMAT csv) WHERE k IN (SELECT 1)'),
             (E'1,a\n', '(FORMAT csv) WHERE k'),
             (E'1,a\n', '(FORMAT csv) WHERE null'),
             (E'1,a\n', '(FORMAT nonsense)')) cases (content, clauses);
RESET client_min_messages;

-- FREEZE has its usual conditions.
COPY hashed FROM stdin (FREEZE);
1	one
\.
BEGIN;
TRUNCATE hashed;
COPY hashed FROM stdin (FREEZE);
1	one
2	two
\.
COMMIT;
SELECT * FROM hashed ORDER BY k;

-- COPY TO writes the same lines, in some order.
CREATE TABLE varied (k int, gone int, t text, f float8, at timestamptz, b bytea, j jsonb, a text[],
                     twice int GENERATED ALWAYS AS (2 * k) STORED) COLOCATE BY (k) ZONE z;
ALTER TABLE varied DROP gone;
INSERT INTO varied
SELECT nullif(i, 9), (ARRAY['', NULL, E'a\tb', '"', '\.', U&'caf\00E9', repeat('long', 9000)])[i % 7 + 1], 1.0 / i,
       '2020-01-01'::timestamptz + i * interval '1 hour', '\x00ff', '{"a": [1]}', '{x, "y z"}'
FROM generate_series(1, 20) i;
ALTER TABLE varied ADD later int DEFAULT 5;
CALL test.make_plain_copies();

CREATE FUNCTION dump(source text, options text) RETURNS bytea LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('COPY %s TO %L (%s)', source, path(), options);
    RETURN pg_read_binary_file(path());
END $$;
CREATE FUNCTION sorted_lines(content bytea) RETURNS text[]
    RETURN (SELECT array_agg(line ORDER BY line) FROM string_to_table(encode(content, 'escape'), E'\n') line);

SET DateStyle = 'German';
SET TimeZone = 'Asia/Tokyo';
SELECT options, sorted_lines(dump('public.varied' || columns, options)) =
                sorted_lines(dump('plain.varied' || columns, options))
FROM (VALUES ('', 'FORMAT text'), ('', 'FORMAT csv, HEADER, FORCE_QUOTE *'),
             (' (t, k)', $$FORMAT csv, NULL 'none', ENCODING 'LATIN1'$$)) cases (columns, options);

SELECT length(dump('plain.varied', 'FORMAT binary')) = length(dump('public.varied', 'FORMAT binary'));
TRUNCATE plain.varied;
DO $$ BEGIN EXECUTE format('COPY plain.varied FROM %L (FORMAT binary)', path()); END $$;
SELECT test.compare('SELECT * FROM varied');
SELECT * FROM colocate.verify();
