-- Which joins run on the nodes, and that each gives the rows of plain tables.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE ZONE spread WITH PARTITIONS = 7, REPLICAS = 2;
CREATE ZONE other WITH PARTITIONS = 5;
CREATE ZONE copied WITH PARTITIONS = 4, REPLICAS = 3;
CREATE TABLE d (k int, v int) COLOCATE BY (k) ZONE spread;
CREATE TABLE e (k bigint, v int) COLOCATE BY (k) ZONE spread;
CREATE TABLE n (k numeric, v int) COLOCATE BY (k) ZONE spread;
CREATE TABLE x (k int, v int) COLOCATE BY (k) ZONE other;
CREATE TABLE r (k int PRIMARY KEY, v int) ZONE copied;
CREATE TABLE pair (a int, b text, v int) COLOCATE BY (a, b) ZONE spread;
CREATE TABLE here (k int, v int);
INSERT INTO d SELECT nullif(i % 20, 0), i % 7 FROM generate_series(1, 60) i;
INSERT INTO e SELECT nullif(i % 12 * 2, 0), i % 5 FROM generate_series(1, 36) i;
INSERT INTO n SELECT i, i FROM generate_series(1, 10) i;
INSERT INTO x SELECT i % 9, i FROM generate_series(1, 18) i;
INSERT INTO r SELECT i, i % 3 FROM generate_series(15, 25) i;
INSERT INTO pair SELECT i % 4, i % 3, i FROM generate_series(1, 24) i;
INSERT INTO here VALUES (1, 1), (99, 2);
ANALYZE;
CALL test.make_plain_copies();

-- Colocated, with keys of two types of one family
SELECT test.check($$SELECT * FROM d JOIN e USING (k)$$);
SELECT test.check($$SELECT * FROM d LEFT JOIN e ON d.k = e.k AND e.v > 2$$);
SELECT test.check($$SELECT * FROM d FULL JOIN e USING (k)$$);
SELECT test.check($$SELECT * FROM d WHERE NOT EXISTS (SELECT FROM e WHERE e.k = d.k)$$);
SELECT test.check($$SELECT * FROM pair p JOIN pair q USING (a, b)$$);
SELECT test.check($$SELECT * FROM pair p JOIN pair q USING (a, b) WHERE a = 1$$);

SELECT test.check($$SELECT * FROM d JOIN e USING (k) WHERE current_user <> 'nobody'$$);

-- Not colocated: another column, zone or hash function, half a key, a disjunction
SELECT test.check($$SELECT * FROM d JOIN e ON d.v = e.k$$);
SELECT test.check($$SELECT * FROM d JOIN x USING (k)$$);
SELECT test.check($$SELECT * FROM d JOIN n USING (k)$$);
SELECT test.check($$SELECT * FROM pair p JOIN pair q USING (a)$$);
SELECT test.check($$SELECT * FROM d JOIN e ON d.k = e.k OR d.v = e.v$$);
SELECT test.check($$SELECT * FROM d JOIN e ON d.k IS NOT DISTINCT FROM e.k WHERE d.v = 6$$);

-- A table on every node joins anywhere, unless the join must keep its rows
SELECT test.check($$SELECT * FROM d JOIN r ON r.v = d.v$$);
SELECT test.check($$SELECT * FROM d LEFT JOIN r USING (k)$$);
SELECT test.check($$SELECT * FROM r LEFT JOIN d USING (k)$$);
SELECT test.check($$SELECT * FROM r FULL JOIN d USING (k)$$);
SELECT test.check($$SELECT * FROM r WHERE EXISTS (SELECT FROM d WHERE d.v = r.v)$$);
SELECT test.check($$SELECT * FROM r LEFT JOIN d ON d.k = 16 AND d.v = r.v$$);
SELECT test.check($$SELECT * FROM (VALUES (1), (50)) c (k) LEFT JOIN d USING (k)$$);
SELECT test.check($$SELECT * FROM d, generate_series(1, d.v) i WHERE i > 5$$);
SELECT test.check($$SELECT * FROM d JOIN (SELECT k FROM r ORDER BY k LIMIT 2) s USING (k)$$);

-- An outer join's NULLs are in every partition
SELECT test.check($$SELECT e.k, count(*) FROM d FULL JOIN e ON d.k = e.k GROUP BY e.k$$);
SELECT test.check($$SELECT d.k, count(e.k) FROM d LEFT JOIN e ON d.k = e.k GROUP BY d.k$$);

-- A plan for one partition would make up rows in the others
SELECT test.check($$SELECT * FROM d LEFT JOIN (SELECT count(*) FROM e WHERE k = 2) c ON d.k = c.count$$);
SELECT test.check($$SELECT * FROM d, (SELECT count(*) FROM e WHERE k = 2) c WHERE d.k = 2$$);

-- Subqueries and unions in FROM
SELECT test.check($$SELECT * FROM d JOIN (SELECT k, sum(v) FROM e GROUP BY k) s USING (k)$$);
SELECT test.check($$SELECT * FROM d, LATERAL (SELECT v FROM e WHERE k = d.k ORDER BY v LIMIT 1) s$$);
SELECT test.check($$SELECT k, count(*) FROM (TABLE d UNION ALL TABLE d) u GROUP BY k$$);
SELECT test.check($$SELECT k, count(*) FROM (TABLE d UNION ALL SELECT v, k FROM d) u GROUP BY k$$);
SELECT test.compare($$SELECT k FROM d UNION SELECT k FROM x$$);

-- Local tables
SELECT test.compare($$SELECT * FROM here LEFT JOIN d USING (k)$$);

-- The reason names the user's columns
SELECT jsonb_path_query(test.explain($$SELECT * FROM d JOIN e ON d.v = e.k$$), 'strict $.**.Reason') ORDER BY 1;
