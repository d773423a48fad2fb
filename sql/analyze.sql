-- ANALYZE gives every node the statistics that one server would have.
CREATE ZONE z WITH replicas = 2, partitions = 6;
CREATE TYPE mood AS ENUM ('low', 'fine', 'high');
CREATE TABLE d (gone int, k int PRIMARY KEY, few int, twin int, m mood, tags int[], note text) ZONE z;
ALTER TABLE d DROP gone;
CREATE INDEX d_expression ON d ((k % 10)) WHERE few = 0;
CREATE STATISTICS d_twins (ndistinct) ON few, twin FROM d;
INSERT INTO d SELECT i, i % 4, i % 4, (enum_range(NULL::mood))[1 + i % 7 / 3], ARRAY[i % 3, 9],
                     CASE WHEN i % 5 > 0 THEN 'note ' || i % 500 END
FROM generate_series(1, 6000) i;

CREATE FUNCTION estimate(query text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN plan->0->'Plan'->>'Plan Rows';
END $$;

-- Before any ANALYZE the estimate follows the leaves' size.
SELECT estimate('TABLE d') BETWEEN 3000 AND 12000 AS sane, reltuples FROM pg_class WHERE oid = 'd'::regclass;

ANALYZE VERBOSE d;

\c :node2
CALL test.make_plain_copies();
ANALYZE plain.d;
CREATE TEMP VIEW stats AS
SELECT schemaname, attname, null_frac, avg_width, n_distinct, histogram_bounds::text,
       (SELECT array_agg((v, f)::text ORDER BY v)
        FROM unnest(most_common_vals::text::text[], most_common_freqs) u (v, f)
        WHERE attname <> 'note') AS common,
       most_common_elems::text, most_common_elem_freqs
FROM pg_stats WHERE tablename = 'd';
SELECT d.attname, d.n_distinct, to_jsonb(d) - 'schemaname' = to_jsonb(p) - 'schemaname' AS as_plain
FROM stats d JOIN stats p ON p.attname = d.attname AND p.schemaname = 'plain'
WHERE d.schemaname = 'public' AND d.attname <> 'note' ORDER BY 1;
SELECT null_frac, n_distinct FROM pg_stats WHERE (schemaname, tablename, attname) = ('public', 'd', 'note');
SELECT correlation > 0.95 AS ordered_in_each_leaf
FROM pg_stats WHERE (schemaname, tablename, attname) = ('public', 'd', 'k');
SELECT n_distinct FROM pg_stats WHERE tablename = 'd_expression';
SELECT n_distinct FROM pg_stats_ext WHERE statistics_name = 'd_twins';
SELECT estimate('TABLE d') AS all_rows, estimate('SELECT * FROM d WHERE m = ''high''') AS high;
SELECT last_analyze IS NOT NULL AS reported, n_live_tup FROM pg_stat_user_tables WHERE relid = 'd'::regclass;

-- DDL that builds an index on the empty shell leaves the sizes.
CREATE INDEX d_few ON d (few);
ALTER TABLE d ADD UNIQUE (k, few);
REINDEX TABLE d;
SELECT relname, reltuples, relpages > 6 AS has_pages FROM pg_class
WHERE relnamespace = 'public'::regnamespace AND relname IN ('d', 'd_pkey', 'd_few') ORDER BY 1;
\c :node3
SELECT reltuples, estimate('TABLE d') FROM pg_class WHERE oid = 'd'::regclass;

-- The estimate follows growth and TRUNCATE, on every node.
INSERT INTO d SELECT k + 6000, few, twin, m, tags, note FROM d;
SELECT estimate('TABLE d') BETWEEN 10000 AND 14000 AS doubled;
BEGIN;
TRUNCATE d;
SELECT estimate('TABLE d') < 2000 AS emptied;
ROLLBACK;

-- A sample smaller than the table, of partitions far from equal
CREATE TABLE skewed (k int, v int) COLOCATE BY (k) ZONE z;
ALTER TABLE skewed ALTER k SET STATISTICS 5, ALTER v SET STATISTICS 0;
INSERT INTO skewed SELECT CASE WHEN i % 10 > 0 THEN 1 ELSE i END, i FROM generate_series(1, 20000) i;
ANALYZE skewed;
SELECT attname, most_common_vals, most_common_freqs[1] BETWEEN 0.85 AND 0.95 AS nine_tenths,
       estimate('TABLE skewed')
FROM pg_stats WHERE tablename = 'skewed';

-- Wide rows shrink the sample to fit the memory.
CREATE TABLE wide (k int, v text) COLOCATE BY (k) ZONE z;
INSERT INTO wide SELECT i % 2, repeat('x', 20000) FROM generate_series(1, 400) i;
SET maintenance_work_mem = '1MB';
ANALYZE wide;
SELECT n_distinct, estimate('TABLE wide') FROM pg_stats WHERE tablename = 'wide' AND attname = 'k';

-- In a transaction it sees that transaction's rows, and its statistics roll back.
CREATE TABLE small (k int, v int) COLOCATE BY (k) ZONE z;
BEGIN;
INSERT INTO small SELECT i, 0 FROM generate_series(1, 20) i;
ANALYZE small (v);
ANALYZE small (v), small (v);
SELECT attname, n_distinct, estimate('TABLE small') FROM pg_stats WHERE tablename = 'small';
ROLLBACK;
SELECT count(*) FROM pg_stats WHERE tablename = 'small';

-- The whole database, ordinary tables included
CREATE TABLE ordinary AS SELECT generate_series(1, 7) AS k;
ANALYZE;
SELECT relname, reltuples FROM pg_class
WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' ORDER BY 1;

ANALYZE d (nonsense);
ANALYZE d (k, k);
ANALYZE (nonsense) d;
ANALYZE d, nonsense;

-- Index expressions run as the table's owner, and a stranger is turned away.
CREATE ROLE owner LOGIN PASSWORD :'password';
CREATE FUNCTION who(int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN current_user; END';
INSERT INTO small VALUES (1, 1), (2, 2);
ALTER TABLE small OWNER TO owner;
CREATE INDEX small_who ON small (who(k));
ANALYZE small;
SELECT most_common_vals FROM pg_stats WHERE tablename = 'small_who';
INSERT INTO small VALUES (3, 3);
DELETE FROM wide;
\c - owner
SET client_min_messages = error;
ANALYZE small, wide;
SELECT relname, reltuples FROM pg_class WHERE oid IN ('small'::regclass, 'wide'::regclass) ORDER BY 1;

\c - postgres
DROP TABLE small, wide, skewed;
SELECT relid::regclass FROM colocate.measurement;
