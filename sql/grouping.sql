-- Aggregates, DISTINCT, windows, sorts and limits: what the nodes do of them.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE ZONE z WITH PARTITIONS = 7;
CREATE TABLE d (k int, i int, v int, t text, nothing int) COLOCATE BY (k) ZONE z;
INSERT INTO d SELECT nullif(i % 30, 0), i, i % 7, chr(65 + i % 5 + i % 2 * 32) FROM generate_series(1, 3000) i;
CREATE INDEX ON d (i);
ANALYZE d;
CREATE FUNCTION longer(a text, b text) RETURNS text IMMUTABLE STRICT LANGUAGE plpgsql
AS 'BEGIN RETURN CASE WHEN (length(a), a) > (length(b), b) THEN a ELSE b END; END';
CREATE AGGREGATE longest(text) (SFUNC = longer, STYPE = text, COMBINEFUNC = longer, PARALLEL = SAFE);
CREATE AGGREGATE from_100(int) (SFUNC = int4pl, STYPE = int, COMBINEFUNC = int4pl, INITCOND = 100);
CREATE AGGREGATE from_200(int) (SFUNC = int4pl, STYPE = int, COMBINEFUNC = int4pl, INITCOND = 200, PARALLEL = RESTRICTED);
CREATE AGGREGATE unserialized(int8) (SFUNC = int8_avg_accum, STYPE = internal, COMBINEFUNC = int8_avg_combine,
    FINALFUNC = numeric_poly_sum, PARALLEL = SAFE);
SET app.sign = -1;
CREATE FUNCTION in_session(int) RETURNS int STABLE LANGUAGE plpgsql
AS $$BEGIN RETURN $1 * coalesce(current_setting('app.sign', true)::int, 1); END$$;
CALL test.make_plain_copies();

SELECT test.check($$SELECT count(*), avg(v), stddev(v), avg(nothing), min(t COLLATE "C") FROM d$$);
SELECT test.check($$SELECT v, longest(i::text) FILTER (WHERE k = 3) FROM d GROUP BY v HAVING sum(i) > 0$$);
SELECT test.check($$SELECT k, count(DISTINCT v) FROM d GROUP BY k$$);
SELECT test.check($$SELECT v, count(DISTINCT t) FROM d GROUP BY v$$);
SELECT test.compare($$SELECT array_agg(i ORDER BY (SELECT -i)) FROM d WHERE i < 50$$);
SELECT test.compare($$SELECT array_agg(i ORDER BY in_session(i)) FROM d WHERE i < 50$$);
SELECT test.check($$SELECT v, grouping(v) FROM d GROUP BY v$$);
SELECT test.check($$SELECT k, v, count(*) FROM d GROUP BY GROUPING SETS (k, v)$$);
SELECT test.check($$SELECT k, v, count(*) FROM d WHERE k = 1 GROUP BY ROLLUP (k, v)$$);
SELECT test.check($$SELECT DISTINCT v FROM d$$);
SELECT test.check($$SELECT DISTINCT k, v FROM d$$);
SELECT test.check($$SELECT DISTINCT ON (v) v, i FROM d ORDER BY v, i DESC$$);
SELECT test.check($$SELECT i, rank() OVER (PARTITION BY k ORDER BY v) FROM d$$);
SELECT test.check($$SELECT i, rank() OVER (PARTITION BY v ORDER BY k) FROM d$$);

-- An aggregate is split only if PostgreSQL would split it.  It can still take whole groups on the nodes.
SELECT test.check($$SELECT count(*), from_100(v) FROM d$$);
SELECT test.check($$SELECT k, from_100(v) FROM d GROUP BY k$$);
SELECT test.compare($$SELECT v FROM d GROUP BY v HAVING from_200(v) = 200$$);
SELECT test.compare($$SELECT in_session(from_100(v)) FROM d WHERE k = 1$$);
SELECT test.compare($$SELECT unserialized(v) FROM d$$);
SET colocate.shuffle = always;
SELECT test.check($$SELECT v, from_100(i) FROM d GROUP BY v$$);
RESET colocate.shuffle;

