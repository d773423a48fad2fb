
-- A row for each two-phase commit that has committed on this node and may be in doubt on another.
-- Truncating the table would stop every commit for a moment.
CREATE TABLE colocate.commit_record (
    id int8 NOT NULL,
    nodes int8 NOT NULL
) USING heap WITH (vacuum_truncate = false);

-- Commits that a writer has missed, and that it must not roll back whoever is fenced.
CREATE TABLE colocate.commit_note (
    id int8 NOT NULL,
    nodes int8 NOT NULL
) USING heap WITH (vacuum_truncate = false);

-- Each start of this node, and how far the others had got.  See src/network/protocol/progress.c.
CREATE TABLE colocate.incarnation (
    id int8 NOT NULL,
    database int8 NOT NULL,
    ended int8 NOT NULL,     -- where in the WAL; zero for the last
    gone_back int8 NOT NULL  -- the last term of which it was found to have lost commits
) USING heap;

CREATE TABLE colocate.progress (
    node int8 NOT NULL,
    term int8 NOT NULL,
    incarnation int8 NOT NULL,
    position int8 NOT NULL
) USING heap WITH (vacuum_truncate = false);

CREATE FUNCTION colocate.branches_in_doubt(
    OUT gid text, OUT coordinator text, OUT nodes text[], OUT blocks_reads bool, OUT reason text)
    RETURNS SETOF record LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_branches_in_doubt';

CREATE VIEW colocate.in_doubt AS
SELECT gid, p.prepared, b.coordinator, b.nodes, b.blocks_reads, b.reason
FROM colocate.branches_in_doubt() b LEFT JOIN pg_prepared_xacts p USING (gid);
COMMENT ON VIEW colocate.in_doubt IS 'the commits that this node has not been able to finish';
GRANT SELECT ON colocate.in_doubt TO PUBLIC;

CREATE FUNCTION colocate.round_trips() RETURNS bigint
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'colocate_round_trips';
COMMENT ON FUNCTION colocate.round_trips IS 'how often this session has waited for other nodes';

CREATE FUNCTION colocate.forget_standing() RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_forget_standing';
SELECT colocate.forget_standing();
DROP FUNCTION colocate.forget_standing();
