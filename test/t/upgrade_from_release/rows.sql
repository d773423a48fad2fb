-- The rows of the extension's tables, in a database that has not used it.
SELECT format('SELECT %L || t::text FROM %s t ORDER BY 1', oid::regclass || ': ', oid::regclass)
FROM pg_class WHERE relnamespace = 'colocate'::regnamespace AND relkind = 'r' ORDER BY relname \gexec
