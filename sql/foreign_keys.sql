-- Foreign keys act as on plain tables, errors included, wherever their tables are placed.
CREATE ZONE z WITH PARTITIONS = 5, REPLICAS = 2;
CREATE ZONE other WITH PARTITIONS = 4;
CREATE ZONE everywhere WITH REPLICAS = ALL;
CREATE SCHEMA plain;
SET client_min_messages = warning;
\pset tuples_only on
\pset format unaligned

-- Creates a table and its plain twin.
CREATE PROCEDURE test.make(definition text, placement text) LANGUAGE plpgsql SET search_path = public AS $$
BEGIN
    PERFORM colocate.ddl(format('CREATE TABLE %s %s', definition, placement));
    SET LOCAL search_path = plain, public;
    EXECUTE 'CREATE TABLE ' || definition;
END $$;
CREATE FUNCTION test.attempt(statement text, schema text) RETURNS text
LANGUAGE plpgsql SET search_path = public AS $$
DECLARE
    count bigint;
    detail text;
BEGIN
    PERFORM set_config('search_path', schema || ', public', true);
    EXECUTE statement;
    GET DIAGNOSTICS count = ROW_COUNT;
    RETURN count || ' rows';
EXCEPTION WHEN OTHERS THEN
    DECLARE
        in_schema text;
        in_table text;
        in_constraint text;
    BEGIN
        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, in_schema = SCHEMA_NAME,
            in_table = TABLE_NAME, in_constraint = CONSTRAINT_NAME;
        RETURN concat_ws(' | ', SQLSTATE, SQLERRM, detail, in_schema = schema, in_table, in_constraint);
    END;
END $$;
-- The outcome, followed by whatever differs on the plain tables.
CREATE FUNCTION test.both(statement text) RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws(E'\nDIFFERENT: ', d, nullif(p, d),
        (SELECT string_agg(t, E'\n') FROM test.table_differences() t WHERE d = p AND d ~ '^[1-9]\d* rows'))
    FROM test.attempt(statement, 'public') d, test.attempt(statement, 'plain') p
$$;
CREATE PROCEDURE test.drop_all() LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE (SELECT 'DROP TABLE ' || string_agg(format('%I.%I', schemaname, tablename), ', ')
             FROM pg_tables WHERE schemaname IN ('public', 'plain'));
END $$;

-- Each action under each placement. The parents 100 to 199 have children in "no_action", and so on.
CREATE TABLE test.steps (n serial, statement text);
INSERT INTO test.steps (statement) VALUES
    ($$INSERT INTO p SELECT i, i % 7 FROM generate_series(0, 599) i WHERE i % 100 < 12$$),
    ($$WITH a AS (INSERT INTO no_action SELECT i, 100 + i % 4 FROM generate_series(1, 8) i),
            b AS (INSERT INTO restricted SELECT i, 200 + i % 4 FROM generate_series(1, 8) i),
            c AS (INSERT INTO cascaded SELECT i, 300 + i % 10 FROM generate_series(1, 20) i),
            d AS (INSERT INTO nulled SELECT i, 400 + i % 10 FROM generate_series(1, 20) i),
            e AS (INSERT INTO defaulted SELECT i, 500 + i % 10 FROM generate_series(1, 20) i)
       INSERT INTO grandchild SELECT i, i % 20 + 1 FROM generate_series(1, 40) i$$),
    ($$INSERT INTO no_action VALUES (20, 100), (21, 99), (22, NULL)$$),
    ($$INSERT INTO no_action VALUES (20, 100), (22, NULL), (1, 101) ON CONFLICT DO NOTHING$$),
    ($$UPDATE no_action SET pid = CASE id WHEN 3 THEN 98 ELSE 101 END$$),
    ($$UPDATE no_action SET pid = pid + 1$$),
    ($$DELETE FROM p WHERE id IN (104, 108, 109)$$),
    ($$DELETE FROM p WHERE id IN (203, 208, 209)$$),
    ($$UPDATE p SET id = id + 50 WHERE id IN (104, 108, 109)$$),
    ($$UPDATE p SET id = id + 50 WHERE id IN (203, 208, 209)$$),
    ($$UPDATE p SET id = id + 50 WHERE id % 100 >= 10 OR id >= 300 AND id % 100 < 3$$),
    ($$UPDATE p SET t = t + 1$$),
    ($$DELETE FROM p WHERE id IN (303, 403, 503)$$),
    ($$DELETE FROM p WHERE id = 0$$),
    ($$DELETE FROM p WHERE id % 100 >= 60 OR id BETWEEN 304 AND 306 OR id BETWEEN 404 AND 406$$),
    ($$MERGE INTO p USING generate_series(307, 314) i ON id = i
       WHEN MATCHED AND i % 2 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET id = id + 20
       WHEN NOT MATCHED THEN INSERT VALUES (i, 0)$$),
    ($$ALTER TABLE defaulted DROP CONSTRAINT defaulted_pid_fkey$$),
    ($$DELETE FROM p WHERE id BETWEEN 300 AND 350 OR id BETWEEN 400 AND 499$$),
    ($$TRUNCATE p$$),
    ($$TRUNCATE p CASCADE; INSERT INTO p VALUES (1, 1)$$);
