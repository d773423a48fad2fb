
-- The parts of relations that src/ddl/schema/table_definition.c leaves to SQL.

CREATE FUNCTION colocate.firing_statement(rel regclass, kind text, name name, enabled "char")
    RETURNS text LANGUAGE sql STABLE
    RETURN 'ALTER TABLE ' || rel || CASE enabled WHEN 'D' THEN ' DISABLE '
        WHEN 'R' THEN ' ENABLE REPLICA ' WHEN 'A' THEN ' ENABLE ALWAYS ' END
        || kind || ' ' || quote_ident(name);

CREATE FUNCTION colocate.table_part_definition(catalog regclass, object oid) RETURNS SETOF text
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
    colocate.subtable_definition, colocate.firing_statement, colocate.table_part_definition
FROM PUBLIC;
