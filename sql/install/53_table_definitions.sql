
-- The definitions of relations and their parts.

CREATE FUNCTION colocate.table_definition(c pg_class) RETURNS SETOF text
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
        RETURN NEXT format('CREATE %sTABLE %s (%s) %s%s',
                           CASE c.relpersistence WHEN 'u' THEN 'UNLOGGED ' END, c.oid::regclass,
                           colocate.column_list(c.oid),
                           'PARTITION BY ' || pg_get_partkeydef(c.oid) || ' ', storage);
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

-- What neither CREATE INDEX nor a constraint's definition says.
CREATE FUNCTION colocate.index_settings(index_oid oid) RETURNS SETOF text
    LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
        SELECT format('ALTER TABLE %s %s %I', i.indrelid::regclass, s.action, c.relname)
        FROM pg_index i
        JOIN pg_class c ON c.oid = i.indexrelid,
        LATERAL (VALUES (i.indisreplident, 'REPLICA IDENTITY USING INDEX'),
                        (i.indisclustered, 'CLUSTER ON')) AS s (applies, action)
        WHERE i.indexrelid = index_oid AND s.applies
              -- CLUSTER acts on one node's copy of a materialized view.
              AND (SELECT relkind FROM pg_class WHERE oid = i.indrelid) <> 'm';
    RETURN QUERY
        SELECT format('ALTER INDEX %s ALTER %s SET STATISTICS %s', index_oid::regclass, attnum,
                      attstattarget)
        FROM pg_attribute WHERE attrelid = index_oid AND attstattarget >= 0;
    RETURN QUERY
        SELECT format('ALTER INDEX %s SET TABLESPACE %I', index_oid::regclass, s.spcname)
        FROM pg_class c JOIN pg_tablespace s ON s.oid = c.reltablespace WHERE c.oid = index_oid;
END
$$;

CREATE FUNCTION colocate.sequence_definition(c pg_class) RETURNS SETOF text
    LANGUAGE plpgsql STABLE AS $$
DECLARE
    s pg_sequence := (SELECT q FROM pg_sequence q WHERE seqrelid = c.oid);
    options text := format('START %s INCREMENT %s MINVALUE %s MAXVALUE %s CACHE %s %s', s.seqstart,
                           s.seqincrement, s.seqmin, s.seqmax, s.seqcache,
                           CASE WHEN s.seqcycle THEN 'CYCLE' ELSE 'NO CYCLE' END);
    served record;
BEGIN
    SELECT d.deptype, a.attrelid::regclass AS rel, a.attname, a.attidentity, a.atttypid INTO served
    FROM pg_depend d JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid
    WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.refclassid = d.classid;

    IF served.deptype = 'i' THEN
        RETURN NEXT format('ALTER TABLE %s ALTER %I ADD GENERATED %s AS IDENTITY (SEQUENCE NAME %s %s)',
                           served.rel, served.attname,
                           CASE served.attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END,
                           c.oid::regclass, CASE served.atttypid WHEN s.seqtypid THEN options END);
        IF served.atttypid <> s.seqtypid THEN
            RETURN NEXT format('ALTER SEQUENCE %s AS %s %s RESTART', c.oid::regclass,
                               s.seqtypid::regtype, options);
        END IF;
        RETURN;
    END IF;
    RETURN NEXT format('CREATE %sSEQUENCE %s AS %s %s',
                       CASE c.relpersistence WHEN 'u' THEN 'UNLOGGED ' END, c.oid::regclass,
                       s.seqtypid::regtype, options);
    IF served.deptype = 'a' THEN
        -- It must have the table's owner first.
        RETURN NEXT format('ALTER SEQUENCE %s OWNER TO %s', c.oid::regclass, c.relowner::regrole);
        RETURN NEXT format('ALTER SEQUENCE %s OWNED BY %s.%I', c.oid::regclass, served.rel,
                           served.attname);
    END IF;
END
$$;

CREATE FUNCTION colocate.relation_definition(rel oid) RETURNS SETOF text
    LANGUAGE plpgsql STABLE AS $$
DECLARE
    c pg_class := (SELECT r FROM pg_class r WHERE oid = rel);
BEGIN
    CASE c.relkind
    WHEN 'r', 'p', 'm' THEN
        RETURN QUERY SELECT colocate.table_definition(c);
    WHEN 'S' THEN
        RETURN QUERY SELECT colocate.sequence_definition(c);
    WHEN 'v' THEN
        RETURN NEXT format('CREATE OR REPLACE VIEW %s%s AS %s', rel::regclass,
                           ' WITH ' || colocate.option_list(c.reloptions), pg_get_viewdef(rel));
    WHEN 'i', 'I' THEN
        RETURN NEXT pg_get_indexdef(rel);
        RETURN QUERY SELECT colocate.index_settings(rel);
    END CASE;
END
$$;

CREATE FUNCTION colocate.constraint_definition(object oid) RETURNS SETOF text
    LANGUAGE plpgsql STABLE AS $$
DECLARE
    c pg_constraint := (SELECT r FROM pg_constraint r WHERE oid = object);
BEGIN
    IF c.contypid <> 0 THEN
        RETURN NEXT format('ALTER DOMAIN %s ADD CONSTRAINT %I %s', c.contypid::regtype, c.conname,
                           pg_get_constraintdef(object));
    ELSIF c.contype <> 'n' OR NOT c.convalidated THEN  -- or else it is in the list of columns
        RETURN NEXT format('ALTER TABLE %s ADD CONSTRAINT %I %s', c.conrelid::regclass, c.conname,
                           pg_get_constraintdef(object));
    END IF;
    IF c.contype IN ('p', 'u', 'x') THEN
        RETURN NEXT (SELECT 'ALTER INDEX ' || oid::regclass || ' SET '
                            || colocate.option_list(reloptions)
                     FROM pg_class WHERE oid = c.conindid);
        RETURN QUERY SELECT colocate.index_settings(c.conindid);
    END IF;
END
$$;

CREATE FUNCTION colocate.firing_statement(rel regclass, kind text, name name, enabled "char")
    RETURNS text LANGUAGE sql STABLE
    RETURN 'ALTER TABLE ' || rel || CASE enabled WHEN 'D' THEN ' DISABLE '
        WHEN 'R' THEN ' ENABLE REPLICA ' WHEN 'A' THEN ' ENABLE ALWAYS ' END
        || kind || ' ' || quote_ident(name);

CREATE FUNCTION colocate.table_part_definition(catalog regclass, object oid) RETURNS SETOF text
    LANGUAGE plpgsql STABLE AS $$
BEGIN
    CASE catalog::text
    WHEN 'pg_attrdef' THEN
        RETURN QUERY
            SELECT format('ALTER TABLE %s ALTER %I SET DEFAULT %s', adrelid::regclass, attname,
                          pg_get_expr(adbin, adrelid))
            FROM pg_attrdef d JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
            WHERE d.oid = object AND attgenerated = '';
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

-- A subtable is made like any table, with all its parts, and joins its parents only then.  That
-- finds the parts which go with the parent's, and adds the parent's triggers.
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

REVOKE ALL ON FUNCTION
    colocate.subtable_definition,
    colocate.table_definition, colocate.index_settings, colocate.sequence_definition,
    colocate.relation_definition, colocate.constraint_definition, colocate.firing_statement,
    colocate.table_part_definition
FROM PUBLIC;
