-- A configuration table's rows have been replaced with triggers off; see config_tables.c.
-- Being STABLE, it reads by its caller's snapshot, which is the latest at any isolation level.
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
