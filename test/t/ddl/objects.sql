-- One of every kind of object that nodes share, under settings that change how values are written.
SET DateStyle = 'SQL, DMY';
SET IntervalStyle = sql_standard;
SET extra_float_digits = -5;
SET TimeZone = 'Asia/Tokyo';

CREATE SCHEMA shop;
CREATE SCHEMA "Back Office" AUTHORIZATION clerk;
GRANT USAGE ON SCHEMA shop TO staff, clerk;
COMMENT ON SCHEMA shop IS 'it''s a shop';
SET search_path = shop, public;
ALTER DEFAULT PRIVILEGES IN SCHEMA shop GRANT SELECT ON TABLES TO staff;
ALTER DEFAULT PRIVILEGES FOR ROLE clerk REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;

CREATE EXTENSION citext;
REVOKE ALL ON FUNCTION citext_smaller, pg_sleep_for FROM PUBLIC;
GRANT SELECT (rolname) ON pg_authid TO staff;
CREATE COLLATION plain (locale = 'C');
CREATE TYPE mood AS ENUM ('sad', 'happy');
ALTER TYPE mood ADD VALUE 'so''so' BEFORE 'happy';
CREATE TYPE address AS (street text COLLATE plain, gone int, zip int);
ALTER TYPE address DROP ATTRIBUTE gone;
COMMENT ON COLUMN address.zip IS 'digits';
CREATE TYPE span AS RANGE (subtype = float8, subtype_diff = float8mi);
CREATE FUNCTION is_price(numeric) RETURNS boolean IMMUTABLE LANGUAGE sql RETURN $1 >= 0;
CREATE DOMAIN price AS numeric(8, 2) NOT NULL DEFAULT 1 CONSTRAINT sane CHECK (is_price(VALUE));
COMMENT ON CONSTRAINT sane ON DOMAIN price IS 'not negative';
CREATE DOMAIN chance AS float8;
REVOKE USAGE ON TYPE mood FROM PUBLIC;

CREATE FUNCTION add(a int, b int DEFAULT 1) RETURNS int IMMUTABLE STRICT PARALLEL SAFE COST 3
    SET search_path = shop, "Back Office" LANGUAGE plpgsql AS 'BEGIN RETURN a + b; END';
CREATE AGGREGATE total(int) (sfunc = add, stype = int, combinefunc = add, initcond = 0,
                             parallel = safe);
CREATE AGGREGATE tally(*) (sfunc = int8inc, stype = int8, initcond = 0);
CREATE AGGREGATE middle(float8 ORDER BY float8) (sfunc = ordered_set_transition, stype = internal,
                                                 finalfunc = percentile_cont_float8_final);
CREATE FUNCTION zip_eq(address, address) RETURNS boolean IMMUTABLE RETURN $1.zip = $2.zip;
CREATE FUNCTION zip_lt(address, address) RETURNS boolean IMMUTABLE RETURN $1.zip < $2.zip;
CREATE FUNCTION zip_gt(address, address) RETURNS boolean IMMUTABLE RETURN $1.zip > $2.zip;
CREATE FUNCTION zip_cmp(address, address) RETURNS int IMMUTABLE RETURN $1.zip - $2.zip;
CREATE OPERATOR === (function = zip_eq, leftarg = address, rightarg = address, commutator = ===,
                     restrict = eqsel);
CREATE OPERATOR <<< (function = zip_lt, leftarg = address, rightarg = address, commutator = >>>);
CREATE OPERATOR >>> (function = zip_gt, leftarg = address, rightarg = address, commutator = <<<);
CREATE OPERATOR CLASS zip_ops FOR TYPE address USING btree
    AS OPERATOR 1 <<<, OPERATOR 3 ===, FUNCTION 1 zip_cmp;
ALTER OPERATOR FAMILY zip_ops USING btree ADD OPERATOR 5 >>> (address, address);
CREATE FUNCTION zip_of(address) RETURNS int IMMUTABLE RETURN $1.zip;
CREATE CAST (address AS int) WITH FUNCTION zip_of AS ASSIGNMENT;
CREATE TEXT SEARCH DICTIONARY words (template = simple, stopwords = english);
CREATE TEXT SEARCH CONFIGURATION prose (parser = default);
ALTER TEXT SEARCH CONFIGURATION prose ADD MAPPING FOR asciiword, word WITH words, english_stem;

CREATE SEQUENCE ticket AS int START 100 INCREMENT -2 MINVALUE -10 MAXVALUE 200 CYCLE;
GRANT USAGE ON SEQUENCE ticket TO clerk;

