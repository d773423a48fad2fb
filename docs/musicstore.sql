-- A music store for the demo and the tutorial. Its rows are computed from their numbers, so every
-- load gives the same ones; no artist, title or customer is real.

CREATE ZONE MusicStore WITH PARTITIONS = 25, REPLICAS = 2;
CREATE ZONE Everywhere WITH REPLICAS = ALL;

CREATE TABLE Genre (
    GenreId int PRIMARY KEY,
    Name    text NOT NULL
) ZONE Everywhere;

-- One chain: an artist, its albums and their tracks share a partition.
CREATE TABLE Artist (
    ArtistId int PRIMARY KEY,
    Name     text NOT NULL
) ZONE MusicStore;

CREATE TABLE Album (
    AlbumId  int,
    ArtistId int,
    Title    text NOT NULL,
    Released int NOT NULL,
    PRIMARY KEY (AlbumId, ArtistId)
) COLOCATE BY (ArtistId) ZONE MusicStore;

CREATE TABLE Track (
    TrackId int,
    AlbumId int,
    Name    text NOT NULL,
    GenreId int NOT NULL,
    Seconds int NOT NULL,
    Price   numeric(6, 2) NOT NULL,
    PRIMARY KEY (TrackId, AlbumId)
) COLOCATE BY (AlbumId) REFERENCES Album (AlbumId) ZONE MusicStore;

-- Another: a customer, its invoices and their lines.
CREATE TABLE Customer (
    CustomerId int PRIMARY KEY,
    Name       text NOT NULL,
    Region     text NOT NULL
) ZONE MusicStore;

CREATE TABLE Invoice (
    InvoiceId  int,
    CustomerId int,
    Issued     date NOT NULL,
    PRIMARY KEY (InvoiceId, CustomerId)
) COLOCATE BY (CustomerId) ZONE MusicStore;

CREATE TABLE InvoiceLine (
    InvoiceId int,
    Line      int,
    TrackId   int NOT NULL,
    Quantity  int NOT NULL,
    PRIMARY KEY (InvoiceId, Line)
) COLOCATE BY (InvoiceId) REFERENCES Invoice (InvoiceId) ZONE MusicStore;

CREATE INDEX ON Album (ArtistId);
CREATE INDEX ON Track (AlbumId);
CREATE INDEX ON Invoice (CustomerId);

-- scatter(n, salt, size) is a number from 1 to size that looks random.
CREATE FUNCTION pg_temp.scatter(n int, salt text, size int) RETURNS int
    RETURN ('x' || encode(substr(sha256((salt || n)::bytea), 1, 3), 'hex'))::bit(24)::int % size + 1;

INSERT INTO Genre
SELECT number, name
FROM unnest('{Rock, Jazz, Folk, Blues, Classical, Electronic, Reggae, Soul}'::text[])
    WITH ORDINALITY AS genres (name, number);

INSERT INTO Artist
SELECT n, 'Artist ' || n FROM generate_series(1, 200) n;

INSERT INTO Album
SELECT n, pg_temp.scatter(n, 'artist', 200), 'Album ' || n, 1959 + pg_temp.scatter(n, 'year', 60)
FROM generate_series(1, 500) n;

INSERT INTO Track
SELECT n, album, 'Track ' || n, pg_temp.scatter(album, 'genre', 8),
    90 + pg_temp.scatter(n, 'length', 500), pg_temp.scatter(n, 'price', 3) * 0.5 + 0.49
FROM generate_series(1, 5000) n, LATERAL (SELECT (n + 9) / 10) albums (album);

INSERT INTO Customer
SELECT n, 'Customer ' || n, ('{North, East, South, West}'::text[])[pg_temp.scatter(n, 'region', 4)]
FROM generate_series(1, 300) n;

INSERT INTO Invoice
SELECT n, pg_temp.scatter(n, 'customer', 300), date '2023-12-31' + pg_temp.scatter(n, 'day', 366)
FROM generate_series(1, 1500) n;

INSERT INTO InvoiceLine
SELECT n, line, pg_temp.scatter(n * 10 + line, 'track', 5000), pg_temp.scatter(n + line, 'count', 2)
FROM generate_series(1, 1500) n, generate_series(1, pg_temp.scatter(n, 'lines', 7)) line;

DROP FUNCTION pg_temp.scatter;

ANALYZE Genre, Artist, Album, Track, Customer, Invoice, InvoiceLine;
