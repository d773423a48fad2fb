
-- Fragments call this in place of reading ctid, whoever asks.  It only rearranges bits.
CREATE FUNCTION colocate.global_tid(local_tid tid, relation oid, partition int) RETURNS tid
LANGUAGE c STRICT STABLE AS 'MODULE_PATHNAME', 'colocate_global_tid';
GRANT EXECUTE ON FUNCTION colocate.global_tid TO PUBLIC;

-- Plans call this where xmin or xmax is compared with the transaction's own id, whoever asks.
CREATE FUNCTION colocate.session_xid(row_xid xid, row_tid tid, table_id int, own xid,
                                     is_version bool) RETURNS xid
LANGUAGE c STRICT STABLE AS 'MODULE_PATHNAME', 'colocate_session_xid';
GRANT EXECUTE ON FUNCTION colocate.session_xid TO PUBLIC;

-- And this for the xmin of a row that a write has locked.
CREATE FUNCTION colocate.stored_xmin(shown xid, row_tid tid, table_id int, subtable oid) RETURNS xid
LANGUAGE c STRICT STABLE AS 'MODULE_PATHNAME', 'colocate_stored_xmin';
GRANT EXECUTE ON FUNCTION colocate.stored_xmin TO PUBLIC;
