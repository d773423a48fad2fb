
-- What each statement's Exchanges have moved, and the advice that follows from it.

CREATE FUNCTION colocate.read_stat_exchanges()
    RETURNS TABLE (usename name, statement_id int8, statement text, exchange int4,
                   distribution text, tables regclass[], below_join boolean, calls int8, runs int8,
                   rows int8, bytes int8, last_call timestamptz)
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_read_stat_exchanges';

CREATE VIEW colocate.stat_exchanges AS
SELECT usename, statement_id, statement, exchange, distribution, tables, below_join,
       sum(calls)::int8 AS calls, sum(runs)::int8 AS runs, sum(rows)::int8 AS rows,
       sum(bytes)::int8 AS bytes, max(last_call) AS last_call
FROM colocate.read_stat_exchanges()
GROUP BY usename, statement_id, statement, exchange, distribution, tables, below_join;
COMMENT ON VIEW colocate.stat_exchanges IS 'what each Exchange of each statement has moved';

CREATE FUNCTION colocate.reset_stat_exchanges() RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_reset_stat_exchanges';
COMMENT ON FUNCTION colocate.reset_stat_exchanges IS 'empties colocate.stat_exchanges on every node';
REVOKE ALL ON FUNCTION colocate.reset_stat_exchanges() FROM PUBLIC;

CREATE FUNCTION colocate.advise()
    RETURNS TABLE (step int4, change text, bytes_saved int8, ddl text, improves text[],
                   worsens text[], notes text[])
    LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'colocate_advise';

CREATE VIEW colocate.advice AS SELECT * FROM colocate.advise();
COMMENT ON VIEW colocate.advice IS 'the changes of placement that would spare most of that';

GRANT SELECT ON colocate.stat_exchanges, colocate.advice TO PUBLIC;
