-- What schema.sql stored, read in a way that every release has.
SELECT name, zone, colocate_by, parent, parent_columns, chain FROM colocate.tables ORDER BY name::text;
SELECT name, partitions, replicas, is_default FROM colocate.zone ORDER BY name;
SELECT * FROM colocate.routes;
SELECT * FROM country ORDER BY code;
SELECT *, colocate.partition_of('artist', id) FROM artist ORDER BY id;
SELECT * FROM album ORDER BY id;
SELECT t.id, r.email, t.plays, md5(t.lyrics)
FROM track t JOIN album a ON a.id = t.album JOIN artist r ON r.id = a.artist ORDER BY t.id;
SELECT * FROM prolific ORDER BY artist;
SELECT * FROM album_count;

-- These go through a directory.
SELECT id FROM artist WHERE email = '7@example.org';
SELECT id FROM track WHERE album = 7 ORDER BY id;
SELECT album FROM track WHERE id = 7;
