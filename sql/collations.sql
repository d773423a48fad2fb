-- Keys are hashed, and rows are grouped, as their collations and types compare them.
-- requires: ICU
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE ZONE z WITH PARTITIONS = 7;
CREATE EXTENSION citext;
CREATE COLLATION loose (provider = icu, locale = '@colStrength=secondary', deterministic = false);
CREATE TABLE words (k text COLLATE loose, c citext) COLOCATE BY (k) ZONE z;
CREATE TABLE bytes (k text) COLOCATE BY (k) ZONE z;
INSERT INTO words SELECT w, w FROM unnest('{a, A, b, B, c, C, d, D}'::text[]) w;
INSERT INTO bytes SELECT k FROM words;
CALL test.make_plain_copies();

SELECT test.check($$SELECT * FROM words WHERE k = 'a'$$);
SELECT test.check($$SELECT * FROM words WHERE k = 'a' COLLATE "C"$$);
SELECT test.check($$SELECT count(*) FROM words GROUP BY k$$);
SELECT test.check($$SELECT count(*) FROM bytes GROUP BY k COLLATE loose$$);
SELECT test.check($$SELECT * FROM words JOIN bytes ON words.k = bytes.k$$);
SELECT test.check($$SELECT count(*) FROM words GROUP BY c$$);
