-- Other tests rely on test.compare, so it must notice each kind of difference.
\pset format unaligned
\pset tuples_only on
CREATE TABLE d (k int PRIMARY KEY, v int) COLOCATE BY (k);
INSERT INTO d VALUES (1, 10), (2, 20);
CALL test.make_plain_copies();

SELECT test.compare($$INSERT INTO d VALUES (3, 30)$$);
SELECT test.compare($$INSERT INTO d VALUES (3, 30)$$);
SELECT test.compare($$SELECT * FROM d ORDER BY v$$);

UPDATE plain.d SET v = 0 WHERE k = 3;
SELECT test.compare($$SELECT v FROM d$$);
SELECT test.compare($$SELECT k FROM d ORDER BY v$$);
SELECT test.compare($$SELECT k FROM (SELECT k FROM d ORDER BY v) unordered$$);
SELECT test.compare($$SELECT 1 / v FROM d$$);
SELECT test.compare($$DELETE FROM d WHERE v = 30$$);

-- The shape of a plan does not depend on the methods.
SELECT test.plan($$SELECT a.v, count(*) FROM plain.d a LEFT JOIN plain.d b USING (k) WHERE b.v IS NULL GROUP BY 1$$);
SET enable_hashjoin = off;
SET enable_hashagg = off;
SELECT test.plan($$SELECT a.v, count(*) FROM plain.d a LEFT JOIN plain.d b USING (k) WHERE b.v IS NULL GROUP BY 1$$);