CREATE FUNCTION test.try_placement(parent text, child text, type text DEFAULT 'int')
RETURNS TABLE (n int, outcome text) LANGUAGE plpgsql AS $$
DECLARE
    name text;
    action text;
BEGIN
    CALL test.make(format('p (id %s PRIMARY KEY, t int)', type), parent);
    FOR name, action IN VALUES ('no_action', 'NO ACTION'), ('restricted', 'RESTRICT'),
        ('cascaded', 'CASCADE'), ('nulled', 'SET NULL'), ('defaulted', 'SET DEFAULT')
    LOOP
        CALL test.make(format('%s (id int PRIMARY KEY, pid int DEFAULT 0 REFERENCES p ON DELETE %2$s ON UPDATE %2$s)',
                              name, action), child);
    END LOOP;
    CALL test.make('grandchild (id int, cid int REFERENCES cascaded ON DELETE CASCADE)', 'COLOCATE BY (id) ZONE z');
    RETURN QUERY SELECT s.n, test.both(statement) FROM (SELECT * FROM test.steps ORDER BY 1) s;
    CALL test.drop_all();
END $$;

CREATE TABLE test.colocated AS SELECT * FROM test.try_placement('ZONE z', 'COLOCATE BY HASH (pid) ZONE z');
-- From PostgreSQL 18, RESTRICT has an error of its own.
SELECT n, regexp_replace(outcome, '^.* \| (restricted_pid_fkey)$', 'violates \1', 'n') FROM test.colocated;
-- The others print what differs from that.
SELECT * FROM test.try_placement('COLOCATE BY (t) ZONE z', 'COLOCATE BY (pid) REFERENCES p (id) ZONE z') EXCEPT TABLE test.colocated;
SELECT * FROM test.try_placement('COLOCATE BY (t) ZONE z', 'ZONE z', 'bigint') EXCEPT TABLE test.colocated;
SELECT * FROM test.try_placement('ZONE other', 'COLOCATE BY HASH (pid) ZONE z', 'smallint') EXCEPT TABLE test.colocated;
SELECT * FROM test.try_placement('ZONE everywhere', 'ZONE other') EXCEPT TABLE test.colocated;
SELECT * FROM test.try_placement('ZONE z', 'ZONE everywhere', 'numeric') EXCEPT TABLE test.colocated;

-- Several columns, in another order and of other types
CALL test.make('tenant_user (tenant text, id bigint, PRIMARY KEY (tenant, id))', 'COLOCATE BY (tenant) ZONE z');
CALL test.make('post (tenant varchar(5), author int, n int,
    FOREIGN KEY (author, tenant) REFERENCES tenant_user (id, tenant) ON DELETE SET NULL (author) ON UPDATE CASCADE)',
    'COLOCATE BY (tenant) ZONE z');
