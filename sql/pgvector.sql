-- pgvector on distributed tables.
-- requires: extension vector
CREATE EXTENSION vector;
CREATE ZONE z WITH PARTITIONS=6, REPLICAS=2;
CREATE TABLE item (id int PRIMARY KEY, kind int, v vector(3), h halfvec(3), s sparsevec(3)) ZONE z;
CALL test.make_plain_copies();
SELECT test.compare($$INSERT INTO item SELECT i, i % 4, v, v, v FROM generate_series(1, 600) i,
    CAST(ARRAY[i * 37 % 101, i * 53 % 103, i] AS vector) v$$);
SELECT test.compare($$UPDATE item SET v = v + '[1,0,0]' WHERE kind = 1$$);
SELECT test.compare($$UPDATE item SET v = subvector(v, 1, 2)$$);
SELECT test.check($$SELECT kind, sum(v), avg(v) FROM item GROUP BY kind$$);
SELECT test.check($$SELECT id FROM item ORDER BY v <-> '[50.1,50.3,300.7]' LIMIT 5$$);
SELECT test.compare($$SELECT id, h, s FROM item ORDER BY s <#> '{1:1,3:0.001}/3', id LIMIT 5$$);

-- The wider a search, the more it finds: an HNSW scan returns at most ef_search rows of each partition.
CREATE FUNCTION found() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT count(*) FROM (SELECT FROM item ORDER BY v <-> '[50.1,50.3,300.7]' LIMIT 1000) s);
END $$;
SET enable_seqscan = off;
SET enable_sort = off;
CREATE INDEX by_graph ON item USING hnsw (v vector_l2_ops);
SET hnsw.ef_search = 2;
SELECT found();
SET hnsw.ef_search = 5;
SELECT found();
SET hnsw.ef_search = 1000;
SELECT test.compare($$SELECT id FROM item ORDER BY v <-> '[50.1,50.3,300.7]' LIMIT 5$$);
RESET hnsw.ef_search;
SELECT found();
DROP INDEX by_graph;

SET client_min_messages = warning;
CREATE INDEX by_lists ON item USING ivfflat (v vector_l2_ops) WITH (lists = 4);
SELECT found() < 600 AS misses_some;
SET ivfflat.probes = 4;
SELECT found();

-- It is set before any node has loaded the library.
\c :node2
SET ivfflat.probes = 4;
SET enable_seqscan = off;
SET enable_sort = off;
SELECT found();
VACUUM ANALYZE item;
SELECT * FROM colocate.verify();
