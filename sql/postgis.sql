-- PostGIS on distributed tables.
-- requires: extension postgis
CREATE EXTENSION postgis;
CREATE ZONE z WITH PARTITIONS=6, REPLICAS=2;
CREATE ZONE everywhere WITH REPLICAS=ALL;
CREATE TABLE place (id int PRIMARY KEY, kind int, at geometry(Point, 4326), earth geography) ZONE z;
CREATE TABLE area (id int PRIMARY KEY, shape geometry(Polygon, 4326)) ZONE everywhere;
CREATE TABLE road (id int PRIMARY KEY, line geometry) ZONE z;
CREATE INDEX ON place USING gist (at);
CREATE INDEX ON place USING gist (earth);
CREATE INDEX ON area USING spgist (shape);
CREATE INDEX ON road USING brin (line);
CALL test.make_plain_copies();
DROP TABLE plain.spatial_ref_sys;

-- Writes, with a value that is stored out of line, and the column's type checked.
SELECT test.compare($$INSERT INTO place SELECT i, i % 5, p, p FROM generate_series(1, 300) i,
    ST_SetSRID(ST_MakePoint(i * 37 % 101 / 10.0, i * 53 % 103 / 10.0 + i / 1e4), 4326) p$$);
SELECT test.compare($$INSERT INTO area SELECT i, ST_MakeEnvelope(i, i, i + 2, i + 3, 4326)
    FROM generate_series(0, 7) i$$);
SELECT test.compare($$INSERT INTO road SELECT i, ST_Segmentize(ST_SetSRID(ST_MakeLine(
    ST_MakePoint(i, 0), ST_MakePoint(10 - i, 10)), 4326), 0.01) FROM generate_series(1, 4) i$$);
SELECT test.compare($$UPDATE place SET at = ST_Translate(at, 0.01, 0) WHERE kind = 1$$);
SELECT test.compare($$UPDATE place SET at = ST_Buffer(at, 1)$$);
SELECT test.compare($$DELETE FROM place USING area WHERE area.id = 7 AND ST_Within(at, shape)$$);
ANALYZE place, area, road, plain.place, plain.area, plain.road;

-- Conditions, nearest neighbours and joins run on the nodes, through their indexes.
SET enable_seqscan = off;
SELECT test.check($$SELECT id FROM place WHERE ST_Intersects(at, ST_MakeEnvelope(1, 1, 3, 3, 4326))$$);
SELECT test.check($$SELECT id FROM place WHERE ST_DWithin(earth, 'POINT(5 5)', 150000)$$);
SELECT test.check($$SELECT id FROM place ORDER BY at <-> 'SRID=4326;POINT(5 5)' LIMIT 7$$);
SELECT test.compare($$SELECT id FROM place ORDER BY earth <-> 'POINT(5 5)' LIMIT 7$$);
SELECT test.check($$SELECT a.id, count(*) FROM area a JOIN place p ON ST_Contains(shape, at) GROUP BY 1$$);
SELECT test.compare($$SELECT r.id, p.id FROM road r JOIN place p ON ST_DWithin(line, at, 0.1)$$);
SELECT test.compare($$SELECT r.id, n.id FROM road r,
    LATERAL (SELECT id FROM place ORDER BY at <-> line LIMIT 2) n$$);
RESET enable_seqscan;

-- Aggregates, windows and output.
SELECT test.compare($$SELECT kind, ST_Extent(at), ST_NPoints(ST_Union(at)), ST_NPoints(ST_Collect(at)),
    ST_MakeLine(at ORDER BY id) FROM place GROUP BY kind$$);
SELECT test.compare($$SELECT DISTINCT ST_SnapToGrid(at, 5) FROM place$$);
SELECT test.compare($$SELECT id, ST_ClusterDBSCAN(at, 0.4, 3) OVER () IS NULL FROM place$$);
SELECT test.compare($$SELECT ST_AsGeoJSON(p.*, 'at') FROM place p$$);
SELECT test.compare($$SELECT length(ST_AsMVT(t)) FROM (SELECT ST_AsMVTGeom(at, 'BOX(0 0,11 11)')
    FROM place WHERE id = 3) t$$);
SELECT test.compare($$SELECT id, ST_Transform(at, 3857) FROM place$$);

-- PostGIS's own views and DDL.
SELECT f_table_name, f_geometry_column, srid, type FROM geometry_columns
    WHERE f_table_schema <> 'plain' ORDER BY 1, 2;
SELECT AddGeometryColumn('public', 'road', 'middle', 4326, 'POINT', 2) <> '';
SELECT UpdateGeometrySRID('public', 'road', 'middle', 3857) <> '';

-- ST_Transform() runs on the nodes, and finds there what is written to spatial_ref_sys.
BEGIN;
INSERT INTO spatial_ref_sys (srid, proj4text) VALUES (990001, '+proj=merc +datum=WGS84 +x_0=7');
SELECT test.check($$SELECT id FROM place WHERE ST_X(ST_Transform(at, 990001)) > 900000$$);
COMMIT;
UPDATE spatial_ref_sys SET auth_name = NULL, srtext = NULL, proj4text = '+proj=longlat +datum=WGS84'
    WHERE srid = 3395;
SELECT test.compare($$SELECT id FROM place WHERE ST_X(ST_Transform(at, 3395)) > 9$$);
\c :node2
COPY spatial_ref_sys (srid, proj4text) FROM stdin;
990002	+proj=longlat
\.
DELETE FROM spatial_ref_sys WHERE srid = 990001;
BEGIN;
TRUNCATE spatial_ref_sys;
SELECT * FROM colocate.run_on_nodes('SELECT count(*) FROM spatial_ref_sys') r (n int8);
ROLLBACK;
SELECT * FROM colocate.run_on_nodes('SELECT srid FROM spatial_ref_sys WHERE srid > 990000') r (srid int);

-- A trigger fires once, with the writer's rights, and other nodes' foreign keys survive a change.
CREATE ROLE surveyor;
GRANT ALL ON spatial_ref_sys TO surveyor;
CREATE FUNCTION check_user() RETURNS trigger LANGUAGE plpgsql AS
    $$BEGIN ASSERT current_user = 'surveyor'; RETURN NULL; END$$;
CREATE TABLE survey (srid int REFERENCES spatial_ref_sys ON DELETE CASCADE);
INSERT INTO survey VALUES (990002);
\c :node3
SET ROLE surveyor;
CREATE TRIGGER checks AFTER INSERT OR DELETE ON spatial_ref_sys EXECUTE FUNCTION check_user();
UPDATE spatial_ref_sys SET auth_name = 'own' WHERE srid = 990002;
\c :node2
SELECT srid, auth_name FROM survey JOIN spatial_ref_sys USING (srid);

SELECT Find_SRID('public', 'road', 'middle');
SELECT * FROM colocate.verify();
