
-- A row for each two-phase commit that has committed on this node and may be in doubt on another.
-- Truncating the table would stop every commit for a moment.
CREATE TABLE colocate.commit_record (
    id int8 NOT NULL,
    nodes int8 NOT NULL
) USING heap WITH (vacuum_truncate = false);

CREATE FUNCTION colocate.branches_in_doubt(
    OUT gid text, OUT coordinator text, OUT nodes text[], OUT blocks_reads bool, OUT reason text)
    RETURNS SETOF record LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_branches_in_doubt';

CREATE VIEW colocate.in_doubt AS
SELECT gid, p.prepared, b.coordinator, b.nodes, b.blocks_reads, b.reason
FROM colocate.branches_in_doubt() b JOIN pg_prepared_xacts p USING (gid);
COMMENT ON VIEW colocate.in_doubt IS 'the prepared transactions of this node that await a decision';
GRANT SELECT ON colocate.in_doubt TO PUBLIC;

CREATE FUNCTION colocate.round_trips() RETURNS bigint
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'colocate_round_trips';
COMMENT ON FUNCTION colocate.round_trips IS 'how often this session has waited for other nodes';

CREATE FUNCTION colocate.forget_standing() RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_forget_standing';
SELECT colocate.forget_standing();
DROP FUNCTION colocate.forget_standing();
