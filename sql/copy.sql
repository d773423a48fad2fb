-- COPY in and out, and values that hold OIDs on their way between nodes.
CREATE ZONE z WITH PARTITIONS = 5, REPLICAS = 2;
CREATE TABLE t (k int PRIMARY KEY, gone int, v text DEFAULT 'unset') ZONE z;
ALTER TABLE t DROP gone;

COPY t FROM stdin;
1	one
2	\N
3	tab\there
\.
COPY t (k) FROM stdin WHERE k > 4;
4
5
\.
COPY t TO stdout;
COPY (SELECT * FROM t ORDER BY k) TO stdout (FORMAT csv, HEADER);

-- A failed COPY leaves nothing, whether it inserts in batches or, for a volatile default, by rows.
\set VERBOSITY terse
COPY t FROM stdin;
6	six
7	seven
2	again
\.
ALTER TABLE t ADD r float8;
ALTER TABLE t ALTER r SET DEFAULT random();
BEGIN;
COPY t (k) FROM stdin;
6
2
\.
ROLLBACK;
\set VERBOSITY default
SELECT count(*) FROM t;

-- COPY TO goes by its transaction's snapshot and own writes.
BEGIN;
DELETE FROM t WHERE k <> 3;
COPY t TO stdout;
ROLLBACK;

-- Foreign keys are checked.
CREATE TABLE u (k int REFERENCES t) COLOCATE BY (k) ZONE z;
COPY u FROM stdin;
1
2
3
\.
COPY u FROM stdin;
5
4
\.

-- ALTER TABLE checks and rewrites the rows of every partition.
INSERT INTO t SELECT i, repeat('x', 200) FROM generate_series(10, 10000) i;
ALTER TABLE t ADD CHECK (k <> 9999);
ALTER TABLE t ADD n int DEFAULT 7, ADD CHECK (n = 7 AND k > 0);
ALTER TABLE t ALTER v DROP DEFAULT, ALTER v TYPE int USING length(v) + n;
SELECT v, n, count(*) FROM t GROUP BY v, n ORDER BY v;

-- These types have other OIDs on each node.
\c :node2
CREATE TEMP TABLE shifts_the_oids (a int);
\c :node1
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE DOMAIN small AS int CHECK (VALUE < 10);
CREATE TYPE pair AS (gone int, m mood, ms mood[], s small);
ALTER TYPE pair DROP ATTRIBUTE gone;
CREATE TYPE mood_range AS RANGE (subtype = mood);
CREATE ROLE someone;
CREATE TABLE odd (m mood, n int, ms mood[], p pair, ps pair[], ss small[], r mood_range, rs mood_multirange,
                  c regclass, y regtype, f regprocedure, a aclitem) COLOCATE BY (m, n) ZONE z;
INSERT INTO odd
SELECT 'glad', n, '[0:1][2:3]={{sad,NULL},{glad,sad}}', '(sad,"{glad}",3)', ARRAY['(,{},)'::pair, NULL],
    '{1,2}', '[sad,)', '{[sad,sad], empty}', 'odd', 'mood[]', 'mood_range(mood,mood)', 'someone=r/someone'
FROM generate_series(1, 10) n;
UPDATE odd SET m = 'sad' WHERE n > 5;
UPDATE odd SET n = -n;
\c :node3
\x on
SELECT * FROM odd WHERE n = -1;
\x off
SELECT count(*), count(DISTINCT (ms, p, ps, ss, r, rs, c, y, f, a)::text) FROM odd;
SELECT ROW(m, ARRAY[ROW(n, p)]) FROM odd WHERE n IN (-1, -10) ORDER BY n;

SELECT * FROM colocate.verify();
