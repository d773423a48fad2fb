-- A publication of a distributed table would silently send nothing.
SET client_min_messages = error;
CREATE TABLE d (k int) COLOCATE BY (k);
CREATE TABLE ordinary (k int);
CREATE PUBLICATION p FOR TABLE d;
CREATE PUBLICATION p FOR TABLE ordinary;
ALTER PUBLICATION p ADD TABLE d;
SELECT colocate.distribute('ordinary');
