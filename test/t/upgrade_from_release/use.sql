-- Works on what schema.sql stored.  Changing an album's artist moves its tracks.
WITH r AS (INSERT INTO artist (email, country) VALUES ('new@example.org', 'no') RETURNING id),
     a AS (INSERT INTO album (artist, genre) SELECT id, 'rock' FROM r RETURNING id)
INSERT INTO track SELECT 1000, id FROM a;
UPDATE album SET artist = 1 + artist % 20 WHERE id <= 10;
UPDATE artist SET email = 'other@example.org' WHERE id = 1;
DELETE FROM track WHERE id % 7 = 0;
INSERT INTO country VALUES ('fi', 'Finland');
UPDATE undecided SET v = v + 1;

ALTER TYPE genre ADD VALUE 'folk';
ALTER TABLE track ADD position serial;
CREATE UNIQUE INDEX ON track (position);
CREATE TABLE review (track int REFERENCES track) ZONE music COLOCATE BY (track) REFERENCES track (id);
INSERT INTO review SELECT id FROM track;
REFRESH MATERIALIZED VIEW album_count;
CREATE ROLE alice;
DROP TABLE decided;
