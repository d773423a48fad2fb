\echo Use "ALTER EXTENSION colocate UPDATE" to load this file. \quit

-- This leaves the catalog that the files of sql/install/ make, and follows their order.
--
-- It runs on each node alone, fenced or not, and the library sees no catalog meanwhile.  Nothing
-- settles a prepared transaction before it has committed, and each of those holds RowExclusiveLock
-- on colocate.commit_record, so it must take no lock on that table that conflicts with this one.
