-- Triggers and foreign keys act as on plain tables, and each trigger fires once.
CREATE ZONE z WITH PARTITIONS = 7, REPLICAS = 2;
CREATE ZONE everywhere WITH REPLICAS = ALL;
CREATE TABLE kind (id int PRIMARY KEY) ZONE everywhere;
CREATE TABLE head (k int PRIMARY KEY, v int, kind int) ZONE z;
CREATE TABLE line (k int, n int, v int, PRIMARY KEY (k, n)) COLOCATE BY (k) ZONE z;
CREATE TABLE log (what text, old text, new text) COLOCATE BY (what) ZONE z;
CALL test.make_plain_copies();
\pset tuples_only on
\pset format unaligned

CREATE PROCEDURE on_both(statement text) LANGUAGE plpgsql SET search_path = public AS $$
BEGIN
    EXECUTE statement;
    SET LOCAL search_path = plain, public;
    EXECUTE statement;
END $$;

-- Foreign keys
CALL on_both('ALTER TABLE head ADD FOREIGN KEY (kind) REFERENCES kind ON DELETE SET NULL');
CALL on_both('ALTER TABLE line ADD CONSTRAINT to_head FOREIGN KEY (k) REFERENCES head ON UPDATE CASCADE ON DELETE CASCADE DEFERRABLE');
SELECT test.compare($$INSERT INTO kind VALUES (0), (1), (2)$$);
SELECT test.compare($$INSERT INTO head SELECT i, 0, i % 3 FROM generate_series(1, 20) i$$);
SELECT test.compare($$INSERT INTO head SELECT i, 0, i % 4 FROM generate_series(21, 30) i$$);
SELECT test.compare($$INSERT INTO line SELECT k, n, 0 FROM head, generate_series(1, 3) n$$);
SELECT test.compare($$INSERT INTO line VALUES (99, 1, 0)$$);
SELECT test.compare($$UPDATE line SET k = 99 WHERE k = 5$$);
SELECT test.compare($$UPDATE head SET v = line.n FROM line WHERE line.n = head.k AND line.k = 1$$);
SELECT test.compare($$UPDATE head SET k = k + 100 WHERE k <= 10$$);
SELECT test.compare($$DELETE FROM head WHERE k % 5 = 0$$);
SELECT test.compare($$DELETE FROM kind WHERE id = 2$$);
SELECT test.compare($$UPDATE kind SET id = 7 WHERE id = 1$$);
SELECT test.compare($$WITH h AS (INSERT INTO head SELECT i, 0, 0 FROM generate_series(31, 40) i)
    INSERT INTO line SELECT i, 1, 0 FROM generate_series(31, 40) i$$);

-- A deferred check goes by the row as it is at the end.
BEGIN;
SET CONSTRAINTS ALL DEFERRED;
INSERT INTO line SELECT i, 1, 0 FROM generate_series(51, 60) i;
DELETE FROM line WHERE k BETWEEN 51 AND 60 AND k <> 55;
UPDATE line SET v = 1 WHERE k = 55;
COMMIT;
BEGIN;
SET CONSTRAINTS ALL DEFERRED;
SELECT test.compare($$INSERT INTO line SELECT i, 9, 0 FROM generate_series(51, 60) i$$);
SELECT test.compare($$UPDATE line SET k = k - 20 WHERE n = 9$$);
COMMIT;

-- At REPEATABLE READ, cascades are checked against the transaction's snapshot.
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT test.compare($$UPDATE head SET k = k + 100 WHERE k BETWEEN 31 AND 35$$);
SELECT test.compare($$DELETE FROM head WHERE k BETWEEN 36 AND 40$$);
SELECT test.compare($$INSERT INTO head SELECT i, 5, 0 FROM generate_series(10, 20) i ON CONFLICT (k) DO UPDATE SET v = 6$$);
COMMIT;

-- Triggers
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO log VALUES (concat_ws(' ', TG_WHEN, TG_OP, TG_LEVEL), OLD::text, NEW::text);
    RETURN coalesce(NEW, OLD);
END $$;
CREATE FUNCTION adjust() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.v < 0 THEN
        RETURN NULL;
    END IF;
    NEW.k := NEW.k + NEW.v / 1000;
    RETURN NEW;
END $$;
CREATE FUNCTION sum_up() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO log SELECT 'sums', (SELECT sum(k) FROM before), (SELECT sum(k) FROM after) || '/' || sum(k) FROM head;
    RETURN NULL;
END $$;
CALL on_both('CREATE TRIGGER a BEFORE INSERT OR UPDATE ON head FOR EACH ROW EXECUTE FUNCTION adjust()');
CALL on_both('CREATE TRIGGER b BEFORE INSERT OR UPDATE OR DELETE ON head FOR EACH ROW EXECUTE FUNCTION note()');
CALL on_both('CREATE TRIGGER c AFTER INSERT OR UPDATE OR DELETE ON head FOR EACH ROW EXECUTE FUNCTION note()');
CALL on_both('CREATE TRIGGER d AFTER INSERT OR UPDATE OR DELETE ON head EXECUTE FUNCTION note()');
CALL on_both('CREATE TRIGGER e AFTER UPDATE ON head REFERENCING OLD TABLE before NEW TABLE after EXECUTE FUNCTION sum_up()');
SELECT test.compare($$INSERT INTO head VALUES (201, 1, 0), (202, -1, 0), (203, 500000, 0) RETURNING *$$);
SELECT test.compare($$SELECT * FROM head WHERE k = 703$$);
SELECT test.compare($$UPDATE head SET v = CASE k % 3 WHEN 0 THEN -1 WHEN 1 THEN 1 ELSE 3000000 END RETURNING *$$);
SELECT test.compare($$UPDATE head SET v = 2 WHERE k = 13$$);
SELECT test.compare($$INSERT INTO head SELECT i, 3, 0 FROM generate_series(11, 14) i ON CONFLICT (k) DO UPDATE SET v = 4$$);
SELECT test.compare($$MERGE INTO head USING generate_series(15, 22) i ON k = i WHEN MATCHED AND k % 2 = 0 THEN DELETE
    WHEN MATCHED THEN UPDATE SET v = 5 WHEN NOT MATCHED THEN INSERT VALUES (i, 0, 0)$$);
SELECT test.compare($$DELETE FROM head WHERE k > 3000 RETURNING *$$);

-- A BEFORE trigger sees the rows that its statement has written so far.
CREATE FUNCTION number() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.v := (SELECT count(*) FROM line);
    RETURN NEW;
END $$;
CALL on_both('CREATE TRIGGER number BEFORE INSERT ON line FOR EACH ROW EXECUTE FUNCTION number()');
CALL on_both('ALTER TABLE line DROP CONSTRAINT to_head');
SELECT test.compare($$INSERT INTO line SELECT i, 20 FROM generate_series(1, 15) i RETURNING *$$);

-- It must not change a row that its statement is about to change.
CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE line SET v = v + 1 WHERE n = 20 AND k <> OLD.k;
    RETURN OLD;
END $$;
CALL on_both('CREATE TRIGGER meddle BEFORE DELETE ON line FOR EACH ROW EXECUTE FUNCTION meddle()');
SELECT test.compare($$DELETE FROM line WHERE n = 20$$);

SELECT * FROM colocate.verify();
