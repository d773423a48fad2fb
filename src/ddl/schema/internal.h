/*
 * internal.h
 *	  What the files of schema/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_SCHEMA_INTERNAL_H
#define COLOCATE_SCHEMA_INTERNAL_H

#include "catalog/objectaccess.h"

#include "ddl/schema/schema.h"

/* --- ddl_lock.c */

extern void ddl_lock_init(void);

/* Refuses to commit DDL that a node, fenced since the lock was taken, would miss. */
extern void ddl_lock_check_members(void);

extern void ddl_lock_abort_level(void);
extern void ddl_lock_reset(void);

/* --- table_definition.c: Each returns a list of C strings. */

extern List *relation_statements(Oid relid);
extern List *constraint_statements(Oid oid);
extern List *default_statements(Oid oid);

/* --- schema_stamp.c */

/* Stores it if the transaction writes on this node.  The caller holds the DDL lock here. */
extern void schema_stamp_at_commit(int64 stamp);

extern void schema_stamp_store(void);
extern void schema_stamp_abort(SubTransactionId id);
extern void schema_stamp_reset(void);

extern void refresh_stamp_object_access(ObjectAccessType access, Oid classid, Oid objid, int subid);

#endif
