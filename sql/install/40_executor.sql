
-- Fragments call this in place of reading ctid, whoever asks.  It only rearranges bits.
CREATE FUNCTION colocate.global_tid(local_tid tid, relation oid, partition int) RETURNS tid
LANGUAGE c STRICT STABLE AS 'MODULE_PATHNAME', 'colocate_global_tid';
GRANT EXECUTE ON FUNCTION colocate.global_tid TO PUBLIC;
