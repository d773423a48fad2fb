
-- The last measurement of each distributed table.  Unlike the catalog, it differs between nodes.
-- src/query/maintenance/stats_size.c reads a row as a struct.
CREATE TABLE colocate.measurement (
    relid oid PRIMARY KEY,
    probe_set int4 NOT NULL,    -- a hash of the partitions whose growth this node watches
    probe_pages int8 NOT NULL,  -- their size at the time
    changes int8 NOT NULL,      -- rows ever changed in this node's primaries, at the last analysis
    pages float8 NOT NULL,      -- these three are of the whole table
    tuples float8 NOT NULL,
    all_visible float8 NOT NULL
);
