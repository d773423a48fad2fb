-- An update does not store a large value again that it leaves as it is, on any replica.
\pset format unaligned
\pset tuples_only on
CREATE ZONE z WITH PARTITIONS = 3, REPLICAS = 2;
CREATE TABLE page (k int PRIMARY KEY, n int, gone text, body text, packed text) ZONE z;
CREATE TABLE keyless (k int, n int, body text) COLOCATE BY (k) ZONE z;
SELECT string_agg(md5(i::text), '') AS body FROM generate_series(1, 3200) i \gset
INSERT INTO page SELECT k, 0, :'body', :'body', repeat(left(:'body', 1000), 500) FROM generate_series(1, 9) k;
INSERT INTO keyless SELECT k / 2, 0, :'body' FROM generate_series(0, 9) k;
ALTER TABLE page DROP gone, ADD later int DEFAULT 7;
UPDATE page SET n = 0;
CALL test.make_plain_copies();

-- Whether the statement has made a TOAST table grow on any node.
CREATE VIEW stored AS
SELECT sum(bytes) AS bytes FROM colocate.run_on_nodes($$
    SELECT sum(pg_relation_size(oid)) FROM pg_class WHERE relkind = 't' AND oid > 16384
    AND oid NOT IN (SELECT reltoastrelid FROM pg_class WHERE relnamespace::regnamespace::text = 'plain')$$) r (bytes numeric);
CREATE FUNCTION stores(statement text, OUT outcome text, OUT grew bool) LANGUAGE plpgsql AS $$
DECLARE
    before numeric := (TABLE stored);
BEGIN
    outcome := test.compare(statement);
    grew := (TABLE stored) > before;
END $$;
SET colocate.show_leaves = on;

SELECT * FROM stores('UPDATE page SET n = n + 1 RETURNING n, md5(body), md5(packed)');
SELECT * FROM stores('UPDATE keyless SET n = n + 1');
SELECT * FROM stores('INSERT INTO page SELECT generate_series(1, 9) ON CONFLICT (k) DO UPDATE SET n = page.n + 1');

-- Nor when the row goes through the client's node.
CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN new; END';
CREATE TRIGGER nothing BEFORE UPDATE ON page FOR EACH ROW EXECUTE FUNCTION nothing();
SELECT * FROM stores('UPDATE page SET n = n + 1 RETURNING n, md5(body), md5(packed)');

-- Another value of the same length is stored, and so is one that changes its column or partition.
SELECT * FROM stores($$UPDATE page SET body = overlay(body PLACING 'x' FROM 100000)$$);
SELECT * FROM stores('UPDATE page SET body = packed, packed = body');
SELECT * FROM stores('UPDATE page SET k = k + 100');
BEGIN;
SELECT test.compare('UPDATE page SET body = reverse(body)');
SELECT test.compare('UPDATE page SET n = n + 1');
SELECT test.compare('UPDATE page SET packed = NULL WHERE k < 105');
COMMIT;

VACUUM page, keyless;
SELECT test.compare('TABLE page'), test.compare('TABLE keyless');
SELECT * FROM colocate.verify();
