-- SnappyData's USING ROW | COLUMN and OPTIONS.
\pset format unaligned
\pset tuples_only on

CREATE SCHEMA Mill;
CREATE TABLE Mill.Sack (S_KEY INTEGER NOT NULL, S_NAME STRING)USING COLUMN
    OPTIONS (BUCKETS '5', PARTITION_BY 'S_KEY', REDUNDANCY '1', PERSISTENCE 'SYNCHRONOUS');
CREATE TABLE Scoop (id INT, sack LONG, grams DOUBLE)
    USING row options(partition_by 'SACK', colocate_with 'MILL.SACK' );
CREATE TABLE Valve (id INT PRIMARY KEY, open BYTE) USING ROW OPTIONS (PARTITION_BY 'primary key');
CREATE TABLE Seal (id INT PRIMARY KEY) OPTIONS ('partition_by' = 'PRIMARY KEY', "Colocate_With" 'valve');
CREATE TABLE Pair (a INT, "B" VARCHAR(9)) USING column OPTIONS (partition_by 'b, A ', key_columns 'a,b ');
CREATE TABLE Grain (id INT, name STRING) USING ROW;
CREATE TABLE Flour (id INT) USING ROW OPTIONS (REDUNDANCY '1');
CREATE TABLE Dust (id INT, weight BLOB) USING COLUMN OPTIONS ();
INSERT INTO Mill.Sack SELECT k, k FROM generate_series(1, 40) k;
INSERT INTO Scoop SELECT k, k % 80, k FROM generate_series(1, 160) k;
CREATE TABLE IF NOT EXISTS Heavy USING column
    OPTIONS (partition_by 'Sack', buckets '5', colocate_with 'scoop') AS (SELECT * FROM Scoop WHERE grams > 100);
CREATE TABLE Copied USING row AS SELECT * FROM Heavy;

-- With a chained table, to be colocated is to join its chain.
CREATE TABLE Loaf (LoafId int, oven int, PRIMARY KEY (LoafId, oven)) COLOCATE BY (oven);
CREATE TABLE Slice (LoafId int) COLOCATE BY (LoafId) REFERENCES Loaf (LoafId);
CREATE TABLE Crumb (loaf INT) USING ROW OPTIONS (PARTITION_BY 'loaf', COLOCATE_WITH 'slice');

-- The stock form
CREATE TABLE Stock (k int) WITH (colocate.by = 'k', colocate.with = 'mill.sack');
\c :node3
SELECT name, zone, colocate_by, parent FROM colocate.tables ORDER BY name::text;
SELECT test.plan($$SELECT * FROM Mill.Sack JOIN Scoop s ON s.sack = s_key JOIN Heavy h ON h.sack = s_key$$);
SELECT count(*) FROM Mill.Sack JOIN Scoop s ON s.sack = s_key JOIN Heavy h ON h.sack = s_key;

-- Bad input
CREATE TABLE t (k INT) USING ROW OPTIONS (PARTITION_BY 'k', COLOUR 'red');
CREATE TABLE t (k INT) USING ROW OPTIONS (PARTITION_BY k);
CREATE TABLE t (k INT) USING ROW OPTIONS (PARTITION_BY 'k', EXPIRE '60');
CREATE TABLE t (k INT) USING ROW OPTIONS (PARTITION_BY 'k', REDUNDANCY '4');
CREATE TABLE t (k INT) USING ROW OPTIONS (BUCKETS '4');
CREATE TABLE t (k INT) USING ROW OPTIONS (PARTITION_BY 'k', REPLICATE 'true');
CREATE TABLE t (k INT) USING COLUMN OPTIONS (COLOCATE_WITH 'scoop');
CREATE TABLE t (k INT) USING ROW OPTIONS (PARTITION_BY 'k', COLOCATE_WITH 'grain');
CREATE TABLE t (k INT) USING ROW OPTIONS (PARTITION_BY 'k', COLOCATE_WITH 'absent');
CREATE TABLE t (k INT) USING ROW OPTIONS (PARTITION_BY 'k', COLOCATE_WITH 'pair');
CREATE TABLE t (k INT) USING ROW OPTIONS (PARTITION_BY 'k', COLOCATE_WITH 'scoop', BUCKETS '6');
CREATE TABLE t (k STRING) USING ROW OPTIONS (PARTITION_BY 'k', COLOCATE_WITH 'scoop');
SELECT * FROM colocate.verify();