SELECT test.check($$SELECT i FROM d ORDER BY v DESC, i LIMIT 5 OFFSET 700$$);
SELECT test.check($$SELECT i FROM d ORDER BY i DESC LIMIT 5$$);
SELECT test.check($$SELECT v FROM d ORDER BY v FETCH FIRST 2 ROWS WITH TIES$$);
SELECT test.check($$SELECT k, sum(i) FROM d GROUP BY k ORDER BY 2 DESC LIMIT 3$$);
SELECT test.compare($$SELECT i FROM d ORDER BY i LIMIT 9223372036854775807 OFFSET 2990$$);
SELECT test.compare($$SELECT i FROM d ORDER BY i LIMIT NULL OFFSET 2990$$);
SELECT test.compare($$SELECT i FROM d ORDER BY i LIMIT -1 OFFSET 5$$);
SELECT test.compare($$SELECT i, (SELECT count(*) FROM d e WHERE e.i = d.v), 2 FROM d ORDER BY 1, 3 FETCH FIRST 2 ROWS WITH TIES$$);
SELECT test.compare($$SELECT * FROM (SELECT (SELECT count(*) FROM d e WHERE e.i = d.v), v, k FROM d ORDER BY v FETCH FIRST 2 ROWS WITH TIES) s$$);
SELECT test.compare($$SELECT min(i), max(i) FROM d$$);
SELECT test.compare($$SELECT DISTINCT k, count(*) FROM d GROUP BY k, v ORDER BY 2, 1 LIMIT 5$$);
SELECT test.compare($$SELECT DISTINCT v, t FROM d ORDER BY v, t$$);
SELECT test.compare($$SELECT array_agg(i) FROM (SELECT i FROM d WHERE i < 40 ORDER BY -i) s$$);

-- Every kind of LIMIT with every kind of OFFSET, as constants and as values that are known only later
SELECT split_part(outcome, ' ', 1), substring(outcome FROM 'error.*'), count(*)
FROM unnest('{"NULL", -1, 0, 2, 9223372036854775807}'::text[]) n (count),
    unnest('{"NULL", -1, 3, 9223372036854775807, -9223372036854775808}'::text[]) o (skip),
    unnest(ARRAY[
        'SELECT i FROM d WHERE i < 9 ORDER BY i LIMIT (%s) OFFSET (%s)',
        'SELECT i FROM d WHERE k = 1 ORDER BY i LIMIT (%s) OFFSET (%s)',
        'SELECT v FROM d WHERE i < 30 ORDER BY v OFFSET (%2$s) FETCH FIRST (%1$s::numeric) ROWS WITH TIES',
        'SELECT 1 FROM d WHERE i < 3 UNION ALL SELECT 2 FROM d WHERE i < 5 LIMIT (SELECT %s::numeric) OFFSET (SELECT %s::numeric)',
        'SELECT i FROM d WHERE i < 9 ORDER BY i LIMIT 2 OFFSET CASE WHEN random() < 2 THEN %2$s::numeric END',
        'SELECT CASE WHEN random() > 2 THEN ARRAY(SELECT i FROM d ORDER BY i LIMIT (%s) OFFSET (%s)) END']) statement,
    test.compare(format(statement, n.count, o.skip)) outcome
GROUP BY 1, 2 ORDER BY 1, 2;
SET plan_cache_mode = force_generic_plan;
PREPARE page AS SELECT i FROM d ORDER BY i LIMIT $1 OFFSET $2;
EXECUTE page(2, -1);
EXECUTE page(-1, 2);
EXECUTE page(1, NULL);
EXECUTE page(NULL, 2999);
RESET plan_cache_mode;

SET enable_hashagg = off;
SELECT test.compare($$SELECT v, sum(i) FROM d GROUP BY v ORDER BY v$$);
SELECT test.compare($$SELECT v FROM d GROUP BY v$$);
SELECT test.compare($$SELECT DISTINCT t, v FROM d$$);
RESET enable_hashagg;

-- Each call of a volatile function is one of its own.
SELECT count(DISTINCT a), count(*) FILTER (WHERE a = b) FROM (SELECT random() a, random() b FROM d) s;

-- EXPLAIN ANALYZE counts partitions as loops, and the rows that other nodes sent.
SELECT jsonb_path_query_array(plan, 'strict $.**."Rows Transferred"'),
    (jsonb_path_query_first(plan, 'strict $.** ? (@."Relation Name" == "d")."Actual Loops"'))::int IN (2, 3)
FROM test.explain('SELECT count(*) FROM d', 'ANALYZE') plan;
