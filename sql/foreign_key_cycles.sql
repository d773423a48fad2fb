-- Tables that refer to each other are distributed in one transaction.
CREATE TABLE team (id int PRIMARY KEY, captain int);
CREATE TABLE player (id int PRIMARY KEY, team int REFERENCES team);
ALTER TABLE team ADD FOREIGN KEY (captain) REFERENCES player DEFERRABLE;
WITH t AS (INSERT INTO team SELECT i, i * 10 FROM generate_series(1, 9) i)
INSERT INTO player SELECT i, i / 10 FROM generate_series(10, 99) i;

-- One alone is refused, also if the other was undone.
SELECT colocate.distribute('team');
BEGIN;
SELECT colocate.distribute('team');
ALTER TABLE player DROP CONSTRAINT player_team_fkey;
SAVEPOINT s;
SELECT colocate.distribute('player');
ROLLBACK TO s;
COMMIT;

BEGIN;
SELECT colocate.distribute('team');
SAVEPOINT s;
INSERT INTO team VALUES (10, 100);
ROLLBACK TO s;
SELECT colocate.distribute('player');
COMMIT;

\c :node2
INSERT INTO team VALUES (10, 100);
INSERT INTO player VALUES (100, 10);
DELETE FROM player WHERE id = 10;
SELECT count(*) FROM team JOIN player ON captain = player.id;
SELECT * FROM colocate.verify();
