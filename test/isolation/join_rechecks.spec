# A statement that waited for a row tests its joins and subqueries again with the new version,
# whether it runs on the nodes or on the coordinator.

setup
{
    SET client_min_messages = warning;
    CREATE ZONE IF NOT EXISTS z WITH PARTITIONS = 5;
    CREATE ZONE IF NOT EXISTS other WITH PARTITIONS = 4;
    CREATE ZONE IF NOT EXISTS copied WITH REPLICAS = ALL;
    CREATE TABLE d (k int PRIMARY KEY, v int, n int) ZONE z;
    CREATE TABLE e (k int PRIMARY KEY, v int) ZONE z;
    CREATE TABLE x (k int PRIMARY KEY, v int) ZONE other;
    CREATE TABLE r (k int PRIMARY KEY, v int) ZONE copied;
    INSERT INTO d SELECT i, i, 0 FROM generate_series(1, 12) i;
    INSERT INTO e SELECT k, v FROM d;
    INSERT INTO x SELECT k, v FROM d;
    INSERT INTO r SELECT k, v FROM d;
}
teardown { DROP TABLE d, e, x, r; }

# Every row gets a new version, and the even ones no longer match.
session a
step change { BEGIN; UPDATE d SET n = 100, v = CASE k % 2 WHEN 0 THEN -v ELSE v END; }
step commit { COMMIT; }

session b on node2
step colocated  { UPDATE d SET n = n + e.v FROM e WHERE e.k = d.k AND e.v = d.v; }
step gathered   { UPDATE d SET n = n + x.v FROM x WHERE x.k = d.v; }
step copied     { UPDATE d SET n = n + r.v FROM r WHERE r.k = d.v; }
step constant   { UPDATE d SET n = n + i FROM generate_series(1, 12) i WHERE i = d.v; }
step grouped    { UPDATE d SET n = n + s.v FROM (SELECT k, max(v) v FROM e GROUP BY k) s WHERE s.k = d.k AND s.v = d.v; }
step semi       { UPDATE d SET n = n + k WHERE EXISTS (SELECT FROM e WHERE e.k = d.k AND e.v = d.v); }
step following  { UPDATE d SET n = n + (SELECT v FROM e WHERE e.k = d.k) WHERE v = (SELECT v FROM e WHERE e.k = d.k); }
step looked_up  { UPDATE d SET n = n + k WHERE v = (SELECT v FROM x WHERE x.k = d.v); }
step in_with    { WITH w AS (UPDATE d SET n = n + e.v + r.v - d.k FROM e, r WHERE e.k = d.k AND r.k = d.v RETURNING 1) SELECT count(*) FROM w; }
step merged     { MERGE INTO d USING e ON e.k = d.k WHEN MATCHED AND e.v = d.v THEN UPDATE SET n = n + e.v; }
step locked     { SELECT d.n, r.v > 0 AS joined FROM d JOIN e USING (k) JOIN r ON r.k = d.v FOR UPDATE OF d; }
step in_order   { SELECT k, n, e.v FROM d JOIN e USING (k, v) ORDER BY k LIMIT 4 FOR UPDATE; }
step outer_join { SELECT d.k, n, e.v FROM d LEFT JOIN e ON e.k = d.k AND e.v = d.v WHERE d.k < 5 ORDER BY 1 FOR SHARE OF d; }
step check      { SELECT string_agg(n::text, ' ' ORDER BY k) AS n FROM d; }

permutation change colocated commit check
permutation change gathered commit check
permutation change copied commit check
permutation change constant commit check
permutation change grouped commit check
permutation change semi commit check
permutation change following commit check
permutation change looked_up commit check
permutation change in_with commit check
permutation change merged commit check
permutation change locked commit
permutation change in_order commit
permutation change outer_join commit