CALL test.make('strict (tenant text, id int, CONSTRAINT "All or none" FOREIGN KEY (tenant, id) REFERENCES tenant_user MATCH FULL)',
    'COLOCATE BY (id) ZONE z');
SELECT test.both($$INSERT INTO tenant_user SELECT chr(97 + i % 5), i FROM generate_series(1, 20) i$$);
SELECT test.both($$INSERT INTO post SELECT tenant, id, n FROM tenant_user, generate_series(1, 2) n$$);
SELECT test.both($$INSERT INTO post VALUES ('x', NULL, 0), (NULL, 77, 0), ('b', 1, 3)$$);
SELECT test.both($$INSERT INTO post VALUES ('b', 1, 4), ('b', 2, 4)$$);
SELECT test.both($$INSERT INTO strict VALUES ('b', 1), (NULL, NULL)$$);
SELECT test.both($$INSERT INTO strict VALUES ('b', 1), ('b', NULL)$$);
SELECT test.both($$DELETE FROM tenant_user WHERE id > 15$$);
SELECT test.both($$UPDATE tenant_user SET tenant = tenant || 'x' WHERE id > 10$$);
SELECT test.both($$UPDATE tenant_user SET tenant = tenant || 'y' WHERE id < 5$$);
CALL test.drop_all();

-- A table that refers to itself, and to rows that its statement writes later
CALL test.make('tree (id int PRIMARY KEY, up int REFERENCES tree ON DELETE CASCADE ON UPDATE CASCADE)', 'ZONE z');
SELECT test.both($$INSERT INTO tree SELECT i, nullif(i / 2, 0) FROM generate_series(1500, 1, -1) i$$);
SELECT test.both($$INSERT INTO tree VALUES (2000, 2000), (2001, 2002), (2002, 2001)$$);
SELECT test.both($$UPDATE tree SET id = id + 5000 WHERE id IN (3, 6, 2000)$$);
SELECT test.both($$DELETE FROM tree WHERE id IN (2, 12, 2001)$$);
SELECT test.both($$WITH gone AS (DELETE FROM tree WHERE id = 7000 RETURNING id) INSERT INTO tree SELECT 3000, id FROM gone$$);
CALL test.drop_all();

-- A key is not taken while another row has it, or the children of both would be mixed up.
CALL test.make('p (id int PRIMARY KEY, t int)', 'COLOCATE BY (t) ZONE z');
CALL test.make('c (pid int REFERENCES p ON UPDATE CASCADE, was int)', 'COLOCATE BY (was) ZONE z');
SELECT test.both($$INSERT INTO p SELECT i, i FROM generate_series(1, 2) i; INSERT INTO c SELECT id, id FROM p$$);
SELECT left(test.both($$UPDATE p SET id = 3 - id$$), 5);
CALL test.drop_all();

-- Deferral and savepoints
CALL test.make('p (id int PRIMARY KEY, v int)', 'ZONE z');
CALL test.make('c (id int PRIMARY KEY, late int REFERENCES p INITIALLY DEFERRED, soon int REFERENCES p DEFERRABLE,
    now int REFERENCES p, v int)', 'ZONE z');
