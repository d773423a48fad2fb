-- The new syntax: what it becomes, where errors point, and what it leaves alone.
\pset format unaligned
\pset tuples_only on

-- Zones, in both spellings
CREATE ZONE Plain;
CREATE ZONE IF NOT EXISTS Keyed WITH REPLICAS=2, Partitions = +7, STORAGE_PROFILES='default';
CREATE ZONE IF NOT EXISTS keyed;
create zone "Bracketed" (replicas 2, partitions 7) storage profiles['default'];
CREATE ZONE public.everywhere WITH replicas = ALL;
CREATE ZONE U&"caf!0065" UESCAPE '!' /* ; */ (REPLICAS ALL);
CREATE ZONE habit WITH (partitions = '3');
SELECT name, partitions, replicas FROM colocate.zone WHERE NOT is_default ORDER BY id;
DROP ZONE"Bracketed";
DROP ZONE IF EXISTS "Bracketed";

-- Table clauses, in any order and among PostgreSQL's
CREATE TABLE a (x int, "Y y" int) COLOCATE BY ("Y y", X) ZONE keyed;
CREATE TABLE b (x int, y int) ZONE keyed WITH (fillfactor = 70) COLOCATE (y);
CREATE TABLE IF NOT EXISTS public.zone (zone int, colocate int) ZONE DEFAULT COLOCATE BY (zone);
CREATE TABLE parent (id int, home int, PRIMARY KEY (id, home)) COLOCATE BY (home) ZONE keyed;
CREATE TABLE linked (p int) COLOCATE BY (p) REFERENCES public.Parent (ID) ZONE keyed;
CREATE TABLE hashed (parent_id int) COLOCATE BY HASH (parent_id) ZONE keyed;
CREATE TABLE before_query (k, v) ZONE keyed COLOCATE BY (v) AS SELECT 1, 2;
CREATE TABLE after_query AS SELECT 1 AS k, now() AT TIME ZONE 'UTC' AS zone FROM parent
    COLOCATE BY (k) ZONE keyed WITH NO DATA;
CREATE TABLE after_table AS SELECT * FROM before_query ZONE keyed COLOCATE (k);
SELECT name, zone, colocate_by, parent, parent_columns FROM colocate.tables ORDER BY name::text;
SELECT reloptions FROM pg_class WHERE oid = 'b'::regclass;

-- Several statements in a string are one transaction, and each reaches the nodes by its own text.
CREATE ZONE "ünï" \; CREATE TABLE c (k int, v int) ZONE "ünï" COLOCATE BY (k) \; ALTER TABLE c ADD w int;
CREATE ZONE undone \; SELECT 1 / 0;
\c :node3
SELECT attname FROM pg_attribute WHERE attrelid = 'c'::regclass AND attnum > 0;
SELECT count(*) FROM colocate.zone WHERE name = 'undone';

-- What PostgreSQL accepts keeps its meaning, even beside new syntax.
CREATE ZONE beside \;
CREATE TABLE alias1 AS SELECT * FROM (VALUES (1)) colocate (k) \;
CREATE TABLE alias2 AS SELECT now() AT TIME ZONE utc FROM (VALUES ('UTC')) zone (utc);
SELECT count(*) FROM colocate.tables WHERE name::text LIKE 'alias%';

-- Errors point into the text that was sent.
CREATE ZONE;
CREATE ZONE z WITH replicas 2;
CREATE ZONE z (replicas = 2);
CREATE ZONE z (replicas 2) WITH partitions = 3;
CREATE ZONE z STORAGE PROFILES 'default';
CREATE ZONE z WITH replicas = 2,;
DROP ZONE a, b;
CREATE TABLE t (k int) COLOCATE BY k;
CREATE TABLE t (k int) COLOCATE BY ();
CREATE TABLE t (k int) ZONE 'keyed';
CREATE TABLE t (k int) ZONE keyed ZONE keyed;
CREATE TABLE t (k int) ZONE "ünï" nonsense;
CREATE TABLE t ZONE "ünï" COLOCATE BY (k) AS SELECT nonsense AS k;
CREATE TABLE t AS SELECT 1 AS k COLOCATE BY (k) WHERE true;
DROP ZONE IF EXISTS "ééé" \; SELECT nonsense;
CREATE PROCEDURE p() BEGIN ATOMIC SELECT 1; DROP ZONE z; END;

-- The scanner's notices come once.
CREATE ZONE a234567890123456789012345678901234567890123456789012345678901234;

-- colocate.ddl() is for PL/pgSQL, whose statements take another route to the parser.
DO $$ BEGIN EXECUTE 'CREATE ZONE from_code'; END $$;
DO $$ BEGIN
    PERFORM colocate.ddl('CREATE ZONE from_code; CREATE TABLE d (k int PRIMARY KEY) ZONE from_code');
END $$;
SELECT zone FROM colocate.tables WHERE name = 'd'::regclass;
SELECT colocate.ddl('DROP TABLE d; DROP ZONE from_code CASCADE');
SELECT colocate.ddl('DROP TABLE d; COMMIT');
SELECT colocate.ddl('SELECT 1');
SELECT colocate.ddl($$CREATE ZONE z WITH storage_profiles = 'default$$);

-- PostgreSQL's own syntax errors are unchanged.  EXECUTE shows what its parser alone says.
CREATE FUNCTION pg_temp.error_of(statement text, extended bool) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    IF extended THEN
        PERFORM colocate.ddl(statement);
    ELSE
        EXECUTE statement;
    END IF;
    RAISE 'accepted';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
SELECT pg_temp.error_of(s, true), pg_temp.error_of(s, true) = pg_temp.error_of(s, false)
FROM unnest(ARRAY[
    'SELEC 1; CREATE ZONE z WITH',
    $$SELEC 1; SELECT 'open$$,
    $$SELEC E'\xff'$$,
    'CREATE TABLE t (k int,, v int) ZONE',
    'CREATE TABLE t (k int, zone text[',
    'CREATE TABLE t (k int) TABLESPACE zone nonsense',
    'CREATE TABLE t AS SELECT now() AT TIME ZONE utc WITH',
    'CREATE VIEW v AS SELECT 1 AS k ZONE z']) s;

-- Random token sequences, from a fixed seed, end in an ordinary error: at the latest, at the SELECT.
SELECT setseed(0.5);
SET client_min_messages = warning;
WITH words (w) AS (
    SELECT string_to_array(
        $$ZONE ZONE COLOCATE BY HASH REFERENCES WITH AS SELECT IF NOT EXISTS ALL REPLICAS STORAGE
          PROFILES DATA ( ( ) ) (k) [ ] , . = - ; ; k z "é" 'é' U&"\z" U&'a' UESCAPE 1 ' /* DROP$$, ' ')
), statements (s) AS (
    SELECT (ARRAY['CREATE ZONE ', 'DROP ZONE ', 'CREATE TABLE t (k int) ', 'CREATE TABLE t '])[i % 4 + 1] ||
           (SELECT string_agg(w[1 + floor(random() * cardinality(w))], ' ' ORDER BY j)
            FROM generate_series(0, i % 7) j) || '; SELECT'
    FROM words, generate_series(1, 4000) i
)
SELECT count(*), count(*) FILTER (WHERE pg_temp.error_of(s, true) !~ '^(42601|0A000|22)') FROM statements;

-- Long input is read in one go.
SELECT pg_temp.error_of(repeat('CREATE TABLE t (k int) ZONE z; DROP ZONE z; ', 10000) || 'SELECT', true);
SELECT pg_temp.error_of('CREATE TABLE t AS SELECT ' || repeat('zone colocate (', 100000), true);
