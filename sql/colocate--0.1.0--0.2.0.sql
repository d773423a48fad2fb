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
CREATE FUNCTION colocate.stored_xmin(shown xid, row_tid tid, table_id int, subtable oid) RETURNS xid
LANGUAGE c STRICT STABLE AS 'MODULE_PATHNAME', 'colocate_stored_xmin';
GRANT EXECUTE ON FUNCTION colocate.stored_xmin TO PUBLIC;

-- Whether the user named a table's key and its parent (1), or colocate chose them (2).
-- For a table of release 0.1.0 that is unknown (0, or no row).
CREATE TABLE colocate.layout_origin (
    id int4 PRIMARY KEY,
    key int4 NOT NULL,
    parent int4 NOT NULL
) USING heap;

ALTER TABLE colocate.shared_object ADD id int8;

CREATE TABLE colocate.schema_stamp (
    stamp int8 NOT NULL
);
INSERT INTO colocate.schema_stamp VALUES (0);

CREATE TABLE colocate.refresh_stamp (
    relid oid PRIMARY KEY,
    stamp int8 NOT NULL
) USING heap;

CREATE OR REPLACE FUNCTION colocate.column_list(rel oid) RETURNS text
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'colocate_column_list';

CREATE OR REPLACE FUNCTION colocate.creation(catalog regclass, object oid) RETURNS SETOF text
    LANGUAGE plpgsql STABLE AS $$
BEGIN
    CASE catalog::text
    WHEN 'pg_class', 'pg_constraint' THEN
        RETURN;  -- see table_definition.c
    WHEN 'pg_trigger', 'pg_rewrite', 'pg_policy', 'pg_statistic_ext' THEN
        RETURN QUERY SELECT colocate.table_part_definition(catalog, object);
    WHEN 'pg_type' THEN
        RETURN QUERY SELECT colocate.type_definition(object);
    WHEN 'pg_proc' THEN
        RETURN QUERY SELECT CASE prokind WHEN 'a' THEN colocate.aggregate_definition(object)
                                         ELSE pg_get_functiondef(object) END
                     FROM pg_proc WHERE oid = object;
    WHEN 'pg_operator', 'pg_opfamily', 'pg_opclass', 'pg_amop', 'pg_amproc' THEN
        RETURN NEXT colocate.operator_definition(catalog, object);
    WHEN 'pg_cast' THEN
        RETURN NEXT colocate.cast_definition(object);
    WHEN 'pg_collation' THEN
        RETURN NEXT colocate.collation_definition(object);
    WHEN 'pg_ts_dict', 'pg_ts_config' THEN
        RETURN QUERY SELECT colocate.text_search_definition(catalog, object);
    WHEN 'pg_namespace' THEN
        RETURN NEXT 'CREATE SCHEMA ' || object::regnamespace;
    WHEN 'pg_extension' THEN
        RETURN QUERY SELECT format('CREATE EXTENSION %I SCHEMA %s VERSION %L', extname,
                                   extnamespace::regnamespace, extversion)
                     FROM pg_extension WHERE oid = object;
    WHEN 'pg_default_acl' THEN
        RETURN QUERY SELECT colocate.default_privileges_definition(object);
    END CASE;
END
$$;

DROP FUNCTION colocate.relation_definition, colocate.table_definition, colocate.sequence_definition,
    colocate.constraint_definition, colocate.index_settings, colocate.option_list;

CREATE OR REPLACE FUNCTION colocate.table_part_definition(catalog regclass, object oid) RETURNS SETOF text
    LANGUAGE plpgsql STABLE AS $$