SELECT test.both($$INSERT INTO p SELECT generate_series(1, 5)$$);
BEGIN;
SELECT test.both($$INSERT INTO c SELECT i, i, 1, 2 FROM generate_series(1, 10) i$$);
SELECT test.both($$INSERT INTO c VALUES (11, 1, 11, 1), (12, 1, 1, 1)$$);
SELECT test.both($$INSERT INTO c VALUES (11, 11, 1, 1), (12, 1, 1, 12)$$);
SELECT test.both($$INSERT INTO p SELECT generate_series(6, 9)$$);
SAVEPOINT s;
SET CONSTRAINTS public.c_late_fkey IMMEDIATE;
ROLLBACK TO s;
INSERT INTO p VALUES (10);
SET CONSTRAINTS public.c_late_fkey IMMEDIATE;
ROLLBACK TO s;
INSERT INTO c SELECT i, i FROM generate_series(21, 30) i;
ROLLBACK TO s;
SELECT test.both($$DELETE FROM c WHERE id = 10$$);
COMMIT;
BEGIN;
SET CONSTRAINTS ALL DEFERRED;
SELECT test.both($$DELETE FROM p WHERE id IN (1, 3, 4)$$);
SELECT test.both($$INSERT INTO p VALUES (1), (3), (4)$$);
COMMIT;
BEGIN;
DELETE FROM p WHERE id IN (3, 4);
INSERT INTO p VALUES (3);
COMMIT;
INSERT INTO c VALUES (40, 1), (41, 41);

-- A check that is done ahead does not outlive its parent, nor is one lost when its row is updated.
CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE TG_ARGV[0];
    RETURN NULL;
END $$;
CALL test.make('d (id int PRIMARY KEY, pid int REFERENCES p ON DELETE CASCADE, v int)', 'ZONE z');
SELECT test.both($$INSERT INTO p VALUES (50), (51);
    CREATE TRIGGER "A" AFTER INSERT ON d FOR EACH ROW EXECUTE FUNCTION meddle('UPDATE d SET v = 1')$$);
SELECT test.both($$INSERT INTO d VALUES (1, 50), (2, 52), (3, 51)$$);
SELECT test.both($$INSERT INTO d VALUES (1, 50), (2, 50), (3, 51)$$);
SELECT test.both($$CREATE OR REPLACE TRIGGER "A" AFTER INSERT ON d FOR EACH ROW
    EXECUTE FUNCTION meddle('ALTER TABLE p DISABLE TRIGGER ALL; DELETE FROM p WHERE id = 51')$$);
SELECT test.both($$INSERT INTO d VALUES (4, 50), (5, 51)$$);

-- The user's triggers see each cascade in its turn.
CALL test.make('log (seen text)', 'COLOCATE BY (seen) ZONE z');
SELECT test.both($$DROP TRIGGER "A" ON d;
    CREATE TRIGGER watch AFTER DELETE ON p FOR EACH ROW
    EXECUTE FUNCTION meddle('INSERT INTO log SELECT count(DISTINCT pid) FROM d')$$);
SELECT test.both($$DELETE FROM p WHERE id IN (50, 51)$$);
TABLE log ORDER BY 1;
CALL test.drop_all();

-- A cascade through tables that are not distributed yet
CALL test.make('p (id int PRIMARY KEY)', 'ZONE z');
BEGIN;
CREATE TABLE c (id int PRIMARY KEY REFERENCES p ON DELETE CASCADE);
CREATE TABLE grandchild (id int REFERENCES c ON DELETE CASCADE);
INSERT INTO p VALUES (1), (2), (3);
INSERT INTO c TABLE p;
INSERT INTO grandchild TABLE p;
DELETE FROM p WHERE id < 3;
TABLE grandchild;
ROLLBACK;
CALL test.drop_all();

-- Under MATCH FULL, a partly NULL key fails at an update of any column.
CALL test.make('p (a int, b int, PRIMARY KEY (a, b))', 'COLOCATE BY (a) ZONE z');
CALL test.make('c (a int, b int, n int)', 'COLOCATE BY (a) ZONE z');
SELECT test.both($$INSERT INTO c VALUES (1, NULL, 0), (NULL, NULL, 0), (2, 2, 0)$$);
SELECT test.both($$ALTER TABLE c ADD FOREIGN KEY (a, b) REFERENCES p MATCH FULL NOT VALID$$);
SELECT test.both($$UPDATE c SET n = 1$$);
SELECT test.both($$UPDATE c SET n = 1 WHERE a IS DISTINCT FROM 1$$);
CALL test.drop_all();

