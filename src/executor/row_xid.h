/*
 * row_xid.h
 *	  Telling whether the transaction id in a row is that of the session's transaction.
 */
#ifndef COLOCATE_ROW_XID_H
#define COLOCATE_ROW_XID_H

/* In place of a table's id: the row came through the access method, which has seen to its xmin. */
#define ROW_WAS_FETCHED (-1)

/* session_xid(row_xid xid, ctid tid, table_id int, own xid, is_version bool) */
extern Oid session_xid_function(void);

extern void row_xid_init(void);

#endif
