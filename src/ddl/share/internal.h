/*
 * internal.h
 *	  What the files of share/ share, and the steps that the files directly in src/ call.
 */
#ifndef COLOCATE_SHARE_INTERNAL_H
#define COLOCATE_SHARE_INTERNAL_H

#include "catalog/objectaccess.h"
#include "executor/execdesc.h"

#include "ddl/share/share.h"

/* --- changes.c */

/* For hooks.c. */
extern void changes_object_access(ObjectAccessType access, Oid classid, Oid objid, int subid);

/* --- matview.c */

extern void matview_init(void);

/* --- propagate.c */

extern void propagate_as_superuser(const char *sql);

/* Collects definitions in the order of their creation, and has the nodes build them. */
extern StringInfo definitions_begin(void);
extern void definitions_add(StringInfo request, BuildAction action, const Definition *definition);
extern void definitions_send(StringInfo request, NodeSet nodes);

/* --- config_tables.c */

/* For hooks.c and xact.c. */
extern void config_tables_before_query(const QueryDesc *query, int flags);
extern void config_tables_object_access(ObjectAccessType access, Oid classid);
extern void config_tables_abort(SubTransactionId id);
extern void config_tables_reset(void);

#endif
