-- colocate.stat_exchanges: what each statement's Exchanges have moved.
\pset format unaligned
CREATE TABLE a (k int, v int, note text) COLOCATE BY (k);
CREATE TABLE b (k int, v int) COLOCATE BY (k);
CREATE TABLE near (v int);
INSERT INTO a SELECT i, i % 10 FROM generate_series(1, 100) i;
INSERT INTO b SELECT i, i % 10 FROM generate_series(1, 100) i;
ANALYZE a, b;
SELECT count(*) AS elsewhere FROM a JOIN colocate.placements p
    ON p.partition = colocate.partition_of('a', k) AND p.node <> 'node1';
\set show 'SELECT statement, distribution, tables, below_join, calls, runs, rows, bytes > 0 AS bytes FROM colocate.stat_exchanges ORDER BY statement COLLATE "C", tables::text, distribution'

-- Only what crosses the network counts, and the inserts above are there too.
SELECT tables, distribution, calls, rows FROM colocate.stat_exchanges
WHERE statement LIKE 'INSERT%' ORDER BY tables::text;
SELECT colocate.reset_stat_exchanges();
\o /dev/null
SELECT * FROM a;
SELECT count(*) FROM a JOIN b USING (k);
SELECT count(*) FROM a JOIN b USING (v);
SELECT (SELECT count(*) FROM b WHERE b.k = a.k) FROM a WHERE k > 0;
UPDATE a SET v = v;
SET colocate.shuffle = always;
SELECT count(*) FROM a JOIN b ON a.k = b.v;
RESET colocate.shuffle;
-- None of these is counted.
SELECT * FROM near;
EXPLAIN SELECT v FROM a;
SELECT 1 / (k - 50) FROM a;
SET colocate.track_exchanges = off;
SELECT k FROM a;
RESET colocate.track_exchanges;
\o
:show;

-- The figures are those of EXPLAIN ANALYZE, for writes too.
SELECT colocate.reset_stat_exchanges();
SELECT test.explain(query, 'ANALYZE') AS plan INTO TEMP explained
FROM unnest('{SELECT note FROM a, INSERT INTO b SELECT 1000 + random() * 1000 FROM a}'::text[]) query;
SELECT (SELECT sum(bytes) FROM colocate.stat_exchanges) = sum(value::int8) AS same
FROM explained, jsonb_path_query(plan, 'strict $.**."Bytes Transferred"') value;

-- Calls through all nodes add up, whatever their values, and no value is kept.
SELECT colocate.reset_stat_exchanges();
\o /dev/null
SELECT v FROM a WHERE k IN (1, 2) AND note <> 'secret';
\c :node2
SELECT v   FROM a WHERE k IN (-1,2.5e+3, .5) /* a /* secret */ comment */ AND note <> E'it\'s'
    'secret';
\c :node3
SELECT v FROM a -- secret
WHERE k IN (1, 2, 3, 4) AND note <> $x$ $$secret' $x$;
SELECT v AS "it's 1", k - 1 AS k1$ FROM a WHERE note = 'a''b';
INSERT INTO b VALUES (1, abs(1)), (2, abs(2));
INSERT INTO b VALUES (1, abs(1)), (2, abs(2)), (3, abs(3));
SELECT 'SELECT count(*) FROM a WHERE ' || repeat('k <> v AND ', 200) || last
FROM unnest('{k > 1, v > 1}'::text[]) last \gexec
\o
SELECT left(statement, 70) AS statement, length(statement), calls
FROM colocate.stat_exchanges ORDER BY statement COLLATE "C";

-- A role sees the text of its own statements only.
SELECT colocate.reset_stat_exchanges();
CREATE ROLE alice LOGIN PASSWORD :'password';
GRANT SELECT ON a TO alice;
SELECT min(k) FROM a;
\c - alice
SELECT max(k) FROM a;
SELECT usename, statement, calls FROM colocate.stat_exchanges ORDER BY usename;
SELECT colocate.reset_stat_exchanges();

-- When there is no more room, the statement that was called longest ago goes.
\c - postgres
\o /dev/null
SELECT format('SELECT k AS k%s FROM a WHERE k = 1', i) FROM generate_series(1, 1000) i \set ECHO none \gexec
\set ECHO all
\o
SELECT count(*), count(*) FILTER (WHERE statement ~ 'min|max') AS old FROM colocate.stat_exchanges;

-- PostgreSQL keeps no text of this function's statement.
SELECT colocate.reset_stat_exchanges();
CREATE FUNCTION atomic() RETURNS int8 BEGIN ATOMIC SELECT count(*) FROM a; END;
SELECT atomic() > 0;
SELECT statement, tables FROM colocate.stat_exchanges;

-- The counts do not outlive the extension, whose next tables get the same ids.
CREATE DATABASE other;
\c other
CREATE EXTENSION colocate;
CREATE TABLE first (k int) COLOCATE BY (k);
TABLE first;
SELECT statement, tables FROM colocate.stat_exchanges;
DROP TABLE first;
DROP EXTENSION colocate;
CREATE EXTENSION colocate;
CREATE TABLE second (k int) COLOCATE BY (k);
SELECT statement, tables FROM colocate.stat_exchanges;