CREATE TABLE customer (
    gone text,
    id serial PRIMARY KEY WITH (fillfactor = 70),
    name citext NOT NULL,
    home address,
    feels mood[] DEFAULT '{sad}',
    since date DEFAULT '03/02/2024' CHECK (since > '02/01/2000'),
    patience interval DEFAULT '-1 2:03:04',
    luck chance DEFAULT '0.1234567890123456',
    note text COLLATE plain,
    twice int GENERATED ALWAYS AS (add(id, id)) STORED
) WITH (fillfactor = 80);
ALTER TABLE customer DROP gone, ALTER note SET STORAGE EXTERNAL, ALTER note SET STATISTICS 7,
    ALTER name SET (n_distinct = 5), ALTER note SET COMPRESSION pglz;
CREATE INDEX ON customer (add(id, 2)) WHERE note IS NOT NULL;
CREATE INDEX customer_home ON customer (home zip_ops DESC) INCLUDE (name);
CREATE INDEX customer_note ON customer USING gin (to_tsvector('prose', note));
ALTER INDEX customer_add_idx ALTER 1 SET STATISTICS 9;
CREATE STATISTICS customer_stats (ndistinct) ON name, since FROM customer;
COMMENT ON TABLE customer IS 'who buys';
COMMENT ON COLUMN customer.name IS 'in any case';
COMMENT ON INDEX customer_home IS 'by zip';

CREATE TABLE purchase (
    customer int REFERENCES customer ON DELETE CASCADE,
    id bigint GENERATED ALWAYS AS IDENTITY (START 10 INCREMENT 5),
    ticket int DEFAULT nextval('ticket'),
    paid price,
    PRIMARY KEY (customer, id)
);
ALTER TABLE customer ADD last_purchase bigint,
    ADD FOREIGN KEY (id, last_purchase) REFERENCES purchase DEFERRABLE NOT VALID;
ALTER TABLE purchase REPLICA IDENTITY USING INDEX purchase_pkey, CLUSTER ON purchase_pkey;

-- The trigger's function needs the table, and the table has the trigger.
CREATE FUNCTION is_large(p purchase) RETURNS boolean STABLE RETURN p.paid > 100;
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER large BEFORE UPDATE OF paid ON purchase FOR EACH ROW WHEN (is_large(NEW))
    EXECUTE FUNCTION stamp('a', 'b');
CREATE CONSTRAINT TRIGGER late AFTER INSERT ON purchase DEFERRABLE FOR EACH ROW
    EXECUTE FUNCTION stamp();
ALTER TABLE purchase DISABLE TRIGGER large, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY own ON purchase AS RESTRICTIVE FOR UPDATE TO staff, clerk
    USING (customer IN (SELECT id FROM customer WHERE name = current_user::citext))
    WITH CHECK (paid < 10);
CREATE RULE announce AS ON DELETE TO purchase DO ALSO NOTIFY purchases;

CREATE VIEW spending WITH (security_barrier) AS
    SELECT c.id, c.name, sum(paid) AS paid FROM customer c JOIN purchase p ON p.customer = c.id
    GROUP BY c.id;
CREATE VIEW recent AS SELECT id, name, since FROM customer WHERE since > '03/02/2024'
    WITH CHECK OPTION;
ALTER VIEW recent ALTER since SET DEFAULT current_date;
CREATE PROCEDURE forget(who int) BEGIN ATOMIC DELETE FROM customer WHERE id = who; END;
CREATE PROCEDURE twin(a int, OUT b int) BEGIN ATOMIC SELECT a; END;
CREATE PROCEDURE twin(a int, b int) BEGIN ATOMIC END;

CREATE TABLE visit (id int, day int DEFAULT 1 CHECK (day > 0), note text, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
CREATE TABLE visit_early PARTITION OF visit (note DEFAULT 'early') FOR VALUES FROM (0) TO (10);
CREATE TABLE visit_late PARTITION OF visit DEFAULT PARTITION BY HASH (id);
CREATE TABLE visit_all PARTITION OF visit_late FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE INDEX ON visit (note);
CREATE TRIGGER unchanged BEFORE UPDATE ON visit FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
ALTER TABLE visit_early DISABLE TRIGGER unchanged;
CREATE TABLE remark (id int, day int, FOREIGN KEY (id, day) REFERENCES visit) PARTITION BY LIST (day);
CREATE TABLE remark_first PARTITION OF remark FOR VALUES IN (1);
CREATE TABLE animal (name text NOT NULL CHECK (name <> ''), legs int DEFAULT 4);
CREATE TABLE pet (keeper text);
CREATE TABLE dog (legs int, breed text) INHERITS (animal, pet);
DO $$
BEGIN
    IF current_setting('server_version_num')::int < 180000 THEN
        ALTER TABLE dog ALTER name DROP NOT NULL;
    END IF;
END $$;

-- The owner may not create anything in the schema.
ALTER TABLE customer OWNER TO "Odd ""Name";
ALTER FUNCTION add OWNER TO clerk;
GRANT UPDATE (name, note) ON customer TO clerk WITH GRANT OPTION;
SET ROLE clerk;
GRANT UPDATE (note) ON customer TO staff;
RESET ROLE;
REVOKE ALL ON PROCEDURE forget FROM PUBLIC, CURRENT_USER;
