
-- Fragments call this in place of reading ctid.  It only rearranges bits.
CREATE FUNCTION colocate.global_tid(local_tid tid, relation oid, partition int) RETURNS tid
LANGUAGE c STRICT STABLE AS 'MODULE_PATHNAME', 'colocate_global_tid';