-- NOT VALID, and triggers that are turned off
CALL test.make('p (id int PRIMARY KEY)', 'ZONE z');
CALL test.make('c (id int PRIMARY KEY, pid int)', 'ZONE other');
SELECT test.both($$INSERT INTO p SELECT generate_series(1, 9); INSERT INTO c SELECT i, i FROM generate_series(1, 10) i$$);
SELECT test.both($$ALTER TABLE c ADD CONSTRAINT to_p FOREIGN KEY (pid) REFERENCES p$$);
SELECT test.both($$ALTER TABLE c ADD CONSTRAINT to_p FOREIGN KEY (pid) REFERENCES p ON DELETE CASCADE NOT VALID$$);
SELECT test.both($$UPDATE c SET id = id + 100$$);
SELECT test.both($$INSERT INTO c VALUES (1, 10)$$);
SELECT test.both($$ALTER TABLE c VALIDATE CONSTRAINT to_p$$);
SET session_replication_role = replica;
SELECT test.both($$INSERT INTO c VALUES (1, 11), (2, 12)$$);
SELECT test.both($$DELETE FROM p WHERE id > 7$$);
RESET session_replication_role;
SELECT test.both($$DELETE FROM c WHERE pid > 7$$);
SELECT test.both($$ALTER TABLE c VALIDATE CONSTRAINT to_p$$);

-- A table that is placed anew or emptied between two writes, SERIALIZABLE, and a job
BEGIN;
INSERT INTO c VALUES (1, 1), (2, 2);
ALTER TABLE c DROP CONSTRAINT c_pkey;
SELECT colocate.distribute('c', zone => 'z', colocate_by => '{pid}');
INSERT INTO c VALUES (3, 1), (4, 2);
TRUNCATE c;
INSERT INTO c VALUES (1, 1), (2, 1);
COMMIT;
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT count(*) FROM c WHERE pid = 1;
DELETE FROM p WHERE id = 1;
SELECT count(*) FROM c WHERE pid = 1;
ROLLBACK;
SELECT count(*) FROM generate_series(1, 7) i,
    colocate.run_at('p', i, 'INSERT INTO c SELECT 10 * ' || i || ' + id, id FROM p RETURNING 1') r (n int);
SELECT * FROM colocate.run_at('p', 2, 'INSERT INTO c VALUES (3, 2), (4, 8) RETURNING 1') r (n int);
DELETE FROM c;
INSERT INTO c TABLE plain.c;

-- Checks and actions have the owners' rights, and pass by row security. Errors hide what they must.
CREATE ROLE keeper;
CREATE ROLE clerk;
GRANT USAGE ON SCHEMA plain TO PUBLIC;
SELECT test.both($$ALTER TABLE p OWNER TO keeper; ALTER TABLE c OWNER TO keeper;
    ALTER TABLE c ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    CREATE POLICY adding ON c FOR INSERT WITH CHECK (true);
    GRANT INSERT ON c TO clerk; GRANT SELECT, DELETE ON p TO clerk$$);
SELECT test.both($$SET LOCAL ROLE clerk; INSERT INTO c VALUES (1, 1), (2, 2); RESET ROLE$$);
SELECT test.both($$SET LOCAL ROLE clerk; INSERT INTO c VALUES (3, 1), (4, 20); RESET ROLE$$);
SELECT test.both($$SET LOCAL ROLE clerk; DELETE FROM p WHERE id < 3; RESET ROLE; SELECT FROM c$$);
SELECT test.both($$REVOKE UPDATE ON p FROM keeper; REVOKE DELETE ON c FROM keeper$$);
SELECT test.both($$INSERT INTO c VALUES (5, 5), (6, 6)$$);
SELECT test.both($$DELETE FROM p$$);

SELECT * FROM colocate.verify();
