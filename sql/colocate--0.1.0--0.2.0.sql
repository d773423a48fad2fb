\echo Use "ALTER EXTENSION colocate UPDATE" to load this file. \quit

-- This leaves the catalog that the files of sql/install/ make, and follows their order.
--
-- It runs on each node alone, fenced or not, and the library sees no catalog meanwhile.  Nothing
-- settles a prepared transaction before it has committed, and each of those holds RowExclusiveLock
-- on colocate.commit_record, so it must take no lock on that table that conflicts with this one.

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

CREATE OR REPLACE VIEW colocate.in_doubt AS
SELECT gid, p.prepared, b.coordinator, b.nodes, b.blocks_reads, b.reason
FROM colocate.branches_in_doubt() b LEFT JOIN pg_prepared_xacts p USING (gid);
COMMENT ON VIEW colocate.in_doubt IS 'the commits that this node has not been able to finish';

CREATE FUNCTION colocate.node_problem(id int4) RETURNS text
    LANGUAGE c VOLATILE STRICT AS 'MODULE_PATHNAME', 'colocate_node_problem';

CREATE OR REPLACE VIEW colocate.nodes AS
SELECT name,
       CASE WHEN state = 'removed' OR id IN (SELECT id FROM colocate.fenced_member) THEN 'fenced'
            WHEN ((SELECT colocate.reachable_nodes()) >> id) & 1 = 0 THEN 'down'
            WHEN id IN (SELECT node FROM colocate.replica_plan
                        WHERE wanted AND state IS DISTINCT FROM 'in_sync') THEN 'syncing'
            ELSE 'up' END AS state,
       id, conninfo AS address, attributes, state = 'leaving' AS leaving,
       colocate.node_problem(id) AS problem
FROM colocate.member;

CREATE FUNCTION colocate.accept_loss(node_name text)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_accept_loss';
COMMENT ON FUNCTION colocate.accept_loss IS 'goes on with what an older copy of a node has';

CREATE FUNCTION colocate.enlist_offer() RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_enlist_offer';
REVOKE ALL ON FUNCTION colocate.enlist_offer FROM PUBLIC;

-- The link role's password was the secret itself, and is now derived from it.  A copy of a
-- database may have an older secret, but lacks the grant of CONNECT that the role's own database has.
CREATE FUNCTION colocate.link_verifier(secret text) RETURNS text
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_link_verifier';
DO $$
DECLARE
    command text;
BEGIN
    FOR command IN
        SELECT format('ALTER ROLE %I PASSWORD %L', r.rolname, colocate.link_verifier(s.secret))
        FROM colocate.cluster c JOIN pg_catalog.pg_roles r ON r.rolname = c.link_role,
             colocate.secret s
        WHERE (SELECT bool_or(d.datname = current_database())
               FROM pg_catalog.pg_database d, aclexplode(d.datacl) a
               WHERE a.grantee = r.oid) IS NOT FALSE
    LOOP
        EXECUTE command;
    END LOOP;
END
$$;
DROP FUNCTION colocate.link_verifier;

-- Plans call this where xmin or xmax is compared with the transaction's own id, whoever asks.
CREATE FUNCTION colocate.session_xid(row_xid xid, row_tid tid, table_id int, own xid,
                                     is_version bool) RETURNS xid
LANGUAGE c STRICT STABLE AS 'MODULE_PATHNAME', 'colocate_session_xid';
GRANT EXECUTE ON FUNCTION colocate.session_xid TO PUBLIC;

-- And this for the xmin of a row that a write has locked.
CREATE FUNCTION colocate.stored_xmin(shown xid, row_tid tid, table_id int) RETURNS xid
LANGUAGE c STRICT STABLE AS 'MODULE_PATHNAME', 'colocate_stored_xmin';
GRANT EXECUTE ON FUNCTION colocate.stored_xmin TO PUBLIC;

-- Whether the user named a table's key and its parent (1), or colocate chose them (2).
-- For a table of release 0.1.0 that is unknown (0, or no row).
CREATE TABLE colocate.layout_origin (
    id int4 PRIMARY KEY,
    key int4 NOT NULL,
    parent int4 NOT NULL
) USING heap;

CREATE OR REPLACE FUNCTION colocate.table_definition(c pg_class) RETURNS SETOF text
    LANGUAGE plpgsql STABLE AS $$
DECLARE
    alter_table text := 'ALTER TABLE ' || c.oid::regclass || ' ';
    storage text := concat(
        (SELECT 'USING ' || quote_ident(amname) FROM pg_am WHERE oid = c.relam),
        ' WITH ' || colocate.option_list(c.reloptions),
        (SELECT ' TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace WHERE oid = c.reltablespace));
BEGIN
    IF c.relkind = 'm' THEN
        RETURN NEXT format('CREATE MATERIALIZED VIEW %s %s AS %s WITH NO DATA', c.oid::regclass,
                           storage, rtrim(pg_get_viewdef(c.oid), ';'));
    ELSE
        RETURN NEXT format('CREATE %sTABLE %s (%s) %s',
                           CASE c.relpersistence WHEN 'u' THEN 'UNLOGGED ' END, c.oid::regclass,
                           colocate.column_list(c.oid), storage);
    END IF;
    RETURN QUERY
        SELECT alter_table || CASE WHEN a.attisdropped THEN 'DROP ' ELSE 'ALTER ' END
               || quote_ident(a.attname) || change
        FROM pg_attribute a
        LEFT JOIN pg_type t ON t.oid = a.atttypid,
        unnest(CASE WHEN a.attisdropped THEN '{""}' ELSE ARRAY[
            ' SET STATISTICS ' || nullif(a.attstattarget, -1),
            -- Recent minor releases keep a column's version here, which is the server's own.
            ' SET ' || colocate.option_list(ARRAY(SELECT o FROM unnest(a.attoptions) o
                                                  WHERE NOT starts_with(o, 'pg_attver='))),
            ' SET STORAGE ' || CASE nullif(a.attstorage, t.typstorage)
                WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL'
                WHEN 'm' THEN 'MAIN' WHEN 'x' THEN 'EXTENDED' END] END) AS change
        WHERE a.attrelid = c.oid AND a.attnum > 0
        ORDER BY a.attnum;
    RETURN NEXT alter_table || (
        SELECT 'SET (' || string_agg(format('toast.%I = %L', option_name, option_value), ', ') || ')'
        FROM pg_class t, pg_options_to_table(t.reloptions) WHERE t.oid = c.reltoastrelid);
    RETURN NEXT alter_table || CASE WHEN c.relrowsecurity THEN 'ENABLE ROW LEVEL SECURITY' END;
    RETURN NEXT alter_table || CASE WHEN c.relforcerowsecurity THEN 'FORCE ROW LEVEL SECURITY' END;
    RETURN NEXT alter_table || 'REPLICA IDENTITY '
        || CASE c.relreplident WHEN 'f' THEN 'FULL' WHEN 'n' THEN 'NOTHING' END;
END
$$;

ALTER TABLE colocate.shared_object ADD id int8;

CREATE TABLE colocate.schema_stamp (
    stamp int8 NOT NULL
);
INSERT INTO colocate.schema_stamp VALUES (0);
