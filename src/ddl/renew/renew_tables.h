/*
 * renew_tables.h
 *	  Looks after a node's leaves while it renews its schema.
 *
 * A *last copy* is a partition that the node's new placement has it write.  No other
 * node can give it those rows.
 */
#ifndef COLOCATE_RENEW_TABLES_H
#define COLOCATE_RENEW_TABLES_H

#include "catalog/objectaddress.h"
#include "lib/stringinfo.h"

/* On the coordinator: what the node needs to know of the distributed tables. */
extern void renew_tables_write(StringInfo out, int node);

/* Reads that, and empties this node's lists of tables and routes. */
extern void renew_tables_begin(StringInfo in);

/* The id that a shell had in that list, or zero. */
extern int renew_tables_old_id(Oid relid);

/* Called before an object is dropped, with any leaves and directories that go with it. */
extern void renew_tables_dropping(const ObjectAddress *object);

/* Called when a table has got a column or a part. */
extern void renew_tables_changed(Oid relid);

/* PostgreSQL does not see the leaves when it checks a domain's new constraint. */
extern void renew_tables_domain_changed(void);

/* Rows that have been taken out by now no longer name the enum's labels rightly. */
extern void renew_tables_relabeled(Oid type);

/* Once the shells are as they should be. */
extern void renew_tables_prepare_leaves(void);

/* Runs a function, and reports its failure as one to keep something. */
extern void run_or_explain(void (*work)(void *), void *arg, const char *kept, const char *way_out);

/* Once the tables are listed again, and have their leaves. */
extern void renew_tables_finish(void);

#endif