BEGIN
    CASE catalog::text
    WHEN 'pg_trigger' THEN
        RETURN QUERY
            SELECT unnest(ARRAY[pg_get_triggerdef(object),
                                colocate.firing_statement(tgrelid, 'TRIGGER', tgname, tgenabled)])
            FROM pg_trigger WHERE oid = object AND tgparentid = 0;
    WHEN 'pg_rewrite' THEN
        RETURN NEXT pg_get_ruledef(object);
        RETURN QUERY SELECT colocate.firing_statement(ev_class, 'RULE', rulename, ev_enabled)
                     FROM pg_rewrite WHERE oid = object;
    WHEN 'pg_policy' THEN
        RETURN QUERY
            SELECT format('CREATE POLICY %I ON %s AS %s FOR %s TO %s%s%s', polname,
                polrelid::regclass, CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
                CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE'
                            WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
                (SELECT string_agg(colocate.role_name(r), ', ') FROM unnest(polroles) AS r),
                ' USING (' || pg_get_expr(polqual, polrelid) || ')',
                ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')')
            FROM pg_policy WHERE oid = object;
    WHEN 'pg_statistic_ext' THEN
        RETURN NEXT pg_get_statisticsobjdef(object);
        RETURN QUERY
            SELECT format('ALTER STATISTICS %s SET STATISTICS %s',
                          colocate.identity_of(catalog, object), stxstattarget)
            FROM pg_statistic_ext WHERE oid = object AND stxstattarget >= 0;
    END CASE;
END
$$;

CREATE FUNCTION colocate.subtable_definition(catalog regclass, object oid)
    RETURNS TABLE (stage int8, statement text) LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF catalog = 'pg_trigger'::regclass THEN
        RETURN QUERY
            SELECT 2000::int8, format('ALTER TABLE ONLY %s %s TRIGGER %I', tgrelid::regclass,
                CASE tgenabled WHEN 'D' THEN 'DISABLE' WHEN 'R' THEN 'ENABLE REPLICA'
                               WHEN 'A' THEN 'ENABLE ALWAYS' ELSE 'ENABLE' END, tgname)
            FROM pg_trigger WHERE oid = object AND tgparentid <> 0;
    END IF;
    IF catalog = 'pg_constraint'::regclass THEN
        object := (SELECT conindid FROM pg_constraint WHERE oid = object AND contype IN ('p', 'u', 'x'));
    ELSIF catalog <> 'pg_class'::regclass THEN
        RETURN;
    END IF;
    IF NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = object) THEN
        RETURN;
    END IF;
    RETURN QUERY
        SELECT CASE WHEN c.relkind IN ('i', 'I') THEN 2000 ELSE 1 + i.inhseqno END::int8, CASE
            WHEN c.relkind IN ('i', 'I')
            THEN format('ALTER INDEX %s ATTACH PARTITION %s', i.inhparent::regclass, object::regclass)
            WHEN c.relispartition
            THEN format('ALTER TABLE %s ATTACH PARTITION %s %s', i.inhparent::regclass,
                        object::regclass, pg_get_expr(c.relpartbound, object))
            ELSE format('ALTER TABLE %s INHERIT %s', object::regclass, i.inhparent::regclass) END
        FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhrelid WHERE i.inhrelid = object;
    RETURN QUERY
        SELECT 2001::int8, format('UPDATE pg_inherits SET inhdetachpending = true '
                                  'WHERE inhrelid = %L::regclass', object::regclass)
        FROM pg_inherits WHERE inhrelid = object AND inhdetachpending;

    -- Before 18, a column can lose the NOT NULL that it has inherited, which INHERIT insists on.
    RETURN QUERY
        SELECT s.stage::int8, format('UPDATE pg_attribute SET attnotnull = %L '
                                     'WHERE attrelid = %L::regclass AND attname = %L',
                                     s.stage = 1, object::regclass, a.attname)
        FROM pg_attribute a, (VALUES (1), (2000)) s (stage)
        WHERE a.attrelid = object AND NOT a.attnotnull AND EXISTS (
            SELECT FROM pg_inherits JOIN pg_attribute p ON p.attrelid = inhparent
            WHERE inhrelid = object AND p.attname = a.attname AND p.attnotnull
                  AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = inhparent AND contype = 'n'));

    -- No statement says that a column or constraint is there only by inheritance.
    RETURN QUERY
        SELECT 2000::int8, format('UPDATE pg_attribute SET attislocal = false '
                                  'WHERE attrelid = %L::regclass AND attname = ANY (%L)',
                                  object::regclass, array_agg(attname ORDER BY attname))
        FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        WHERE attrelid = object AND NOT attislocal AND NOT attisdropped AND NOT c.relispartition
        HAVING count(*) > 0;
    RETURN QUERY
        SELECT 2000::int8, format('UPDATE pg_constraint SET conislocal = false '
                                  'WHERE conrelid = %L::regclass AND conname = ANY (%L)',
                                  object::regclass, array_agg(conname ORDER BY conname))
        FROM pg_constraint JOIN pg_class c ON c.oid = conrelid
        WHERE conrelid = object AND NOT conislocal AND contype IN ('c', 'n') AND NOT c.relispartition
        HAVING count(*) > 0;
