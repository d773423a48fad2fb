-- An ordinary database, with tables that can be distributed and tables that turn out not to be.
CREATE TABLE users (name text, email text UNIQUE, id serial PRIMARY KEY);
CREATE TABLE orders (note text, user_id int REFERENCES users, n int, PRIMARY KEY (user_id, n));
CREATE TABLE log (line text);
CREATE TABLE kind (id int PRIMARY KEY);
CREATE TABLE kind_name (id int PRIMARY KEY, kind int REFERENCES kind);
CREATE TABLE kind_alias (kind int REFERENCES kind, name int REFERENCES kind_name);
CREATE TABLE kind_history (was kind);
ALTER TABLE kind ADD usual_name int REFERENCES kind_name;
CREATE TABLE reading (id serial, day int, kind int REFERENCES kind, PRIMARY KEY (id, day))
    PARTITION BY RANGE (day);
CREATE TABLE reading_1 PARTITION OF reading DEFAULT;
CREATE TABLE archive (day int) PARTITION BY LIST (day);
CREATE TABLE archive_1 PARTITION OF archive DEFAULT;
CREATE TABLE animal (name text);
CREATE TABLE dog () INHERITS (animal);
CREATE UNLOGGED TABLE scratch (n int);
CREATE TABLE booking (id int PRIMARY KEY, during int4range, EXCLUDE USING gist (during WITH &&));
CREATE VIEW buyers AS SELECT DISTINCT user_id FROM orders;

INSERT INTO users SELECT 'same', i FROM generate_series(1, 20) i;
INSERT INTO orders SELECT 'x', 1 + i % 10, i FROM generate_series(1, 40) i;
INSERT INTO log VALUES ('a'), ('a');
INSERT INTO kind VALUES (1);
INSERT INTO kind_name VALUES (1, 1);
INSERT INTO kind_history SELECT kind FROM kind;
INSERT INTO reading (day, kind) VALUES (1, 1);
INSERT INTO dog VALUES ('rex');
INSERT INTO booking VALUES (1, '[1,2)');
