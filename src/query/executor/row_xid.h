/*
 * row_xid.h
 *	  Telling whether the transaction id in a row is that of the session's transaction.
 */
#ifndef COLOCATE_ROW_XID_H
#define COLOCATE_ROW_XID_H

/* session_xid(row_xid xid, ctid tid, table_id int, own xid, is_version bool) */
extern Oid session_xid_function(void);

/* stored_xmin(shown xid, ctid tid, table_id int) */
extern Oid stored_xmin_function(void);

extern void row_xid_init(void);

#endif