END
$$;
REVOKE ALL ON FUNCTION colocate.subtable_definition FROM PUBLIC;

CREATE OR REPLACE FUNCTION colocate.definition(catalog oid, object oid)
    RETURNS TABLE (stage int8, statement text) LANGUAGE plpgsql STABLE
    SET search_path = pg_catalog, pg_temp
    SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
BEGIN
    IF catalog = 'pg_authid'::regclass THEN
        RETURN QUERY SELECT * FROM colocate.role_definition(object);
    ELSIF catalog = 'pg_database'::regclass THEN
        RETURN QUERY SELECT 1::int8, 'ALTER DATABASE this ' || colocate.setting_clauses(0, object);
    ELSE
        RETURN QUERY SELECT 0::int8, colocate.creation(catalog, object);
        RETURN QUERY SELECT * FROM colocate.subtable_definition(catalog, object);
    END IF;
END
$$;

CREATE FUNCTION colocate.relation_is_shown(relation oid) RETURNS boolean
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'colocate_relation_is_shown';
GRANT EXECUTE ON FUNCTION colocate.relation_is_shown(oid) TO PUBLIC;

-- A configuration table's rows have been replaced with triggers off; see config_tables.c.
CREATE FUNCTION colocate.check_local_keys(referenced regclass) RETURNS void
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key record;
    orphaned bool;
BEGIN
    FOR key IN
        SELECT conname, conrelid::regclass AS referring,
               string_agg(format('c.%I', c.attname), ', ' ORDER BY n) AS child_columns,
               string_agg(format('p.%I', p.attname), ', ' ORDER BY n) AS parent_columns
        FROM pg_constraint JOIN pg_class r ON r.oid = conrelid,
             unnest(conkey, confkey) WITH ORDINALITY k (child, parent, n), pg_attribute c, pg_attribute p
        WHERE confrelid = referenced AND convalidated AND r.relkind = 'r'
              AND (c.attrelid, c.attnum, p.attrelid, p.attnum) = (conrelid, child, confrelid, parent)
              AND NOT EXISTS (SELECT FROM colocate.dist_table WHERE relid = conrelid)
              AND NOT EXISTS (SELECT FROM pg_extension WHERE conrelid = ANY (extconfig))
        GROUP BY conname, conrelid
    LOOP
        EXECUTE format('SELECT EXISTS (SELECT FROM ONLY %1$s c WHERE ROW(%3$s) IS NOT NULL '
                       'AND NOT EXISTS (SELECT FROM ONLY %2$s p WHERE (%4$s) = (%3$s)))',
                       key.referring, referenced, key.child_columns, key.parent_columns) INTO orphaned;
        IF orphaned THEN
            RAISE foreign_key_violation USING
                MESSAGE = format('change of table %s violates foreign key constraint "%s" on table %s of node "%s"',
                                 referenced, key.conname, key.referring, colocate.node_name()),
                HINT = 'Make the change on that node, or remove the rows that refer to it first.';
        END IF;
    END LOOP;
END
$$;
REVOKE ALL ON FUNCTION colocate.check_local_keys FROM PUBLIC;
